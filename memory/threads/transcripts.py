"""Threads and their transcripts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from pydantic import Field

from accounts.actor import Actor, actor_with_assistant, assistant_for
from accounts.audit import audit_change
from accounts.errors import Conflict, Forbidden, NotFound
from accounts.idempotency import record_created
from accounts.inputs import Input, Name, Reference, as_uuid
from accounts.levels import Capability
from accounts.prepared import prepared
from inference.sentences import split_sentences
from inference.tokens import ELLIPSIS, count_tokens
from jobs.models import Job
from jobs.queue import enqueue
from knowledge.access.checks import access_project
from knowledge.sensitivity.masking import mask
from memory.derived.sources import Source, audit_served, from_json
from memory.models import Message, SourceKind, Summary, Thread
from memory.provenance import Provenance, spans_open, thread_locked
from memory.ranking import hashed_terms
from memory.threads.importance import importance
from memory.threads.messages import ChatMessage, ChatMessages, Turn, awaited_results, check_sequence

TITLE_CHARACTERS = 60


class ThreadInput(Input):
    assistant: Reference | None = Field(None, description="For the calls on it that name none.")
    project: Reference | None = None
    title: Name | None = None
    verbatim: bool = Field(False, description="Never summarise: old turns are only retrieved.")
    remember: bool = Field(False, description="Make memories from what the user says.")


class ThreadChanges(Input):
    title: Name | None = None
    verbatim: bool | None = None
    remember: bool | None = None


class MessagesInput(Input):
    messages: Annotated[ChatMessages, Field(min_length=1)]
    position: int | None = Field(
        None, ge=0, description="Where the first message goes. A repeat of the same post stores nothing."
    )


# The `reason` of an answer that its model did not finish.
CUT_OFF = "cut_off"


@dataclass(frozen=True)
class Outcome:
    """How Knowgate came to an answer of its own."""

    mode: str
    reason: str | None = None
    confidence: str | None = None
    llm: str | None = None
    usage: dict[str, int] | None = None
    unsupported: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class MessageView:
    id: UUID
    position: int
    role: str
    created_at: datetime
    withheld: bool = False
    content: str | None = None
    name: str | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    tool_call_id: str | None = None
    mode: str | None = None
    reason: str | None = None
    confidence: str | None = None
    llm: str | None = None
    usage: dict[str, int] | None = None
    unsupported: list[tuple[int, int]] = field(default_factory=list)


def require_private_access(actor: Actor) -> None:
    actor.require_writable()
    if actor.preview_by or not actor.is_active:
        raise Forbidden("Only the person themselves, or their agent, may do this.")


def schedule_upkeep(thread_id: UUID, after: timedelta | None = None) -> None:
    lane = f"thread.upkeep:{thread_id}"
    if not after or not Job.objects.filter(lane=lane, state=Job.State.QUEUED).exists():
        enqueue(
            "thread.upkeep",
            {"thread": str(thread_id)},
            lane=lane,
            run_at=timezone.now() + after if after else None,
        )


def thread_create(*, actor: Actor, data: ThreadInput) -> Thread:
    require_private_access(actor)
    assistant = actor_with_assistant(actor, data.assistant).assistant
    return Thread.objects.create(
        tenant_id=actor.tenant_id,
        owner_id=actor.user_id,
        agent_id=actor.agent_id,
        assistant_id=assistant.id if assistant else None,
        key_id=actor.key_id,
        project=access_project(actor, data.project) if data.project else None,
        title=mask(data.title or "")[:254],
        title_is_final=bool(data.title),
        verbatim=data.verbatim,
        remember=data.remember,
    )


def thread_list(*, actor: Actor) -> QuerySet[Thread]:
    return Thread.objects.readable_by(actor).order_by("-updated_at", "id")


@prepared("id")
def _readable_threads(actor: Actor) -> QuerySet[Thread]:
    return Thread.objects.readable_by(actor)


def thread_get(*, actor: Actor, thread_id: UUID | str) -> Thread:
    if found := _readable_threads(actor).rows([as_uuid(thread_id)]):
        return found[0]
    raise NotFound("thread")


def actor_in_thread(actor: Actor, assistant: str | None, thread: Thread | None) -> Actor:
    """Through the assistant that is named, or else the key's, or else the thread's while they may use that."""
    if assistant or actor.assistant or not (thread and thread.assistant_id):
        return actor_with_assistant(actor, assistant)
    return (
        actor_with_assistant(actor, thread.assistant_id)
        if assistant_for(actor, thread.assistant_id)
        else actor
    )


def actor_for_call(actor: Actor, assistant: str | None, thread_id: UUID | None) -> Actor:
    return actor_in_thread(
        actor, assistant, thread_get(actor=actor, thread_id=thread_id) if thread_id else None
    )


def _for_change(actor: Actor, thread_id: UUID | str) -> Thread:
    found = thread_get(actor=actor, thread_id=thread_id)
    actor.require_writable()
    return thread_locked(found.id)


@transaction.atomic
def thread_update(*, actor: Actor, thread_id: UUID | str, data: ThreadChanges) -> Thread:
    thread = _for_change(actor, thread_id)
    if data.title:
        thread.title, thread.title_is_final = mask(data.title)[:254], True
    if data.remember is not None and data.remember != thread.remember:
        # What was said while it was off stays unremembered.
        thread.remember, thread.extracted_count = data.remember, thread.message_count
    if data.verbatim is not None:
        thread.verbatim = data.verbatim
    if thread.verbatim:
        Summary.objects.filter(thread=thread).delete()
    thread.save()
    schedule_upkeep(thread.id)
    return thread


@transaction.atomic
def thread_delete(*, actor: Actor, thread_id: UUID | str) -> None:
    thread = _for_change(actor, thread_id)
    audit_change(actor=actor, action="thread.delete", target=thread.id)
    thread.delete()


@transaction.atomic
def thread_cut(*, actor: Actor, thread_id: UUID | str, message_id: UUID | str) -> Thread:
    """Remove every message after this one, to regenerate from there."""
    thread = _for_change(actor, thread_id)
    count = message_position(actor=actor, thread_id=thread_id, message_id=message_id).position + 1
    thread.messages.filter(position__gte=count).delete()
    Summary.objects.filter(thread=thread, end__gt=count).delete()
    # The caller may regenerate from a context that it still holds, so those sources go on counting.
    thread.spans.filter(start__gt=count).update(start=count)
    thread.spans.filter(end__gt=count).update(end=None, erased=False)
    thread.message_count, thread.epoch, thread.updated_at = count, thread.epoch + 1, timezone.now()
    thread.embedded_count = min(thread.embedded_count, count)
    thread.extracted_count = min(thread.extracted_count, count)
    thread.save()
    schedule_upkeep(thread.id)
    return thread


def thread_record_versions(
    *, actor: Actor, thread_id: UUID | str, versions: Iterable[tuple[UUID, int]]
) -> None:
    """Call before serving text to a caller that named the thread. Each is a document's id and a number."""
    thread = thread_get(actor=actor, thread_id=thread_id)
    if sources := {Source(SourceKind.DOCUMENT, *version) for version in versions}:
        spans_open(thread, sources)


