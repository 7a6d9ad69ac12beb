"""Text to BM25 terms. One analyzer feeds every engine, so they all rank alike."""

import math
import re
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import Stemmer

# Han, kana and hangul: scripts that do not separate words with spaces.
CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
WORD = rf"[^\W_{CJK}]+"
MAX_TERM_CHARACTERS = 64
_REMEMBERED_PIECES, _LONGEST_REMEMBERED = 100_000, 24

# Hyphens between digits go only in a number this long: 2-3 is not 23.
LEAST_CODE_DIGITS = 5

_TOKEN = re.compile(rf"([{CJK}]+)|({WORD}(?:[-\u2010_./&]{WORD})*(?:(?<=[a-z])(?:\+\+|#)(?!\w))?)")
_PART = re.compile(r"\d+|[^\d\-\u2010_./&]+")
_VERSION_MARK = re.compile(r"^v(?=\d+\.\d)")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?:[,\u2009\u202f]\d{3})+(?!,?\d)")
# Folding would make 10⁵ read 105.
_RAISED = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹])")
_HAN = re.compile("[\u4e00-\u9fff]")
_ANY_CJK = re.compile(f"[{CJK}]")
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

_stemmer = Stemmer.Stemmer("english", maxCacheSize=0)  # Its cache is slower than stemming.
_stemming = threading.Lock()


@cache
def _converter() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")


def simplified(text: str) -> str:
    """With Simplified Chinese characters for Traditional ones."""
    return str(_converter().convert(text)) if _HAN.search(text) else text


def fold(text: str) -> str:
    """Without differences of width, case, accent or Chinese script."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return simplified(unicodedata.normalize("NFC", bare))


def stems(words: list[str]) -> list[str]:
    with _stemming:
        return list(_stemmer.stemWords(words))


@lru_cache(maxsize=100_000)
def word_terms(word: str) -> tuple[str, ...]:
    """A folded word's parts and, if it has several, last the whole: POL-017 and pol017 give the same."""
    word = _VERSION_MARK.sub("", word)
    parts = list(_PART.finditer(word))
    terms = [part[0] for part in parts if part[0] not in STOP_WORDS]
    if len(parts) > 1:
        is_code = sum(map(str.isdigit, word)) >= LEAST_CODE_DIGITS
        whole = parts[0][0]
        for before, part in pairwise(parts):
            joint = word[before.end() : part.start()]
            between_digits = before[0].isdigit() and part[0].isdigit()
            if between_digits and (joint == "." or not is_code):
                whole += "." if joint == "." else "-"
            whole += part[0]
        terms.append(whole)
    return tuple(term[:MAX_TERM_CHARACTERS] for term in stems(terms))


def tokens(text: str) -> list[tuple[str, str]]:
    """Folded. Each is a run of Chinese characters and nothing, or nothing and a word."""
    text = _THOUSANDS.sub(lambda number: "".join(filter(str.isdigit, number[0])), text)
    return _TOKEN.findall(_POSSESSIVE.sub("", fold(text if text.isascii() else _RAISED.sub(" ", text))))


class _TermsOfPieces(dict[str, str]):
    """For what stands between spaces. A search analyses each passage that it reads, and most words are known."""

    def __missing__(self, piece: str) -> str:
        if piece.isascii() and (word := piece.rstrip(".,").lower()).isalpha():
            terms = "" if word in STOP_WORDS else stems([word])[0][:MAX_TERM_CHARACTERS]
        else:
            terms = " ".join(_terms_of(piece))
        if len(piece) <= _LONGEST_REMEMBERED:
            if len(self) >= _REMEMBERED_PIECES:
                self.clear()
            # Most words are their own term, and then one string serves as both.
            self[piece] = piece if terms == piece else terms
        return terms


_terms_of_pieces = _TermsOfPieces()


def spaced_terms(text: str) -> str:
    """The terms with spaces between them, which takes far less memory than a list."""
    if not text.isascii() and _ANY_CJK.search(text):
        return " ".join(_terms_of(text))
    return " ".join(map(_terms_of_pieces.__getitem__, text.replace("\n", " ").split(" ")))


def analyze(text: str) -> list[str]:
    return spaced_terms(text).split()


def _terms_of(text: str) -> list[str]:
    terms: list[str] = []
    for run, word in tokens(text):
        if word:
            terms += word_terms(word)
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
    if text.isascii() or not _ANY_CJK.search(text, 0, 300):
        return False
    runs = _TOKEN.findall(text[:300])
    return sum(len(run) for run, _ in runs) > sum(1 for _, word in runs if word)
