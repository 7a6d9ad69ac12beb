"""A conversation as one reader may see it: a thread's stored messages, then those that the caller holds."""

import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import UUID

import numpy as np
from cachetools import LRUCache
from django.db.models import QuerySet

from accounts.actor import Actor
from accounts.prepared import Parameter, PreparedQuery, prepared
from memory.models import Message, Thread
from memory.provenance import Placed, Provenance
from memory.ranking import Corpus, Query, Scores, best_first, hashed_terms, matrix, with_neighbours
from memory.threads.importance import RETAINED, importance
from memory.threads.messages import ChatMessage, Turn, awaited_results, check_sequence
from memory.threads.transcripts import last_exchange

_PAGE = 64
_QUESTIONS = 4
_CACHED_MESSAGES = 200_000
_NEIGHBOUR_SHARES = (0.5, 0.25)
# An old turn comes back only if some turn reaches one of these, and its own score is not far behind.
_LEAST_COVERAGE = 0.15
_LEAST_CLOSENESS = 0.33
_LEAST_OF_BEST = 0.2


def _of_thread() -> QuerySet[Message]:
    # After a cut, a position may hold another message, with sources that the reader's view does not know.
    return Message.objects.filter(
        thread=Parameter("thread"), thread__epoch=Parameter("epoch"), position__lt=Parameter("count")
    )


def _texts() -> QuerySet[Message]:
    return _of_thread().defer("terms", "vector", "thread", "client_id", "importance", "tokens")


@prepared()
def _page() -> QuerySet[Message]:
    return (
        _texts().filter(position__gte=Parameter("start"), position__lt=Parameter("end")).order_by("-position")
    )


@prepared()
def _last_questions() -> QuerySet[Message]:
    return _texts().filter(role="user").order_by("-position")[:_QUESTIONS]


@prepared("position")
def _by_position() -> QuerySet[Message]:
    return _texts()


@prepared()
def _columns(*names: str) -> QuerySet[Any, Any]:
    return _of_thread().filter(position__gte=Parameter("start")).order_by("position").values_list(*names)


@dataclass(frozen=True)
class _Index:
    """What ranking needs of each stored message. It holds no text and no decision about access."""

    corpus: Corpus = field(default_factory=lambda: Corpus.of([]))
    importance: Scores = field(default_factory=lambda: np.zeros(0))

    @property
    def embedded_count(self) -> int:
        return 0 if self.corpus.vectors is None else len(self.corpus.vectors)

    def followed_by(self, rows: Sequence[tuple[bytes, float]], vectors: Sequence[bytes] = ()) -> "_Index":
        if not rows and not vectors:
            return self
        return _Index(
            self.corpus.followed_by(Corpus.of([bytes(row[0]) for row in rows]), matrix(vectors)),
            np.concatenate([self.importance, [row[1] for row in rows]]),
        )


_indexes: LRUCache[tuple[UUID, int, str], _Index] = LRUCache(
    _CACHED_MESSAGES, getsizeof=lambda index: min(len(index.importance) + _PAGE, _CACHED_MESSAGES)
)
_indexes_lock = threading.Lock()


def _index_of(thread: Thread, vector_space: str) -> _Index:
    """This process's copy, caught up with the thread."""
    key = (thread.id, thread.epoch, vector_space)
    embedded_count = thread.embedded_count if thread.vector_space == vector_space else 0
    with _indexes_lock:
        index = _indexes.get(key) or _Index()
    if len(index.importance) > thread.message_count:
        index = _Index()  # A request that started later has been here.

    def load(start: int, end: int, *names: str) -> list[Any]:
        if start >= end:
            return []
        return _columns(*names).rows(thread=thread.id, epoch=thread.epoch, start=start, count=end)

    rows = load(len(index.importance), thread.message_count, "terms", "importance")
    vectors = [bytes(vector) for (vector,) in load(index.embedded_count, embedded_count, "vector")]
    index = index.followed_by(rows, vectors)
    with _indexes_lock:
        _indexes[key] = index
    return index


class _Place(NamedTuple):
    position: int
    derived: bool
    span_ids: list[int] | None