def _row(message: ChatMessage) -> Message:
    turn = Turn.held(0, message)
    unchanged = (turn.content, turn.tool_calls) == (message.content, message.calls)
    return Message(
        client_id=message.id or "",
        role=message.role,
        derived=message.is_derived,
        name=turn.name[:254],
        content=message.content,
        tool_calls=message.calls,
        tool_call_id=turn.tool_call_id,
        masked=None if unchanged else {"content": turn.content, "tool_calls": turn.tool_calls},
        tokens=count_tokens(turn.text),
        terms=hashed_terms(f"{turn.name} {turn.text}"),
        importance=1.0 if message.important else importance(turn.content, turn.role),
        created_at=message.created_at or timezone.now(),
    )


def _gist(row: Message) -> tuple[object, ...]:
    return row.role, row.content, row.tool_calls, row.tool_call_id


def _repeated(thread: Thread, position: int, rows: Sequence[Message]) -> list[Message]:
    stored = list(thread.messages.filter(position__gte=position).order_by("position")[: len(rows)])
    if list(map(_gist, stored)) != list(map(_gist, rows)):
        raise Conflict(
            f"The thread has {thread.message_count} messages, not {position}.", code="wrong_position"
        )
    return stored


def last_exchange(thread: Thread) -> list[Turn]:
    """The last message that is not a tool result, and the results after it."""
    messages = thread.messages.filter(position__lt=thread.message_count).order_by("position")
    start = messages.exclude(role="tool").values_list("position", flat=True).last()
    return [] if start is None else [Turn.stored(row) for row in messages.filter(position__gte=start)]


def _first_words(text: str) -> str:
    sentence = next(iter(split_sentences(text[: 10 * TITLE_CHARACTERS])), "")
    title = " ".join((sentence if len(sentence) > 20 else text[: 10 * TITLE_CHARACTERS]).split())
    if len(title) <= TITLE_CHARACTERS:
        return title
    head = title[:TITLE_CHARACTERS]
    return (head.rpartition(" ")[0] if " " in head[-15:] else head) + ELLIPSIS


def messages_append(
    *,
    actor: Actor,
    thread_id: UUID | str,
    data: MessagesInput,
    sources: Collection[Source] = (),
    outcome: Outcome | None = None,
    answer_sources: Collection[Source] = (),
) -> list[MessageView]:
    """Where each message is stored, without its content.

    `sources` are what they were made from. With an `outcome`, the last is Knowgate's own answer,
    which depends on `answer_sources` alone.
    """
    thread_get(actor=actor, thread_id=thread_id)
    actor.require_writable()
    rows = [_row(message) for message in data.messages]
    if outcome:
        answer = rows[-1]
        answer.mode, answer.reason = outcome.mode, outcome.reason or ""
        answer.confidence = outcome.confidence or ""
        answer.llm, answer.usage = outcome.llm, outcome.usage
        answer.unsupported = outcome.unsupported or None
    with transaction.atomic():
        thread = _for_change(actor, thread_id)
        if data.position is not None and data.position != thread.message_count:
            rows = _repeated(thread, data.position, rows)
        else:
            spans = spans_open(thread, {*sources, *answer_sources}) if sources or answer_sources else {}
            if outcome:
                rows[-1].span_ids = sorted(spans[source] for source in answer_sources)
            rows = _store(thread, data.messages, rows)
        record_created(row.id for row in rows)
    return [MessageView(row.id, row.position, row.role, row.created_at) for row in rows]


