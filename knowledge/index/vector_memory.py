"""Exact nearest neighbours by a SIMD scan of int8 vectors in memory."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from knowledge.index.dot_products import dot_products, inverse_lengths
from knowledge.index.protocols import Hit, Holding, IndexedDocument, Scope, Vectors

# Above this share of the rows, scanning them all is quicker than copying out those in scope.
GATHER_SHARE = 0.25
GROWTH = 1.25
REMOVED = -1
REMEMBERED_SCOPES = 8

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class _Rows:
    """One row per window. A search keeps the instance that it started with, and writers only append beyond `size`."""

    space: str
    size: int
    vectors: Vectors
    inverse_lengths: NDArray[np.float32]
    passages: Ids
    documents: Ids
    access_sets: Ids
    # The rows of the last few scopes.
    chosen: dict[Scope, Ids] = field(default_factory=dict)

    def without(self, documents: Collection[int]) -> "_Rows":
        gone = np.isin(self.documents[: self.size], list(documents))
        if not gone.any():
            return self
        owners, access_sets = self.documents.copy(), self.access_sets.copy()
        owners[: self.size][gone] = access_sets[: self.size][gone] = REMOVED
        return _Rows(
            self.space, self.size, self.vectors, self.inverse_lengths, self.passages, owners, access_sets
        )

    def appended(self, *added: NDArray[Any]) -> "_Rows":
        columns: list[NDArray[Any]] = [
            self.vectors,
            self.inverse_lengths,
            self.passages,
            self.documents,
            self.access_sets,
        ]
        size, count = self.size, len(added[0])
        if size + count > len(self.passages):
            kept = np.flatnonzero(self.documents[:size] != REMOVED)
            size = len(kept)
            columns = [_regrown(column, kept, int((size + count) * GROWTH)) for column in columns]
        for column, values in zip(columns, added, strict=True):
            column[size : size + count] = values
        return _Rows(self.space, size + count, *columns)  # type: ignore[arg-type]

    def cosines(self, vector: Vectors, chosen: Ids) -> NDArray[np.float32]:
        if len(chosen) < GATHER_SHARE * self.size:
            scores = dot_products(vector, self.vectors.take(chosen, axis=0)) * self.inverse_lengths[chosen]
        else:
            scores = dot_products(vector, self.vectors[: self.size]) * self.inverse_lengths[: self.size]
            if len(chosen) < self.size:
                scores = scores[chosen]
        scores *= inverse_lengths(vector[None])
        return scores


def _regrown(column: NDArray[Any], kept: NDArray[np.intp], capacity: int) -> NDArray[Any]:
    grown = np.empty((capacity, *column.shape[1:]), column.dtype)
    np.take(column, kept, axis=0, out=grown[: len(kept)], mode="clip")
    return grown


class VectorMemory:
    def __init__(self) -> None:
        self._tenants: dict[UUID, _Rows] = {}
        self._writing = threading.Lock()

    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        passages = [(document, p) for document in documents for p in document.passages if len(p.vectors)]
        with self._writing:
            rows = self._tenants.get(tenant)
            rows = rows and rows.without([document.id for document in documents])
            if passages:
                vectors = np.concatenate([passage.vectors for _, passage in passages])
                ids = np.array(
                    [(passage.id, document.id, document.access_set) for document, passage in passages]
                )
                ids = np.repeat(ids, [len(passage.vectors) for _, passage in passages], axis=0)
                space = passages[0][0].vector_space
                scales = inverse_lengths(vectors)
                if rows is None or rows.space != space:
                    rows = _Rows(space, 0, vectors[:0], scales[:0], *ids[:0].T)
                rows = rows.appended(vectors, scales, *ids.T)
            if rows:
                self._tenants[tenant] = rows

    def document_ids(self, tenant: UUID) -> set[int]:
        rows = self._tenants.get(tenant)
        return set(rows.documents[: rows.size].tolist()) - {REMOVED} if rows else set()

    def holdings(self, tenant: UUID) -> set[Holding]:
        if (rows := self._tenants.get(tenant)) is None:
            return set()
        columns = (ids[: rows.size].tolist() for ids in (rows.documents, rows.access_sets, rows.passages))
        return {holding for holding in map(Holding, *columns) if holding.document != REMOVED}

    def drop(self, tenant: UUID) -> None:
        self._tenants.pop(tenant, None)

    def nearest(self, scope: Scope, vector: Vectors, vector_space: str, limit: int) -> list[Hit]:
        rows = self._tenants.get(scope.tenant)
        if rows is None or rows.space != vector_space:
            return []
        if (chosen := rows.chosen.get(scope)) is None:
            if len(rows.chosen) >= REMEMBERED_SCOPES:
                rows.chosen.clear()
            chosen = rows.chosen[scope] = np.flatnonzero(self._in_scope(rows, scope))
        scores = rows.cosines(vector, chosen)
        wanted = limit * 4
        while True:
            best = (
                np.argpartition(scores, -wanted)[-wanted:] if wanted < len(scores) else np.arange(len(scores))
            )
            best = best[np.lexsort((rows.passages[chosen[best]], -scores[best]))]
            found = zip(
                rows.passages[chosen[best]].tolist(),
                rows.documents[chosen[best]].tolist(),
                scores[best].tolist(),
                strict=True,
            )
            hits: dict[int, Hit] = {}
            for passage, document, score in found:
                if passage not in hits:
                    hits[passage] = Hit(passage, document, score)
                    if len(hits) == limit:
                        break
            if len(hits) == limit or wanted >= len(scores):
                return list(hits.values())
            wanted *= 4

    def _in_scope(self, rows: _Rows, scope: Scope) -> NDArray[np.bool_]:
        return scope.allows_each(rows.documents[: rows.size], rows.access_sets[: rows.size])
