"""Cutting a text into pieces that fit an embedding model, which silently drops what does not fit."""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from inference.sentences import sentence_spans

# The title goes in front of every window, and may take this share of it.
HEADER_SHARE = 0.25
_USUAL_TOKEN = re.compile(r"[^\W\d_\u2e80-\ud7ff]{1,4}|\S")


def estimated_token_starts(text: str) -> list[int]:
    """For a model whose tokenizer is not at hand: four letters, or any other character."""
    return [token.start() for token in _USUAL_TOKEN.finditer(text)]


def clipped(text: str, tokens: int) -> str:
    starts = estimated_token_starts(text[: 8 * tokens])
    return text[: starts[tokens] if len(starts) > tokens else 8 * tokens]


def cut_windows(text: str, token_starts: Sequence[int], size: int) -> list[str]:
    """Similar-sized pieces of at most `size` tokens, cut at sentence ends where one is near."""
    total = len(token_starts)
    sentence_ends = [
        bisect_left(token_starts, start + len(text[start:end].rstrip()))
        for start, end in sentence_spans(text)
    ]
    cuts = [0]
    while (left := total - cuts[-1]) > size:
        start = cuts[-1]
        even = start + math.ceil(left / math.ceil(left / size))
        near = sentence_ends[
            bisect_left(sentence_ends, start + size // 2 + 1) : bisect_left(sentence_ends, start + size + 1)
        ]
        cuts.append(min(near, key=lambda end: abs(end - even), default=even))
    offsets = [0, *(token_starts[cut] for cut in cuts[1:]), len(text)]
    return [text[start:end].strip() for start, end in pairwise(offsets)]
