"""Asking the engines: from a question's wordings to candidates, none of which has passed the gate."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from weakref import ref

import numpy as np

from inference.calibration import Calibration, Floats, calibration_of, unit
from inference.embedder import Vectors, quantize
from inference.runtime import ModelUnavailable
from jobs.timing import timed
from knowledge.embedding import embedder_of, sendable
from knowledge.index.analyzer import analyze, simplified
from knowledge.index.damage import require_index
from knowledge.index.engines import able_to, graph_store, keyword_index, vector_index
from knowledge.index.protocols import EngineUnavailable, Hit, IndexDamaged, Scope, SearchesBoth
from knowledge.models import KnowledgeBase
from knowledge.retrieval.fusion import Candidate, Leg, best_of, vote, with_graph
from knowledge.retrieval.graph_leg import GraphHit, walk_graph
from knowledge.retrieval.meanwhile import meanwhile
from knowledge.retrieval.spelling import corrected, corrections
from knowledge.retrieval.terms import query_terms, quoted_phrases
from knowledge.retrieval.wording import Wording

logger = logging.getLogger(__name__)

LEG_DEPTH = 50
# The indexes hold no positions. A quoted phrase is looked for in this many of the passages that have its words.
PHRASE_DEPTH = 200


class Legs:
    """The wordings are blended into one set of terms and one vector, so each engine is asked once."""

    def __init__(
        self,
        base: KnowledgeBase,
        scope: Scope,
        wordings: Sequence[Wording],
        chosen: Collection[Leg],
        vector: Vectors | None = None,
    ) -> None:
        self.base, self.chosen, self.wordings = base, chosen, wordings
        self._down: list[str] = []
        self.is_damaged, self._vector = False, vector
        self.corrections: dict[str, str] = {}
        self.terms = query_terms(wordings, base.synonyms)
        self._server = able_to(SearchesBoth, keyword_index())
        if self._server or "dense" in chosen:
            vector_index().follow(base.tenant_id, base.index_revision)
        # The other legs use the statistics too, and can do without.
        with self.may_be_down("bm25") if "bm25" in chosen else suppress(EngineUnavailable):
            self._weigh_and_correct(scope.cut_from or scope)
        self.phrases = quoted_phrases(wordings[0].text) if "bm25" in chosen else []
        self.calibration: Calibration | None = None
        self.aim: Floats | None = None
        self.vagueness: float | None = None

    @property
    def text(self) -> str:
        """The wording with the most weight."""
        return max(self.wordings, key=lambda wording: wording.weight).text

    @property
    def degraded(self) -> list[str]:
        """A leg that is being rebuilt still answers with what it has."""
        parts = {*self._down, *(leg for leg in self.base.rebuilding if leg in self.chosen)}
        return sorted(parts)

    @contextmanager
    def may_be_down(self, *parts: str) -> Iterator[None]:
        try:
            yield
        except (EngineUnavailable, ModelUnavailable) as error:
            logger.warning("Searching without %s: %s", " and ".join(parts), error)
            self._down += parts
            self.is_damaged |= isinstance(error, IndexDamaged)

    def _is_up(self, leg: Leg) -> bool:
        return leg in self.chosen and leg not in self._down

    @timed("search", "terms")
    def _weigh_and_correct(self, scope: Scope) -> None:
        # Whatever the tenant's setting, a correction must not show that a hidden document has a word.
        private = scope if scope.private_statistics else replace(scope, private_statistics=True)
        passages, holding = keyword_index().term_counts(scope, self.terms.boosts)
        if not passages:
            require_index(keyword_index(), scope.tenant)
        self.terms.weigh(passages, holding)
        said = "\n".join(wording.text for wording in self.wordings)
        absent = {
            term for term, stand_ins in self.terms.stand_ins.items() if not holding[term] and not stand_ins
        }

        def count(terms: Collection[str]) -> dict[str, int]:
            found = keyword_index().term_counts(private, terms)[1]
            if private is scope:
                holding.update(found)
            return found

        self.corrections = corrections(said, absent, count, text_is=(ref(scope), self.base.index_revision))
        if self.corrections:
            self.wordings = [replace(w, text=corrected(w.text, self.corrections)) for w in self.wordings]
            self.terms = query_terms(self.wordings, self.base.synonyms)
            if uncounted := self.terms.boosts.keys() - holding.keys():
                holding |= keyword_index().term_counts(scope, uncounted)[1]
            self.terms.weigh(passages, holding)

    def _embed_once(self) -> None:
        if self._is_up("dense") and self.aim is None:
            with self.may_be_down("dense"), timed("search", "embed"):
                self._embed(self._vector)

    def _embed(self, vector: Vectors | None) -> None:
        embedder = embedder_of(space := self.base.vector_space)
        self.calibration = calibration_of(embedder)
        question = (
            unit(vector)
            if vector is not None
            else np.sum(
                [
                    w.weight * unit(embedder.embed_query(simplified(sendable(space, w.text))))
                    for w in self.wordings
                ],
                axis=0,
            )
        )
        self.aim, self.vagueness = self.calibration.aim(question), self.calibration.vagueness(question)

    def propose(self, scope: Scope, wanted: int) -> tuple[list[Candidate], list[GraphHit]]:
        """Best first, as far as the engines' own scores tell."""
        depth = max(LEG_DEPTH, wanted)
        keyword, dense = self._keyword_and_dense_hits(scope, depth)
        # What a leg did not find is at most as good as its last hit.
        least_close, least_keyword = (
            hits[-1].score if len(hits) == depth else 0 for hits in (dense, keyword)
        )
        found: dict[int, Candidate] = {}
        legs: list[tuple[Leg, list[Hit]]] = [("bm25", keyword), ("dense", dense)]
        for leg, hits in legs:
            for rank, (passage, document, score) in enumerate(hits, 1):
                if passage not in found:
                    found[passage] = Candidate(document, passage, least_close, least_keyword)
                candidate = found[passage]
                candidate.ranks[leg] = rank
                if leg == "dense":
                    candidate.closeness = score
                else:
                    candidate.keyword, candidate.coverage = score, min(score, 1)
        candidates, unfound = list(found.values()), Candidate(0, None, least_close, least_keyword)
        vote([*candidates, unfound])
        graph = self._graph_hits(scope, best_of(candidates))
        reached = {hit.document for hit in graph} - {candidate.document for candidate in candidates}
        unread = (
            Candidate(document, None, least_close, least_keyword, score=unfound.score) for document in reached
        )
        return with_graph([*candidates, *unread], graph), graph

    def _keyword_hits(self, scope: Scope, depth: int) -> list[Hit]:
        if self._is_up("bm25"):
            with self.may_be_down("bm25"), timed("search", "bm25"):
                telling = self.terms.telling
                return self._filled(keyword_index().match(scope, telling, depth), telling, scope, depth)
        return []

    def _filled(self, hits: list[Hit], asked: Collection[str], scope: Scope, depth: int) -> list[Hit]:
        """The common terms fill the places that the telling ones leave."""
        if len(hits) < depth and len(asked) < len(self.terms.boosts):
            return keyword_index().match(scope, self.terms.weights, depth)
        return hits

    def phrase_candidates(self, scope: Scope) -> list[Candidate]:
        if self.phrases and self._is_up("bm25"):
            words = set(analyze(" ".join(self.phrases)))
            weights = {term: weight for term, weight in self.terms.weights.items() if term in words}
            with self.may_be_down("bm25"), timed("search", "bm25"):
                hits = keyword_index().match(scope, weights, PHRASE_DEPTH)
                return [Candidate(hit.document, hit.passage, ranks={"bm25": PHRASE_DEPTH}) for hit in hits]
        return []

    def _dense_hits(self, scope: Scope, depth: int) -> list[Hit]:
        if self._is_up("dense") and self.aim is not None:
            with self.may_be_down("dense"), timed("search", "dense"):
                hits = vector_index().nearest(scope, quantize(self.aim), self.base.vector_space, depth)
                if not hits:
                    require_index(vector_index(), scope.tenant)
                return self._by_closeness(hits)
        return []

    def _by_closeness(self, hits: list[Hit]) -> list[Hit]:
        assert self.calibration and self.aim is not None
        length, closeness = float(np.linalg.norm(self.aim)), self.calibration.closeness
        return [Hit(passage, document, closeness(cosine * length)) for passage, document, cosine in hits]

    def _keyword_and_dense_hits(self, scope: Scope, depth: int) -> tuple[list[Hit], list[Hit]]:
        if self._server:
            self._embed_once()
        if not (self._server and self._is_up("bm25") and self._is_up("dense") and self.aim is not None):
            matching = meanwhile(partial(self._keyword_hits, scope, depth), like=scope.tenant)
            self._embed_once()
            dense, keyword = self._dense_hits(scope, depth), matching()
            if self._server and not keyword and self._is_up("bm25"):  # Its counts may be from before a loss.
                with self.may_be_down("bm25"):
                    require_index(keyword_index(), scope.tenant)
            return keyword, dense
        with self.may_be_down("bm25", "dense"), timed("search", "bm25_and_dense"):
            telling = self.terms.telling
            keyword, dense = self._server.match_and_nearest(
                scope, telling, quantize(self.aim), self.base.vector_space, depth
            )
            keyword = self._filled(keyword, telling, scope, depth)
            if not keyword and not dense:
                require_index(keyword_index(), scope.tenant)
            return keyword, self._by_closeness(dense)
        return [], []

    def _graph_hits(self, scope: Scope, best: Candidate | None) -> list[GraphHit]:
        if self._is_up("graph"):
            with self.may_be_down("graph"), timed("search", "graph"):
                return walk_graph(
                    graph_store(), scope, self.text, self.terms, [best.document] if best else []
                )
        return []
