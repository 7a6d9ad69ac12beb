from datetime import datetime
from uuid import UUID

from pydantic import BaseModel, Field

from accounts.inputs import Name
from accounts.levels import Label, label_of
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowledge import collections
from knowledge.access.checks import access_collection
from knowledge.access.grants import grant_warnings, resolve_grants
from knowledge.applicability import applies_to_names
from knowledge.models import Collection


class CollectionOut(BaseModel):
    id: UUID
    name: str
    description: str
    sensitivity: Label
    mask_contacts: bool
    applies_to: list[str]
    created_at: datetime
    warnings: list[str] = Field([], description="About the grants that it was created with.")


class CollectionFilters(Paging):
    name: Name | None = None


def _collection_out(collection: Collection) -> CollectionOut:
    return CollectionOut(
        id=collection.id,
        name=collection.name,
        description=collection.description,
        sensitivity=label_of(collection.sensitivity),
        mask_contacts=collection.mask_contacts,
        applies_to=applies_to_names(collection.applies_to),
        created_at=collection.created_at,
    )


class Collections(Resource):
    tag = "Collections"
    lookup_url_kwarg = "collection_id"

    @operation("list_collections", "ask")
    def list(self, request: Request, query: CollectionFilters) -> Page[CollectionOut]:
        rows = collections.collection_list(actor=request.actor)
        return self.paginate(rows.filter(name__iexact=query.name) if query.name else rows, _collection_out)

    @operation("read_collection", "ask")
    def retrieve(self, request: Request, collection_id: UUID) -> CollectionOut:
        return _collection_out(access_collection(request.actor, collection_id, need=None))

    @operation("create_collection", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: collections.NewCollection) -> CollectionOut:
        collection = collections.collection_create(actor=request.actor, data=body)
        created = _collection_out(collection)
        created.warnings = grant_warnings(collection, resolve_grants(request.actor, body.grants))
        return created

    @operation("update_collection", "manage")
    def partial_update(
        self, request: Request, collection_id: UUID, body: collections.CollectionChanges
    ) -> CollectionOut:
        """A new `sensitivity` is the label of documents that are added from now on."""
        return _collection_out(
            collections.collection_update(actor=request.actor, collection_id=collection_id, changes=body)
        )

    @operation("delete_collection", "manage", status=204)
    def destroy(self, request: Request, collection_id: UUID) -> None:
        collections.collection_delete(actor=request.actor, collection_id=collection_id)
