"""A query's terms, with the tenant's synonyms and how much each term tells."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from knowledge.index.analyzer import analyze, idf, tokens, word_terms
from knowledge.retrieval.wording import Wording

MAX_QUERY_TERMS = 256
SYNONYM_WEIGHT = 0.8
# Counts from a handful of passages say little about a word, so they are read as if from this many more.
UNSEEN_PASSAGES = 50
K1, B = 1.2, 0.75
# Terms that this many passages hold take most of a search's time. Up to this share of its weight may be left out.
COMMON_PASSAGES, NEGLIGIBLE_SHARE = 5000, 0.05

_QUOTED = re.compile(r'"([^"\n]+)"|“([^“”\n]+)”|「([^「」\n]+)」')

# Words that make a sentence a question. Answers rarely hold them, so they would pass for rare and telling.
_ASKING = re.compile(
    r"\b(?:how (?:many|much|long|often)|please|tell (?:me|us)|(?:i|we) (?:need|want|would like) to know)\b"
    r"|请问|告诉我|我想知道|[为有是]?什么|[有是]?多少|[有是]?几(?![乎何])|多久|多长时间"
    r"|怎么样?|怎样|如何|是否|[有是]?哪[些个里儿位]?|是?谁|[吗呢]",
    re.IGNORECASE,
)


@dataclass
class QueryTerms:
    # The query's own terms, with how much of its wording stands behind each.
    own: dict[str, float]
    # The same, and their synonyms.
    boosts: dict[str, float]
    # For each of its own terms, the phrases that count as finding it.
    stand_ins: dict[str, list[frozenset[str]]]
    rarity: dict[str, float] = field(default_factory=dict)
    holding: Mapping[str, int] = field(default_factory=dict)

    def weigh(self, passages: int, holding: Mapping[str, int]) -> None:
        self.holding = holding
        self.rarity = {term: idf(passages + UNSEEN_PASSAGES, holding[term] or 1) for term in self.boosts}

    @property
    def weights(self) -> dict[str, float]:
        """Scaled so that a passage of usual length with each of the query's terms once has a BM25 of 1."""
        total = sum(count * self.rarity.get(term, 1.0) for term, count in self.own.items())
        return {term: boost * self.rarity.get(term, 1.0) / total for term, boost in self.boosts.items()}

    @property
    def telling(self) -> dict[str, float]:
        """The weights without the commonest terms, to find candidates by. All count when those are measured."""
        weights, holding = self.weights, self.holding
        held = sorted(filter(holding.get, weights), key=weights.__getitem__)
        spare = NEGLIGIBLE_SHARE * sum(map(weights.__getitem__, held))
        for term in held:
            if holding[term] < COMMON_PASSAGES or (spare := spare - weights[term]) < 0:
                break
            del weights[term]
        return weights

    def share(self, found: Collection[str]) -> float:
        """How much of the query these terms cover, from 0 to 1. Rare terms count for more."""
        total = covered = 0.0
        for term, phrases in self.stand_ins.items():
            weight = self.rarity.get(term, 1.0) * min(self.own[term], 1)
            total += weight
            if term in found or (phrases and any(all(part in found for part in p) for p in phrases)):
                covered += weight
        return covered / total if total else 0.0


def bm25(weights: Mapping[str, float], counts: Mapping[str, int], relative_length: float) -> float:
    norm = K1 * (1 - B + B * relative_length)
    return sum(w * n * (K1 + 1) / (n + norm) for term, w in weights.items() if (n := counts.get(term)))


def spelled_out(text: str) -> str:
    """For finding a phrase: its words in order, whatever their case and punctuation."""
    return f" {' '.join(word or ' '.join(run) for run, word in tokens(text))} "


def quoted_phrases(query: str) -> list[str]:
    """Those of several words, spelled out."""
    phrases = (spelled_out("".join(groups)) for groups in _QUOTED.findall(query))
    return [phrase for phrase in phrases if len(phrase.split()) > 1]


@lru_cache(maxsize=50_000)
def _phrase(text: str) -> frozenset[str]:
    return frozenset(analyze(text))


def query_terms(wordings: Sequence[Wording], synonyms: Sequence[Sequence[str]] = ()) -> QueryTerms:
    counts: dict[str, float] = {}
    for wording in wordings:
        for term in analyze(_ASKING.sub(" ", wording.text)) or analyze(wording.text):
            if term in counts or len(counts) < MAX_QUERY_TERMS:
                counts[term] = counts.get(term, 0) + wording.weight
    terms = QueryTerms(counts, dict(counts), {term: [] for term in counts})
    for word in {word for wording in wordings for _, word in tokens(wording.text) if "-" in word}:
        # "On-call" is found as "oncall" and as "on call". A code's parts alone are not the code.
        *parts, whole = word_terms(word)
        if parts and whole.isalpha() and counts.keys() >= {whole, *parts}:
            terms.stand_ins[whole].append(frozenset(parts))
            for part in parts:
                terms.stand_ins[part].append(frozenset([whole]))
    for group in synonyms:
        phrases = [phrase for text in group if (phrase := _phrase(text))]
        for said in (phrase for phrase in phrases if counts.keys() >= phrase):
            for other in (phrase for phrase in phrases if phrase != said):
                # A long form has more terms than its abbreviation, and must not outweigh the rest of the query.
                weight = SYNONYM_WEIGHT * min(1.0, (len(said) / len(other)) ** 0.5)
                terms.boosts = dict.fromkeys(sorted(other), weight) | terms.boosts
                for term in said:
                    terms.stand_ins[term].append(other)
    return terms
