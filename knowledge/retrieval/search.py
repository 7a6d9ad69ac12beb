"""Search: the scope into each leg, fusion, the gate, and an audit row."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, get_args
from uuid import UUID

from pydantic import Field, StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_read
from accounts.errors import Unavailable
from accounts.inputs import Input
from inference.embedder import Embedder
from jobs.timing import timed
from knowledge.access.facts import MetadataTest
from knowledge.access.scope import SearchFilters, joined_scope, scope_for
from knowledge.embedding import embedder_of
from knowledge.index.damage import damage_report
from knowledge.index.protocols import Vectors
from knowledge.models import KnowledgeBase
from knowledge.retrieval.fusion import Leg
from knowledge.retrieval.gate import versions_served
from knowledge.retrieval.legs import Legs
from knowledge.retrieval.relevance import confidence_of
from knowledge.retrieval.shortlist import SearchResult, Shortlist
from knowledge.retrieval.wording import Wording, asked_in
from knowledge.sensitivity.masking import mask

MAX_QUERY_CHARACTERS = 32_000

Query = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_QUERY_CHARACTERS)
]


class SearchRequest(Input):
    query: Query
    top_k: int = Field(10, ge=1, le=100)
    filters: SearchFilters | None = None
    legs: list[Leg] | None = Field(None, min_length=1, max_length=3)
    rerank: bool | None = Field(None, description="Without it, the tenant's setting.")
    min_relevance: float = Field(0, ge=0, le=1)


@dataclass(frozen=True)
class SearchResponse:
    results: list[SearchResult] = field(default_factory=list)
    # The legs, or "rerank", that were down.
    degraded: list[str] = field(default_factory=list)
    # From each word that was taken for a typo to what was searched for.
    corrections: dict[str, str] = field(default_factory=dict)

    @property
    def relevance(self) -> float:
        return max((result.relevance for result in self.results), default=0)


def tenant_embedder(tenant_id: UUID) -> Embedder:
    return embedder_of(KnowledgeBase.of(tenant_id).vector_space)


def search(
    *,
    actor: Actor,
    request: SearchRequest,
    metadata_test: MetadataTest | None = None,
    vector: Vectors | None = None,
    wordings: Sequence[Wording] = (),
) -> SearchResponse:
    started = time.perf_counter()
    response = retrieve(
        actor=actor, request=request, metadata_test=metadata_test, vector=vector, wordings=wordings
    )
    with timed("search", "audit"):
        documents = [result.served.document for result in response.results]
        audit_read(
            actor=actor,
            action="search",
            documents=[document.id for document in documents],
            versions=versions_served((document.id, document.version) for document in documents),
            query=mask(asked_in(request.query)),
            milliseconds=round((time.perf_counter() - started) * 1000, 1),
            relevance=round(response.relevance, 2),
            confidence=confidence_of(response.relevance),
        )
    return response


def retrieve(
    *,
    actor: Actor,
    request: SearchRequest,
    metadata_test: MetadataTest | None = None,
    vector: Vectors | None = None,
    wordings: Sequence[Wording] = (),
    or_filters: SearchFilters | None = None,
    capped: Actor | None = None,
) -> SearchResponse:
    """A search without its audit row, for a caller that audits what it goes on to serve.

    `wordings` take the query's place. What `or_filters` let through is searched too. `capped` is the actor under
    a model's ceiling: the results then hold the `top_k` best that are within it, among any that are above it.
    """
    with timed("search", "scope"):
        base = KnowledgeBase.of(actor.tenant_id)
        narrowings = [request.filters, *filter(None, [or_filters])]
        scope, *within = (
            joined_scope(*(scope_for(reader, base, filters, metadata_test) for filters in narrowings))
            for reader in [actor, *filter(None, [capped])]
        )
    if scope.is_empty:
        return SearchResponse()
    chosen = set(request.legs or get_args(Leg))
    legs = Legs(base, scope, wordings or [Wording(asked_in(request.query))], chosen, vector)
    rerank = base.rerank if request.rerank is None else request.rerank
    narrower = [other for other in within if not other.is_empty and vars(other) != vars(scope)]
    shortlist = Shortlist(actor, legs, [scope, *narrower], request.top_k)
    if legs.is_damaged:
        damage_report(actor.tenant_id)
    if chosen <= set(legs.degraded):
        raise Unavailable("No search engine is answering. Try again shortly.", degraded=legs.degraded)
    results = [
        result for result in shortlist.results(rerank=rerank) if result.relevance >= request.min_relevance
    ]
    counted = [r for r in results if not capped or r.served.sensitivity <= capped.clearance][: request.top_k]
    if len(counted) == request.top_k:
        results = results[: results.index(counted[-1]) + 1]
    return SearchResponse(results, legs.degraded, legs.corrections)
