from datetime import timedelta
from uuid import UUID

from jobs.registry import Payload, handler, periodic
from knowledge.index.compaction import truncate_write_ahead_log
from knowledge.retrieval.search import tenant_embedder
from memory.erasure import ERASE_JOB, derived_text_sweep
from memory.models import Memory, Thread, new_stamp
from memory.ranking import embedded
from memory.upkeep import thread_upkeep


@handler("thread.upkeep")
def upkeep(payload: Payload) -> None:
    if thread := Thread.objects.select_related("owner").filter(id=payload["thread"]).first():
        thread_upkeep(thread)


@handler("memories.embed")
def embed_memories(payload: Payload) -> None:
    """After the tenant's embedding model has changed."""
    embedder = tenant_embedder(payload["tenant"])
    stale = Memory.objects.filter(tenant=payload["tenant"]).exclude(vector_space=embedder.name)
    while rows := list(stale.values_list("id", "text")[:64]):
        for (memory_id, text), vector in zip(
            rows, embedded(embedder, [text for _, text in rows]), strict=True
        ):
            stale.filter(id=memory_id, text=text).update(
                vector=vector, vector_space=embedder.name, stamp=new_stamp()
            )


@handler(ERASE_JOB, max_attempts=None)
def erase(payload: Payload) -> None:
    derived_text_sweep(UUID(payload["tenant"]))
    truncate_write_ahead_log()


@periodic("derived_text.sweep", every=timedelta(minutes=10))
def sweep() -> None:
    derived_text_sweep()
