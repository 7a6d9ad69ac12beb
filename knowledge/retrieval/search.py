"""Search: the scope into each leg, fusion, the gate, and an audit row."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, get_args
from uuid import UUID

from pydantic import Field, StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_read
from accounts.errors import Unavailable
from accounts.inputs import Input
from inference.calibration import closeness, unrelated_cosine
from inference.embedder import Embedder, get_embedder
from inference.reranker import rerank_scores
from inference.runtime import ModelUnavailable
from jobs.timing import timed
from knowledge.access.scope import MetadataTest, SearchFilters, scope_for
from knowledge.index.analyzer import analyze, is_cjk
from knowledge.index.engines import graph_store, keyword_index, vector_index
from knowledge.index.protocols import EngineUnavailable, Hit, Scope, Vectors
from knowledge.models import KnowledgeBase
from knowledge.retrieval.fusion import Candidate, Leg, add_graph_votes, fuse_text_legs
from knowledge.retrieval.gate import ServedPassage, gate_openings, gate_passages
from knowledge.retrieval.graph_leg import walk_graph
from knowledge.retrieval.relevance import DEFAULT_FLOOR, relevance
from knowledge.retrieval.terms import query_terms
from knowledge.sensitivity.masking import mask
from knowledge.sensitivity.passages import passage_header

logger = logging.getLogger(__name__)

MAX_QUERY_CHARACTERS = 8000
LEG_DEPTH = 50
RERANK_DEPTH = 20
# So many of the best dense hits are read before the fusion, to see their language.
DENSE_HITS_READ = 4
# A document that a relevant one refers to is relevant too, though it may share no word with the query.
LINKED_RELEVANCE = 0.8

Query = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUERY_CHARACTERS)
]


class SearchRequest(Input):
    query: Query
    top_k: int = Field(10, ge=1, le=100)
    filters: SearchFilters | None = None
    legs: list[Leg] | None = Field(None, min_length=1, max_length=3)
    rerank: bool = False
    min_relevance: float = Field(0, ge=0, le=1)


@dataclass(frozen=True)
class SearchResult:
    served: ServedPassage
    score: float
    relevance: float
    legs: dict[Leg, int]


@dataclass(frozen=True)
class SearchResponse:
    results: list[SearchResult] = field(default_factory=list)
    # The legs, or "rerank", that were down.
    degraded: list[str] = field(default_factory=list)


def tenant_embedder(tenant_id: UUID) -> Embedder:
    return get_embedder(KnowledgeBase.of(tenant_id).vector_space)


def search(
    *,
    actor: Actor,
    request: SearchRequest,
    metadata_test: MetadataTest | None = None,
    vector: Vectors | None = None,
) -> SearchResponse:
    started = time.perf_counter()
    response = retrieve(actor=actor, request=request, metadata_test=metadata_test, vector=vector)
    with timed("search", "audit"):
        audit_read(
            actor=actor,
            action="search",
            documents=[result.served.document.id for result in response.results],
            query=mask(request.query),
            milliseconds=round((time.perf_counter() - started) * 1000, 1),
            relevance=round(max((result.relevance for result in response.results), default=0), 2),
        )
    return response


def retrieve(
    *,
    actor: Actor,
    request: SearchRequest,
    metadata_test: MetadataTest | None = None,
    vector: Vectors | None = None,
) -> SearchResponse:
    """A search without its audit row, for a caller that audits what it goes on to serve."""
    with timed("search", "scope"):
        base = KnowledgeBase.of(actor.tenant_id)
        scope = scope_for(actor, base, request.filters, metadata_test)
    if scope.is_empty:
        return SearchResponse()
    return _Retrieval(actor, request, base, scope).run(vector)


class _Retrieval:
    def __init__(self, actor: Actor, request: SearchRequest, base: KnowledgeBase, scope: Scope) -> None:
        self.actor, self.request, self.base, self.scope = actor, request, base, scope
        self.legs = set(request.legs or get_args(Leg))
        self.terms = query_terms(request.query, base.synonyms)
        self.depth = max(LEG_DEPTH, request.top_k)
        self.degraded: list[str] = []
        self.served: dict[int, ServedPassage] = {}
        self.coverages: dict[int, float] = {}
        self.unrelated_cosine = 0.0
        self.query_is_chinese = is_cjk(request.query)

    def run(self, vector: Vectors | None) -> SearchResponse:
        candidates = self._with_graph(self._fused(self._keyword_hits(), self._dense_hits(vector)))
        if self.legs <= set(self.degraded):
            raise Unavailable("No search engine is answering. Try again shortly.", degraded=self.degraded)
        wanted = max(self.request.top_k, RERANK_DEPTH if self.request.rerank else 0)
        results = self._gated(candidates, wanted, 0 if self.request.rerank else self.request.min_relevance)
        if self.request.rerank:
            results = [
                result for result in self._reranked(results) if result.relevance >= self.request.min_relevance
            ]
        return SearchResponse(results[: self.request.top_k], self.degraded)

    @contextmanager
    def _may_be_down(self, part: str) -> Iterator[None]:
        try:
            with timed("search", part):
                yield
        except (EngineUnavailable, ModelUnavailable) as error:
            logger.warning("Searching without %s: %s", part, error)
            self.degraded.append(part)

    def _keyword_hits(self) -> list[Hit]:
        if "bm25" not in self.legs:
            # The other legs use the statistics too, and can do without.
            with suppress(EngineUnavailable):
                self._weigh_terms()
            return []
        with self._may_be_down("bm25"):
            self._weigh_terms()
            return keyword_index().match(self.scope, self.terms.boosts, self.depth)
        return []

    def _weigh_terms(self) -> None:
        self.terms.weigh(*keyword_index().term_counts(self.scope, self.terms.stand_ins))

    def _dense_hits(self, vector: Vectors | None) -> list[Hit]:
        if "dense" in self.legs:
            with self._may_be_down("dense"):
                embedder = get_embedder(self.base.vector_space)
                self.unrelated_cosine = unrelated_cosine(embedder)
                if vector is None:
                    with timed("search", "embed"):
                        vector = embedder.embed_query(self.request.query)
                return vector_index().nearest(self.scope, vector, self.base.vector_space, self.depth)
        return []

    def _fused(self, keyword: Sequence[Hit], dense: Sequence[Hit]) -> list[Candidate]:
        self._read(hit.passage for hit in (*keyword[:1], *dense[:DENSE_HITS_READ]))
        foreign = {key for key, served in self.served.items() if is_cjk(served.text) != self.query_is_chinese}
        best = next(filter(None, (self._read([hit.passage]).get(hit.passage) for hit in keyword)), None)
        return fuse_text_legs(keyword, dense, self._coverage(best) if best else 0, self.depth, foreign)

    def _with_graph(self, candidates: list[Candidate]) -> list[Candidate]:
        if "graph" in self.legs:
            best: dict[int, float] = {}
            for candidate in candidates:
                best.setdefault(candidate.document, candidate.score)
            trust = self._trust(candidates[0]) if candidates else 0
            with self._may_be_down("graph"):
                hits = walk_graph(graph_store(), self.scope, self.request.query, self.terms, best, trust)
                return add_graph_votes(candidates, hits)
        return candidates

    def _trust(self, candidate: Candidate) -> float:
        """What an irrelevant passage refers to is no better, even if nothing ranked above it."""
        served = self._read([candidate.passage]).get(candidate.passage) if candidate.passage else None
        return min(1, self._relevance(candidate, served) / DEFAULT_FLOOR) ** 2 if served else 0

    def _read(self, passages: Iterable[int]) -> dict[int, ServedPassage]:
        """All that has passed the gate so far, these included."""
        self.served |= gate_passages(self.actor, set(passages) - self.served.keys())
        return self.served

    def _coverage(self, served: ServedPassage) -> float:
        if served.key not in self.coverages:
            self.coverages[served.key] = self.terms.share(set(analyze(_with_header(served))))
        return self.coverages[served.key]

    @timed("search", "gate")
    def _gated(self, candidates: Sequence[Candidate], wanted: int, floor: float) -> list[SearchResult]:
        results: list[SearchResult] = []
        relevances: dict[int | None, float] = {}
        for start in range(0, len(candidates), wanted):
            batch = candidates[start : start + wanted]
            self._read(c.passage for c in batch if c.passage)
            openings = gate_openings(self.actor, [c.document for c in batch if c.passage is None])
            passed = [
                (candidate, served, self._relevance(candidate, served))
                for candidate in batch
                if (
                    served := self.served.get(candidate.passage)
                    if candidate.passage
                    else openings.get(candidate.document)
                )
            ]
            for candidate, _, own in passed:
                relevances[candidate.document] = max(own, relevances.get(candidate.document, 0))
            for candidate, served, own in passed:
                likely = max(own, LINKED_RELEVANCE * relevances.get(candidate.reached_from, 0))
                if likely >= floor:
                    results.append(SearchResult(served, candidate.score, likely, candidate.ranks))
            if len(results) >= wanted:
                break
        return results[:wanted]

    def _relevance(self, candidate: Candidate, served: ServedPassage) -> float:
        return relevance(
            self._coverage(served),
            closeness(candidate.cosine, self.unrelated_cosine),
            chinese_texts=self.query_is_chinese + is_cjk(served.text),
        )

    def _reranked(self, results: list[SearchResult]) -> list[SearchResult]:
        with self._may_be_down("rerank"):
            scores = rerank_scores(self.request.query, [_with_header(result.served) for result in results])
            best = max((result.score for result in results), default=0) or 1
            # Alone, the cross-encoder would drop what the graph reached, which may not resemble the query.
            rescored = [
                replace(result, score=(result.score / best + score) / 2)
                for result, score in zip(results, scores, strict=True)
            ]
            return sorted(rescored, key=lambda result: -result.score)
        return results


def _with_header(served: ServedPassage) -> str:
    return f"{passage_header(served.document.title, served.passage.heading)}\n{served.text}"
