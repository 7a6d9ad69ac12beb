"""The embedded vector index: each process keeps a copy of SQL's vectors, and catches up by revision."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from uuid import UUID

from inference.waiting import Awaited, waiting
from knowledge.index.protocols import Hit, Holding, IndexedDocument, IndexedPassage, Scope, Vectors
from knowledge.index.vector_memory import VectorMemory
from knowledge.models import Document, KnowledgeBase, PassageVector
from knowledge.models.content import unpack_vectors

CATCH_UP_DOCUMENTS = 5000


class VectorScan:
    def __init__(self) -> None:
        self._memory = VectorMemory()
        self._seen: dict[UUID, tuple[str, int]] = {}
        # For each tenant, so that one's first load holds up no other's searches.
        self._catching_up: defaultdict[UUID, threading.Lock] = defaultdict(threading.Lock)

    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        """Nothing to write: the indexing job raises the documents' revision, which every copy follows."""

    def is_empty(self, tenant: UUID) -> bool:
        """Never behind SQL, so it has nothing to lose."""
        return False

    def document_ids(self, tenant: UUID) -> set[int]:
        self._catch_up(tenant)
        return self._memory.document_ids(tenant)

    def holdings(self, tenant: UUID) -> set[Holding]:
        self._catch_up(tenant)
        return self._memory.holdings(tenant)

    def drop(self, tenant: UUID) -> None:
        with self._catching_up[tenant]:
            self._seen.pop(tenant, None)
            self._memory.drop(tenant)

    def follow(self, tenant: UUID, revision: int) -> None:
        if self._seen.get(tenant, ("", -1))[1] < revision:
            self._catch_up(tenant)

    def nearest(self, scope: Scope, vector: Vectors, vector_space: str, limit: int) -> list[Hit]:
        if self._seen.get(scope.tenant, ("", -1))[0] != vector_space:
            self._catch_up(scope.tenant)
        return self._memory.nearest(scope, vector, vector_space, limit)

    def _catch_up(self, tenant: UUID) -> None:
        state = KnowledgeBase.objects.filter(tenant=tenant).values_list("vector_space", "index_revision")
        for space, revision in state:
            if self._seen.get(tenant) == (space, revision):
                return
            # A whole tenant takes seconds, in which its other searches must not hold the places of everyone's.
            lock, is_first = self._catching_up[tenant], self._seen.get(tenant, ("", 0))[0] != space
            with waiting(Awaited.INDEX) if is_first and lock.locked() else nullcontext(), lock:
                seen_space, seen_revision = self._seen.get(tenant, (space, 0))
                if seen_space != space:
                    self._memory.drop(tenant)
                    seen_revision = 0
                if revision > seen_revision:
                    self._load(tenant, space, seen_revision)
                self._seen[tenant] = (space, max(revision, seen_revision))

    def _load(self, tenant: UUID, space: str, after: int) -> None:
        newer = Document.objects.filter(index_revision__gt=after).values("id")
        changed = list(
            Document.objects.filter(tenant=tenant, id__in=newer).values_list(
                "id", "access_set", "serving_version"
            )
        )
        for start in range(0, len(changed), CATCH_UP_DOCUMENTS):
            batch = changed[start : start + CATCH_UP_DOCUMENTS]
            stored = PassageVector.objects.filter(
                space=space, windows__gt=0, passage__version__in=[version for *_, version in batch if version]
            )
            passages = defaultdict(list)
            for document, passage, windows, data in stored.values_list(
                "passage__document", "passage", "windows", "data"
            ):
                passages[document].append(IndexedPassage(passage, (), unpack_vectors(data, windows)))
            documents = [
                IndexedDocument(id_, access_set, passages[id_], {}, space) for id_, access_set, _ in batch
            ]
            self._memory.replace(tenant, documents)
