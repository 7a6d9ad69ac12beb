"""Moving a tenant to another embedding model, or to this release's terms and vectors, while searches go on.

Every citation keeps its text.
"""

import logging
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from itertools import groupby
from typing import Literal
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from accounts.audit import audit_system_change
from inference.runtime import ModelUnavailable
from jobs.models import Job
from jobs.queue import enqueue
from knowledge.access.sets import mark_unindexed
from knowledge.documents.publishing import version_title
from knowledge.embedding import ceiling_of, check_model, is_remote, label_of_version
from knowledge.index.indexing import unindexed, unused_vectors
from knowledge.ingest.rereading import outdated_versions, request_rereads
from knowledge.ingest.vectors import embed_passages, vectors_save
from knowledge.models import INDEX_RECIPE, Document, KnowledgeBase, Passage, PassageVector, Version

logger = logging.getLogger(__name__)

SWITCH_JOB = "knowledge.switch_model"
RELEASED_JOB = "knowledge.embed_released"
DROP_VECTORS_JOB = "knowledge.drop_vectors"
# The memory app keeps terms and vectors of its own, and handles this one.
MEMORY_JOB = "memory.reindex"
PASSAGES_PER_STEP = 256
DOCUMENTS_PER_STEP = 200
# Earlier ones dropped the keywords in front matter, so only the originals have them.
_RECIPE_WITH_FRONT_MATTER = 2
_WAIT_FOR_MODEL = timedelta(minutes=10)
_WAIT_FOR_SERVER = timedelta(seconds=30)
_WAIT_FOR_INDEX = timedelta(seconds=1)
# Below uploads, which people are waiting for.
_PRIORITY = -1


@dataclass(frozen=True)
class Cursor:
    # The last document whose terms are renewed. None when all are.
    document: int | None = 0
    # The last passage that is embedded.
    after: int = 0


def choose_model(bases: QuerySet[KnowledgeBase]) -> None:
    """The model in the settings becomes these tenants' choice. Unless one is named, they follow the default."""
    bases.update(chosen_model=settings.NAMED_EMBEDDING_MODEL)


def adopt_named_model() -> None:
    """For the start of a server or a worker. No other process overrules an earlier choice unasked."""
    if settings.NAMED_EMBEDDING_MODEL:
        choose_model(KnowledgeBase.objects.all())


def request_switches() -> None:
    if settings.NAMED_EMBEDDING_MODEL:
        choose_model(KnowledgeBase.objects.filter(chosen_model=""))
    for base in KnowledgeBase.objects.defer("synonyms"):
        if base.is_behind and not Job.objects.filter(lane=f"switch:{base.tenant_id}").exists():
            _request(base.tenant_id, Cursor())


def _request(tenant_id: UUID, cursor: Cursor, wait: timedelta | None = None) -> None:
    payload = {"tenant": str(tenant_id), **asdict(cursor)}
    run_at = timezone.now() + wait if wait else None
    enqueue(SWITCH_JOB, payload, lane=f"switch:{tenant_id}", priority=_PRIORITY, run_at=run_at)


def _is_index_busy(tenant_id: UUID) -> bool:
    """Then it gets no more from here, or a new upload would be indexed only after the whole tenant."""
    return unindexed(tenant_id).count() >= DOCUMENTS_PER_STEP


def switch_in_background(tenant_id: UUID, cursor: Cursor) -> None:
    if cursor.document and _is_index_busy(tenant_id):
        _request(tenant_id, cursor, _WAIT_FOR_INDEX)
        return
    try:
        if resume := switch_step(tenant_id, cursor):
            is_held_up = resume == Cursor(None) == cursor and unindexed(tenant_id).exists()
            _request(tenant_id, resume, _WAIT_FOR_INDEX if is_held_up else None)
    except ModelUnavailable as error:
        logger.error("Searches stay on the old embedding model. %s", error)
        is_served = is_remote(KnowledgeBase.of(tenant_id).wanted_model)
        _request(tenant_id, cursor, _WAIT_FOR_SERVER if is_served else _WAIT_FOR_MODEL)


def passages_to_embed(tenant_id: UUID, model: str) -> QuerySet[Passage]:
    """Those without a vector from this model and recipe, in versions that serve or still may."""
    current = Q(document__serving_version=None) | Q(
        version__number__gte=F("document__serving_version__number")
    )
    embedded = PassageVector.objects.filter(passage=OuterRef("id"), space=model, recipe=INDEX_RECIPE)
    return Passage.objects.filter(current, ~Exists(embedded), document__tenant=tenant_id)


def switch_step(tenant_id: UUID, cursor: Cursor) -> Cursor | None:
    """Renews some terms, else embeds some passages, else switches. Returns None when done."""
    base = KnowledgeBase.objects.filter(tenant=tenant_id).first()
    if base is None or not base.is_behind:
        return None
    # Terms come first: they take no model and little time, and queries are analysed the new way already.
    if base.recipe < INDEX_RECIPE and cursor.document is not None:
        return replace(cursor, document=_renew_terms(tenant_id, cursor.document))
    model = base.wanted_model
    if not cursor.after:
        check_model(model)  # Or a tenant without passages would switch to a mistyped name.
    left = passages_to_embed(tenant_id, model).filter(id__gt=cursor.after)
    passages = list(left.order_by("id")[:PASSAGES_PER_STEP])
    if not passages:
        return None if _switch(tenant_id, model) else Cursor(None)
    _embed(tenant_id, model, passages)
    return Cursor(None, passages[-1].id)