def _store(thread: Thread, messages: Sequence[ChatMessage], rows: Sequence[Message]) -> list[Message]:
    client_ids = [row.client_id for row in rows if row.client_id]
    known = {row.client_id: row for row in thread.messages.filter(client_id__in=client_ids)}
    new = [
        (message, row)
        for message, row in zip(messages, rows, strict=True)
        if not row.client_id or known.setdefault(row.client_id, row) is row
    ]
    if new:
        check_sequence([message for message, _ in new], awaited_results(last_exchange(thread)))
        for position, (_, row) in enumerate(new, thread.message_count):
            row.thread, row.position = thread, position
            if not thread.title and not row.derived:
                thread.title = _first_words(Turn.stored(row).content)
        Message.objects.bulk_create([row for _, row in new], batch_size=200)
        if any(row.derived for _, row in new):
            thread.spans.filter(answered=False).update(answered=True)
        Thread.objects.filter(id=thread.id).update(
            message_count=F("message_count") + len(new), title=thread.title, updated_at=timezone.now()
        )
        schedule_upkeep(thread.id)
    return [known.get(row.client_id, row) for row in rows]


def _unsupported(row: Message, shown: str) -> list[tuple[int, int]]:
    """Masking moves the sentences, and then the whole text is marked."""
    spans = [(start, end) for start, end in row.unsupported or ()]
    return [(0, len(shown))] if spans and shown != row.content else spans


def _view(actor: Actor, row: Message, provenance: Provenance) -> MessageView:
    place = (row.id, row.position, row.role, row.created_at)
    if provenance.withholds(row):
        return MessageView(*place, withheld=True, tool_call_id=row.tool_call_id or None)
    # A reply may repeat a value that was unmasked for a reader who has since lost that right.
    shown: Turn | Message = row
    if row.derived and not actor.can(Capability.UNMASK):
        turn = Turn.stored(row)
        shown = turn.masked(contacts=True) if provenance.masks_contacts_in(turn) else turn
    return MessageView(
        *place,
        content=shown.content,
        name=row.name or None,
        tool_calls=shown.tool_calls,
        tool_call_id=row.tool_call_id or None,
        mode=row.mode or None,
        reason=row.reason or None,
        confidence=row.confidence or None,
        llm=row.llm,
        usage=row.usage,
        unsupported=_unsupported(row, shown.content),
    )


def message_list(
    *, actor: Actor, thread_id: UUID | str, start: int = 0, limit: int = 100
) -> list[MessageView]:
    """The transcript from position `start`, oldest first."""
    thread = thread_get(actor=actor, thread_id=thread_id)
    rows = list(
        thread.messages.filter(position__gte=start).defer("terms", "vector").order_by("position")[:limit]
    )
    provenance = Provenance.of(actor, thread)
    audit_served(actor=actor, action="thread.read", sources=provenance.readable, thread=str(thread.id))
    return [_view(actor, row, provenance) for row in rows]


def message_by_client_id(*, actor: Actor, thread_id: UUID | str, client_id: str) -> MessageView | None:
    messages = thread_get(actor=actor, thread_id=thread_id).messages.filter(client_id=client_id)
    position = messages.values_list("position", flat=True).first()
    found = (
        [] if position is None else message_list(actor=actor, thread_id=thread_id, start=position, limit=1)
    )
    return found[0] if found else None


def message_position(*, actor: Actor, thread_id: UUID | str, message_id: UUID | str) -> MessageView:
    """Where a message is stored, without its content."""
    messages = thread_get(actor=actor, thread_id=thread_id).messages.filter(id__in=[as_uuid(message_id)])
    if place := messages.values_list("id", "position", "role", "created_at").first():
        return MessageView(*place)
    raise NotFound("message")


@prepared("thread")
def _summaries() -> QuerySet[Summary]:
    return Summary.objects.all()


def readable_summary(thread: Thread, provenance: Provenance) -> Summary | None:
    summary = None if thread.verbatim else next(iter(_summaries().rows([thread.id])), None)
    if summary is None or not (sources := from_json(summary.sources)) <= provenance.readable:
        return None
    if sources & provenance.verdict.masking_contacts:
        summary.text = mask(summary.text, True)
    return summary


def thread_summary(*, actor: Actor, thread_id: UUID | str) -> Summary | None:
    thread = thread_get(actor=actor, thread_id=thread_id)
    return readable_summary(thread, Provenance.of(actor, thread))
