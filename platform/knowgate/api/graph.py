from uuid import UUID

from pydantic import BaseModel

from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowledge.graph import relations
from knowledge.models import Relation


class RelationOut(BaseModel):
    id: UUID
    target: UUID
    label: str


def _relation_out(relation: Relation) -> RelationOut:
    return RelationOut(id=relation.id, target=relation.target.uuid, label=relation.label)


class Neighbours(Resource):
    tag = "Graph"

    @operation("list_neighbours", "ask")
    def list(self, request: Request, document_id: UUID) -> Page[relations.Neighbour]:
        return self.page(relations.document_neighbours(actor=request.actor, document_id=document_id))


class Relations(Resource):
    tag = "Graph"
    lookup_url_kwarg = "relation_id"

    @operation("list_relations", "ask")
    def list(self, request: Request, document_id: UUID, query: Paging) -> Page[RelationOut]:
        rows = relations.relation_list(actor=request.actor, document_id=document_id)
        return self.paginate(rows, _relation_out)

    @operation("read_relation", "ask")
    def retrieve(self, request: Request, document_id: UUID, relation_id: UUID) -> RelationOut:
        found = relations.relation_get(actor=request.actor, document_id=document_id, relation_id=relation_id)
        return _relation_out(found)

    @operation("create_relation", "write", status=201, replay=retrieve)
    def create(self, request: Request, document_id: UUID, body: relations.NewRelation) -> RelationOut:
        created = relations.relation_create(actor=request.actor, document_id=document_id, data=body)
        return _relation_out(created)

    @operation("delete_relation", "write", status=204)
    def destroy(self, request: Request, document_id: UUID, relation_id: UUID) -> None:
        relations.relation_delete(actor=request.actor, document_id=document_id, relation_id=relation_id)
