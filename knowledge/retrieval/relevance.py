"""How likely a passage is to answer. Unlike a fused score, it can be compared with a floor."""

from typing import Literal

import numpy as np

from knowledge.retrieval.fusion import Candidate

Confidence = Literal["high", "low", "none"]

# The relevance from which confidence is low, and from which it is high.
DEFAULT_FLOOR = 0.4
HIGH = 0.7

# The evidence that reaches those, and that reaches 1.
_OFFER, _SURE, _CERTAIN = 0.4, 1.2, 3.0
_BY_WORDS = 0.6
_BY_VAGUENESS = 0.3


def closeness_by_words(candidate: Candidate) -> float:
    """For a passage without a vector: what gives it the relevance that its words alone would."""
    return _SURE * candidate.coverage**1.25 - _BY_WORDS * candidate.coverage**2


def relevance_of(candidate: Candidate, vagueness: float | None) -> float:
    """From 0 to 1. Without a `vagueness` there is no model, and words alone speak."""
    if vagueness is None:
        evidence = _SURE * candidate.coverage**1.25
    else:
        evidence = candidate.closeness + _BY_WORDS * candidate.coverage**2 - _BY_VAGUENESS * max(vagueness, 0)
    scaled = float(np.interp(evidence, (0, _OFFER, _SURE, _CERTAIN), (0, DEFAULT_FLOOR, HIGH, 1)))
    # A company's own word means nothing to the model. A passage that has all the words is worth offering.
    return max(scaled, DEFAULT_FLOOR * candidate.coverage**2, HIGH * candidate.is_exact)


def confidence_of(relevance: float) -> Confidence:
    return "high" if relevance >= HIGH else "low" if relevance >= DEFAULT_FLOOR else "none"
