"""How likely a passage is to bear on the query at all. Unlike a fused score, it can be compared with a floor."""

DEFAULT_FLOOR = 0.4


def relevance(coverage: float, cosine: float, *, same_script: bool) -> float:
    """From the share of the query's terms that the passage holds, or else from its cosine."""
    by_meaning = (cosine - 0.5) / 0.5 if same_script else (cosine - 0.15) / 0.75
    return max(0.0, min(1.0, max(coverage, by_meaning)))
