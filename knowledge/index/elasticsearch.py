"""BM25 and dense search on Elasticsearch: one index per tenant, one entry per passage.

A passage's windows are nested in its entry, with a vector field for each embedding model, so the
passage scores as its best window. Searches go through the tenant's alias. While the index is being
rebuilt its successor stands behind a second alias, and writes go to both.
"""

import hashlib
import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from elasticsearch import ApiError, BadRequestError, Elasticsearch, NotFoundError, TransportError, helpers

from knowledge.index.analyzer import idf
from knowledge.index.breaker import Breaker, NoAnswer
from knowledge.index.protocols import EngineUnavailable, Hit, IndexedDocument, Scope, Vectors

Json = dict[str, Any]

WRITE_SECONDS = 60
PAGE = 10_000
MAX_IDS_PER_CLAUSE = 65_536
# The server allows at least 1,024 clauses in a query, and the scope takes some.
MAX_QUERY_TERMS = 900
# The whitespace analyzer splits terms longer than 255 UTF-16 units.
MAX_TERM_LENGTH = 127
MIN_CANDIDATES, MAX_CANDIDATES = 400, 10_000

NUMBER = {"type": "long", "index": False}
MAPPINGS = {
    "dynamic": "strict",
    # SQL can refill the index, so it needs no second copy of what it was sent.
    "_source": {"enabled": False},
    "properties": {
        "passage": NUMBER,
        "document": {"type": "long"},
        "access_set": {"type": "keyword", "doc_values": False},
        "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
        "windows": {"type": "nested"},
    },
}
IDS_ONLY = {"stored_fields": "_none_", "docvalue_fields": ["passage", "document"], "track_total_hits": False}


class BulkWriteFailed(Exception):
    """The server refused entries for a reason that waiting will not mend."""


@dataclass(frozen=True)
class ElasticsearchOptions:
    urls: Sequence[str]
    api_key: str = ""
    ca_file: str = ""
    prefix: str = "knowgate"
    shards: int = 1
    timeout: float = 1.5


