"""Removes what deletion leaves behind in files: the keyword index's terms, and SQLite's write-ahead log."""

from datetime import timedelta
from typing import Protocol, runtime_checkable
from uuid import UUID, uuid5

from django.db import connections
from django.utils import timezone
from filelock import FileLock

from jobs.queue import enqueue
from jobs.registry import RetryLater
from knowledge.index.contents import indexed_documents
from knowledge.index.engines import keyword_index
from knowledge.index.indexing import BATCH_DOCUMENTS, upcoming_versions
from knowledge.index.tantivy import TantivyIndex
from knowledge.models import Document, KnowledgeBase

_CATALOGUES = (".managed.json", "meta.json")

EXPUNGE_JOB = "knowledge.expunge"
# Elasticsearch keeps a deleted passage for its replicas for up to half a minute.
EXPUNGE_AFTER = timedelta(minutes=2)


@runtime_checkable
class Expunges(Protocol):
    def expunge(self, tenant: UUID) -> None:
        """Rewrite the files that hold deleted passages."""


def expunge_keyword_index(tenant_id: UUID) -> None:
    if isinstance(index := keyword_index(), Expunges):
        index.expunge(tenant_id)


def truncate_write_ahead_log() -> None:
    """SQLite overwrites deleted rows in the database, but its log still has the pages as they were."""
    for connection in connections.all():
        if connection.vendor == "sqlite" and not connection.in_atomic_block:
            with connection.cursor() as cursor:
                # Writers wait for as long as the checkpoint waits for readers, so it must give up soon.
                [patience] = cursor.execute("PRAGMA busy_timeout").fetchone()
                cursor.execute("PRAGMA busy_timeout = 500")
                try:
                    busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                finally:
                    cursor.execute(f"PRAGMA busy_timeout = {int(patience)}")
            if busy:
                raise RetryLater("A long read holds the write-ahead log.")


def compact_keyword_index(tenant_id: UUID) -> None:
    """Written anew: Tantivy only marks a passage as deleted, and its Python API cannot force a merge."""
    index = keyword_index()
    if isinstance(index, Expunges):
        enqueue(EXPUNGE_JOB, {"tenant": str(tenant_id)}, run_at=timezone.now() + EXPUNGE_AFTER)
    if not isinstance(index, TantivyIndex) or not (live := index.folder(tenant_id)).exists():
        return
    scratch_id = uuid5(tenant_id, "compaction")
    with FileLock(f"{live}.lock"):  # Indexing waits. Searches go on.
        index.drop(scratch_id)
        try:
            _fill(index, tenant_id, scratch_id)
            fresh = {path.name: path for path in index.folder(scratch_id).iterdir() if path.suffix != ".lock"}
            # Segments have unique names, and meta.json says which count. Replacing it is the switch.
            for name in [*(fresh.keys() - set(_CATALOGUES)), *_CATALOGUES]:
                fresh[name].replace(live / name)
            for path in live.iterdir():
                if path.name not in fresh and path.suffix != ".lock":
                    path.unlink()
        finally:
            index.drop(scratch_id)


def _fill(index: TantivyIndex, tenant_id: UUID, scratch_id: UUID) -> None:
    documents = Document.objects.filter(tenant=tenant_id, deleted_at=None).select_related("collection")
    index.replace(scratch_id, [])
    last_id = 0
    while batch := list(documents.filter(id__gt=last_id).order_by("id")[:BATCH_DOCUMENTS]):
        # The indexing job may have written a version already that it has not yet recorded as serving.
        upcoming, _ = upcoming_versions(batch)
        space = KnowledgeBase.of(tenant_id).vector_space
        index.replace(scratch_id, indexed_documents(batch, space, upcoming))
        last_id = batch[-1].id
