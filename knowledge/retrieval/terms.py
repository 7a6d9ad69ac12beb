"""A query's terms, with the tenant's synonyms and how much each term tells."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from knowledge.index.analyzer import analyze, idf

MAX_QUERY_TERMS = 256
SYNONYM_WEIGHT = 0.8


@dataclass
class QueryTerms:
    boosts: dict[str, float]
    # For each of the query's own terms, the phrases that count as finding it.
    stand_ins: dict[str, list[frozenset[str]]]
    rarity: dict[str, float] = field(default_factory=dict)

    def weigh(self, passages: int, holding: dict[str, int]) -> None:
        self.rarity = {term: idf(passages, holding.get(term, 0)) for term in self.stand_ins}

    def share(self, found: Collection[str]) -> float:
        """How much of the query these terms cover, from 0 to 1. Rare terms count for more."""
        total = covered = 0.0
        for term, phrases in self.stand_ins.items():
            weight = self.rarity.get(term, 1.0)
            total += weight
            if term in found or any(phrase.issubset(found) for phrase in phrases):
                covered += weight
        return covered / total if total else 0.0


@lru_cache(maxsize=50_000)
def _phrase(text: str) -> frozenset[str]:
    return frozenset(analyze(text))


def query_terms(query: str, synonyms: Sequence[Sequence[str]]) -> QueryTerms:
    counts = dict(Counter(analyze(query)).most_common(MAX_QUERY_TERMS))
    terms = QueryTerms({term: float(count) for term, count in counts.items()}, {term: [] for term in counts})
    for group in synonyms:
        phrases = [phrase for text in group if (phrase := _phrase(text))]
        for said in (phrase for phrase in phrases if counts.keys() >= phrase):
            for other in (phrase for phrase in phrases if phrase != said):
                # A long form has more terms than its abbreviation, and must not outweigh the rest of the query.
                weight = SYNONYM_WEIGHT * min(1.0, (len(said) / len(other)) ** 0.5)
                terms.boosts = dict.fromkeys(other, weight) | terms.boosts
                for term in said:
                    terms.stand_ins[term].append(other)
    return terms
