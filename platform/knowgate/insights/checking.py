"""Asking the live tenant one of its own test questions."""

from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from accounts.actor import Actor, actor_preview
from accounts.errors import NotFound
from accounts.levels import Capability
from accounts.models import User
from context.answers.answering import answer_create
from context.answers.result import Answer
from context.request import ContextRequest
from jobs.models import Job
from knowgate.insights.models import CuratedQuestion
from knowgate.insights.question_set import question_get, question_views
from knowledge.documents.versions import BUILD_JOB
from knowledge.models import Document


class Check(BaseModel):
    state: Literal["pending", "answered", "unanswered"] = Field(
        description="`answered`: the answer cites the document. `pending`: it is being indexed, so ask again."
    )
    asked_as: str | None = None
    answer: Answer | None = None


def _asker(actor: Actor, entry: CuratedQuestion) -> Actor:
    """An admin asks as the person who did, and gets only what both may read."""
    others = User.objects.filter(is_active=True).exclude(id=actor.user_id)
    if actor.can(Capability.ADMIN) and entry.asker_id and others.filter(id=entry.asker_id).exists():
        return actor_preview(actor=actor, user=entry.asker_id)
    return actor


def _is_being_indexed(document_id: int) -> bool:
    # The job first: it raises the document's count before it ends.
    versions = Document.objects.values_list("serving_version", "latest_version").get(id=document_id)
    building = Job.objects.filter(kind=BUILD_JOB, payload__version__in=[str(id_) for id_ in versions if id_])
    return (
        building.exclude(state=Job.State.FAILED).exists()
        or Document.objects.filter(id=document_id, unindexed_changes__gt=0).exists()
    )


def question_check(*, actor: Actor, question_id: UUID) -> Check:
    entry = question_get(actor=actor, question_id=question_id)
    if not Document.objects.readable_by(actor).filter(id=entry.document_id).exists():
        raise NotFound("test question")
    if _is_being_indexed(entry.document_id):
        return Check(state="pending")
    if question_views(actor, [entry])[0].withheld:
        raise NotFound("test question")
    asker = _asker(actor, entry)
    answer = answer_create(actor=asker, request=ContextRequest(query=entry.question))
    is_cited = any(citation.document.id == entry.document.uuid for citation in answer.citations)
    return Check(state="answered" if is_cited else "unanswered", asked_as=asker.username, answer=answer)
