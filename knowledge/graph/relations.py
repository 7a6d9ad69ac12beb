"""Curated relations, and the graph around one document."""

from typing import Literal
from uuid import UUID

from django.db.models import QuerySet
from pydantic import BaseModel

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Invalid, NotFound, Unavailable
from accounts.inputs import Input, Name
from accounts.levels import Capability
from knowledge.access.checks import access_document, changing_knowledge
from knowledge.access.scope import scope_for
from knowledge.access.sets import mark_unindexed
from knowledge.index.engines import graph_store
from knowledge.index.protocols import EngineUnavailable
from knowledge.models import Document, KnowledgeBase, Need, Relation
from knowledge.sensitivity.masking import mask

MAX_NEIGHBOURS = 50


class NewRelation(Input):
    target: UUID
    label: Name = "related"


class Neighbour(BaseModel):
    id: UUID
    title: str
    direction: Literal["out", "in"]
    kind: str


def relation_list(*, actor: Actor, document_id: UUID) -> QuerySet[Relation]:
    source = access_document(actor, document_id)
    return source.relations.filter(target__in=Document.objects.readable_by(actor)).select_related("target")


def relation_get(*, actor: Actor, document_id: UUID, relation_id: UUID) -> Relation:
    relation = relation_list(actor=actor, document_id=document_id).filter(id=relation_id).first()
    if relation is None:
        raise NotFound("relation")
    return relation


def relation_create(*, actor: Actor, document_id: UUID, data: NewRelation) -> Relation:
    with changing_knowledge(actor):
        source, target = access_document(actor, document_id, Need.WRITE), access_document(actor, data.target)
        if source == target:
            raise Invalid("A document cannot be related to itself.")
        relation, _ = Relation.objects.get_or_create(
            source=source, target=target, label=mask(data.label)[:254]
        )
        mark_unindexed(actor.tenant_id, [source.id])
        audit_change(actor=actor, action="document.relate", target=source.uuid, to=str(target.uuid))
    return relation


def relation_delete(*, actor: Actor, document_id: UUID, relation_id: UUID) -> None:
    with changing_knowledge(actor):
        source = access_document(actor, document_id, Need.WRITE)
        relation_get(actor=actor, document_id=document_id, relation_id=relation_id).delete()
        mark_unindexed(actor.tenant_id, [source.id])
        audit_change(actor=actor, action="document.unrelate", target=source.uuid)


def document_neighbours(*, actor: Actor, document_id: UUID) -> list[Neighbour]:
    """The searchable documents that this one refers to, and those that refer to it."""
    document = access_document(actor, document_id)
    scope = scope_for(actor, KnowledgeBase.of(actor.tenant_id))
    try:
        outgoing = graph_store().links_from(scope, [document.id])
        incoming = graph_store().links_to(scope, [document.id], 4 * MAX_NEIGHBOURS)
    except EngineUnavailable as error:
        raise Unavailable("The graph is not answering. Try again shortly.") from error
    # Where two documents are joined in several ways, the most deliberate one is shown.
    ends = {(link.target, "out"): link.kind for link in sorted(outgoing, key=lambda link: link.kind)}
    ends |= {(link.source, "in"): link.kind for link in sorted(incoming, key=lambda link: link.kind)}
    readable = Document.objects.searchable_by(actor).in_bulk([key for key, _ in ends])
    unmask = actor.can(Capability.UNMASK)
    neighbours = [
        Neighbour.model_validate(
            {
                "id": other.uuid,
                "title": other.shown("title", unmask=unmask),
                "direction": direction,
                "kind": kind.name.lower(),
            }
        )
        for (key, direction), kind in sorted(ends.items(), key=lambda end: -end[1])
        if (other := readable.get(key))
    ]
    return neighbours[:MAX_NEIGHBOURS]
