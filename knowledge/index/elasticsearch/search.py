"""Searching a tenant's index."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any
from uuid import UUID

from elasticsearch import NotFoundError

from knowledge.index.analyzer import idf
from knowledge.index.elasticsearch.errors import translating_errors
from knowledge.index.elasticsearch.kept_counts import KeptCounts
from knowledge.index.elasticsearch.layout import Json, in_scope, stored_term, vector_field
from knowledge.index.elasticsearch.store import ElasticsearchStore
from knowledge.index.protocols import EngineUnavailable, Hit, Scope, Vectors

# The server allows at least 1,024 clauses in a query, and the scope takes some.
MAX_QUERY_TERMS = 900
MIN_CANDIDATES, MAX_CANDIDATES = 400, 10_000
IDS_ONLY = {"stored_fields": "_none_", "docvalue_fields": ["passage", "document"], "track_total_hits": False}
_FOUND = "hits.hits._score,hits.hits.fields"


class ElasticsearchIndex(ElasticsearchStore):
    """A `KeywordIndex` and a `VectorIndex`, which `SearchesBoth`."""

    def match(self, scope: Scope, terms: Mapping[str, float], limit: int) -> list[Hit]:
        request = self._matching(scope, terms, limit)
        return hits_in(self._search(scope.tenant, **request, **self._pooled)) if request else []

    def nearest(self, scope: Scope, vector: Vectors, vector_space: str, limit: int) -> list[Hit]:
        request = _nearing(scope, vector, vector_space, limit)
        return _by_cosine(self._search(scope.tenant, **request)) if request else []

    def match_and_nearest(
        self, scope: Scope, terms: Mapping[str, float], vector: Vectors, vector_space: str, limit: int
    ) -> tuple[list[Hit], list[Hit]]:
        matching, nearing = self._matching(scope, terms, limit), _nearing(scope, vector, vector_space, limit)
        if not matching or not nearing:
            return self.match(scope, terms, limit), self.nearest(scope, vector, vector_space, limit)
        target = {"ignore_unavailable": True, "allow_partial_search_results": False}
        with self._breaker.guard(), translating_errors():
            responses = self._reader.msearch(
                index=self._live(scope.tenant),
                searches=[target | self._pooled, matching, target, nearing],
                filter_path=",".join(f"responses.{part}" for part in ("status", *_FOUND.split(","))),
            )["responses"]
        if refused := [response["status"] for response in responses if response["status"] >= 400]:
            raise EngineUnavailable(f"Elasticsearch answered with status {refused[0]}.")
        return hits_in(responses[0]), _by_cosine(responses[1])

    @property
    def _pooled(self) -> Json:
        """Shards score by their own statistics unless they are asked to pool them."""
        return {"search_type": "dfs_query_then_fetch"} if self.options.shards > 1 else {}

    def _matching(self, scope: Scope, terms: Mapping[str, float], limit: int) -> Json | None:
        if scope.is_empty or not terms:
            return None
        total, holding = self._counted(scope.tenant, None, terms)
        known = heapq.nlargest(MAX_QUERY_TERMS, filter(holding.get, terms), key=terms.__getitem__)
        # Each boost cancels the index's own IDF.
        clauses = [
            {
                "term": {
                    "terms": {"value": stored_term(term), "boost": terms[term] / idf(total, holding[term])}
                }
            }
            for term in known
        ]
        query = {"bool": {"should": clauses, "minimum_should_match": 1, "filter": in_scope(scope)}}
        return {"query": query, "size": limit, **IDS_ONLY} if clauses else None

    def term_counts(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        total, holding = self._counted(scope.tenant, None, terms)
        if not scope.private_statistics or self._counted(scope.tenant, scope, ())[0] == total:
            return total, holding
        size, in_it = self._counted(scope.tenant, scope, [term for term in terms if holding[term]])
        return size, holding | in_it

    def follow(self, tenant: UUID, revision: int) -> None:
        self._counts.follow(tenant, revision)

    @cached_property
    def _counts(self) -> KeptCounts:
        return KeptCounts()

    def _counted(
        self, tenant: UUID, scope: Scope | None, terms: Collection[str]
    ) -> tuple[int, dict[str, int]]:
        count = partial(self._count_in_scope, scope) if scope else partial(self._index_statistics, tenant)
        return self._counts.of(tenant, scope, terms, count)

    def is_empty(self, tenant: UUID) -> bool:
        return not self._search(tenant, size=0, track_total_hits=1)["hits"]["total"]["value"]

    def _search(self, tenant: UUID, **request: Any) -> Json:
        with self._breaker.guard(), translating_errors():
            return self._reader.search(
                index=self._live(tenant),
                # A tenant has no index before its first document.
                ignore_unavailable=True,
                allow_partial_search_results=False,
                filter_path=f"{_FOUND},hits.total,aggregations",
                **request,
            ).body

    def _index_statistics(self, tenant: UUID, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        """The figures that BM25 scores by, deleted passages included. They are looked up, not counted."""
        stored = {term: stored_term(term) for term in terms}
        ask = partial(
            self._reader.termvectors,
            # A made-up entry. Without a term, it would come back without the total too.
            doc={"terms": " ".join(stored.values()) or "any"},
            term_statistics=True,
            positions=False,
            offsets=False,
            realtime=False,
            # Of the hundreds of spellings that a typo asks about, this leaves the few that some passage has.
            filter_path="_index,**.doc_count,**.doc_freq",
        )
        shards = []
        with self._breaker.guard(), translating_errors(), suppress(NotFoundError):
            first = ask(index=self._live(tenant), preference="_shards:0")
            others = range(1, self._shard_count(first["_index"]))
            shards = [first, *(ask(index=self._live(tenant), preference=f"_shards:{n}") for n in others)]
        total, counts = 0, Counter[str]()
        for field in (field for shard in shards for field in shard.get("term_vectors", {}).values()):
            total += field["field_statistics"]["doc_count"]
            counts.update({term: figures["doc_freq"] for term, figures in field.get("terms", {}).items()})
        return total, {term: counts[stored[term]] for term in stored}

    @cached_property
    def _shard_count(self) -> Callable[[str], int]:
        """An index keeps the number that it was made with, whatever the setting says now."""

        def ask(index: str) -> int:
            found = self._reader.indices.get_settings(index=index, name="index.number_of_shards")
            return int(found[index]["settings"]["index"]["number_of_shards"])

        return lru_cache(maxsize=10_000)(ask)

    def _count_in_scope(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        terms = list(terms)
        total, counts = 0, dict.fromkeys(terms, 0)
        for start in range(0, len(terms) or 1, MAX_QUERY_TERMS):
            batch = terms[start : start + MAX_QUERY_TERMS]
            filters = [{"term": {"terms": stored_term(term)}} for term in batch]
            aggs = {"terms": {"filters": {"filters": filters}}} if batch else None
            response = self._search(
                scope.tenant, size=0, query=in_scope(scope), track_total_hits=True, aggs=aggs
            )
            total = response["hits"]["total"]["value"]
            if "aggregations" in response:
                buckets = response["aggregations"]["terms"]["buckets"]
                counts.update(zip(batch, (bucket["doc_count"] for bucket in buckets), strict=True))
        return total, counts


def _nearing(scope: Scope, vector: Vectors, vector_space: str, limit: int) -> Json | None:
    if scope.is_empty or not vector.any():
        return None
    knn = {
        "field": f"windows.{vector_field(vector_space)}",
        "query_vector": vector.tobytes().hex(),
        "k": limit,
        "num_candidates": min(max(4 * limit, MIN_CANDIDATES), MAX_CANDIDATES),
        # Here the scope applies during the search. Around it, hidden passages would take the places.
        "filter": in_scope(scope),
    }
    return {"knn": knn, "size": limit, **IDS_ONLY}


def _by_cosine(response: Json) -> list[Hit]:
    return [Hit(passage, document, 2 * score - 1) for passage, document, score in hits_in(response)]


def hits_in(response: Json) -> list[Hit]:
    hits = [
        Hit(hit["fields"]["passage"][0], hit["fields"]["document"][0], hit["_score"])
        for hit in response.get("hits", {}).get("hits", [])
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.passage))
