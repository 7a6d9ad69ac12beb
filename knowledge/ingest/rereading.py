"""Reading originals again with this release's reader. It makes no new version, and opens a document to nobody new."""

from collections import defaultdict, deque
from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.audit import audit_change, audit_system_change
from accounts.inputs import Input
from accounts.levels import Capability
from jobs.models import Job
from jobs.queue import enqueue_many
from jobs.registry import RetryLater
from knowledge.access.checks import access_document, changing_knowledge
from knowledge.access.sets import document_save, mark_unindexed
from knowledge.documents.publishing import version_title
from knowledge.documents.revising import request_compaction
from knowledge.documents.versions import request_build
from knowledge.embedding import is_remote
from knowledge.ingest.building import Build, readings_store, version_read
from knowledge.ingest.parsing import READER_REVISION, ParseError
from knowledge.ingest.vectors import embed_passages, vectors_save
from knowledge.labelling import Evidence, version_label
from knowledge.models import KnowledgeBase, LabelRule, Need, Passage, Version
from knowledge.sensitivity.masking import mask

REREAD_JOB = "knowledge.reread"
_NOT_READ = "The original could not be read again, so this is its earlier reading."


class RereadRequest(Input):
    document: UUID | None = Field(
        None, description="Only this one, for its writers. Without it, all, for admins."
    )


class RereadStatus(BaseModel):
    outdated: int = Field(description="Versions whose original an earlier release read.")
    queued: int = Field(description="Those of them that wait for the worker.")


def outdated_versions(tenant_id: UUID) -> QuerySet[Version]:
    """With files that were refused, where no other version serves whose place they would take."""
    refused = Q(
        status=Version.Status.FAILED, id=F("document__latest_version"), document__serving_version=None
    )
    versions = Version.objects.filter(document__tenant=tenant_id, reader_revision__lt=READER_REVISION)
    return versions.filter(Q(built=True) | refused)


def reread_jobs(tenant_id: UUID) -> QuerySet[Job]:
    return Job.objects.filter(kind=REREAD_JOB, payload__tenant=str(tenant_id)).exclude(state=Job.State.FAILED)


def _queued(tenant_id: UUID) -> set[UUID]:
    return {UUID(payload["version"]) for payload in reread_jobs(tenant_id).values_list("payload", flat=True)}


def request_rereads(tenant_id: UUID, versions: QuerySet[Version]) -> None:
    """Those that serve come first, and all wait behind uploads."""
    queued = _queued(tenant_id)
    ids = versions.order_by(F("retired_at").desc(nulls_first=True)).values_list("id", flat=True)
    payloads = ({"tenant": str(tenant_id), "version": str(id_)} for id_ in ids if id_ not in queued)
    enqueue_many(REREAD_JOB, payloads, priority=-1)


def _chosen(actor: Actor, request: RereadRequest) -> QuerySet[Version]:
    versions = outdated_versions(actor.tenant_id)
    if request.document:
        return versions.filter(document=access_document(actor, request.document, Need.WRITE))
    actor.require(Capability.ADMIN)
    return versions


def reread_status(*, actor: Actor, request: RereadRequest) -> RereadStatus:
    versions = _chosen(actor, request)
    jobs = reread_jobs(actor.tenant_id)
    if request.document:
        jobs = jobs.filter(payload__version__in=[str(id_) for id_ in versions.values_list("id", flat=True)])
    outdated = versions.count()
    return RereadStatus(outdated=outdated, queued=jobs.count() if outdated else 0)


def reread_start(*, actor: Actor, request: RereadRequest) -> RereadStatus:
    with changing_knowledge(actor):
        request_rereads(actor.tenant_id, _chosen(actor, request))
        audit_change(actor=actor, action="reread.start", target=request.document or actor.tenant_id)
    return reread_status(actor=actor, request=request)


