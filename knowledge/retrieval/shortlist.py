"""The engines' best candidates: through the gate, measured alike, fused, and put in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from accounts.actor import Actor
from jobs.timing import timed
from knowledge.index.analyzer import is_cjk
from knowledge.index.protocols import Scope
from knowledge.retrieval.evidence import best_products, measure_words
from knowledge.retrieval.fusion import Candidate, Leg, fuse, ranked
from knowledge.retrieval.gate import ServedPassage, gate_passages
from knowledge.retrieval.graph_leg import GraphHit
from knowledge.retrieval.legs import Legs
from knowledge.retrieval.relevance import closeness_by_words, relevance_of
from knowledge.retrieval.reranking import reranker_scores

# More are read than are returned, because what they turn out to say changes their order.
LEAST_READ, SPARE_READ = 10, 8
RERANK_DEPTH = 20
# Of results whose relevance differs by less than this share, the one in the asker's language is first.
NEAR_FOR_LANGUAGE = 0.02
# The same for whom they are meant: by whether it is the asker, others or everybody.
STANDING = {True: 1.1, False: 0.7, None: 1.0}
# The share of a passage's closeness from which another is taken to be on the same subject.
SAME_SUBJECT = 0.5


@dataclass(frozen=True)
class SearchResult:
    served: ServedPassage
    score: float
    relevance: float
    legs: dict[Leg, int]


class Shortlist:
    def __init__(self, actor: Actor, legs: Legs, scopes: Sequence[Scope], wanted: int) -> None:
        """Each scope gets its own places, so that a wider one crowds out nothing of a narrower one."""
        self._actor, self._legs = actor, legs
        self._served: dict[int | None, ServedPassage] = {}
        self._vectors: dict[int, tuple[int, bytes]] = {}
        self._candidates: list[Candidate] = []
        size = max(wanted, LEAST_READ) + SPARE_READ
        proposals = [legs.propose(scope, size) for scope in scopes]
        self._graph: list[GraphHit] = proposals[0][1]
        queues = [candidates for candidates, _ in proposals]
        self._read([*(c for queue in queues for c in queue[:size]), *legs.phrase_candidates(scopes[0])])
        if len(self._candidates) < wanted:  # Only a stale index proposes what the gate refuses.
            self._read([candidate for queue in queues for candidate in queue[size:]])

    @timed("search", "gate")
    def _read(self, candidates: Sequence[Candidate]) -> None:
        passages, openings, vectors = gate_passages(
            self._actor,
            {c.passage for c in candidates if c.passage},
            {c.document for c in candidates if not c.passage},
            self._legs.base.vector_space,
        )
        self._vectors |= vectors
        for candidate in candidates:
            served = (
                passages.get(candidate.passage) if candidate.passage else openings.get(candidate.document)
            )
            if served and served.key not in self._served:
                candidate.passage = served.key
                self._served[served.key] = served
                self._candidates.append(candidate)

    @timed("search", "fuse")
    def _fused(self) -> list[Candidate]:
        legs, candidates = self._legs, self._candidates
        unembedded: list[Candidate] = []
        if legs.calibration and legs.aim is not None:
            products = best_products(legs.aim, self._vectors)
            for candidate in candidates:
                product = products.get(candidate.passage or 0)
                candidate.closeness = 0 if product is None else legs.calibration.closeness(product)
            unembedded = [candidate for candidate in candidates if candidate.passage not in products]
        measure_words(candidates, self._served, legs.wordings[0].text, legs.terms, legs.phrases)
        for candidate in unembedded:
            candidate.closeness = closeness_by_words(candidate)
        if "bm25" not in legs.chosen:
            for candidate in candidates:
                candidate.keyword = 0
        return fuse(candidates, self._graph)

    def _reranked(self, candidates: list[Candidate]) -> list[Candidate]:
        with self._legs.may_be_down("rerank"), timed("search", "rerank"):
            read = [self._served[c.passage] for c in candidates[:RERANK_DEPTH]]
            scores = reranker_scores(self._actor, self._legs.text, read)
            # Alone, the cross-encoder would drop what the graph reached, which may not resemble the query.
            best = candidates[0].score or 1
            for rank, candidate in enumerate(candidates):
                # One that the reranker may not see keeps its score.
                if rank >= RERANK_DEPTH or candidate.passage in scores:
                    candidate.score = (candidate.score + best * scores.get(candidate.passage or 0, 0)) / 2
        return ranked(candidates)

    def _beside_others(self, candidates: list[Candidate]) -> list[Candidate]:
        """Puts the asker's own policy level with one for others, if it is on the same subject.

        Meaning alone decides that: in another language than the question, it wins no keyword vote.
        """
        meant = {c.passage: self._served[c.passage].applies_to_you for c in candidates}
        own = [c for c in candidates if meant[c.passage]]
        other = next((c for c in candidates if meant[c.passage] is False), None)
        closest = max((candidate.closeness for candidate in own), default=0)
        if other and closest >= SAME_SUBJECT * max(other.closeness, 1):
            for candidate in own:
                candidate.score = max(candidate.score, other.score * candidate.closeness / closest)
        return ranked(candidates)

    def results(self, *, rerank: bool) -> list[SearchResult]:
        """The best passage's own evidence sets its relevance, and the others' follows from their scores."""
        if not (candidates := self._fused()):
            return []
        level = max(relevance_of(candidate, self._legs.vagueness) for candidate in candidates[:2])
        if rerank:
            candidates = self._reranked(candidates)
        candidates = self._beside_others(candidates)
        best = candidates[0].score or 1
        results = [
            SearchResult(self._served[c.passage], c.score, level * c.score / best, c.ranks)
            for c in candidates
        ]
        asks_in_chinese = is_cjk(self._legs.text)

        def standing(result: SearchResult) -> float:
            meant = STANDING[result.served.applies_to_you]
            foreign = is_cjk(result.served.text) != asks_in_chinese
            return round(result.score, 6) * meant * (1 - NEAR_FOR_LANGUAGE * foreign)

        return sorted(results, key=standing, reverse=True)
