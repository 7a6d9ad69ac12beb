"""Scoring search against questions whose right documents are known."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.errors import Unavailable
from accounts.inputs import Input
from knowledge.access.scope import SearchFilters
from knowledge.retrieval.fusion import Leg
from knowledge.retrieval.search import Query, SearchRequest, search

# Results are passages and the measures count documents, so more than ten are fetched.
PASSAGES_FETCHED = 20

FUSION = "fusion"
RUNS: dict[str, list[Leg] | None] = {
    FUSION: None,
    "bm25": ["bm25"],
    "dense": ["dense"],
    "graph": ["graph"],
    "bm25+dense": ["bm25", "dense"],
}


class Question(Input):
    query: Query
    relevant: dict[str, Annotated[int, Field(ge=0, le=100)]] = Field(
        min_length=1,
        description="The grade of each right document, by its external id, or its id if it has none.",
    )
    filters: SearchFilters | None = None


class Scores(BaseModel):
    ndcg_at_10: float
    recall_at_5: float
    recall_at_10: float
    median_ms: float
    p99_ms: float


def evaluate(
    *,
    actor: Actor,
    questions: Sequence[Question],
    runs: Sequence[str] = tuple(RUNS),
    rerank: bool = False,
    on_search: Callable[[], object] = lambda: None,
) -> dict[str, Scores]:
    """Percentages for the fusion and for each leg, over what the actor may search."""
    plans: dict[str, dict[str, Any]] = {name: {"legs": RUNS[name], "rerank": False} for name in runs}
    if rerank:
        plans["reranked"] = {"rerank": True}
    scores = {}
    for name, options in plans.items():
        rankings, seconds = [], []
        for question in questions:
            request = SearchRequest(
                query=question.query, filters=question.filters, top_k=PASSAGES_FETCHED, **options
            )
            started = time.perf_counter()
            response = search(actor=actor, request=request)
            seconds.append(time.perf_counter() - started)
            if response.degraded:
                raise Unavailable(f"Not scored, because {' and '.join(response.degraded)} did not answer.")
            documents = (result.served.document for result in response.results)
            rankings.append(
                list(dict.fromkeys(document.external_id or str(document.id) for document in documents))
            )
            on_search()
        median, p99 = np.percentile(seconds, [50, 99]) * 1000
        measures = ranking_measures([question.relevant for question in questions], rankings)
        scores[name] = Scores(**measures, median_ms=round(median, 1), p99_ms=round(p99, 1))
    return scores


def _gain(grades: Sequence[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:10], 1))


def ranking_measures(
    relevant: Sequence[dict[str, int]], rankings: Sequence[Sequence[str]]
) -> dict[str, float]:
    """As trec_eval defines `ndcg_cut` and `recall`, but a question that finds nothing scores zero."""
    sums = {"ndcg_at_10": 0.0, "recall_at_5": 0.0, "recall_at_10": 0.0}
    for grades, ranking in zip(relevant, rankings, strict=True):
        if right := sorted((grade for grade in grades.values() if grade > 0), reverse=True):
            found = [max(grades.get(name, 0), 0) for name in ranking]
            sums["ndcg_at_10"] += _gain(found) / _gain(right)
            for depth in (5, 10):
                sums[f"recall_at_{depth}"] += sum(map(bool, found[:depth])) / len(right)
    return {name: round(100 * total / len(relevant), 2) for name, total in sums.items()}
