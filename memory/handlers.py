from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from inference.runtime import ModelUnavailable
from jobs.registry import Payload, RetryLater, handler, periodic
from knowledge.index.compaction import truncate_write_ahead_log
from knowledge.ingest.model_switch import MEMORY_JOB
from knowledge.models import Document
from knowledge.projects import INDEX_ENTRIES_JOB
from knowledge.retrieval.search import tenant_embedder
from memory.derived.contacts import MASK_CONTACTS_JOB, notes_mask_contacts
from memory.erasure import ERASE_JOB, derived_text_sweep
from memory.longterm.entry_index import index_project
from memory.models import Memory, Thread
from memory.reindexing import ROWS_PER_STEP, embed_memories, reindex_step
from memory.threads.upkeep import embed_messages, thread_upkeep


@contextmanager
def _waiting_for_the_embedder() -> Iterator[None]:
    try:
        yield
    except ModelUnavailable as error:
        raise RetryLater(str(error)) from error


@handler("thread.upkeep")
@_waiting_for_the_embedder()
def upkeep(payload: Payload) -> None:
    if thread := Thread.objects.select_related("owner").filter(id=payload["thread"]).first():
        try:
            embed_messages(thread)
        finally:
            thread_upkeep(thread)


@handler("memories.embed")
@_waiting_for_the_embedder()
def embed_stale_memories(payload: Payload) -> None:
    """For those that were written just as the tenant's embedding model changed, or while it was down."""
    tenant_id = UUID(payload["tenant"])
    memories = Memory.objects.filter(tenant=tenant_id).values_list("id", flat=True)
    while ids := list(memories.exclude(vector_space=tenant_embedder(tenant_id).name)[:ROWS_PER_STEP]):
        embed_memories(tenant_id, ids)


@handler(MEMORY_JOB, max_attempts=None)
@_waiting_for_the_embedder()
def reindex(payload: Payload) -> None:
    reindex_step(**payload)


@handler(INDEX_ENTRIES_JOB)
@_waiting_for_the_embedder()
def index_entries(payload: Payload) -> None:
    index_project(payload["project"])


@handler(MASK_CONTACTS_JOB, max_attempts=None)
def mask_contacts(payload: Payload) -> None:
    notes_mask_contacts(Document.objects.filter(collection=payload["collection"]))


@handler(ERASE_JOB, max_attempts=None)
def erase(payload: Payload) -> None:
    derived_text_sweep(UUID(payload["tenant"]))
    truncate_write_ahead_log()


@periodic("derived_text.sweep", every=timedelta(minutes=10))
def sweep() -> None:
    derived_text_sweep()
