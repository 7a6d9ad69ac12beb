"""Weighted reciprocal rank fusion.

A vote's weight follows the hit's score within its leg: ranks alone hide whether the first is far ahead.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from knowledge.index.protocols import Hit
from knowledge.retrieval.graph_leg import GraphHit

Leg = Literal["bm25", "dense", "graph"]

RRF_K = 60
KEYWORD_WEIGHT = 0.65
# BM25 loses weight when even its best hit holds less of the query than this, as across languages.
TRUSTED_COVERAGE = 0.5
LEAST_TRUST = 0.05
# A passage in another language than the query can win no keyword vote. Its dense vote alone counts this much.
FOREIGN_WEIGHT = 0.8


def _reciprocal(rank: int) -> float:
    return (RRF_K + 1) / (RRF_K + rank)


@dataclass(slots=True)
class Candidate:
    document: int
    # None for a document that only the graph found. Its first passage stands for it.
    passage: int | None
    score: float = 0.0
    ranks: dict[Leg, int] = field(default_factory=dict)
    cosine: float = 0.0
    reached_from: int | None = None

    def vote(self, leg: Leg, rank: int, weight: float) -> None:
        self.ranks[leg] = rank
        self.score += weight * _reciprocal(rank)


def fuse_text_legs(
    keyword: Sequence[Hit], dense: Sequence[Hit], coverage: float, depth: int, foreign: Collection[int] = ()
) -> list[Candidate]:
    """`coverage` is the share of the query that BM25's best hit contains.

    `foreign` are passages in another language than the query.
    """
    candidates: dict[int, Candidate] = {}
    by_words = KEYWORD_WEIGHT * min(1, LEAST_TRUST + coverage / TRUSTED_COVERAGE) if keyword else 0
    share = by_words / (by_words + 1 - KEYWORD_WEIGHT) if dense else 1
    legs: list[tuple[Leg, Sequence[Hit], float]] = [("bm25", keyword, share), ("dense", dense, 1 - share)]
    for leg, hits, weight in legs:
        lowest = hits[-1].score if len(hits) == depth else min(0, hits[-1].score) if hits else 0
        for rank, hit in enumerate(hits, 1):
            candidate = candidates.setdefault(hit.passage, Candidate(hit.document, hit.passage))
            span = hits[0].score - lowest
            lead = (hit.score - lowest) / span if span else 1
            candidate.vote(leg, rank, weight * lead)
            if leg == "dense":
                candidate.cosine = hit.score
                if hit.passage in foreign:
                    candidate.score = max(candidate.score, FOREIGN_WEIGHT * lead * _reciprocal(rank))
    return ranked(list(candidates.values()))


def add_graph_votes(candidates: list[Candidate], hits: Sequence[GraphHit]) -> list[Candidate]:
    """The graph finds documents. Its vote goes to the passage that the other legs liked best."""
    best = {candidate.document: candidate for candidate in reversed(candidates)}
    added = []
    for rank, hit in enumerate(hits, 1):
        if (candidate := best.get(hit.document)) is None:
            added.append(candidate := Candidate(hit.document, None))
        candidate.vote("graph", rank, hit.strength)
        candidate.reached_from = hit.reached_from
    return ranked(candidates + added)


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: -candidate.score)
