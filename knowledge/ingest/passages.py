"""Cuts Markdown into passages, as offsets into the text, so that masked spans can be mapped onto them."""

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inference.sentences import sentence_spans
from inference.tokens import count_tokens
from knowledge.ingest.outline import Block, Range, Section, sections
from knowledge.ingest.parsing.types import Place

PASSAGE_TOKENS = 400
# A section up to this size stays whole, and no passage is larger unless it repeats a very wide table header.
MAX_PASSAGE_TOKENS = 480
_MAX_REPEATED_HEADER_TOKENS = 2 * PASSAGE_TOKENS
_STRETCH_TOKENS = 8 * PASSAGE_TOKENS
# Longer text is cut before it is counted: the tokenizer is quadratic in the length of an unbroken run.
_MAX_COUNTED_CHARACTERS = 4000
_FRAGMENT_CHARACTERS = 400
_UP_TO_LAST_PAUSE = re.compile(r".*[\s，、]", re.DOTALL)


@dataclass(frozen=True)
class PassageCut:
    ranges: tuple[Range, ...]
    """Joined by line breaks, these are the passage's text. A repeated table header is a range of its own."""
    heading_ranges: tuple[Range, ...]
    place: Place | None


@dataclass(frozen=True, slots=True)
class _Unit:
    """Text that is never cut: a short paragraph or table, a sentence, a row."""

    start: int
    end: int
    tokens: int
    header: "_Unit | None" = None


def split_passages(text: str, places: Sequence[Place] = ()) -> list[PassageCut]:
    """No passage crosses a heading or a place, so each has exactly one of both to be cited by."""
    return [
        PassageCut(ranges, section.headings, section.place)
        for section in sections(text, places)
        for ranges in _cut_section(text, section)
    ]


def _cut_section(text: str, section: Section) -> Iterator[tuple[Range, ...]]:
    start, end = section.blocks[0].start, section.blocks[-1].end
    if _whole(text, start, end, MAX_PASSAGE_TOKENS):
        yield ((start, end),)
        return
    units = [unit for block in section.blocks for unit in _block_units(text, block)]
    for stretch in _stretches(text, units):
        for group in _pack(stretch):
            start, end = group[0].start, group[-1].end
            body = (start, start + len(text[start:end].rstrip()))
            if body[1] > start:
                header = group[0].header
                yield ((header.start, header.end), body) if header else (body,)


def _whole(text: str, start: int, end: int, limit: int) -> _Unit | None:
    if end - start > _MAX_COUNTED_CHARACTERS:
        return None
    tokens = count_tokens(text[start:end] + "\n")
    return _Unit(start, end, tokens) if tokens <= limit else None


def _block_units(text: str, block: Block) -> list[_Unit]:
    is_table = block.header_end is not None
    if whole := _whole(text, block.start, block.end, PASSAGE_TOKENS if is_table else PASSAGE_TOKENS // 2):
        return [whole]
    if block.header_end is not None and block.header_end < block.end:
        header = _whole(text, block.start, block.header_end, _MAX_REPEATED_HEADER_TOKENS)
        if header and (rows := _row_units(text, header, block.end)):
            return rows
    return list(_sentence_units(text, block.start, block.end))


def _row_units(text: str, header: _Unit, end: int) -> list[_Unit]:
    room = max(MAX_PASSAGE_TOKENS - header.tokens, PASSAGE_TOKENS // 2)
    units: list[_Unit] = []
    for row in re.compile(r"[^\n]+").finditer(text, header.end, end):
        whole = _whole(text, row.start(), row.end(), room)
        for part in [whole] if whole else _sentence_units(text, row.start(), row.end()):
            if units:
                units.append(_Unit(part.start, part.end, part.tokens, header))
            else:  # The header itself goes with the first row, so that it never ends a passage.
                units.append(_Unit(header.start, part.end, header.tokens + part.tokens))
    return units


def _sentence_units(text: str, start: int, end: int) -> Iterator[_Unit]:
    for first, last in sentence_spans(text[start:end]):
        if whole := _whole(text, start + first, start + last, PASSAGE_TOKENS // 2):
            yield whole
        else:
            yield from _fragments(text, start + first, start + last, _FRAGMENT_CHARACTERS)


def _fragments(text: str, start: int, end: int, size: int) -> Iterator[_Unit]:
    """Pieces of an overlong sentence, ending at a space or comma where there is one."""
    while start < end:
        stop = min(start + size, end)
        if stop < end and (pause := _UP_TO_LAST_PAUSE.match(text, start + size // 2, stop)):
            stop = pause.end()
        if whole := _whole(text, start, stop, PASSAGE_TOKENS // 3):
            yield whole
        else:
            yield from _fragments(text, start, stop, size // 4)
        start = stop


def _stretches(text: str, units: list[_Unit]) -> Iterator[list[_Unit]]:
    """Divides a long section at points chosen by content.

    Even sizing alone would move every cut after an edit, and all the passages would be embedded again.
    """
    if len(units) < 8 or sum(unit.tokens for unit in units) <= _STRETCH_TOKENS:
        yield units
        return

    def rank(index: int) -> int:
        return zlib.crc32(text[units[index].start : units[index].end].encode(errors="replace"))

    cut = min(range(len(units) // 4, len(units) * 3 // 4), key=rank)
    yield from _stretches(text, units[:cut])
    yield from _stretches(text, units[cut:])


def _pack(units: list[_Unit]) -> list[list[_Unit]]:
    """Groups of about equal size."""
    remaining = sum(unit.tokens for unit in units)
    starts = []
    size = target = limit = 0.0
    for index, unit in enumerate(units):
        tail_fits = size + remaining <= limit
        if not tail_fits and (size + unit.tokens / 2 > target or size + unit.tokens > limit):
            repeated = min(unit.header.tokens if unit.header else 0, PASSAGE_TOKENS // 2)
            target = remaining / math.ceil(remaining / (PASSAGE_TOKENS - repeated))
            limit = MAX_PASSAGE_TOKENS - repeated
            size = 0
            starts.append(index)
        size += unit.tokens
        remaining -= unit.tokens
    return [units[start:end] for start, end in pairwise([*starts, len(units)])]
