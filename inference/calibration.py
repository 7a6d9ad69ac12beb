"""Putting cosines of different models on one scale. For unrelated texts, one model gives 0.05 and another 0.75."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from inference.embedder import Embedder, Vectors, embed_queries, embed_quickly
from inference.examples import CHINESE, ENGLISH, VAGUE

Floats = NDArray[np.float32]

# Introductions and lists of contents lie near every question. This much of what all questions share is taken out.
SHARED_PART = 0.5
# A model that hardly tells the examples' answers from the rest must not have its noise magnified.
LEAST_SPAN = 0.3
# The same for one that hardly tells the vague questions from the others.
LEAST_VAGUE_SPAN = 0.1


def unit(vectors: Vectors) -> Floats:
    floats = vectors.astype(np.float32)
    return np.asarray(floats / np.maximum(np.linalg.norm(floats, axis=-1, keepdims=True), 1e-6))


@dataclass(frozen=True, eq=False)
class Calibration:
    """What one model gives for the examples."""

    # The mean of the questions without a subject, and the product with it of those and of the others.
    shared: Floats
    vague: float
    specific: float
    # The product of a question's `aim` with an unrelated passage, and how much more its answer gets.
    missed: float
    span: float
    # The cosine of two short texts on different subjects.
    unrelated: float

    def aim(self, question: Floats) -> Floats:
        """What to look for, given a question's unit vector."""
        return question - SHARED_PART * self.shared

    def closeness(self, product: float) -> float:
        """Of an aim and a passage: 0 if they are unrelated, 1 for a typical answer, and more for an obvious one."""
        return (product - self.missed) / self.span

    def vagueness(self, question: Floats) -> float:
        """0 for a typical question that names its subject, and 1 for one such as "how much is it?"."""
        span = max(self.vague - self.specific, LEAST_VAGUE_SPAN * (1 - self.unrelated), 1e-6)
        return (float(question @ self.shared) - self.specific) / span

    def likeness(self, cosine: float) -> float:
        """Of two texts: 0 for unrelated ones and 1 for equal ones."""
        return (cosine - self.unrelated) / max(1 - self.unrelated, 1e-6)


def _others(products: Floats) -> float:
    """The mean over pairs of different subjects. Each subject is there once for each language."""
    subjects = np.arange(len(products)) % len(ENGLISH)
    return float(products[subjects[:, None] != subjects].mean())


@cache
def calibration_of(embedder: Embedder) -> Calibration:
    pairs = (*ENGLISH, *CHINESE)
    vague = unit(embed_queries(embedder, VAGUE))
    questions = unit(embed_queries(embedder, [question for question, _ in pairs]))
    passages = unit(embed_quickly(embedder, [embedder.windows(passage)[0] for _, passage in pairs]))
    shared = vague.mean(axis=0)
    products = (questions - SHARED_PART * shared) @ passages.T
    missed, unrelated = _others(products), _others(questions @ questions.T)
    return Calibration(
        shared=shared,
        vague=float((vague @ vague.T)[~np.eye(len(vague), dtype=bool)].mean()),
        specific=float((questions @ shared).mean()),
        missed=missed,
        span=max(float(products.diagonal().mean()) - missed, LEAST_SPAN * (1 - unrelated), 1e-6),
        unrelated=unrelated,
    )
