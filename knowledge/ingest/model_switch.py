"""Moving a tenant to another embedding model. Searches use the old one until all is embedded again."""

import logging
from datetime import timedelta
from itertools import groupby
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.audit import audit_system_change
from inference.embedder import get_embedder
from inference.runtime import ModelUnavailable
from jobs.models import Job
from jobs.queue import enqueue
from knowledge.access.sets import request_indexing
from knowledge.documents.versions import version_title
from knowledge.ingest.vectors import embed_passages, vectors_save
from knowledge.models import Document, KnowledgeBase, Passage, PassageVector, Version

logger = logging.getLogger(__name__)

SWITCH_JOB = "knowledge.switch_model"
DROP_VECTORS_JOB = "knowledge.drop_vectors"
PASSAGES_PER_STEP = 256
_DROPS_PER_STEP = 5000
_WAIT_FOR_MODEL = timedelta(minutes=10)
# Below uploads, which people are waiting for.
_PRIORITY = -1


def tenants_to_switch() -> QuerySet[KnowledgeBase]:
    return KnowledgeBase.objects.exclude(vector_space=settings.EMBEDDING_MODEL)


def request_switches() -> None:
    for tenant_id in tenants_to_switch().values_list("tenant", flat=True):
        if not Job.objects.filter(lane=f"switch:{tenant_id}").exists():
            _request(tenant_id, after=0)


def _request(tenant_id: UUID, after: int, wait: timedelta | None = None) -> None:
    payload = {"tenant": str(tenant_id), "after": after}
    run_at = timezone.now() + wait if wait else None
    enqueue(SWITCH_JOB, payload, lane=f"switch:{tenant_id}", priority=_PRIORITY, run_at=run_at)


def switch_in_background(tenant_id: UUID, after: int) -> None:
    try:
        if (resume := switch_step(tenant_id, after)) is not None:
            _request(tenant_id, resume)
    except ModelUnavailable as error:
        logger.error("Searches stay on the old embedding model. %s", error)
        _request(tenant_id, after, _WAIT_FOR_MODEL)


def passages_to_embed(tenant_id: UUID) -> QuerySet[Passage]:
    """Those without a vector from the configured model, in versions that serve or still may."""
    current = Q(document__serving_version=None) | Q(
        version__number__gte=F("document__serving_version__number")
    )
    embedded = PassageVector.objects.filter(passage=OuterRef("id"), space=settings.EMBEDDING_MODEL)
    return Passage.objects.filter(current, ~Exists(embedded), document__tenant=tenant_id)


def switch_step(tenant_id: UUID, after: int = 0) -> int | None:
    """Embeds some passages, or switches if none is left. Returns the next `after`, or None when done."""
    if not tenants_to_switch().filter(tenant=tenant_id).exists():
        return None
    get_embedder(settings.EMBEDDING_MODEL)  # Or a tenant without passages would switch to a mistyped name.
    passages = list(passages_to_embed(tenant_id).filter(id__gt=after).order_by("id")[:PASSAGES_PER_STEP])
    if not passages:
        return None if _switch(tenant_id) else 0
    _embed(tenant_id, passages)
    return passages[-1].id


def _embed(tenant_id: UUID, passages: list[Passage]) -> None:
    versions = Version.objects.filter(id__in={p.version_id for p in passages}).select_related(
        "document__collection"
    )
    before = versions.in_bulk()
    groups = [
        (
            before[version_id].document,
            version_title(before[version_id].document, before[version_id]),
            list(group),
        )
        for version_id, group in groupby(passages, lambda passage: passage.version_id)
        if version_id in before
    ]
    vectors = [vector for group in embed_passages(settings.EMBEDDING_MODEL, groups) for vector in group]
    with transaction.atomic():
        KnowledgeBase.lock(tenant_id)
        # A version that was deleted, retitled or masked anew meanwhile is left for the next round.
        same = {now.id for now in versions.all() if _embedded_with(now) == _embedded_with(before[now.id])}
        vectors_save([vector for vector in vectors if vector.passage.version_id in same])


def _embedded_with(version: Version) -> tuple[str, bool]:
    return version_title(version.document, version), version.document.collection.mask_contacts


@transaction.atomic
def _switch(tenant_id: UUID) -> bool:
    base = KnowledgeBase.lock(tenant_id)
    if passages_to_embed(tenant_id).exists():
        return False
    previous, base.vector_space = base.vector_space, settings.EMBEDDING_MODEL
    base.save(update_fields=["vector_space"])
    documents = Document.objects.filter(tenant=tenant_id, deleted_at=None)
    documents.update(unindexed_changes=F("unindexed_changes") + 1)
    request_indexing(tenant_id)
    enqueue(DROP_VECTORS_JOB, {"tenant": str(tenant_id), "space": previous}, priority=_PRIORITY)
    audit_system_change(tenant_id=tenant_id, action="embedding.switch", target=None, model=base.vector_space)
    return True


@transaction.atomic
def drop_vectors(tenant_id: UUID, space: str) -> None:
    if space in (KnowledgeBase.lock(tenant_id).vector_space, settings.EMBEDDING_MODEL):
        return  # The operator went back to it.
    stale = PassageVector.objects.filter(space=space, passage__document__tenant=tenant_id)
    ids = list(stale.values_list("id", flat=True)[:_DROPS_PER_STEP])
    PassageVector.objects.filter(id__in=ids).delete()
    if len(ids) == _DROPS_PER_STEP:
        enqueue(DROP_VECTORS_JOB, {"tenant": str(tenant_id), "space": space}, priority=_PRIORITY)