class ElasticsearchIndex:
    """Both a `KeywordIndex` and a `VectorIndex`."""

    def __init__(self, options: ElasticsearchOptions | None = None) -> None:
        self.options = options = options or ElasticsearchOptions(**settings.ELASTICSEARCH)
        optional: Json = {"api_key": options.api_key, "ca_certs": options.ca_file}
        self.client = Elasticsearch(
            list(options.urls),
            request_timeout=WRITE_SECONDS,
            max_retries=len(options.urls) - 1,
            connections_per_node=32,
            meta_header=False,
            **{name: value for name, value in optional.items() if value},
        )
        self._reader = self.client.options(request_timeout=options.timeout)
        self._breaker = Breaker()

    def match(self, scope: Scope, terms: Mapping[str, float], limit: int) -> list[Hit]:
        weights = terms if len(terms) <= MAX_QUERY_TERMS else self._most_telling(scope, terms)
        if scope.is_empty or not weights:
            return []
        if scope.private_statistics:
            weights = self._with_private_idf(scope, weights)
        clauses = [{"term": {"terms": {"value": _term(term), "boost": w}}} for term, w in weights.items()]
        query = {"bool": {"should": clauses, "minimum_should_match": 1, "filter": _in_scope(scope)}}
        # Shards score by their own statistics unless they are asked to pool them.
        pooled = {"search_type": "dfs_query_then_fetch"} if self.options.shards > 1 else {}
        return _hits(self._search(scope.tenant, query=query, size=limit, **IDS_ONLY, **pooled))

    def term_counts(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        return self._count(scope.tenant, terms, _in_scope(scope) if scope.private_statistics else None)

    def nearest(self, scope: Scope, vector: Vectors, vector_space: str, limit: int) -> list[Hit]:
        if scope.is_empty or not vector.any():
            return []
        knn = {
            "field": f"windows.{_vector_field(vector_space)}",
            "query_vector": vector.tobytes().hex(),
            "k": limit,
            "num_candidates": min(max(4 * limit, MIN_CANDIDATES), MAX_CANDIDATES),
            # Here the scope applies during the search. Around it, hidden passages would take the places.
            "filter": _in_scope(scope),
        }
        hits = _hits(self._search(scope.tenant, knn=knn, size=limit, **IDS_ONLY))
        return [hit._replace(score=2 * hit.score - 1) for hit in hits]

    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        if not documents:
            return
        with _translating_errors():
            aliases = self._aliases(tenant)
            if self._live(tenant) not in aliases:
                aliases[self._live(tenant)] = self._create(tenant, self._live(tenant))
            for alias in aliases:
                self._write(alias, documents)
        self._breaker.reset()

    def document_ids(self, tenant: UUID) -> set[int]:
        found: set[int] = set()
        composite: Json = {"size": PAGE, "sources": [{"id": {"terms": {"field": "document"}}}]}
        with _translating_errors():
            if self._live(tenant) not in self._aliases(tenant):
                return found
            while True:
                page = self.client.search(
                    index=self._live(tenant),
                    size=0,
                    aggs={"documents": {"composite": composite}},
                    allow_partial_search_results=False,
                )["aggregations"]["documents"]
                found.update(bucket["key"]["id"] for bucket in page["buckets"])
                if len(page["buckets"]) < PAGE:
                    return found
                composite["after"] = page["after_key"]

    def drop(self, tenant: UUID) -> None:
        with _translating_errors():
            for index in self._aliases(tenant).values():
                self.client.indices.delete(index=index, ignore_unavailable=True)

    @contextmanager
    def rebuilding(self, tenant: UUID) -> Iterator[None]:
        """Writes during the block also fill a new index, which takes over when the block succeeds."""
        with _translating_errors():
            aliases = self._aliases(tenant)
            if abandoned := aliases.get(self._successor(tenant)):
                self.client.indices.delete(index=abandoned)
            old = aliases.get(self._live(tenant))
            new = self._create(tenant, self._successor(tenant)) if old else None
        if not new:
            yield
            return
        try:
            yield
        except BaseException:
            with suppress(ApiError, TransportError):
                self.client.indices.delete(index=new)
            raise
        with _translating_errors():
            # One step, which fails as a whole if a later rebuild has deleted the new index.
            self.client.indices.update_aliases(
                actions=[
                    {"remove": {"index": new, "alias": self._successor(tenant)}},
                    {"add": {"index": new, "alias": self._live(tenant)}},
                    {"remove_index": {"index": old}},
                ]
            )

    def _live(self, tenant: UUID) -> str:
        return f"{self.options.prefix}-{tenant.hex}"

    def _successor(self, tenant: UUID) -> str:
        return f"{self._live(tenant)}-next"

    def _aliases(self, tenant: UUID) -> dict[str, str]:
        """The index behind each of the tenant's aliases."""
        indexes = self.client.indices.get_alias(index=f"{self._live(tenant)}-*")
        return {alias: index for index, entry in indexes.items() for alias in entry["aliases"]}

    def _create(self, tenant: UUID, alias: str) -> str:
        index = f"{self._live(tenant)}-{uuid4().hex[:8]}"
        self.client.indices.create(
            index=index,
            aliases={alias: {}},
            mappings=MAPPINGS,
            settings={
                "number_of_shards": self.options.shards,
                "auto_expand_replicas": "0-1",
                # Each write refreshes by itself.
                "refresh_interval": -1,
            },
        )
        return index

    def _write(self, alias: str, documents: Sequence[IndexedDocument]) -> None:
        widths = {doc.vector_space: doc.passages[0].vectors.shape[1] for doc in documents if doc.passages}
        if widths:
            self.client.indices.put_mapping(index=alias, properties=_vector_mappings(widths))
        # An earlier write may have stopped before its refresh, and its entries must be found too.
        self._refresh(alias)
        kept = {passage.id for document in documents for passage in document.passages}
        stale = self._passage_ids(alias, [document.id for document in documents]) - kept
        actions = [*_entries(documents), *({"_op_type": "delete", "_id": passage} for passage in stale)]
        # Without require_alias, writing to an index that was just deleted would create one with no mappings.
        _, failures = helpers.bulk(
            self.client,
            actions,
            index=alias,
            require_alias=True,
            max_chunk_bytes=10 * 1024 * 1024,
            max_retries=3,
            initial_backoff=1,
            raise_on_error=False,
        )
        assert isinstance(failures, list)
        _raise_for([result for failure in failures for result in failure.values() if "error" in result])
        self._refresh(alias)

    def _refresh(self, alias: str) -> None:
        if self.client.indices.refresh(index=alias)["_shards"]["failed"]:
            raise EngineUnavailable("Elasticsearch could not refresh every shard.")

    def _passage_ids(self, alias: str, documents: Collection[int]) -> set[int]:
        found: list[int] = []
        while True:
            hits = self.client.search(
                index=alias,
                query=_any_of("document", documents),
                size=PAGE,
                sort="passage",
                search_after=found[-1:] or None,
                stored_fields="_none_",
                track_total_hits=False,
                allow_partial_search_results=False,
            )["hits"]["hits"]
            found += [hit["sort"][0] for hit in hits]
            if len(hits) < PAGE:
                return set(found)

    def _search(self, tenant: UUID, **request: Any) -> Json:
        with self._breaker.guard(), _translating_errors():
            return self._reader.search(
                index=self._live(tenant),
                # A tenant has no index before its first document.
                ignore_unavailable=True,
                allow_partial_search_results=False,
                filter_path="hits.hits._score,hits.hits.fields,hits.total,aggregations",
                **request,
            ).body

    def _count(self, tenant: UUID, terms: Collection[str], within: Json | None) -> tuple[int, dict[str, int]]:
        terms = list(terms)
        total, counts = 0, dict.fromkeys(terms, 0)
        for start in range(0, len(terms) or 1, MAX_QUERY_TERMS):
            batch = terms[start : start + MAX_QUERY_TERMS]
            filters = [{"term": {"terms": _term(term)}} for term in batch]
            aggs = {"terms": {"filters": {"filters": filters}}} if batch else None
            response = self._search(tenant, size=0, query=within, track_total_hits=True, aggs=aggs)
            total = response["hits"]["total"]["value"]
            if "aggregations" in response:
                buckets = response["aggregations"]["terms"]["buckets"]
                counts.update(zip(batch, (bucket["doc_count"] for bucket in buckets), strict=True))
        return total, counts

    def _most_telling(self, scope: Scope, weights: Mapping[str, float]) -> dict[str, float]:
        total, counts = self.term_counts(scope, weights)
        known = (term for term in weights if counts[term])
        best = heapq.nlargest(MAX_QUERY_TERMS, known, key=lambda t: weights[t] * idf(total, counts[t]))
        return {term: weights[term] for term in best}

    def _with_private_idf(self, scope: Scope, weights: Mapping[str, float]) -> dict[str, float]:
        """Boosts that cancel the tenant's IDF of each term, and put the scope's in its place."""
        private_total, private = self._count(scope.tenant, weights, _in_scope(scope))
        shared_total, shared = self._count(scope.tenant, weights, None)
        return {
            term: weight * idf(private_total, private[term]) / idf(shared_total, shared[term])
            for term, weight in weights.items()
        }


@contextmanager
def _translating_errors() -> Iterator[None]:
    """Anything but a malformed request can be mended on the server's side, so it counts as an outage."""
    try:
        yield
    except BadRequestError:
        raise
    except NotFoundError as error:
        raise EngineUnavailable("The tenant's Elasticsearch index was deleted or replaced.") from error
    except ApiError as error:
        raise EngineUnavailable(f"Elasticsearch answered with status {error.status_code}.") from error
    except TransportError as error:
        raise NoAnswer(f"Elasticsearch did not answer ({type(error).__name__}).") from error


def _raise_for(failures: Sequence[Json]) -> None:
    """A bulk request succeeds even when its items fail."""
    if not failures:
        return
    # Only the types are reported: the server's reasons quote the entry's terms.
    types = ", ".join(sorted({failure["error"]["type"] for failure in failures}))
    message = f"Elasticsearch refused {len(failures)} passages ({types})."
    if any(failure["status"] == 400 for failure in failures):
        raise BulkWriteFailed(message)
    raise EngineUnavailable(message)


def _entries(documents: Sequence[IndexedDocument]) -> Iterator[Json]:
    for document in documents:
        field = _vector_field(document.vector_space)
        for passage in document.passages:
            yield {
                "_id": passage.id,
                "passage": passage.id,
                "document": document.id,
                "access_set": document.access_set,
                "terms": " ".join(map(_term, passage.terms)),
                "windows": [{field: vector.tobytes().hex()} for vector in passage.vectors],
            }


def _vector_mappings(widths: Mapping[str, int]) -> Json:
    # The index type is stated because the default differs between versions, and bytes need no quantising.
    vector = {"type": "dense_vector", "element_type": "byte", "similarity": "cosine", "index": True}
    fields = {
        _vector_field(space): {**vector, "dims": width, "index_options": {"type": "hnsw"}}
        for space, width in widths.items()
    }
    return {"windows": {"type": "nested", "properties": fields}}


def _vector_field(vector_space: str) -> str:
    return f"space_{_digest(vector_space)}"


def _term(term: str) -> str:
    return term if len(term) <= MAX_TERM_LENGTH else _digest(term)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _any_of(field: str, ids: Collection[int]) -> Json:
    values = sorted(ids)
    starts = range(0, len(values) or 1, MAX_IDS_PER_CLAUSE)
    clauses = [{"terms": {field: values[start : start + MAX_IDS_PER_CLAUSE]}} for start in starts]
    return clauses[0] if len(clauses) == 1 else {"bool": {"should": clauses}}


def _in_scope(scope: Scope) -> Json:
    allowed = _any_of("access_set", scope.access_sets)
    if scope.excluded:
        allowed = {"bool": {"filter": allowed, "must_not": _any_of("document", scope.excluded)}}
    if scope.included:
        allowed = {"bool": {"should": [allowed, _any_of("document", scope.included)]}}
    return allowed


def _hits(response: Json) -> list[Hit]:
    hits = [
        Hit(hit["fields"]["passage"][0], hit["fields"]["document"][0], hit["_score"])
        for hit in response.get("hits", {}).get("hits", [])
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.passage))
