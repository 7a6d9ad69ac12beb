"""How many of a scope's passages hold a term. Tantivy itself only counts over all of them."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np
import tantivy
from cachetools import LRUCache
from numpy.typing import NDArray
from tantivy import Occur, Query

from knowledge.index.id_sets import IdSet
from knowledge.index.protocols import Scope
from knowledge.index.tantivy_queries import (
    FEW_CLAUSES,
    all_hits,
    any_of,
    having,
    in_scope,
    places_of,
    values_of,
    within,
)

# In pairs of a term and an access set, of 16 bytes each.
REMEMBERED_COUNTS = 4_000_000
# Up to this many documents that a scope names by id are counted as corrections to its sets' counts.
FEW_DOCUMENTS = 1000
# Of a scope that are expected to hold a term, for it to be looked for there and not counted for all readers.
FEW_PASSAGES = 30
# A score has 24 exact bits.
TERMS_PER_SCORE = 20
# A typo asks about hundreds of terms with one initial. Once a scope has asked about one for every so many
# passages of the index, it is cheaper to list all its terms with that initial.
PASSAGES_PER_TERM_ASKED, LEAST_TERMS_ASKED = 100, 500
REMEMBERED_TERMS = 200_000


class Counts:
    """For one commit of an index. Counts are kept by access set, so that all readers share them."""

    def __init__(self, searcher: tantivy.Searcher, passages: int) -> None:
        self._searcher, self._passages = searcher, passages
        self._sizes: WeakKeyDictionary[Scope, int] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._known: LRUCache[object, NDArray[Any]] = LRUCache(
            REMEMBERED_COUNTS, lambda columns: min(columns.shape[1] + 50, REMEMBERED_COUNTS)
        )
        # By scope and initial: its terms with their counts, or until then how many were asked about.
        self._vocabularies: LRUCache[tuple[ref[Scope], str], dict[str, int] | int] = LRUCache(
            REMEMBERED_TERMS,
            lambda kept: 5 if isinstance(kept, int) else min(len(kept) + 5, REMEMBERED_TERMS),
        )

    def size(self, scope: Scope) -> int:
        if (size := self._sizes.get(scope)) is None:
            size = self._sizes[scope] = self._holding(scope, [None])[0]
        return size

    def of(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        size = self.size(scope) if scope.private_statistics else self._passages
        if size == self._passages:
            return size, self._in_index(terms)
        counts: dict[str, int] = {}
        left: list[str] = []
        for initial, group in groupby(sorted(terms, key=itemgetter(0)), itemgetter(0)):
            some = list(group)
            if (vocabulary := self._vocabulary(scope, initial, len(some))) is None:
                left += some
            else:
                counts |= {term: vocabulary.get(term, 0) for term in some}
        return size, counts | self._one_by_one(scope, size, left) if left else counts

    def _in_index(self, terms: Collection[str]) -> dict[str, int]:
        holding = self._searcher.doc_freq
        return {term: holding("terms", term) for term in terms}

    def _vocabulary(self, scope: Scope, initial: str, asked: int) -> dict[str, int] | None:
        key = ref(scope), initial
        with self._lock:
            if isinstance(kept := self._vocabularies.get(key, 0), dict):
                return kept
            self._vocabularies[key] = kept + asked
        if kept < max(self._passages // PASSAGES_PER_TERM_ASKED, LEAST_TERMS_ASKED):
            return None
        vocabulary = dict(self._searcher.terms_with_prefix("terms", initial, in_scope(scope)))
        with self._lock:
            self._vocabularies[key] = vocabulary
        return vocabulary

    def _one_by_one(self, scope: Scope, size: int, terms: Sequence[str]) -> dict[str, int]:
        holding = self._in_index(terms)
        known = {term: count for term, count in holding.items() if count}
        if len(scope.access_sets) + len(scope.named) <= FEW_CLAUSES:
            seldom = [
                term
                for term, count in known.items()
                if count * size <= FEW_PASSAGES * self._passages and term not in self._known
            ]
            holding |= self._listed(scope, seldom)
            known = {term: count for term, count in known.items() if term not in seldom}
        return holding | dict(zip(known, self._holding(scope, list(known)), strict=True))

    def _listed(self, scope: Scope, terms: Sequence[str]) -> dict[str, int]:
        """For terms that few passages in scope hold, one search is quicker than counting each in every set."""
        counts: dict[str, int] = {}
        for start in range(0, len(terms), TERMS_PER_SCORE):
            some = terms[start : start + TERMS_PER_SCORE]
            query = within(scope, Query.boolean_query(_bits(some)))
            scores = Counter(round(score) for score, _ in all_hits(self._searcher, query, 100))
            counts |= {
                term: sum(n for bits, n in scores.items() if bits >> at & 1) for at, term in enumerate(some)
            }
        return counts

    def _holding(self, scope: Scope, terms: Sequence[str | None]) -> list[int]:
        """How many passages in scope hold each term. For None, how many there are."""
        named = scope.named
        if len(named) > FEW_DOCUMENTS or not scope.access_sets:
            found = (self._searcher.search(within(scope, having(term)), 1, count=True) for term in terms)
            return [int(each.count) for each in found]  # type: ignore[attr-defined]
        allowed = IdSet.of(scope.access_sets)
        totals = [int(counts @ allowed.holds(sets)) for sets, counts in map(self._by_access_set, terms)]
        if named:
            # Only those count for which the scope says something else than their set in the index does.
            documents, access_sets = self._in_documents(frozenset(named))
            corrections = scope.allows_each(documents, access_sets).astype(np.int64) - allowed.holds(
                access_sets
            )
            differing = dict(
                zip(documents[corrections != 0].tolist(), corrections[corrections != 0].tolist(), strict=True)
            )
            for start in range(0, len(terms) if differing else 0, TERMS_PER_SCORE):
                some = terms[start : start + TERMS_PER_SCORE]
                for document, bits in self._terms_held(some, differing):
                    for at in range(len(some)):
                        totals[start + at] += differing[document] * (bits >> at & 1)
        return totals

    def _terms_held(
        self, terms: Sequence[str | None], documents: Collection[int]
    ) -> Iterator[tuple[int, int]]:
        """For each passage of these documents, its document and a bit for each term, read from its score."""
        among = Query.const_score_query(any_of("document", documents), 0.0)
        found = all_hits(
            self._searcher, Query.boolean_query([(Occur.Must, among), *_bits(terms)]), len(documents)
        )
        (owners,) = values_of(self._searcher, found, "document")
        return zip(owners, (round(score) for score, _ in found), strict=True)

    def _by_access_set(self, term: str | None) -> NDArray[Any]:
        """Two rows: sets, which may repeat, and how many passages of each."""
        return self._remembered(term, lambda: self._count(term))

    def _in_documents(self, documents: frozenset[int]) -> NDArray[Any]:
        """Two rows, with a column for each passage: its document, and the set that the index holds."""

        def find() -> NDArray[Any]:
            found = all_hits(self._searcher, any_of("document", documents), len(documents))
            return np.stack(places_of(self._searcher, found))

        return self._remembered(documents, find)

    def _count(self, term: str | None) -> NDArray[Any]:
        searcher = self._searcher
        holding = searcher.num_docs if term is None else searcher.doc_freq("terms", term)
        # Listing a passage is cheaper than reporting a set.
        if term is not None and holding < self._by_access_set(None).shape[1]:
            found = searcher.search(having(term), holding or 1, count=False).hits
            return np.array([*values_of(searcher, found, "access_set"), [1] * len(found)], np.int64)
        by_set = {"sets": {"terms": {"field": "access_set", "size": max(holding, 1)}}}
        buckets = searcher.aggregate(having(term), by_set)["sets"]["buckets"]
        return np.array([[bucket[name] for bucket in buckets] for name in ("key", "doc_count")], np.int64)

    def _remembered(self, key: object, find: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        with self._lock:
            columns = self._known.get(key)
        if columns is None:
            columns = find()
            with self._lock:
                self._known[key] = columns
        return columns


def _bits(terms: Sequence[str | None]) -> list[tuple[Occur, Query]]:
    return [(Occur.Should, Query.const_score_query(having(term), 2.0**at)) for at, term in enumerate(terms)]
