"""Measuring passages that have passed the gate against a query, in the same way whichever leg found them.

BM25 is worked out again here. An engine's own score depends on the mean length of all passages, hidden ones too.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice
from statistics import fmean

import numpy as np

from inference.calibration import Floats
from knowledge.index.analyzer import spaced_terms
from knowledge.index.dot_products import inverse_lengths
from knowledge.index.prose import prose
from knowledge.models.content import unpack_vectors
from knowledge.retrieval.fusion import Candidate
from knowledge.retrieval.gate import ServedPassage
from knowledge.retrieval.terms import QueryTerms, bm25, spelled_out
from knowledge.sensitivity.passages import HEADING_SEPARATOR, passage_header

# So many of the closest passages tell how long the reader's passages usually are.
LENGTH_SAMPLE = 8


def with_header(served: ServedPassage) -> str:
    return f"{passage_header(served.title, served.heading)}\n{served.text}"


@lru_cache(maxsize=1024)
def _spaced_terms(text: str) -> str:
    return spaced_terms(prose(text))


def best_products(aim: Floats, stored: Mapping[int, tuple[int, bytes]]) -> dict[int, float]:
    """For each passage, the product of its best window with the aim."""
    if not stored:
        return {}
    windows, data = zip(*stored.values(), strict=True)
    vectors = unpack_vectors(b"".join(data), sum(windows))
    # Row by row, so that a passage's product does not depend on which others are read.
    products = iter((np.einsum("ij,j->i", vectors, aim) * inverse_lengths(vectors)).tolist())
    return {passage: max(islice(products, count)) for passage, count in zip(stored, windows, strict=True)}


def asks_exactly(query: str, served: ServedPassage) -> bool:
    """Whether this is the question of an FAQ entry, or one that a curator has pointed at the passage."""
    heading = served.heading.rpartition(HEADING_SEPARATOR)[2]
    own = [served.title, heading] if served.type == "faq" else []
    questions = [*served.questions, *own, *([heading] if heading.endswith(("?", "？")) else [])]
    return any(spelled_out(question) == spelled_out(query) for question in filter(None, questions))


def measure_words(
    candidates: Sequence[Candidate],
    served: Mapping[int | None, ServedPassage],
    query: str,
    terms: QueryTerms,
    phrases: Sequence[str],
) -> None:
    """Sets what the candidates' words say for them. Their closeness is known already."""
    weights, lengths, counts = terms.weights, {}, {}
    for key, passage in served.items():
        held = _spaced_terms("\n".join([with_header(passage), *passage.questions, *passage.keywords])).split()
        lengths[key], counts[key] = len(held), Counter(filter(weights.__contains__, held))
    closest = sorted(candidates, key=lambda c: (-c.closeness, c.passage or 0))[:LENGTH_SAMPLE]
    usual_length = max(fmean([lengths[candidate.passage] for candidate in closest] or [1]), 1)
    for candidate in candidates:
        candidate.keyword = bm25(
            weights, counts[candidate.passage], lengths[candidate.passage] / usual_length
        )
        candidate.coverage = terms.share(counts[candidate.passage])
        candidate.is_exact = asks_exactly(query, served[candidate.passage])
        if phrases and candidate.keyword and not candidate.is_exact:
            words = spelled_out(prose(with_header(served[candidate.passage])))
            candidate.is_exact = all(phrase in words for phrase in phrases)
