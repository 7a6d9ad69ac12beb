"""Filling the engines again from SQL, while searches and uploads go on. Nothing is embedded."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from datetime import timedelta
from typing import Protocol, runtime_checkable
from uuid import UUID

from django.db import transaction

from knowledge.access.sets import mark_unindexed
from knowledge.index.damage import check_indexes, mended
from knowledge.index.engines import all_engines
from knowledge.index.indexing import BATCH_DOCUMENTS
from knowledge.index.protocols import Engine, IndexedDocument
from knowledge.models import Document, KnowledgeBase

# If a lost index is not whole by then, the command has probably been stopped, and the workers go on alone.
TAKEN_OVER_AFTER = timedelta(minutes=30)


@runtime_checkable
class RebuildsAside(Protocol):
    def rebuilding(self, tenant: UUID) -> AbstractContextManager[None]:
        """Writes during the block also fill a new index, which takes over when the block succeeds."""


def tenant_reindex(
    tenant_id: UUID, *, wait: Callable[[], object], advance: Callable[[int], object] = lambda count: None
) -> None:
    """The tenant's indexing job does the writing. `wait` is called until some worker has run it."""
    check_indexes(tenant_id, mend_after=TAKEN_OVER_AFTER)
    with ExitStack() as stack:
        for engine in all_engines():
            if isinstance(engine, RebuildsAside):
                stack.enter_context(engine.rebuilding(tenant_id))
            remove_strays(engine, tenant_id)
        # A batch at a time, so that a new upload never waits behind the whole tenant.
        for batch in _batches(tenant_id):
            with transaction.atomic():
                KnowledgeBase.lock(tenant_id)
                mark_unindexed(tenant_id, batch)
            while Document.objects.filter(id__in=batch, unindexed_changes__gt=0).exists():
                wait()
            advance(len(batch))
    mended(tenant_id)


def missing_documents(engine: Engine, tenant_id: UUID) -> set[int]:
    """Documents that count as indexed, and that the engine does not hold."""
    indexed = Document.objects.filter(
        tenant=tenant_id, unindexed_changes=0, serving_version__passages__ordinal=0
    )
    before = set(indexed.values_list("id", flat=True))
    held = engine.document_ids(tenant_id)
    # Asked twice, so that one which was added or deleted meanwhile is not reported.
    return before.intersection(indexed.values_list("id", flat=True)) - held


def remove_strays(engine: Engine, tenant_id: UUID) -> None:
    """An engine holds documents that SQL does not know after an older backup has been restored."""
    held = engine.document_ids(tenant_id)
    if strays := held.difference(Document.objects.filter(tenant=tenant_id).values_list("id", flat=True)):
        space = KnowledgeBase.of(tenant_id).vector_space
        engine.replace(tenant_id, [IndexedDocument(stray, 0, [], {}, space) for stray in strays])


def _batches(tenant_id: UUID) -> Iterator[list[int]]:
    ids = Document.objects.filter(tenant=tenant_id).order_by("id").values_list("id", flat=True)
    batch = list(ids[:BATCH_DOCUMENTS])
    while batch:
        yield batch
        batch = list(ids.filter(id__gt=batch[-1])[:BATCH_DOCUMENTS])
