"""Derived text is readable only while all of its sources are.

A thread holds a span for each source that was served on it. A span stays open until a context is built
without that source and without everything derived from it: replies to such a context owe it nothing.
A message that a caller appends depends on every span that covers it. Knowgate's own answers name their spans.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from accounts.actor import Actor
from accounts.errors import NotFound
from accounts.prepared import Parameter, PreparedQuery, prepared
from knowledge.models import ProjectEntry
from knowledge.retrieval.gate import ServedPassage
from memory.derived.sources import Source, Verdict, among, judge, unreadable
from memory.models import CitationNumber, EntrySource, Memory, MemorySource, SourceKind, SourceSpan, Thread

_FOREVER = 2**31
_SOURCE = ("kind", "source_id", "version")


class Span(NamedTuple):
    source: Source
    start: int
    end: int | None

    @property
    def positions(self) -> range:
        return range(self.start, _FOREVER if self.end is None else self.end)


class Placed(Protocol):
    """A message, or a turn."""

    @property
    def position(self) -> int: ...
    @property
    def derived(self) -> bool: ...
    @property
    def span_ids(self) -> Sequence[int] | None: ...


@prepared()
def _sources_of_visible_memories(actor: Actor) -> QuerySet[Any, Any]:
    cited = MemorySource.objects.filter(memory__in=Memory.objects.visible_to(actor))
    return cited.values_list(*_SOURCE).distinct()


def hidden_memory_sources(actor: Actor) -> frozenset[Source]:
    return unreadable(actor, (Source(*row) for row in _sources_of_visible_memories(actor).rows()))


def readable_memories(actor: Actor, hidden: frozenset[Source] | None = None) -> QuerySet[Memory]:
    """`hidden` is `hidden_memory_sources`, for a caller that has just asked."""
    hidden = hidden_memory_sources(actor) if hidden is None else hidden
    visible = Memory.objects.visible_to(actor)
    closed = MemorySource.objects.filter(among(hidden)).values("memory")
    return visible.exclude(id__in=closed) if hidden else visible


@prepared()
def _sources_of_entries() -> QuerySet[Any, Any]:
    return EntrySource.objects.filter(entry__project=Parameter("project")).values_list(*_SOURCE).distinct()


def hidden_entry_sources(actor: Actor, project_id: UUID) -> frozenset[Source]:
    return unreadable(actor, (Source(*row) for row in _sources_of_entries().rows(project=project_id)))


def entries_without(actor: Actor, hidden: frozenset[Source]) -> QuerySet[ProjectEntry]:
    visible = ProjectEntry.objects.readable_by(actor)
    closed = EntrySource.objects.filter(among(hidden)).values("entry")
    return visible.exclude(id__in=closed) if hidden else visible


def readable_entries(actor: Actor, project_id: UUID) -> QuerySet[ProjectEntry]:
    return entries_without(actor, hidden_entry_sources(actor, project_id)).filter(project=project_id)


@prepared("memory")
def _memory_sources() -> QuerySet[Any, Any]:
    return MemorySource.objects.values_list("memory", *_SOURCE)


@prepared("entry")
def _entry_sources() -> QuerySet[Any, Any]:
    return EntrySource.objects.values_list("entry", *_SOURCE)


def _with_own_sources(
    kind: str, query: PreparedQuery, ids: Collection[UUID]
) -> dict[UUID, frozenset[Source]]:
    found = {note_id: {Source(kind, note_id)} for note_id in ids}
    for note_id, *source in query.rows(ids):
        found[note_id].add(Source(*source))
    return {note_id: frozenset(sources) for note_id, sources in found.items()}


def memory_sources(memory_ids: Collection[UUID]) -> dict[UUID, frozenset[Source]]:
    """What text made from each memory depends on: the memory, and its own sources."""
    return _with_own_sources(SourceKind.MEMORY, _memory_sources(), memory_ids)


def entry_sources(entry_ids: Collection[UUID]) -> dict[UUID, frozenset[Source]]:
    return _with_own_sources(SourceKind.ENTRY, _entry_sources(), entry_ids)


@prepared("thread")
def _spans() -> QuerySet[Any, Any]:
    return SourceSpan.objects.values_list("id", "start", "end", *_SOURCE)


def _spans_of(thread: Thread) -> dict[int, Span]:
    return {id_: Span(Source(*source), start, end) for id_, start, end, *source in _spans().rows([thread.id])}


def thread_sources(thread: Thread) -> set[Source]:
    return {span.source for span in _spans_of(thread).values()}


@dataclass(frozen=True)
class Provenance:
    """One reader's view of a thread's sources, at one moment. Load it after the thread or its messages."""

    spans: dict[int, Span] = field(default_factory=dict)
    verdict: Verdict = field(default_factory=Verdict)

    @classmethod
    def of(cls, actor: Actor, thread: Thread) -> Self:
        spans = _spans_of(thread)
        return cls(spans, judge(actor, (span.source for span in spans.values())))

    @property
    def hidden(self) -> frozenset[Source]:
        return self.verdict.hidden

    @cached_property
    def readable(self) -> frozenset[Source]:
        return frozenset(span.source for span in self.spans.values()) - self.hidden

    @cached_property
    def open(self) -> frozenset[Source]:
        return frozenset(span.source for span in self.spans.values() if span.end is None)

    def _spans_of(self, sources: frozenset[Source]) -> dict[int, range]:
        return {id_: span.positions for id_, span in self.spans.items() if span.source in sources}

    @cached_property
    def _hidden_spans(self) -> dict[int, range]:
        return self._spans_of(self.hidden)

    @cached_property
    def _masking_spans(self) -> dict[int, range]:
        return self._spans_of(self.verdict.masking_contacts)

    def of_turn(self, turn: Placed) -> set[Source]:
        if turn.span_ids is not None:
            return {self.spans[id_].source for id_ in turn.span_ids}
        covering = self.spans.values() if turn.derived else ()
        return {span.source for span in covering if turn.position in span.positions}

    def withholds(self, turn: Placed) -> bool:
        is_untraceable = any(id_ not in self.spans for id_ in turn.span_ids or ())
        return is_untraceable or _depends_on(turn, self._hidden_spans)

    def masks_contacts_in(self, turn: Placed) -> bool:
        return _depends_on(turn, self._masking_spans)


def _depends_on(turn: Placed, spans: dict[int, range]) -> bool:
    if turn.span_ids is not None:
        return not spans.keys().isdisjoint(turn.span_ids)
    return turn.derived and any(turn.position in positions for positions in spans.values())


@prepared()
def _locked() -> QuerySet[Thread]:
    return Thread.objects.select_for_update().filter(id=Parameter("id"))


def thread_locked(thread_id: UUID) -> Thread:
    if found := _locked().rows(id=thread_id):
        return found[0]
    raise NotFound("thread")


@prepared("source_id")
def _open_spans() -> QuerySet[Any, Any]:
    return SourceSpan.objects.filter(thread=Parameter("thread"), end=None).values_list("id", *_SOURCE)


@transaction.atomic
def spans_open(thread: Thread, sources: Collection[Source]) -> dict[Source, int]:
    """Call before the sources are served. They count from the thread's length when it was loaded.

    Returns the id of each one's span.
    """
    start = min(thread.message_count, thread_locked(thread.id).message_count)
    rows = _open_spans().rows({source.id for source in sources}, thread=thread.id)
    ids = {Source(*source): id_ for id_, *source in rows}
    new = {
        source: SourceSpan(
            thread=thread, kind=source.kind, source_id=source.id, version=source.version, start=start
        )
        for source in set(sources) - ids.keys()
    }
    SourceSpan.objects.bulk_create(new.values())
    return ids | {source: span.id for source, span in new.items()}


@transaction.atomic
def spans_close(thread: Thread, sources: Collection[Source], *, held: int, nothing_pending: bool) -> None:
    """A context is being served without these sources. `held` messages came with it and will be stored.

    A span whose first reply has yet to be stored stays open, because that reply may still arrive.
    """
    spans = thread.spans.filter(among(sources), end=None)
    end = thread_locked(thread.id).message_count + held
    (spans if nothing_pending else spans.filter(answered=True)).update(end=end)


@prepared("passage")
def _numbered() -> QuerySet[Any, Any]:
    return CitationNumber.objects.filter(thread=Parameter("thread")).values_list("passage", "n")


@prepared()
def _last_number() -> QuerySet[Any, Any]:
    return CitationNumber.objects.filter(thread=Parameter("thread")).order_by("-n").values_list("n")[:1]


def citation_numbers(thread: Thread, passages: Sequence[ServedPassage]) -> dict[UUID, int]:
    """The number of each passage on this thread, by its id. New ones take the next numbers."""
    ids = [served.passage.id for served in passages]
    numbers = dict(_numbered().rows(ids, thread=thread.id))
    if len(numbers) == len(passages):
        return numbers
    with transaction.atomic():
        thread_locked(thread.id)
        numbers = dict(_numbered().rows(ids, thread=thread.id))
        last = max((n for (n,) in _last_number().rows(thread=thread.id)), default=0)
        new = [
            CitationNumber(
                thread=thread,
                n=n,
                document_id=s.document.id,
                version=s.document.version,
                passage=s.passage.id,
                passage_index=s.passage.anchor,
            )
            for n, s in enumerate((s for s in passages if s.passage.id not in numbers), last + 1)
        ]
        CitationNumber.objects.bulk_create(new)
    return numbers | {row.passage: row.n for row in new}
