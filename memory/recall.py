"""Finding the memories that bear on a question. The floor is on relevance; recency only reorders."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from uuid import UUID

import numpy as np
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_read
from accounts.inputs import Input, Reference
from jobs.queue import enqueue
from knowledge.sensitivity.masking import mask
from memory.memories import MemoryFilters, MemoryType, memory_list
from memory.models import Memory, SourceKind
from memory.provenance import memory_sources, spans_open
from memory.ranking import Corpus, Query, best_first, relevance, with_neighbours
from memory.threads import thread_get

DEFAULT_MEMORY_FLOOR = 0.35

_RECENCY_WEIGHT = 0.1
_HALF_LIFE_DAYS = 90
# Memories noted this close together belong to one episode, and give each other context.
_EPISODE_GAP_SECONDS = 1800
_NEIGHBOUR_SHARES = (0.4, 0.2)


class RecallRequest(Input):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
    top_k: int = Field(10, ge=1, le=100)
    min_relevance: float = Field(0, ge=0, le=1)
    type: MemoryType | None = None
    project: Reference | None = Field(None, description="Only the memories shared with this project.")
    thread: UUID | None = Field(None, description="Record what is served on this thread.")


@dataclass(frozen=True)
class Recalled:
    memory: Memory
    score: float
    relevance: float


def _age_in_days(moment: datetime, now: datetime) -> int:
    return max((now - moment).days, 0)


def rank_memories(
    actor: Actor, memories: QuerySet[Memory], query: Query, *, limit: int, floor: float
) -> list[Recalled]:
    """`memories` must be readable by the actor. Nothing is audited here."""
    columns = ("id", "terms", "vector", "vector_space", "occurred_at", "thread", "owner")
    rows = list(memories.order_by("occurred_at", "created_at").values_list(*columns))
    if not rows:
        return []
    ids, terms, vectors, spaces, times, threads, owners = zip(*rows, strict=True)
    if query.space and set(spaces) != {query.space}:
        enqueue("memories.embed", {"tenant": str(actor.tenant_id)}, lane=f"memories.embed:{actor.tenant_id}")
    usable = [
        bytes(vector) if space == query.space else b"" for vector, space in zip(vectors, spaces, strict=True)
    ]
    matches = Corpus.of(list(map(bytes, terms)), usable).match(query, np.ones(len(rows), bool))
    breaks = [
        (times[row] - times[row - 1]).total_seconds() > _EPISODE_GAP_SECONDS
        or (threads[row], owners[row]) != (threads[row - 1], owners[row - 1])
        for row in range(1, len(rows))
    ]
    scores = with_neighbours(matches.score, np.cumsum([0, *breaks]), _NEIGHBOUR_SHARES)
    now = timezone.now()
    freshness = 0.5 ** (np.array([_age_in_days(time, now) for time in times]) / _HALF_LIFE_DAYS)
    scores *= (1 - _RECENCY_WEIGHT + _RECENCY_WEIGHT * freshness) / (1 + sum(_NEIGHBOUR_SHARES))
    relevances = relevance(matches)
    best = best_first(scores, (relevances >= floor) & (scores > 0), limit)
    found = Memory.objects.defer("terms", "vector").in_bulk([ids[row] for row in best])
    return [
        Recalled(found[ids[row]], round(float(scores[row]), 4), round(float(relevances[row]), 4))
        for row in best
        if ids[row] in found
    ]


def memory_search(*, actor: Actor, request: RecallRequest) -> list[Recalled]:
    thread = thread_get(actor=actor, thread_id=request.thread) if request.thread else None
    memories = memory_list(actor=actor, filters=MemoryFilters(type=request.type, project=request.project))
    query = Query.of(actor.tenant_id, mask(request.query))
    results = rank_memories(actor, memories, query, limit=request.top_k, floor=request.min_relevance)
    sources = frozenset().union(*memory_sources([result.memory.id for result in results]).values())
    if thread and sources:
        spans_open(thread, sources)
    documents = [source.id for source in sources if source.kind == SourceKind.DOCUMENT]
    audit_read(
        actor=actor, action="memory.search", documents=documents, query=query.text, results=len(results)
    )
    return results