def _released() -> QuerySet[PassageVector]:
    """Passages that were above the embedding server's ceiling, until their label fell or the ceiling rose."""
    model = settings.EMBEDDING_MODEL
    kept_back = PassageVector.objects.filter(space=model, windows=0, passage__version__retired_at=None)
    return kept_back.alias(level=label_of_version("passage__version__")).filter(level__lte=ceiling_of(model))


def request_released() -> None:
    is_due = is_remote(settings.EMBEDDING_MODEL) and not Job.objects.filter(lane=RELEASED_JOB).exists()
    if is_due and _released().exists():
        enqueue(RELEASED_JOB, lane=RELEASED_JOB, priority=_PRIORITY)


def embed_released() -> None:
    if not (tenant_id := _released().values_list("passage__document__tenant", flat=True).first()):
        return
    ids = _released().filter(passage__document__tenant=tenant_id).values_list("passage", flat=True)
    passages = Passage.objects.filter(id__in=list(ids[:PASSAGES_PER_STEP])).order_by("id")
    _embed(tenant_id, settings.EMBEDDING_MODEL, list(passages))
    enqueue(RELEASED_JOB, lane=RELEASED_JOB, priority=_PRIORITY)


def _next_documents(tenant_id: UUID, after: int) -> list[int]:
    documents = Document.objects.filter(tenant=tenant_id, id__gt=after, deleted_at=None).order_by("id")
    return list(documents.values_list("id", flat=True)[:DOCUMENTS_PER_STEP])


@transaction.atomic
def _renew_terms(tenant_id: UUID, after: int) -> int | None:
    KnowledgeBase.lock(tenant_id)
    if batch := _next_documents(tenant_id, after):
        mark_unindexed(tenant_id, batch)
        return batch[-1]
    _request_of_memory(tenant_id, "terms")
    return None


def _request_of_memory(tenant_id: UUID, part: Literal["terms", "vectors"]) -> None:
    enqueue(MEMORY_JOB, {"tenant": str(tenant_id), "part": part}, priority=_PRIORITY)


def _embed(tenant_id: UUID, model: str, passages: list[Passage]) -> None:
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
    vectors = [vector for group in embed_passages(model, groups) for vector in group]
    with transaction.atomic():
        KnowledgeBase.lock(tenant_id)
        # What was deleted, read again, retitled or masked anew meanwhile is left for the next round.
        same = {now.id for now in versions.all() if _embedded_with(now) == _embedded_with(before[now.id])}
        current = Passage.objects.in_bulk([passage.id for passage in passages if passage.version_id in same])
        kept = [
            vector
            for vector in vectors
            if (now := current.get(vector.passage.id)) and _is_unchanged(now, vector.passage)
        ]
        vectors_save(kept)
        # Once for each document, however many steps it takes.
        documents = {vector.passage.document_id for vector in kept}
        unfinished = passages_to_embed(tenant_id, model).filter(document__in=documents)
        mark_unindexed(tenant_id, documents.difference(unfinished.values_list("document", flat=True)))


def _embedded_with(version: Version) -> tuple[str, bool]:
    return version_title(version.document, version), version.document.collection.mask_contacts


def _is_unchanged(now: Passage, before: Passage) -> bool:
    return all(
        getattr(now, name) == getattr(before, name) for name in ("findings", "heading_findings", "questions")
    )


@transaction.atomic
def _switch(tenant_id: UUID, model: str) -> bool:
    base = KnowledgeBase.lock(tenant_id)
    if base.wanted_model != model or passages_to_embed(tenant_id, model).exists():
        return False
    if not base.is_behind:  # The command and a worker were both at it.
        return True
    # An engine that keeps vectors of its own must have the new ones first.
    if base.vector_space != model and unindexed(tenant_id).exclude(serving_version=None).exists():
        return False
    if base.recipe < _RECIPE_WITH_FRONT_MATTER:
        markdown = outdated_versions(tenant_id).filter(filename__iregex=r"\.(md|markdown|mdx)$")
        request_rereads(tenant_id, markdown.filter(built=True, retired_at=None))
    previous, base.vector_space, base.recipe = base.vector_space, model, INDEX_RECIPE
    base.save(update_fields=["vector_space", "recipe"])
    _request_of_memory(tenant_id, "vectors")
    if previous != model:
        audit_system_change(tenant_id=tenant_id, action="embedding.switch", target=None, model=model)
    _request_drop(tenant_id)
    return True


def _request_drop(tenant_id: UUID, after: int = 0, wait: timedelta | None = None) -> None:
    run_at = timezone.now() + wait if wait else None
    enqueue(DROP_VECTORS_JOB, {"tenant": str(tenant_id), "after": after}, priority=_PRIORITY, run_at=run_at)


@transaction.atomic
def drop_vectors(tenant_id: UUID, after: int) -> None:
    """Has the next documents indexed again if they have unused vectors, which then leave the engines and SQL."""
    base = KnowledgeBase.lock(tenant_id)
    if _is_index_busy(tenant_id):
        _request_drop(tenant_id, after, _WAIT_FOR_INDEX)
    elif batch := _next_documents(tenant_id, after):
        mark_unindexed(
            tenant_id, set(unused_vectors(base, batch).values_list("passage__document", flat=True))
        )
        _request_drop(tenant_id, batch[-1])
