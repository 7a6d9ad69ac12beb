"""Bringing a tenant's indexes up to date with SQL, and letting new versions serve once they are in."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from jobs.timing import timed
from knowledge.access.sets import request_indexing
from knowledge.documents.publishing import version_due, versions_publish
from knowledge.index.contents import indexed_documents
from knowledge.index.damage import check_indexes
from knowledge.index.engines import all_engines
from knowledge.models import Document, KnowledgeBase, PassageVector, Version

BATCH_DOCUMENTS = 200
BATCH_BYTES = 20_000_000


@timed("ingest", "index")
def index_next_batch(tenant_id: UUID) -> None:
    documents = _next_batch(tenant_id)
    if not documents:
        return
    check_indexes(tenant_id)
    upcoming, built = upcoming_versions(documents)
    base = KnowledgeBase.of(tenant_id)
    next_space = "" if base.wanted_model == base.vector_space else base.wanted_model
    contents = indexed_documents(documents, base.vector_space, upcoming, next_space)
    for engine in all_engines():
        engine.replace(tenant_id, contents)
    _record(tenant_id, documents, upcoming, built)


def upcoming_versions(documents: Sequence[Document]) -> tuple[dict[int, UUID], list[UUID]]:
    """By document, the version that is due to take over. And every version that is built."""
    versions = defaultdict(list)
    for version in Version.objects.filter(document__in=documents, built=True):
        versions[version.document_id].append(version)
    due = {document.id: version_due(document, versions[document.id]) for document in documents}
    upcoming = {
        document.id: next_up.id
        for document in documents
        if (next_up := due[document.id]) and next_up.id != document.serving_version_id
    }
    return upcoming, [version.id for built in versions.values() for version in built]


def unindexed(tenant_id: UUID) -> QuerySet[Document]:
    # As a subquery, this reads the small partial index and not every document of the tenant.
    return Document.objects.filter(
        tenant=tenant_id, id__in=Document.objects.filter(unindexed_changes__gt=0).values("id")
    )


def unused_vectors(base: KnowledgeBase, documents: Sequence[int]) -> QuerySet[PassageVector]:
    """Those of every model that the tenant neither searches with nor is moving to."""
    vectors = PassageVector.objects.filter(passage__document__in=documents)
    return vectors.exclude(space__in=[base.vector_space, base.wanted_model])


def _next_batch(tenant_id: UUID) -> list[Document]:
    batch, size = [], 0
    for document in unindexed(tenant_id).select_related("collection", "latest_version")[:BATCH_DOCUMENTS]:
        batch.append(document)
        size += document.latest_version.size if document.latest_version else 0
        if size > BATCH_BYTES:
            break
    return batch


@transaction.atomic
def _record(
    tenant_id: UUID, documents: Sequence[Document], upcoming: dict[int, UUID], built: list[UUID]
) -> None:
    base = KnowledgeBase.lock(tenant_id)
    base.index_revision += 1
    base.save(update_fields=["index_revision"])
    batch = Document.objects.filter(id__in=[document.id for document in documents])
    changes_now = dict(batch.values_list("id", "unindexed_changes"))
    # A document that changed while it was being indexed stays for the next batch.
    settled = [
        document for document in documents if changes_now.get(document.id) == document.unindexed_changes
    ]
    batch.filter(id__in=[document.id for document in settled]).update(
        unindexed_changes=0, access_pending=False, index_revision=base.index_revision
    )
    # The engines no longer have them, so a return to their model must not find them here.
    unused_vectors(base, [document.id for document in settled]).delete()
    if any(document.access_pending for document in settled):
        KnowledgeBase.scopes_changed(tenant_id)
    versions = Version.objects.filter(id__in=built, document__in=settled)
    versions.update(status=Version.Status.READY)
    versions_publish([document for document in settled if document.id in upcoming], upcoming)
    if unindexed(tenant_id).exists():
        request_indexing(tenant_id)
