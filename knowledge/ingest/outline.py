"""The structure of a Markdown text, as offsets: sections of paragraphs and tables under their headings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from knowledge.ingest.parsing.tables import header_index
from knowledge.ingest.parsing.types import Place

Range = tuple[int, int]

# Anything longer is a paragraph in a heading's style, and would swamp every passage below it.
_MAX_HEADING_CHARACTERS = 200
_HEADER_SEARCH_ROWS = 30
_LINE = re.compile(r"[^\n]+\n?|\n")
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*?)(?:[ \t]+#+)?")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[|:\- \t]+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, slots=True)
class Block:
    start: int
    end: int
    header_end: int | None = None
    """In a table, where the lines to repeat end."""


@dataclass(frozen=True, slots=True)
class _Heading:
    level: int
    words: Range


@dataclass(frozen=True)
class Section:
    blocks: list[Block]
    headings: tuple[Range, ...]
    place: Place | None


def sections(text: str, places: Sequence[Place]) -> Iterator[Section]:
    """A heading with nothing below it is its own section's text, so that no words are lost."""
    path: list[_Heading] = []
    bare: Section | None = None
    starts = [0, *(place.offset for place in places)]
    for place, start, end in zip([None, *places], starts, [*starts[1:], len(text)], strict=True):
        if place and place.kind != "page":  # Only pages continue one another.
            if bare:
                yield bare
            path, bare = [], None
        blocks: list[Block] = []
        for item in _items(text, start, end):
            if isinstance(item, Block):
                blocks.append(item)
                bare = None
                continue
            if blocks:
                yield Section(blocks, _words(path), place)
                blocks = []
            elif bare and item.level <= path[-1].level:
                yield bare
            path = [heading for heading in path if heading.level < item.level]
            bare = Section([Block(*item.words)], _words(path), place)
            path.append(item)
        if blocks:
            yield Section(blocks, _words(path), place)
    if bare:
        yield bare


def _words(path: list[_Heading]) -> tuple[Range, ...]:
    return tuple(heading.words for heading in path)


def _items(text: str, start: int, end: int) -> Iterator[Block | _Heading]:
    lines: list[Range] = []
    fence = ""
    for match in _LINE.finditer(text, start, end):
        line = match.group().rstrip()
        span = (match.start(), match.start() + len(line))
        if fence:
            lines += [span] if line else []
            if line.lstrip().startswith(fence):
                yield Block(lines[0][0], span[1])
                lines, fence = [], ""
        elif opening := _FENCE.match(line[:_MAX_HEADING_CHARACTERS]):
            yield from _blocks(text, lines)
            lines, fence = [span], opening[1]
        elif len(line) <= _MAX_HEADING_CHARACTERS and (heading := _HEADING.fullmatch(line)):
            yield from _blocks(text, lines)
            yield _Heading(len(heading[1]), (span[0] + heading.start(2), span[0] + heading.end(2)))
            lines = []
        elif (
            len(lines) == 1
            and span[0] - lines[0][0] <= _MAX_HEADING_CHARACTERS
            and _UNDERLINE.fullmatch(line)
        ):
            yield _Heading(1 if line[0] == "=" else 2, lines.pop())
        elif line:
            lines.append(span)
        else:
            yield from _blocks(text, lines)
            lines = []
    yield from _blocks(text, lines)


def _blocks(text: str, lines: list[Range]) -> Iterator[Block]:
    """Lines with no blank one between them: prose, tables, or both."""
    done = 0
    for index in range(1, len(lines)):
        if index <= done or not _TABLE_RULE.fullmatch(text, *lines[index]):
            continue
        if done < index - 1:
            yield Block(lines[done][0], lines[index - 2][1])
        done = index + 1
        while done < len(lines) and text.find("|", *lines[done]) >= 0:
            done += 1
        yield _table(text, lines[index - 1 : done])
    if done < len(lines):
        yield Block(lines[done][0], lines[-1][1])


def _table(text: str, lines: list[Range]) -> Block:
    rows = [lines[0], *lines[2:_HEADER_SEARCH_ROWS]]
    # Markdown calls the first row the header, also when that holds a title and the real one stands below.
    found = header_index([table_cells(text[start:end]) for start, end in rows])
    return Block(lines[0][0], lines[-1][1], header_end=(rows[found] if found else lines[1])[1])


def table_cells(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(line.strip().removeprefix("|").removesuffix("|"))]
