"""Nearest neighbours by a SIMD scan of int8 vectors in memory, after a pass over binary codes where they are many."""

import math
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from knowledge.index.binary_codes import Codes, about_the_least
from knowledge.index.dot_products import Places, dot_products, inverse_lengths
from knowledge.index.protocols import Hit, Holding, IndexedDocument, Scope, Vectors

# A scope of up to this many rows is scanned exactly.
EXACT_ROWS = 20_000
# Of more rows, this many times their square root are scored. Real vectors need less than three for a recall of 0.99.
CANDIDATES_PER_ROOT = 6
GROWTH = 1.25
REMOVED = -1
REMEMBERED_SCOPES_BYTES = 24_000_000

Ids = NDArray[np.int64]


def _scope_cache() -> LRUCache[Scope, Places | None]:
    def size(chosen: Places | None) -> int:
        return min(10_000 + (0 if chosen is None else chosen.nbytes), REMEMBERED_SCOPES_BYTES)

    return LRUCache(REMEMBERED_SCOPES_BYTES, size)


@dataclass
class _Rows:
    """One row per window. A search keeps the instance that it started with, and writers only append beyond `size`."""

    space: str
    size: int
    vectors: Vectors
    inverse_lengths: NDArray[np.float32]
    passages: Ids
    documents: Ids
    access_sets: Ids
    # Made by the first search that needs them.
    codes: Codes | None = None
    _chosen: LRUCache[Scope, Places | None] = field(default_factory=_scope_cache, init=False)
    _choosing: threading.Lock = field(default_factory=threading.Lock, init=False)
    _coding: threading.Lock = field(default_factory=threading.Lock, init=False)

    def without(self, documents: Collection[int]) -> "_Rows":
        gone = np.isin(self.documents[: self.size], list(documents))
        if not gone.any():
            return self
        owners, access_sets = self.documents.copy(), self.access_sets.copy()
        owners[: self.size][gone] = access_sets[: self.size][gone] = REMOVED
        return replace(self, documents=owners, access_sets=access_sets)

    def appended(self, *added: NDArray[Any]) -> "_Rows":
        columns: list[NDArray[Any]] = [
            self.vectors,
            self.inverse_lengths,
            self.passages,
            self.documents,
            self.access_sets,
        ]
        size, count, codes = self.size, len(added[0]), self.codes
        if size + count > len(self.passages):
            kept = np.flatnonzero(self.documents[:size] != REMOVED)
            size, capacity = len(kept), int((len(kept) + count) * GROWTH)
            columns = [_regrown(column, kept, capacity) for column in columns]
            codes = codes and codes.keeping(kept, capacity)
        for column, values in zip(columns, added, strict=True):
            column[size : size + count] = values
        return _Rows(self.space, size + count, *columns, codes=codes)  # type: ignore[arg-type, misc]

    def in_scope(self, scope: Scope) -> Places | None:
        """None for all of them."""
        with self._choosing:
            if scope in self._chosen:
                return self._chosen[scope]
        allowed = scope.allows_each(self.documents[: self.size], self.access_sets[: self.size])
        chosen = None if allowed.all() else np.flatnonzero(allowed).astype(np.int32)
        with self._choosing:
            self._chosen[scope] = chosen
        return chosen

    def candidates(self, vector: Vectors, chosen: Places | None, count: int) -> Places:
        """Only rows in scope compete, so that a hidden one takes no place."""
        with self._coding:
            if self.codes is None or self.size > 2 * self.codes.fitted_to:
                self.codes = Codes.fitted(self.vectors[: self.size], len(self.vectors))
            if self.codes.count < self.size:
                self.codes = self.codes.extended(self.vectors[: self.size])
        best = about_the_least(self.codes.distances(vector, self.size, chosen), count)
        return best if chosen is None else chosen[best]

    def best(self, vector: Vectors, chosen: Places | None, limit: int) -> list[Hit]:
        scores = dot_products(vector, self.vectors[: self.size], chosen)
        scores *= self.inverse_lengths[: self.size] if chosen is None else self.inverse_lengths.take(chosen)
        scores *= inverse_lengths(vector[None])
        wanted = limit * 2
        while True:
            best = (
                np.argpartition(scores, -wanted)[-wanted:] if wanted < len(scores) else np.arange(len(scores))
            )
            places = best if chosen is None else chosen[best]
            order = np.lexsort((self.passages[places], -scores[best]))
            columns = (self.passages[places[order]], self.documents[places[order]], scores[best[order]])
            hits: dict[int, Hit] = {}
            for passage, document, score in zip(*(column.tolist() for column in columns), strict=True):
                if passage not in hits:
                    hits[passage] = Hit(passage, document, score)
                    if len(hits) == limit:
                        break
            if len(hits) == limit or wanted >= len(scores):
                return list(hits.values())
            wanted *= 4


def _regrown(column: NDArray[Any], kept: NDArray[np.intp], capacity: int) -> NDArray[Any]:
    grown = np.empty((capacity, *column.shape[1:]), column.dtype)
    np.take(column, kept, axis=0, out=grown[: len(kept)], mode="clip")
    return grown


class VectorMemory:
    def __init__(self) -> None:
        self._tenants: dict[UUID, _Rows] = {}
        self._writing: defaultdict[UUID, threading.Lock] = defaultdict(threading.Lock)

    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        passages = [(document, p) for document in documents for p in document.passages if len(p.vectors)]
        with self._writing[tenant]:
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
        chosen = rows.in_scope(scope)
        if (count := rows.size if chosen is None else len(chosen)) > EXACT_ROWS:
            candidates = rows.candidates(vector, chosen, round(CANDIDATES_PER_ROOT * math.sqrt(count)))
            # Fewer only if a few passages have thousands of windows.
            if len(hits := rows.best(vector, candidates, limit)) == limit:
                return hits
        return rows.best(vector, chosen, limit)
