"""Finding a query's words in a passage, as the search engine does."""

import re
from collections.abc import Collection
from html import escape

from inference.sentences import sentence_spans
from knowledge.index.analyzer import CJK, WORD, analyze

EXCERPT_BYTES = 420
# A line at least this long is taken to go on in the next.
WRAPPED_LINE = 60

_TOKEN = re.compile(rf"([{CJK}]+)|{WORD}")
_WRAP = re.compile(rf"^([^|\n].{{{WRAPPED_LINE},}})\n(?![\n|#>*-]|\d+[.)] )", re.MULTILINE)
_HAN = re.compile(f"[{CJK}]")


def terms_to_highlight(query: str) -> frozenset[str]:
    """A Chinese character counts only where it stands alone. Elsewhere its pairs say more."""
    alone = {run for run in _TOKEN.findall(query) if len(run) == 1}
    return frozenset(term for term in analyze(query) if term in alone or not _HAN.fullmatch(term))


def _matches(text: str, terms: Collection[str]) -> list[list[int]]:
    """Start and end of each stretch, with those that touch joined."""
    found: list[tuple[int, int]] = []
    for token in _TOKEN.finditer(text):
        if token[1]:
            pieces = ((at, at + size) for at in range(*token.span()) for size in (1, 2))
            found += [(start, end) for start, end in pieces if text[start:end] in terms]
        elif any(term in terms for term in analyze(token[0])):
            found.append(token.span())
    stretches: list[list[int]] = []
    for start, end in found:
        if stretches and text[stretches[-1][1] : start] in ("", " ", "-"):
            stretches[-1][1] = max(end, stretches[-1][1])
        else:
            stretches.append([start, end])
    return stretches


def highlighted(text: str, terms: Collection[str]) -> str:
    """Escaped HTML."""
    pieces, offset = [], 0
    for start, end in _matches(text, terms) if terms else ():
        pieces += [escape(text[offset:start]), f"<mark>{escape(text[start:end])}</mark>"]
        offset = end
    return "".join(pieces) + escape(text[offset:])


def excerpt(text: str, terms: Collection[str]) -> str:
    """The best-matching sentence or table row of a passage, and what follows it, as Markdown."""
    # Bytes, because a Chinese character says about as much as three letters.
    if len(text.encode()) <= EXCERPT_BYTES:
        return text
    text = _WRAP.sub(r"\1 ", text)
    units = _units(text)
    best = max(units, key=lambda unit: len(set(analyze(text[slice(*unit)])).intersection(terms)))
    start, end = best
    for _, later in units[units.index(best) + 1 :]:
        if len(text[start:later].encode()) > EXCERPT_BYTES:
            break
        end = later
    shown = text[start:end].strip()
    if shown.startswith("|"):
        return _table_head(text[:start]) + shown
    return ("… " if text[start - 1 : start] not in ("", "\n") else "") + shown


def _units(text: str) -> list[tuple[int, int]]:
    units: list[tuple[int, int]] = []
    for line in re.finditer(r"[^\n]+\n*", text):
        spans = [(0, len(line[0]))] if line[0].startswith("|") else sentence_spans(line[0])
        units += [(line.start() + start, line.start() + end) for start, end in spans]
    return units


def _table_head(before: str) -> str:
    rows = [line for line in before.rpartition("\n\n")[2].splitlines() if line.startswith("|")]
    return "".join(f"{row}\n" for row in rows[:2])
