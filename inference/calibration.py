"""Putting cosines of different models on one scale. For unrelated texts, one model gives 0.05 and another 0.75."""

from functools import cache

import numpy as np

from inference.embedder import Embedder, cosines

_UNRELATED = (
    "Overtime must be approved by a manager.",
    "How do glaciers form?",
    "The database restarts after each upgrade.",
    "Add two eggs and stir.",
    "Who won the final in 1998?",
    "The tenant pays for water and heating.",
)


@cache
def unrelated_cosine(embedder: Embedder) -> float:
    rows = np.stack([embedder.embed_query(text) for text in _UNRELATED])
    return float(np.mean(np.concatenate([cosines(row, rows[:index]) for index, row in enumerate(rows)])))


def closeness(cosine: float, unrelated: float) -> float:
    """0 for unrelated texts and 1 for equal ones."""
    return (cosine - unrelated) / max(1 - unrelated, 1e-6)
