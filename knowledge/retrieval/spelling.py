"""Correcting typos to words of the text that the reader may search."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cache
from itertools import compress, filterfalse, islice
from string import ascii_lowercase
from typing import NamedTuple

from cachetools import LRUCache
from rapidfuzz import process
from rapidfuzz.distance import OSA

from knowledge.index.analyzer import STOP_WORDS, stems

MAX_CORRECTIONS = 4
LEAST_LETTERS_FOR_TWO_EDITS = 8
REMEMBERED_WORDS = 10_000

# Not part of a code, an address or a contraction, and no abbreviation in capitals.
_PLAIN_WORD = re.compile(r"(?<![\w'’@./-])[A-Za-z][a-z]{3,23}(?![\w'’@/-]|\.\w)", re.ASCII)

# A name that no document has is asked about again and again, and hundreds of spellings are counted for it.
_outcomes: LRUCache[tuple[Hashable, str], str | None] = LRUCache(REMEMBERED_WORDS)
_remembering = threading.Lock()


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


class _Near(NamedTuple):
    """Spellings that a word may have been meant for, and the stem of each."""

    spellings: list[str]
    stems: list[str]


def _near(word: str) -> _Near:
    """People seldom mistype the first letter."""
    _, by_shape = _english()
    # A company's own words are in no dictionary, so all that are one edit away are tried.
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    near = {
        head + letter + rest for head, tail in cuts for rest in (tail, tail[1:]) for letter in ascii_lowercase
    }
    near.update(head + rest for head, tail in cuts for rest in (tail[1:], tail[1:2] + tail[:1] + tail[2:]))
    if len(word) >= LEAST_LETTERS_FOR_TWO_EDITS:
        for length in range(len(word) - 2, len(word) + 3):
            alike = by_shape[word[0], length]
            found = process.extract(word, alike, scorer=OSA.distance, score_cutoff=2, limit=None)
            near.update(spelling for spelling, *_ in found)
    spellings = list(near - {word} - STOP_WORDS)
    return _Near(spellings, stems(spellings))


def _meant(word: str, near: _Near, found: Mapping[str, int]) -> str | None:
    """Of the stems that the text has, the nearest and then the most used, spelled as the dictionary does."""
    english, _ = _english()
    held = compress(zip(*near, strict=True), map(found.__getitem__, near.stems))
    options = [(OSA.distance(word, s), -found[stem], stem, s) for s, stem in held]
    if not options:
        return None
    best = min(options)[2]
    return min(
        (s not in english, edits, -english.get(s, 0), s) for edits, _, stem, s in options if stem == best
    )[3]


def corrections(
    query: str,
    absent: Collection[str],
    count: Callable[[Collection[str]], Mapping[str, int]],
    *,
    text_is: Hashable,
) -> dict[str, str]:
    """From each mistyped word to what was meant. No passage has the `absent` terms, and `count` tells of others.

    The outcome for a word is kept under `text_is`, which must change with the passages that are counted.
    """
    words = list(dict.fromkeys(word.lower() for word in _PLAIN_WORD.findall(query))) if absent else []
    unknown = [word for word, stem in zip(words, stems(words), strict=True) if stem in absent]
    # The documents merely lack an English word: "kid" is no typo of "bid".
    typos = list(islice(filterfalse(is_english, unknown[: 4 * MAX_CORRECTIONS]), MAX_CORRECTIONS))
    with _remembering:
        meant = {word: _outcomes[text_is, word] for word in typos if (text_is, word) in _outcomes}
    if new := {word: _near(word) for word in typos if word not in meant}:
        found = count(set().union(*(near.stems for near in new.values())))
        meant |= {word: _meant(word, near, found) for word, near in new.items()}
        with _remembering:
            _outcomes.update({(text_is, word): meant[word] for word in new})
    return {word: spelling for word in typos if (spelling := meant[word])}


def corrected(text: str, meant: Mapping[str, str]) -> str:
    return _PLAIN_WORD.sub(lambda word: meant.get(word[0].lower(), word[0]), text)
