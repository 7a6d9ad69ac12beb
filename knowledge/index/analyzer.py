"""Text to BM25 terms. One analyzer feeds every engine, so they all rank alike."""

import math
import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

# Han, kana and hangul: scripts that do not separate words with spaces.
CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
WORD = rf"[^\W_{CJK}]+"
MAX_TERM_CHARACTERS = 64

_TOKEN = re.compile(rf"([{CJK}]+)|({WORD}(?:[-_./]{WORD})*)")
_JOINER = re.compile(r"[-_./]")
_IDENTIFIER_SIGN = re.compile(r"[\d_]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_POSSESSIVE = re.compile(r"['’]s\b")

STOP_WORDS = frozenset(
    """
    a about an and are as at be been being but by can could did do does for from had has have he her
    him his how i if in into is it its me my of on or our she should so than that the their them
    then there these they this those to was we were what when where which who whom whose why will
    with would you your
    """.split()  # noqa: SIM905
)

_stemmer = Stemmer.Stemmer("english")
_stemming = threading.Lock()


def fold(text: str) -> str:
    """Without differences of width, case or accent."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = _JOINER.split(word)
    with _stemming:
        terms = _stemmer.stemWords([part for part in parts if part not in STOP_WORDS])
    # An identifier such as POL-017 is kept whole as well as split.
    if len(parts) > 1 and _IDENTIFIER_SIGN.search(word):
        terms.append("-".join(parts))
    return tuple(term[:MAX_TERM_CHARACTERS] for term in terms)


def analyze(text: str) -> list[str]:
    terms: list[str] = []
    for run, word in _TOKEN.findall(_POSSESSIVE.sub("", fold(text))):
        if word:
            terms += _word_terms(word)
        else:
            # Characters and their pairs need no dictionary, and so miss no new word.
            terms += run
            terms += map(str.__add__, run, run[1:])
    return terms


def idf(passages: int, holding: int) -> float:
    """BM25's weight for a term that `holding` of the passages contain."""
    return math.log(1 + (max(passages - holding, 0) + 0.5) / (holding + 0.5))


def is_cjk(text: str) -> bool:
    """Whether the text's opening is mostly in Chinese or a related script."""
    if text.isascii():
        return False
    runs = _TOKEN.findall(text[:300])
    return sum(len(run) for run, _ in runs) > sum(1 for _, word in runs if word)
