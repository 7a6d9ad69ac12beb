"""A query's terms, with the tenant's synonyms and how much each term tells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from knowledge.index.analyzer import analyze, idf

MAX_QUERY_TERMS = 256
SYNONYM_WEIGHT = 0.8
# Counts from a handful of passages say little about a word, so they are read as if from this many more.
UNSEEN_PASSAGES = 50

# Words that make a sentence a question. Answers rarely hold them, so they would pass for rare and telling.
_ASKING = re.compile(
    r"\b(?:how (?:many|much|long|often)|please|tell (?:me|us)|(?:i|we) (?:need|want|would like) to know)\b"
    r"|请问|告诉我|我想知道|[为有是]?什么|[有是]?多少|[有是]?几(?![乎何])|多久|多长时间"
    r"|怎么样?|怎样|如何|是否|[有是]?哪[些个里儿位]?|是?谁|[吗呢]",
    re.IGNORECASE,
)


@dataclass
class QueryTerms:
    boosts: dict[str, float]
    # For each of the query's own terms, the phrases that count as finding it.
    stand_ins: dict[str, list[frozenset[str]]]
    rarity: dict[str, float] = field(default_factory=dict)

    def weigh(self, passages: int, holding: dict[str, int]) -> None:
        self.rarity = {
            term: idf(passages + UNSEEN_PASSAGES, holding.get(term) or 1) for term in self.stand_ins
        }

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
    counts = dict(Counter(analyze(_ASKING.sub(" ", query)) or analyze(query)).most_common(MAX_QUERY_TERMS))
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
