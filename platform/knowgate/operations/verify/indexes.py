"""Whether each engine holds exactly what SQL says it should, under the right access sets."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from knowgate.operations.awaiting import work_or_wait
from knowgate.operations.verify.records import versions_awaiting_build
from knowgate.operations.verify.result import Problem, Result
from knowledge.access.sets import mark_unindexed
from knowledge.index.contents import indexed_documents
from knowledge.index.engines import graph_store, holds_only_vectors
from knowledge.index.indexing import BATCH_DOCUMENTS
from knowledge.index.protocols import Engine, EngineUnavailable, Holding
from knowledge.index.rebuild import remove_strays, tenant_reindex
from knowledge.index.tantivy import TantivyIndex
from knowledge.models import Document, KnowledgeBase, Passage

Expectation = Callable[[Sequence[Document], str], Iterable[Holding]]


def _passages(documents: Sequence[Document], space: str, *, with_vectors: bool) -> Iterable[Holding]:
    sets = {document.id: document.access_set_id for document in documents}
    serving = [document.serving_version_id for document in documents if document.serving_version_id]
    embedded = Q(vectors__space=space, vectors__windows__gt=0) if with_vectors else Q()
    rows = Passage.objects.filter(embedded, version__in=serving).values_list("document", "id")
    return (Holding(document, sets[document], passage) for document, passage in rows)


def _names(documents: Sequence[Document], space: str) -> Iterable[Holding]:
    return (
        Holding(d.id, d.access_set, name) for d in indexed_documents(documents, space) for name in d.edges
    )


def _settled(tenant_id: UUID) -> dict[int, int]:
    """The documents that no job is about to change, with the revision at which they were indexed."""
    queued = versions_awaiting_build()
    rows = Document.objects.filter(tenant=tenant_id, unindexed_changes=0)
    return {
        id_: revision
        for id_, revision, serving in rows.values_list("id", "index_revision", "serving_version")
        if serving not in queued
    }


def check_engine(engine_of: Callable[[], Engine], tenant_id: UUID) -> Result:
    engine, before = engine_of(), _settled(tenant_id)
    try:
        holdings = engine.holdings(tenant_id)
    except EngineUnavailable as error:
        # A server that is down has lost nothing. A folder that cannot be read has.
        repair = partial(_build_anew, engine, tenant_id) if isinstance(engine, TantivyIndex) else None
        return Result("cannot be read", [Problem(str(error), repair=repair)])
    held = defaultdict(set)
    for holding in holdings:
        held[holding.document].add(holding)
    passages = partial(_passages, with_vectors=holds_only_vectors(engine))
    differing = _differing(tenant_id, sorted(before), held, _names if engine is graph_store() else passages)
    # A document that changed during the comparison is not at fault.
    after = _settled(tenant_id) if differing else {}
    problems = []
    if stale := {id_ for id_ in differing if after.get(id_) == before[id_]}:
        detail = "Documents whose entries are missing, left over or under the wrong access"
        problems.append(Problem.among(stale, detail, partial(_index_again, tenant_id, stale)))
    if strays := held.keys() - set(Document.objects.filter(tenant=tenant_id).values_list("id", flat=True)):
        detail = f"Documents that the database does not know: {len(strays):,}."
        problems.append(Problem(detail, repair=partial(remove_strays, engine, tenant_id)))
    return Result(f"{len(holdings):,} entries", problems)


def _differing(
    tenant_id: UUID, ids: Sequence[int], held: dict[int, set[Holding]], expect: Expectation
) -> set[int]:
    space, differing = KnowledgeBase.of(tenant_id).vector_space, set()
    for start in range(0, len(ids), BATCH_DOCUMENTS):
        batch = ids[start : start + BATCH_DOCUMENTS]
        documents = list(Document.objects.filter(id__in=batch).select_related("collection"))
        expected = set(expect(documents, space))
        # Scopes name these by their ids, whichever set an engine holds.
        pending = {document.id: document.access_set_id for document in documents if document.access_pending}
        actual = {
            holding._replace(access_set=pending.get(id_, holding.access_set))
            for id_ in batch
            for holding in held.get(id_, ())
        }
        differing |= {holding.document for holding in expected ^ actual}
    return differing


def _index_again(tenant_id: UUID, documents: Collection[int]) -> None:
    ids = sorted(documents)
    for start in range(0, len(ids), BATCH_DOCUMENTS):
        with transaction.atomic():
            KnowledgeBase.lock(tenant_id)
            mark_unindexed(tenant_id, ids[start : start + BATCH_DOCUMENTS])


def _build_anew(engine: Engine, tenant_id: UUID) -> None:
    engine.drop(tenant_id)
    tenant_reindex(tenant_id, wait=work_or_wait)
