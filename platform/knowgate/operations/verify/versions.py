"""Whether each version has the protection and the place that its history calls for."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from jobs.models import Job
from jobs.queue import enqueue
from knowgate.operations.verify.result import Problem, Result, confirmed
from knowledge.access.sets import document_save
from knowledge.documents.publishing import version_due
from knowledge.documents.revising import document_erase
from knowledge.documents.versions import START_JOB
from knowledge.index.indexing import BATCH_DOCUMENTS
from knowledge.models import Document, KnowledgeBase, Readership, Version

_UNPROTECTED = "Documents with an earlier version that has lost the record of its readers"
_MISPLACED = "Documents whose versions disagree about which one serves"
_STUCK = "Documents with a version that waits to serve, with no job to start it"


def check_versions(tenant_id: UUID) -> Result:
    versions = Version.objects.filter(document__tenant=tenant_id)
    earlier = versions.exclude(retired_at=None).count()
    return Result(f"{earlier:,} earlier versions", confirmed(tenant_id, partial(_problems, tenant_id)))


def _problems(tenant_id: UUID) -> list[Problem]:
    starting = {
        payload["document"]
        for payload in Job.objects.filter(kind=START_JOB).values_list("payload", flat=True)
    }
    faulty = defaultdict(set)
    for document, versions in _histories(tenant_id):
        for fault in _faults(document, versions, document.id in starting):
            faulty[fault].add(document.id)
    problems = [Problem.among(ids, fault, partial(_mend, tenant_id, ids)) for fault, ids in faulty.items()]

    deleted = Document.objects.filter(tenant=tenant_id).exclude(deleted_at=None)
    holding = deleted.filter(Exists(Version.objects.filter(document=OuterRef("id"))))
    if ids := set(holding.values_list("id", flat=True)):
        problems.append(
            Problem.among(ids, "Deleted documents that still have text", partial(_erase, tenant_id, ids))
        )
    return problems


def _histories(tenant_id: UUID) -> Iterator[tuple[Document, list[Version]]]:
    """Without the many documents whose only version simply serves."""
    plain = Q(
        latest_version__number=1,
        serving_version__published_at__isnull=False,
        serving_version__retired_at=None,
        readership=None,
    )
    documents = Document.objects.filter(tenant=tenant_id, deleted_at=None).exclude(plain)
    for document in documents.prefetch_related("versions").iterator(BATCH_DOCUMENTS):
        yield document, _in_order(document)


def _in_order(document: Document) -> list[Version]:
    versions = (version for version in document.versions.all() if not version.cancelled)
    return sorted(versions, key=lambda version: version.number)


def _current(document: Document, versions: Sequence[Version]) -> Version:
    """The one that the document's own columns describe."""
    return next((version for version in versions if version.id == document.serving_version_id), versions[0])


def _faults(document: Document, versions: Sequence[Version], has_start_job: bool) -> Iterator[str]:
    if not versions:
        return
    current = _current(document, versions)
    if document.readership_id != current.readership_id or not all(v.readership_id for v in versions[:-1]):
        yield _UNPROTECTED
    if bool(document.serving_version_id) != bool(current.published_at) or any(
        bool(version.retired_at) != (version.number < current.number) for version in versions
    ):
        yield _MISPLACED
    due = version_due(document, versions)
    is_overdue = due and due.id != document.serving_version_id and not document.unindexed_changes
    if not has_start_job and (is_overdue or any(map(_waits_for_its_date, versions))):
        yield _STUCK


def _waits_for_its_date(version: Version) -> bool:
    return version.starts_at is not None and version.starts_at > timezone.now()


@transaction.atomic
def _mend(tenant_id: UUID, ids: Collection[int]) -> None:
    """Readers that are no longer known are nobody, which leaves the text to admins with a grant."""
    KnowledgeBase.lock(tenant_id)
    for document_id in ids:
        document = Document.objects.get(id=document_id)
        versions = _in_order(document)
        current, now = _current(document, versions), timezone.now()
        for version in versions:
            if version is not versions[-1] and not version.readership_id:
                known = document.readership if version is current else None
                version.readership = known or Readership.objects.create(collection_id=document.collection_id)
            version.retired_at = version.retired_at or now if version.number < current.number else None
            if version is current:
                version.published_at = version.published_at or now if document.serving_version_id else None
            if _waits_for_its_date(version):
                enqueue(START_JOB, {"document": document.id}, run_at=version.starts_at)
            version.save(update_fields=["readership", "retired_at", "published_at"])
        document.readership_id = current.readership_id
        document_save(document)


@transaction.atomic
def _erase(tenant_id: UUID, ids: Collection[int]) -> None:
    KnowledgeBase.lock(tenant_id)
    for document_id in ids:
        document_erase(Document.objects.get(id=document_id))