@dataclass(frozen=True)
class Recollection:
    relevant: list[Turn]  # best first
    important: list[Turn]


@dataclass(frozen=True)
class Conversation:
    thread: Thread | None
    provenance: Provenance
    held: Sequence[Turn]

    @classmethod
    def open(cls, actor: Actor, thread: Thread | None, messages: Sequence[ChatMessage]) -> Self:
        continues_call = thread and messages and messages[0].role == "tool"
        check_sequence(
            messages, awaited_results(last_exchange(thread)) if thread and continues_call else set()
        )
        provenance = Provenance.of(actor, thread) if thread else Provenance()
        start = thread.message_count if thread else 0
        held = [Turn.held(position, message) for position, message in enumerate(messages, start)]
        return cls(thread, provenance, [screened(turn, provenance) for turn in held])

    @property
    def stored_count(self) -> int:
        return self.thread.message_count if self.thread else 0

    def __len__(self) -> int:
        return self.stored_count + len(self.held)

    def _stored(
        self, query: PreparedQuery, positions: Collection[int] | None = None, **more: int
    ) -> list[Turn]:
        if not self.thread:
            return []
        rows = query.rows(
            positions, thread=self.thread.id, epoch=self.thread.epoch, count=self.stored_count, **more
        )
        return [screened(Turn.stored(row), self.provenance) for row in rows]

    def newest_first(self) -> Iterator[Turn]:
        yield from reversed(self.held)
        end, size = self.stored_count, _PAGE
        while end > 0:
            yield from self._stored(_page(), start=end - size, end=end)
            end, size = end - size, min(size * 2, 16 * _PAGE)

    @cached_property
    def last_questions(self) -> list[Turn]:
        """The user's last few messages, newest first."""
        turns = [*reversed(self.held), *self._stored(_last_questions())]
        return [turn for turn in turns if turn.role == "user" and not turn.withheld][:_QUESTIONS]

    def at(self, positions: Collection[int]) -> dict[int, Turn]:
        turns = [*self._stored(_by_position(), positions), *self.held]
        return {turn.position: turn for turn in turns if not turn.withheld}

    def recollect(
        self, query: Query, *, before: int, asked_at: int, relevant: int, important: int
    ) -> Recollection:
        """Turns before a position that bear on the query, and those that matter whatever the query."""
        index = _index_of(self.thread, query.space) if self.thread else _Index()
        index = index.followed_by([_index_row(turn) for turn in self.held])
        if len(index.importance) != len(self):
            return Recollection([], [])  # The thread was cut meanwhile.
        positions = np.arange(len(self))
        allowed = positions != asked_at
        if self.thread and self.provenance.hidden:
            rows = _columns("position", "derived", "span_ids").rows(
                thread=self.thread.id, epoch=self.thread.epoch, start=0, count=self.stored_count
            )
            places: list[Placed] = [*map(_Place._make, rows), *self.held]
            allowed[[turn.position for turn in places if self.provenance.withholds(turn)]] = False
        old = allowed & (positions < before)
        matches = index.corpus.match(query, allowed)
        on_topic = (matches.coverage >= _LEAST_COVERAGE) | (matches.closeness >= _LEAST_CLOSENESS)
        scores = with_neighbours(matches.score, np.zeros(len(self), np.int64), _NEIGHBOUR_SHARES)
        found = best_first(scores, old & (scores > _LEAST_OF_BEST * scores.max(initial=0)), relevant)
        found = found if on_topic.any() else []
        kept = best_first(index.importance, old & (index.importance >= RETAINED), important)
        turns = self.at({*found, *kept})
        return Recollection([turns[p] for p in found if p in turns], [turns[p] for p in kept if p in turns])


def screened(turn: Turn, provenance: Provenance) -> Turn:
    """As it may enter a prompt."""
    if provenance.withholds(turn):
        return turn.blanked()
    return turn.masked(contacts=True) if provenance.masks_contacts_in(turn) else turn


def _index_row(turn: Turn) -> tuple[bytes, float]:
    weight = 1.0 if turn.important else importance(turn.content, turn.role)
    return hashed_terms(f"{turn.name} {turn.text}"), weight
