"""Finding the cited sentences of an answer that have a number or a name which their passages lack."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from pydantic import BaseModel, Field

from context.result import Citation
from inference.sentences import sentence_spans
from knowledge.index.analyzer import analyze, is_cjk, simplified
from knowledge.retrieval.spelling import is_english
from memory.summaries.facts import facts_in, with_parts

# One that opens a line with text after it is the entry of a list of sources.
_MARK = re.compile(r"(?<!^)\[(\d{1,6})\]|^\[(\d{1,6})\](?=[\s\[]*?$|\[)", re.MULTILINE)
_FRAME = re.compile(r"^[\s>#|*+-]*(?:\d{1,3}[.)、](?!\d)\s*)?(?:\*\*[^*\n]{1,60}(?::\*\*|\*\*:))?")
_ADDRESS = re.compile(r"https?://\S+")
_CAPITALISED = re.compile(r"(?<![A-Za-z0-9])[A-Z][A-Za-z]+(?![A-Za-z0-9])")
_OPENS = re.compile(r"""(?:^|[:|.!?"“(])[\s*_"'“(]*$""")
_TITLE = re.compile(r"《([^》]{1,80})》")
_SCALES = {"k": 3, "thousand": 3, "千": 3, "万": 4, "million": 6, "亿": 8, "billion": 9}
_SCALED = re.compile(
    rf"(?<![\d.,])(\d{{1,9}}(?:\.\d{{1,6}})?) ?({'|'.join(_SCALES)})(?![a-z])", re.IGNORECASE
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_UNITS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_COMPOUND = re.compile(rf"\b({'|'.join(_TENS)})[- ]({'|'.join(_UNITS)})\b", re.IGNORECASE)
_SAYS_ONE = re.compile(r"\b(?:a|an|one|once|first|per|each|every)\b|[一每首]", re.IGNORECASE)


class Unsupported(BaseModel):
    start: int = Field(description="In the answer, in characters.")
    end: int
    text: str
    citations: list[int]
    missing: list[str] = Field(description="The numbers and names that none of those passages has.")


def _numbers(text: str) -> set[str]:
    text = _SCALED.sub(lambda m: f"{Decimal(m[1]).scaleb(_SCALES[m[2].lower()]):f} ", text)
    text = _COMPOUND.sub(
        lambda m: str(10 * _TENS.index(m[1].lower()) + _UNITS.index(m[2].lower()) + 21), text
    )
    return facts_in(text)


def _digits(fact: str) -> set[str]:
    return {group.lstrip("0") for group in re.findall(r"\d+(?:\.\d+)?", fact)} - {""}


def _missing_numbers(sentence: str, source: str) -> Iterator[str]:
    known = with_parts(_numbers(source))
    known |= {group for fact in known for group in _digits(fact)} | (
        {"1"} if _SAYS_ONE.search(source) else set()
    )
    for fact in sorted(_numbers(sentence) - known):
        # A range or a time of day is written in many ways.
        if not (re.fullmatch(r"\d{1,3}(?:[-:/]\d{1,3})+", fact) and _digits(fact) <= known):
            yield fact.lstrip("-")


def _missing_names(sentence: str, source: str) -> Iterator[str]:
    yield from (title for title in _TITLE.findall(sentence) if simplified(title) not in simplified(source))
    if is_cjk(source) and not is_cjk(sentence):
        return  # A translation spells the names in its own way.
    words = re.findall(r"[a-z]+", source.lower())
    terms, initials = {*words, *analyze(source)}, "".join(word[0] for word in words)
    for match in _CAPITALISED.finditer(sentence):
        name = match[0]
        is_known = name.lower() in terms or terms.issuperset(analyze(name))
        is_abbreviation = name.isupper() and len(name) > 2 and name.lower() in initials
        only_opens = not name.isupper() and _OPENS.search(sentence[: match.start()][-20:])
        if not (is_known or is_abbreviation or name in ("AM", "PM") or (only_opens and is_english(name))):
            yield name


def unsupported_sentences(answer: str, citations: Sequence[Citation], given: str = "") -> list[Unsupported]:
    """`given` is what any sentence may draw on, such as the asker's name. Marks follow their sentence."""
    sources = {
        c.n: f"{c.document.title}\n{c.passage.heading}\n{c.passage.location}\n{c.text}" for c in citations
    }
    bare = _MARK.sub(lambda mark: " " * len(mark[0]), answer)
    marks = [(mark.start(), int(mark[1] or mark[2])) for mark in _MARK.finditer(answer)]
    found = []
    for start, end in sentence_spans(bare):
        if cited := sorted({n for at, n in marks if start <= at < end and n in sources}):
            source = "\n".join([given, *(sources[n] for n in cited)])
            sentence = re.sub(r"\[\d+\]", " ", _ADDRESS.sub(" ", _FRAME.sub("", bare[start:end])))
            if missing := list(
                dict.fromkeys([*_missing_numbers(sentence, source), *_missing_names(sentence, source)])
            ):
                text = answer[start:end].rstrip()
                found.append(
                    Unsupported(
                        start=start, end=start + len(text), text=text, citations=cited, missing=missing
                    )
                )
    return found
