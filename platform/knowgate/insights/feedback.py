"""Whether an answer or a search helped. Readers say so, and admins work through what did not."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field, StringConstraints, model_validator

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import NotFound
from accounts.inputs import Input, Reference
from accounts.levels import Capability
from accounts.models import Assistant
from accounts.usage import Meter
from context.answers.citing import thread_citations
from knowgate.insights.models import Feedback
from knowledge.documents.outputs import document_titles
from knowledge.models import Document
from knowledge.retrieval.search import MAX_QUERY_CHARACTERS, Query
from knowledge.sensitivity.masking import mask
from memory.derived.sources import Source, as_json, from_json, unreadable
from memory.models import Message, SourceKind, Thread
from memory.provenance import Provenance
from memory.threads.transcripts import actor_in_thread, require_private_access

MAX_COMMENT_CHARACTERS = 2000
MAX_DOCUMENTS = 100


class NewFeedback(Input):
    message: UUID | None = Field(None, description="An answer in one of the caller's threads.")
    query: Query | None = Field(None, description="Or else the question that was asked.")
    documents: list[UUID] = Field([], max_length=MAX_DOCUMENTS, description="With `query`: what came back.")
    helpful: bool = Field(False, description="True is praise, which is counted and waits for nobody.")
    assistant: Reference | None = Field(None, description="Without it, the key's or the thread's.")
    comment: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_COMMENT_CHARACTERS)] = ""

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.message is None) == (self.query is None) or (self.message and self.documents):
            raise ValueError("give either message, or query with its documents")
        return self


class FeedbackChanges(Input):
    resolved: bool


class ReportedDocument(BaseModel):
    id: UUID
    title: str


class FeedbackView(BaseModel):
    id: UUID
    user: str
    helpful: bool
    assistant: str | None
    withheld: bool = Field(description="The caller may not read all that it is about, so it has no text.")
    question: str | None
    comment: str | None
    documents: list[ReportedDocument]
    resolved: bool
    created_at: datetime


@transaction.atomic
def feedback_create(*, actor: Actor, data: NewFeedback) -> Feedback:
    require_private_access(actor)
    thread = Thread.objects.readable_by(actor).filter(messages=data.message).first() if data.message else None
    through = actor_in_thread(actor, data.assistant, thread)
    if data.message:
        question, documents, sources = _about_answer(actor, data.message)
    else:
        question, documents = data.query or "", data.documents
        readable = Document.objects.readable_by(actor).filter(uuid__in=documents)
        versions = readable.values_list("uuid", "serving_version__number")
        sources = {Source(SourceKind.DOCUMENT, document, number or 0) for document, number in versions}
        if len(sources) < len(set(documents)):
            raise NotFound("document")
    feedback = Feedback.objects.create(
        tenant_id=actor.tenant_id,
        user_id=actor.user_id,
        question=mask(question)[:MAX_QUERY_CHARACTERS],
        comment=mask(data.comment),
        helpful=data.helpful,
        assistant=through.assistant,
        resolved_at=timezone.now() if data.helpful else None,
        documents=list(dict.fromkeys(map(str, documents))),
        sources=as_json(sources),
    )
    audit_change(actor=actor, action="feedback.create", target=feedback.id, helpful=data.helpful)
    Meter(through).count(helpful=int(data.helpful), unhelpful=int(not data.helpful))
    return feedback


def _about_answer(actor: Actor, message_id: UUID) -> tuple[str, list[UUID], set[Source]]:
    answers = Message.objects.filter(thread__in=Thread.objects.readable_by(actor), role="assistant")
    answer = answers.filter(id=message_id).select_related("thread").first()
    if answer is None:
        raise NotFound("answer")
    thread = answer.thread
    provenance = Provenance.of(actor, thread)
    if provenance.withholds(answer):
        raise NotFound("answer")
    asked = thread.messages.filter(position__lt=answer.position, derived=False).order_by("position").last()
    citations = thread_citations(actor=actor, thread_id=thread.id)
    numbers = map(int, re.findall(r"\[(\d{1,6})\]", answer.content))
    # A person's memories are theirs to repeat. Whatever those were made from is a span of its own.
    sources = {
        source for source in provenance.readable | provenance.hidden if source.kind != SourceKind.MEMORY
    }
    return asked.content if asked else "", [citations[n].document for n in numbers if n in citations], sources


def feedback_sent(actor: Actor, feedback_id: UUID) -> Feedback:
    """One of the caller's own. Show it only through `feedback_views`."""
    feedback = Feedback.objects.filter(user=actor.user_id, id=feedback_id).first()
    if feedback is None:
        raise NotFound("feedback")
    return feedback


def feedback_list(
    *, actor: Actor, resolved: bool | None = None, helpful: bool | None = None
) -> QuerySet[Feedback]:
    """Show these only through `feedback_views`."""
    actor.require(Capability.ADMIN)
    rows = Feedback.objects.filter(tenant=actor.tenant_id).select_related("user")
    rows = rows if helpful is None else rows.filter(helpful=helpful)
    return rows if resolved is None else rows.filter(resolved_at__isnull=not resolved)


@transaction.atomic
def feedback_update(*, actor: Actor, feedback_id: UUID, changes: FeedbackChanges) -> Feedback:
    feedback = feedback_list(actor=actor).filter(id=feedback_id).first()
    if feedback is None:
        raise NotFound("feedback")
    feedback.resolved_at = timezone.now() if changes.resolved else None
    feedback.save(update_fields=["resolved_at"])
    audit_change(actor=actor, action="feedback.update", target=feedback.id, resolved=changes.resolved)
    return feedback


def feedback_views(actor: Actor, rows: Sequence[Feedback]) -> list[FeedbackView]:
    """A report may quote its sources, so its words are readable only while all of those are."""
    sources = {row.id: from_json(row.sources) for row in rows}
    hidden = unreadable(actor, set[Source]().union(*sources.values()))
    titles = document_titles(actor, {UUID(document) for row in rows for document in row.documents})

    assistants = Assistant.objects.in_bulk({row.assistant_id for row in rows} - {None})

    def view(row: Feedback) -> FeedbackView:
        withheld = not hidden.isdisjoint(sources[row.id])
        documents = [document for document in map(UUID, row.documents) if document in titles]
        return FeedbackView(
            id=row.id,
            user=row.user.username,
            helpful=row.helpful,
            assistant=row.assistant_id and assistants[row.assistant_id].name,
            withheld=withheld,
            question=None if withheld else row.question,
            comment=None if withheld else row.comment,
            documents=[ReportedDocument(id=document, title=titles[document]) for document in documents],
            resolved=row.resolved_at is not None,
            created_at=row.created_at,
        )

    return [view(row) for row in rows]
