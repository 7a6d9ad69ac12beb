"""Noticing that an engine has lost a tenant's index, and filling it again in the background."""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from typing import Protocol, runtime_checkable
from uuid import UUID

from django.db import DatabaseError, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from jobs.models import Job
from jobs.queue import enqueue
from knowledge.access.sets import mark_unindexed
from knowledge.index.engines import all_engines, engines_by_leg, holds_only_vectors, keyword_index
from knowledge.index.protocols import Engine, EngineUnavailable, IndexDamaged
from knowledge.models import Document, KnowledgeBase

logger = logging.getLogger(__name__)

CHECK_JOB, MEND_JOB = "knowledge.check_indexes", "knowledge.mend_indexes"
CHECK_EVERY = timedelta(seconds=30)
# A new upload waits behind at most this many.
DOCUMENTS_PER_STEP = 1000
_WAIT_FOR_INDEX = timedelta(seconds=0.5)

_reported: dict[UUID, float] = {}


@runtime_checkable
class KeepsFiles(Protocol):
    def drop_if_corrupt(self, tenant: UUID) -> bool:
        """Reads every file that it has not read before."""


def _indexed(tenant_id: UUID, *, with_vectors: bool = False) -> QuerySet[Document]:
    return Document.objects.filter(
        tenant=tenant_id,
        unindexed_changes=0,
        serving_version__passages__vectors__space=F("tenant__knowledge_base__vector_space"),
        serving_version__passages__vectors__windows__gte=int(with_vectors),
    )


def require_index(engine: Engine, tenant_id: UUID) -> None:
    """Raises `IndexDamaged` if the engine holds nothing of a tenant whose documents count as indexed."""
    # Asked twice, because the first document may have come meanwhile.
    indexed = _indexed(tenant_id, with_vectors=holds_only_vectors(engine))
    if engine.is_empty(tenant_id) and indexed.exists() and engine.is_empty(tenant_id):
        raise IndexDamaged("The tenant's index is gone.")


def damage_report(tenant_id: UUID) -> None:
    """For a search, which only asks a worker to look."""
    if time.monotonic() >= _reported.get(tenant_id, 0):
        _reported[tenant_id] = time.monotonic() + CHECK_EVERY.total_seconds()
        with suppress(DatabaseError):
            enqueue(CHECK_JOB, {"tenant": str(tenant_id)}, lane=f"check:{tenant_id}", priority=2)


def degraded_legs() -> list[str]:
    """Of any tenant: those being rebuilt, and the keyword leg if its files on this host are lost."""
    legs: set[str] = set()
    for tenant_id, rebuilding in KnowledgeBase.objects.exclude(index_revision=0).values_list(
        "tenant", "rebuilding"
    ):
        legs.update(rebuilding)
        if "bm25" not in legs and isinstance(keyword_index(), KeepsFiles):
            try:
                require_index(keyword_index(), tenant_id)
            except EngineUnavailable:
                legs.add("bm25")
                damage_report(tenant_id)
    return sorted(legs)


def check_indexes(tenant_id: UUID, *, mend_after: timedelta | None = None) -> None:
    """Call before anything is written: one new document would make an empty index look whole."""
    lost = [engine for engine in all_engines() if _is_lost(engine, tenant_id)]
    if not lost:
        return
    legs = {leg for leg, engine in engines_by_leg().items() if engine in lost}
    with transaction.atomic():
        base = KnowledgeBase.lock(tenant_id)
        if not legs.issubset(base.rebuilding):
            logger.error("Tenant %s has lost its index for %s. It is being rebuilt.", tenant_id, sorted(legs))
        base.rebuilding = sorted(legs.union(base.rebuilding))
        # A rebuild that has written nothing yet has lost nothing.
        if _indexed(tenant_id).filter(id__lte=base.rebuilt_up_to).exists():
            base.rebuilt_up_to = 0
        base.save(update_fields=["rebuilding", "rebuilt_up_to"])
        if not _steps(tenant_id).filter(state=Job.State.QUEUED).exists():
            _request_step(tenant_id, mend_after)


def _is_lost(engine: Engine, tenant_id: UUID) -> bool:
    try:
        if isinstance(engine, KeepsFiles) and engine.drop_if_corrupt(tenant_id):
            return True
        require_index(engine, tenant_id)
    except EngineUnavailable as error:
        return isinstance(error, IndexDamaged)
    return False


def check_all_indexes() -> None:
    for tenant_id in KnowledgeBase.objects.exclude(index_revision=0).values_list("tenant", flat=True):
        check_indexes(tenant_id)


def _steps(tenant_id: UUID) -> QuerySet[Job]:
    return Job.objects.filter(lane=f"mend:{tenant_id}")


def _request_step(tenant_id: UUID, wait: timedelta | None = None) -> None:
    run_at = timezone.now() + wait if wait else None
    enqueue(MEND_JOB, {"tenant": str(tenant_id)}, lane=f"mend:{tenant_id}", run_at=run_at)


@transaction.atomic
def mend_step(tenant_id: UUID) -> None:
    """Hands the next documents to the indexing job, once that has done the last ones."""
    base = KnowledgeBase.objects.select_for_update().filter(tenant=tenant_id).first()
    if base is None or not base.rebuilding:
        return
    documents = Document.objects.filter(tenant=tenant_id).order_by("id")
    backlog = Document.objects.filter(unindexed_changes__gt=0, id__lte=base.rebuilt_up_to).values("id")
    if documents.filter(id__in=backlog).exists():
        _request_step(tenant_id, _WAIT_FOR_INDEX)
    elif batch := list(
        documents.filter(id__gt=base.rebuilt_up_to).values_list("id", flat=True)[:DOCUMENTS_PER_STEP]
    ):
        mark_unindexed(tenant_id, batch)
        base.rebuilt_up_to = batch[-1]
        base.save(update_fields=["rebuilt_up_to"])
        _request_step(tenant_id)
    else:
        mended(tenant_id)


def mended(tenant_id: UUID) -> None:
    KnowledgeBase.objects.filter(tenant=tenant_id).update(rebuilding=[], rebuilt_up_to=0)
    _steps(tenant_id).filter(state=Job.State.QUEUED).delete()
