from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import BaseModel

from knowgate.api.idempotency import idempotent
from knowgate.api.paging import Page, Paging, paginate
from knowgate.api.routing import Request, Router
from knowledge.graph import relations
from knowledge.models import Relation

router = Router(tags=["Graph"])


class RelationOut(BaseModel):
    id: UUID
    target: UUID
    label: str


def _relation_out(relation: Relation) -> RelationOut:
    return RelationOut(id=relation.id, target=relation.target.uuid, label=relation.label)


@router.get("/documents/{document_id}/graph", response=Page[relations.Neighbour])
def list_neighbours(request: Request, document_id: UUID) -> Any:
    return {"results": relations.document_neighbours(actor=request.auth, document_id=document_id)}


@router.get("/documents/{document_id}/relations", response=Page[RelationOut])
def list_relations(request: Request, document_id: UUID, paging: Query[Paging]) -> Any:
    return paginate(
        request, paging, relations.relation_list(actor=request.auth, document_id=document_id), _relation_out
    )


@router.get("/documents/{document_id}/relations/{relation_id}", response=RelationOut)
def read_relation(request: Request, document_id: UUID, relation_id: UUID) -> RelationOut:
    return _relation_out(
        relations.relation_get(actor=request.auth, document_id=document_id, relation_id=relation_id)
    )


@router.post("/documents/{document_id}/relations", response={201: RelationOut})
@idempotent(read_relation)
def create_relation(request: Request, document_id: UUID, data: relations.NewRelation) -> RelationOut:
    return _relation_out(relations.relation_create(actor=request.auth, document_id=document_id, data=data))


@router.delete("/documents/{document_id}/relations/{relation_id}", response={204: None})
def delete_relation(request: Request, document_id: UUID, relation_id: UUID) -> None:
    relations.relation_delete(actor=request.auth, document_id=document_id, relation_id=relation_id)
