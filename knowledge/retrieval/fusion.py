"""Weighted reciprocal rank fusion, with weights that are read from the query's own evidence.

A vote is the leg's weight, times its reciprocal rank, times how good the leg finds the passage on a scale
that is the same for every query. Ranks alone hide whether the first is far ahead, or is a match at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

from knowledge.retrieval.graph_leg import GraphHit

Leg = Literal["bm25", "dense", "graph"]

RRF_K = 60
# The weight of BM25 against 1 for the dense leg: for a question in the asker's own words, and for a query
# that some passage holds whole.
OWN_WORDS, KEYWORDS = 0.5, 3.0
# The graph's full vote, as a share of the best passage's score.
GRAPH_WEIGHT = 1.2
# The graph goes by names. Its vote is full once some passage holds this much of the query.
HELD_FOR_THE_GRAPH = 0.5


@dataclass(slots=True)
class Candidate:
    document: int
    # None for a document that only the graph found, until its first passage stands for it.
    passage: int | None
    # 0 for an unrelated passage, and 1 for a typical answer.
    closeness: float = 0.0
    # BM25: 1 for a passage of usual length that has each of the query's terms once.
    keyword: float = 0.0
    # The share of the query's terms that it holds.
    coverage: float = 0.0
    # It has the phrases that the query quotes, or answers this very question.
    is_exact: bool = False
    ranks: dict[Leg, int] = field(default_factory=dict)
    score: float = 0.0


def _reciprocal(rank: int) -> float:
    return (RRF_K + 1) / (RRF_K + rank)


def _order(candidate: Candidate) -> tuple[int, int, int]:
    return -round(candidate.score * 1e6), candidate.document, candidate.passage or 0


def ranked(candidates: Sequence[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=_order)


def _held(candidates: Sequence[Candidate]) -> float:
    return max(map(attrgetter("coverage"), candidates), default=0)


def _best_score(candidates: Sequence[Candidate]) -> float:
    return max(map(attrgetter("score"), candidates), default=0)


def keyword_weight(candidates: Sequence[Candidate]) -> float:
    return OWN_WORDS + (KEYWORDS - OWN_WORDS) * _held(candidates) ** 2


def vote(candidates: Sequence[Candidate]) -> None:
    """Sets each one's score by the keyword and dense legs alone."""
    by_words, by_id = keyword_weight(candidates), sorted(candidates, key=lambda c: c.passage or 0)
    for rank, candidate in enumerate(sorted(by_id, key=attrgetter("closeness"), reverse=True), 1):
        candidate.score = candidate.closeness * _reciprocal(rank) if candidate.closeness > 0 else 0.0
    for rank, candidate in enumerate(sorted(by_id, key=attrgetter("keyword"), reverse=True), 1):
        candidate.score += by_words * candidate.keyword * _reciprocal(rank)
        if "bm25" in candidate.ranks:
            candidate.ranks["bm25"] = rank


def best_of(candidates: Sequence[Candidate]) -> Candidate | None:
    return min(candidates, key=_order, default=None)


def fuse(candidates: Sequence[Candidate], graph: Sequence[GraphHit] = ()) -> list[Candidate]:
    """Sets each one's score, and returns them best first."""
    vote(candidates)
    return with_graph(candidates, graph)


def with_graph(candidates: Sequence[Candidate], graph: Sequence[GraphHit]) -> list[Candidate]:
    """The same for candidates that have had the other legs' votes."""
    _add_graph_votes(candidates, graph)
    best = _best_score(candidates)
    for candidate in filter(attrgetter("is_exact"), candidates):
        candidate.score += best or 1
    return ranked(candidates)


def _add_graph_votes(candidates: Sequence[Candidate], hits: Sequence[GraphHit]) -> None:
    """The graph finds documents. Their passages share its vote, as it cannot tell which of them answers."""
    if not hits:
        return
    of_document: dict[int, list[Candidate]] = {hit.document: [] for hit in hits}
    for candidate in candidates:
        if candidate.document in of_document:
            of_document[candidate.document].append(candidate)
    # Without the keyword leg, nothing tells how much is held.
    trust = min(_held(candidates) / HELD_FOR_THE_GRAPH, 1) or 1
    full = trust * GRAPH_WEIGHT * (_best_score(candidates) or 1)
    for rank, hit in enumerate(hits, 1):
        for voted in of_document[hit.document]:
            voted.ranks["graph"] = rank
            voted.score += full * hit.strength * _reciprocal(rank) / len(of_document[hit.document])
