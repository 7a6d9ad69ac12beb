"""Making the terms or vectors of memories, turns and project entries again, a step for each job."""

from collections.abc import Callable
from functools import partial
from uuid import UUID

from django.db.models import QuerySet

from jobs.queue import enqueue
from knowledge.ingest.model_switch import MEMORY_JOB
from knowledge.models import ProjectEntry
from knowledge.retrieval.search import tenant_embedder
from memory.derived.sources import highest_label
from memory.longterm.entry_index import index_entries
from memory.models import EntryIndex, Memory, Message, Thread, new_stamp
from memory.provenance import memory_sources
from memory.ranking import embedded, hashed_terms, may_embed
from memory.threads.messages import Turn
from memory.threads.upkeep import embed_messages

ROWS_PER_STEP = 64


def _memory_terms(tenant_id: UUID, ids: list[UUID]) -> None:
    for memory_id, text in list(Memory.objects.filter(id__in=ids).values_list("id", "text")):
        Memory.objects.filter(id=memory_id, text=text).update(terms=hashed_terms(text), stamp=new_stamp())


def _memory_label(memory_id: UUID) -> int:
    return highest_label(memory_sources([memory_id])[memory_id])


def embed_memories(tenant_id: UUID, ids: list[UUID]) -> None:
    embedder = tenant_embedder(tenant_id)
    rows = list(Memory.objects.filter(id__in=ids).values_list("id", "text"))
    texts = [text if may_embed(embedder, partial(_memory_label, id_)) else None for id_, text in rows]
    for (memory_id, text), vector in zip(rows, embedded(embedder, texts), strict=True):
        Memory.objects.filter(id=memory_id, text=text).update(
            vector=vector, vector_space=embedder.name, stamp=new_stamp()
        )


def _message_terms(tenant_id: UUID, ids: list[UUID]) -> None:
    # An erased message has no terms, and gets none.
    kept = Message.objects.exclude(terms=b"")
    for row in list(kept.filter(id__in=ids)):
        turn = Turn.stored(row)
        kept.filter(id=row.id).update(terms=hashed_terms(f"{turn.name} {turn.text}"))


def _thread_vectors(tenant_id: UUID, ids: list[UUID]) -> None:
    for thread in list(Thread.objects.filter(id__in=ids)):
        thread.embedded_count = 0
        embed_messages(thread)


def _entry_terms(tenant_id: UUID, ids: list[UUID]) -> None:
    for entry_id, text in list(ProjectEntry.objects.filter(id__in=ids).values_list("id", "masked_text")):
        EntryIndex.objects.filter(entry=entry_id).update(terms=hashed_terms(text), stamp=new_stamp())


_Table = tuple[type[Memory | Message | Thread | ProjectEntry], str, Callable[[UUID, list[UUID]], None]]
_TABLES: dict[str, list[_Table]] = {
    "terms": [
        (Memory, "tenant", _memory_terms),
        (ProjectEntry, "project__tenant", _entry_terms),
        (Message, "thread__tenant", _message_terms),
    ],
    "vectors": [
        (Memory, "tenant", embed_memories),
        (ProjectEntry, "project__tenant", index_entries),
        (Thread, "tenant", _thread_vectors),
    ],
}


def reindex_step(tenant: str, part: str, table: int = 0, after: str | None = None) -> None:
    model, path_to_tenant, renew = _TABLES[part][table]
    rows: QuerySet[Memory | Message | Thread | ProjectEntry] = model.objects.filter(
        **{path_to_tenant: tenant}
    )
    rows = rows.filter(id__gt=after) if after else rows
    if ids := list(rows.order_by("id").values_list("id", flat=True)[:ROWS_PER_STEP]):
        renew(UUID(tenant), ids)
    table, after = (table, str(ids[-1])) if len(ids) == ROWS_PER_STEP else (table + 1, None)
    if table < len(_TABLES[part]):
        enqueue(MEMORY_JOB, {"tenant": tenant, "part": part, "table": table, "after": after}, priority=-1)
