"""Correcting typos to words of the text that the reader may search."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import cache, lru_cache
from string import ascii_lowercase

from rapidfuzz import process
from rapidfuzz.distance import OSA

from knowledge.index.analyzer import STOP_WORDS, stems

MAX_CORRECTIONS = 4
LEAST_LETTERS_FOR_TWO_EDITS = 8

# Not part of a code, an address or a contraction, and no abbreviation in capitals.
_PLAIN_WORD = re.compile(r"(?<![\w'’@./-])[A-Za-z][a-z]{3,23}(?![\w'’@/-]|\.\w)", re.ASCII)


@cache
def _english() -> tuple[Mapping[str, int], dict[tuple[str, int], list[str]]]:
    """Each word with how common it is, and the words by first letter and length."""
    from spellchecker import SpellChecker

    counts, by_shape = SpellChecker().word_frequency.dictionary, defaultdict(list)
    for word in counts:
        by_shape[word[0], len(word)].append(word)
    return counts, by_shape


def is_english(word: str) -> bool:
    return word.lower() in _english()[0]


@lru_cache(maxsize=256)
def _near(word: str) -> dict[str, tuple[int, str]]:
    """By spelling: the number of edits, and its stem. People seldom mistype the first letter."""
    english, by_shape = _english()
    if word in english:
        return {}  # The documents merely lack it: "kid" is no typo of "bid".
    # A company's own words are in no dictionary.
    edits: set[str] = set()
    for head, tail in ((word[:at], word[at:]) for at in range(1, len(word) + 1)):
        edits.update((head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]))
        for rest in (tail, tail[1:]):
            edits.update([head + letter + rest for letter in ascii_lowercase])
    most = 2 if len(word) >= LEAST_LETTERS_FOR_TWO_EDITS else 1
    known = [
        match
        for length in range(len(word) - most, len(word) + most + 1)
        for match in process.extract(
            word, by_shape[word[0], length], scorer=OSA.distance, score_cutoff=most, limit=None
        )
    ]
    distances = dict.fromkeys(edits - {word}, 1) | {other: distance for other, distance, _ in known}
    spellings = list(distances.keys() - STOP_WORDS)
    return {s: (distances[s], stem) for s, stem in zip(spellings, stems(spellings), strict=True)}


def _meant(word: str, found: Mapping[str, int]) -> str | None:
    """Of the stems that the text has, the nearest and then the most used, spelled as the dictionary does."""
    english, _ = _english()
    options = [(edits, -found[stem], stem, s) for s, (edits, stem) in _near(word).items() if found[stem]]
    if not options:
        return None
    best = min(options)[2]
    return min(
        (s not in english, edits, -english.get(s, 0), s) for edits, _, stem, s in options if stem == best
    )[3]


def corrections(
    text: str, absent: Collection[str], count: Callable[[Collection[str]], Mapping[str, int]]
) -> dict[str, str]:
    """From each mistyped word to what was meant. No passage has the `absent` terms, and `count` tells of others."""
    words = list(dict.fromkeys(word.lower() for word in _PLAIN_WORD.findall(text)))
    unknown = [word for word, stem in zip(words, stems(words), strict=True) if stem in absent]
    typos = [word for word in unknown[: 4 * MAX_CORRECTIONS] if _near(word)][:MAX_CORRECTIONS]
    found = count({stem for word in typos for _, stem in _near(word).values()}) if typos else {}
    return {word: meant for word in typos if (meant := _meant(word, found))}


def corrected(text: str, meant: Mapping[str, str]) -> str:
    return _PLAIN_WORD.sub(lambda word: meant.get(word[0].lower(), word[0]), text)
