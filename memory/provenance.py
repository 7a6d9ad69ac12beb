"""Derived text is readable only while all of its sources are.

A thread holds a span for each source that was served on it. A span stays open until a context is built
without that source and without everything derived from it: replies to such a context owe it nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.db import transaction
from django.db.models import Max, QuerySet

from accounts.actor import Actor
from accounts.errors import NotFound
from knowledge.models import Document, Project, ProjectEntry
from knowledge.retrieval.gate import ServedPassage
from memory.models import CitationNumber, Memory, MemorySource, SourceKind, SourceSpan, Thread

_FOREVER = 2**31
_IDS_PER_QUERY = 5000


class Source(NamedTuple):
    kind: str
    id: UUID


class Span(NamedTuple):
    source: Source
    start: int
    end: int | None


def _readable_rows(actor: Actor, kind: str) -> tuple[QuerySet[Any], str]:
    match kind:
        case SourceKind.DOCUMENT:
            return Document.objects.readable_by(actor), "uuid"
        case SourceKind.PROJECT:
            return Project.objects.readable_by(actor), "id"
        case SourceKind.ENTRY:
            return ProjectEntry.objects.readable_by(actor), "id"
    # Whatever takes a memory as a source takes that memory's sources too, so one level is enough.
    return Memory.objects.visible_to(actor), "id"


def unreadable(actor: Actor, sources: Iterable[Source]) -> frozenset[Source]:
    by_kind: dict[str, set[UUID]] = defaultdict(set)
    for source in sources:
        by_kind[source.kind].add(source.id)
    for kind, missing in by_kind.items():
        rows, key = _readable_rows(actor, kind)
        ids = list(missing)
        for start in range(0, len(ids), _IDS_PER_QUERY):
            batch = rows.filter(**{f"{key}__in": ids[start : start + _IDS_PER_QUERY]})
            missing.difference_update(batch.values_list(key, flat=True))
    return frozenset(Source(kind, source_id) for kind, ids in by_kind.items() for source_id in ids)


def readable_memories(actor: Actor) -> QuerySet[Memory]:
    visible = Memory.objects.visible_to(actor)
    cited = MemorySource.objects.filter(memory__in=visible).values_list("kind", "source_id").distinct()
    hidden = unreadable(actor, (Source(*row) for row in cited))
    return visible.exclude(sources__source_id__in=[source.id for source in hidden]) if hidden else visible


def memory_sources(memory_ids: Collection[UUID]) -> dict[UUID, frozenset[Source]]:
    """What text made from each memory depends on: the memory, and its own sources."""
    found = {memory_id: {Source(SourceKind.MEMORY, memory_id)} for memory_id in memory_ids}
    rows = MemorySource.objects.filter(memory__in=memory_ids).values_list("memory", "kind", "source_id")
    for memory_id, kind, source_id in rows:
        found[memory_id].add(Source(kind, source_id))
    return {memory_id: frozenset(sources) for memory_id, sources in found.items()}


@dataclass(frozen=True)
class Provenance:
    """One reader's view of a thread's sources, at one moment. Load it after the thread or its messages."""

    spans: Sequence[Span] = ()
    hidden: frozenset[Source] = frozenset()

    @classmethod
    def of(cls, actor: Actor, thread: Thread) -> Self:
        rows = thread.spans.values_list("kind", "source_id", "start", "end")
        spans = [Span(Source(kind, source_id), start, end) for kind, source_id, start, end in rows]
        return cls(spans, unreadable(actor, (span.source for span in spans)))

    @cached_property
    def readable(self) -> frozenset[Source]:
        return frozenset(span.source for span in self.spans) - self.hidden

    @cached_property
    def open(self) -> frozenset[Source]:
        return frozenset(span.source for span in self.spans if span.end is None)

    @cached_property
    def hidden_ranges(self) -> set[range]:
        spans = (span for span in self.spans if span.source in self.hidden)
        return {range(span.start, _FOREVER if span.end is None else span.end) for span in spans}

    def withholds(self, position: int, derived: bool) -> bool:
        return derived and any(position in positions for positions in self.hidden_ranges)


def thread_locked(thread_id: UUID) -> Thread:
    if thread := Thread.objects.select_for_update().filter(id=thread_id).first():
        return thread
    raise NotFound("thread")


@transaction.atomic
def spans_open(thread: Thread, sources: Collection[Source]) -> None:
    """Call before the sources are served. They count from the thread's length when it was loaded."""
    start = min(thread.message_count, thread_locked(thread.id).message_count)
    already = set(thread.spans.filter(end=None).values_list("source_id", flat=True))
    SourceSpan.objects.bulk_create(
        SourceSpan(thread=thread, kind=source.kind, source_id=source.id, start=start)
        for source in set(sources)
        if source.id not in already
    )


@transaction.atomic
def spans_close(thread: Thread, sources: Collection[Source], *, held: int, nothing_pending: bool) -> None:
    """A context is being served without these sources. `held` messages came with it and will be stored.

    A span whose first reply has yet to be stored stays open, because that reply may still arrive.
    """
    spans = thread.spans.filter(end=None, source_id__in=[source.id for source in sources])
    end = thread_locked(thread.id).message_count + held
    (spans if nothing_pending else spans.filter(answered=True)).update(end=end)


def citation_numbers(thread: Thread, passages: Sequence[ServedPassage]) -> dict[UUID, int]:
    """The number of each passage on this thread, by its id. New ones take the next numbers."""
    stored = thread.citations.filter(passage__in=[served.passage.id for served in passages])
    numbers = dict(stored.values_list("passage", "n"))
    if len(numbers) == len(passages):
        return numbers
    with transaction.atomic():
        thread_locked(thread.id)
        numbers = dict(stored.values_list("passage", "n"))
        last = thread.citations.aggregate(last=Max("n"))["last"] or 0
        new = [
            CitationNumber(
                thread=thread,
                n=n,
                document_id=s.document.id,
                passage=s.passage.id,
                passage_index=s.passage.index,
            )
            for n, s in enumerate((s for s in passages if s.passage.id not in numbers), last + 1)
        ]
        CitationNumber.objects.bulk_create(new)
    return numbers | {row.passage: row.n for row in new}
