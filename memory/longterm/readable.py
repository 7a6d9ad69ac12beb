"""The current memories that one reader may see. SQL says which on every call; only their index is kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from threading import Lock
from typing import Any, Self
from uuid import UUID

import numpy as np
from cachetools import LRUCache
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from accounts.actor import Actor
from accounts.prepared import prepared
from jobs.queue import enqueue
from memory.derived.sources import Source
from memory.models import Memory
from memory.provenance import hidden_memory_sources, readable_memories
from memory.ranking import Corpus, Scores

_CACHED_MEMORIES = 100_000
# Memories noted this close together belong to one episode, and give each other context.
_EPISODE_GAP_SECONDS = 1800
_ABOUT_ANSWERS = re.compile(
    r"\b(?:answers?|repl(?:y|ies)|respon(?:d|ses?)|call me)\b|回答|回复|叫我", re.IGNORECASE
)


@dataclass(frozen=True)
class _Index:
    """Oldest first. It holds no text."""

    ids: list[UUID]
    corpus: Corpus
    times: Scores
    episodes: NDArray[np.int64]
    # The rows of personal wishes about how to answer, which hold whatever the question.
    standing: list[int]

    @classmethod
    def of(cls, memories: Sequence[Memory], vector_space: str) -> Self:
        vectors = [
            bytes(memory.vector) if memory.vector_space == vector_space else b"" for memory in memories
        ]
        breaks = [
            (later.occurred_at - earlier.occurred_at).total_seconds() > _EPISODE_GAP_SECONDS
            or (later.thread_id, later.owner_id) != (earlier.thread_id, earlier.owner_id)
            for earlier, later in pairwise(memories)
        ]
        return cls(
            ids=[memory.id for memory in memories],
            corpus=Corpus.of([bytes(memory.terms) for memory in memories], vectors),
            times=np.array([memory.occurred_at.timestamp() for memory in memories]),
            episodes=np.cumsum([0, *breaks]),
            standing=[row for row, memory in enumerate(memories) if _is_standing(memory)],
        )


def _is_standing(memory: Memory) -> bool:
    is_own_wish = memory.type == Memory.Type.PREFERENCE and memory.project_id is None
    return is_own_wish and bool(_ABOUT_ANSWERS.search(memory.text))


_indexes: LRUCache[tuple[frozenset[int], str], _Index] = LRUCache(
    _CACHED_MEMORIES, getsizeof=lambda index: min(len(index.ids) + 10, _CACHED_MEMORIES)
)
_indexes_lock = Lock()


def _current(actor: Actor, hidden: frozenset[Source], wanted: Q) -> QuerySet[Memory]:
    return readable_memories(actor, hidden).filter(wanted, superseded_by=None)


@prepared()
def _stamps(actor: Actor, hidden: frozenset[Source], wanted: Q) -> QuerySet[Any, Any]:
    return _current(actor, hidden, wanted).values_list("stamp")


@prepared("id")
def _texts(actor: Actor, hidden: frozenset[Source]) -> QuerySet[Memory]:
    return readable_memories(actor, hidden).defer("terms", "vector")


@dataclass(frozen=True)
class ReadableMemories:
    actor: Actor
    hidden: frozenset[Source]
    index: _Index

    @classmethod
    def of(cls, actor: Actor, wanted: Q, vector_space: str) -> Self:
        hidden = hidden_memory_sources(actor)
        stamps = frozenset(stamp for (stamp,) in _stamps(actor, hidden, wanted).rows())
        with _indexes_lock:
            index = _indexes.get((stamps, vector_space))
        if index is None:
            memories = list(_current(actor, hidden, wanted).order_by("occurred_at", "created_at"))
            if vector_space and any(memory.vector_space != vector_space for memory in memories):
                tenant = str(actor.tenant_id)
                enqueue("memories.embed", {"tenant": tenant}, lane=f"memories.embed:{tenant}")
            index = _Index.of(memories, vector_space)
            with _indexes_lock:
                _indexes[frozenset(memory.stamp for memory in memories), vector_space] = index
        return cls(actor, hidden, index)

    def memories(self, rows: Sequence[int]) -> dict[int, Memory]:
        """In the order given, without those that have gone meanwhile."""
        ids = {row: self.index.ids[row] for row in rows}
        found = {memory.id: memory for memory in _texts(self.actor, self.hidden).rows(ids.values())}
        return {row: found[memory_id] for row, memory_id in ids.items() if memory_id in found}