def version_reread(tenant_id: UUID, version_id: UUID) -> None:
    versions = (
        outdated_versions(tenant_id).filter(id=version_id).select_related("document__collection", "content")
    )
    if (version := versions.first()) is None:
        return
    if not version.built:
        with transaction.atomic():
            Version.objects.filter(id=version.id, status=Version.Status.FAILED).update(
                status=Version.Status.QUEUED, error_code="", error_detail=""
            )
            request_build([version.id])
        return
    warnings = [warning for warning in version.warnings if not warning.startswith(_NOT_READ)]
    try:
        build = version_read(version)
    except (ParseError, FileNotFoundError) as error:
        cause = mask(error.detail, True) if isinstance(error, ParseError) else "The file is missing."
        Version.objects.filter(id=version.id).update(warnings=[*warnings, f"{_NOT_READ} {cause}"])
        return
    reading_replace(versions, build, READER_REVISION)


def reading_replace(row: QuerySet[Version], build: Build, reader_revision: int) -> None:
    """Puts a new reading in the place of the stored one, if `row` still finds the version."""
    version, tenant_id = build.version, build.version.document.tenant_id
    if version.id == version.document.serving_version_id and not version.document.title_is_guess:
        build.title = version.document.title
    space = KnowledgeBase.of(tenant_id).vector_space
    searched = [] if version.retired_at else build.passages
    labels = {version.id: _new_label(version, build)} if is_remote(space) else {}
    [vectors] = embed_passages(space, [(version.document, build.title, searched)], labels)
    with transaction.atomic():
        if KnowledgeBase.lock(tenant_id).vector_space != space:
            raise RetryLater("The embedding model was switched meanwhile.")
        if now := row.first():
            _replace(now, build)
            Version.objects.filter(id=now.id).update(reader_revision=reader_revision)
            vectors_save(vectors)


def _wording(passage: Passage) -> tuple[str, ...]:
    return passage.heading, passage.text


def _keep_anchors(version: Version, passages: Sequence[Passage]) -> bool:
    """Only a passage that reads as before keeps its anchor and its key. True if some old passage is gone."""
    before: dict[tuple[str, ...], deque[Passage]] = defaultdict(deque)
    old_passages = list(version.passages.order_by("ordinal"))
    for old in old_passages:
        before[_wording(old)].append(old)
    version.next_anchor = max(version.next_anchor, len(old_passages))
    for passage in passages:
        if same := before[_wording(passage)]:
            old = same.popleft()
            passage.id, passage.anchor = old.id, old.ordinal if old.anchor is None else old.anchor
        else:
            passage.anchor, version.next_anchor = version.next_anchor, version.next_anchor + 1
    return any(before.values())


def _new_label(version: Version, build: Build) -> int:
    """Only a rule that the old reading did not meet counts, or a label that someone has lowered would come back."""
    old, new = Evidence.of(version), Evidence.of(version, build.title, build.content)
    rules = LabelRule.objects.filter(tenant=version.document.tenant_id)
    return new.level(rule for rule in rules if not old.level([rule]))


def _replace(version: Version, build: Build) -> None:
    """`version` is as it stands under the lock, and `build.version` as it was read."""
    document, as_read = version.document, build.version.document
    level = _new_label(version, build)
    lost_text = _keep_anchors(version, build.passages)
    version.passages.all().delete()
    serves = version.id == document.serving_version_id
    if version.title_is_guess:
        version.found_title = build.title
    version.save(update_fields=["next_anchor", "found_title"])
    if serves and document.title_is_guess and document.title != build.title:
        document.title = build.title
        document_save(document)
    readings_store([build])
    version_label(version, level)
    used = (build.title, as_read.collection.mask_contacts)
    if not version.retired_at and used != (
        version_title(document, version),
        document.collection.mask_contacts,
    ):
        request_build([version.id])
    mark_unindexed(document.tenant_id, [document.id])
    if lost_text:
        request_compaction(document.tenant_id)
    audit_system_change(
        tenant_id=document.tenant_id, action="document.reread", target=document.uuid, version=version.number
    )
