"""How likely a passage is to bear on the query at all. Unlike a fused score, it can be compared with a floor."""

DEFAULT_FLOOR = 0.4

# What reaches the default floor: this share of the query's terms, with some help from closeness...
_ENOUGH_COVERAGE = 0.52
_HELP_FROM, _HELP = 0.4, 0.5
# ...or closeness alone, by how many of the two texts are Chinese. Across languages no terms can be shared,
# so less has to do. Two Chinese texts on different things of one kind come out closer than two English ones.
_ENOUGH_CLOSENESS = {0: 0.52, 1: 0.38, 2: 0.75}
_FADES_OVER = 0.25


def relevance(coverage: float, closeness: float, *, chinese_texts: int) -> float:
    """From 0 to 1. `closeness` is the calibrated cosine."""
    by_words = _scaled(coverage + _HELP * max(0, closeness - _HELP_FROM), 0, _ENOUGH_COVERAGE)
    enough = _ENOUGH_CLOSENESS[chinese_texts]
    return max(by_words, _scaled(closeness, enough - _FADES_OVER, enough))


def _scaled(value: float, nothing: float, enough: float) -> float:
    if value < enough:
        return max(0.0, DEFAULT_FLOOR * (value - nothing) / (enough - nothing))
    return min(1.0, DEFAULT_FLOOR + (1 - DEFAULT_FLOOR) * (value - enough) / (1 - enough))
