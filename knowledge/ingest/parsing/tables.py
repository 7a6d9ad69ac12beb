"""Grids of cells as people lay them out, and their Markdown."""

import csv
import io
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from statistics import median_high
from typing import NamedTuple

from knowledge.ingest.parsing.types import MAX_CSV_ROWS, Options, ParseError

Grid = list[list[str]]

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 50
_OPENING_QUOTE = re.compile(f'[{_SEPARATORS}]"[^"]*$')
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[ \t]*(?=[\r\n])', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*\r?\n(.*)```", re.DOTALL)
_FIGURE = re.compile(r"(?:[^\w]{0,3}|[A-Z]{3} )\d[\d\s.,%/:'-]*[^\d]{0,4}")
_ANSWERS = frozenset({"true", "false", "yes", "no", "是", "否", "✓", "✗", "[x]", "[ ]"})
_MAX_HEADER_ROWS = 4
_MAX_REPEATED_CHARACTERS = 100


class Merge(NamedTuple):
    """The first and last row and column that a cell covers. Its text stands at the top left."""

    top: int
    bottom: int
    left: int
    right: int


def csv_grid(text: str, options: Options) -> Grid:
    """One list of cells for each row that a spreadsheet would show, empty ones included."""
    # These would otherwise show only after minutes, or once the memory is used up.
    if max(text.count("\n"), text.count("\r")) > MAX_CSV_ROWS:
        raise ParseError("too_large", f"The file has more than {MAX_CSV_ROWS:,} lines. Split it.")
    if len(text) - sum(map(text.count, f'{_SEPARATORS}" \r\n')) > options.max_characters:
        raise ParseError("too_large", f"The file holds more than {options.max_characters:,} characters.")
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    if fenced := _CODE_FENCE.fullmatch(text.strip()):  # As it is copied out of a chat.
        text = f"\n{fenced[1]}"
    if declared := _DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() :].removeprefix("\r").removeprefix("\n")
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text[:200_000], candidate))
    # An unclosed quote swallows every row after it, this one included.
    last_row = "\x00"
    rows, filled = [], 0
    for row in _rows(f"{text}\n{last_row}", separator):
        # With room for titles, and for headings that are repeated. The caller counts exactly.
        if filled > 2 * options.max_rows:
            raise ParseError("too_large", f"The file has more than {options.max_rows:,} rows. Split it.")
        rows.append(row)
        filled += any(map(str.strip, row))
    if rows.pop() != [last_row]:
        raise ParseError("unreadable", f"Row {len(rows) + 1} opens a quotation mark that is never closed.")
    return rows


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _regularity(sample: str, separator: str) -> tuple[bool, int, int]:
    """How many rows agree on a width. csv.Sniffer gives up on a title above the header."""
    rows = list(islice(_rows(sample, separator), _SAMPLE_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # The wrong separator cuts a quoted cell open, and then finds its own rows inside, such as a Markdown table's.
    cuts_a_cell = any(cell.count('"') % 2 and _OPENING_QUOTE.search(cell) for row in rows for cell in row)
    return bool(widths) and not cuts_a_cell, *max(((n, width) for width, n in widths.items()), default=(0, 0))


def header_index(rows: Grid) -> int:
    """The first row that spans the table. Those above it are titles and notes."""
    filled = [[index for index, cell in enumerate(row) if cell] for row in rows[:_SAMPLE_ROWS]]
    wide = [columns for columns in filled if len(columns) > 1]
    if not wide:
        return 0
    usual_count = median_high(len(columns) for columns in wide)
    usual_last = median_high(columns[-1] for columns in wide)
    for index, columns in enumerate(filled):
        reaches_the_end = bool(columns) and columns[-1] >= usual_last and len(columns) * 2 >= usual_count
        if reaches_the_end or (len(columns) > 1 and len(columns) >= 0.75 * usual_count):
            return index
    return 0


def is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell))


def table_markdown(grid: Grid, merges: Sequence[Merge] = (), header_rows: int = 0) -> str:
    """One header row, and each merged cell wherever it reaches. Titles become paragraphs above the table.

    `header_rows` is what the file declares. Empty rows and columns are left out.
    """
    return table_parts(grid, merges, header_rows)[0]


def table_parts(
    grid: Grid, merges: Sequence[Merge], header_rows: int = 0, breaks: Sequence[int] = ()
) -> list[str]:
    """The table cut before each row of `breaks`, with the header above each part."""
    width = max(map(len, grid), default=0)
    rows = [[" ".join(cell.split()) for cell in row] + [""] * (width - len(row)) for row in grid]
    parts: list[list[str]] = [[] for _ in range(len(breaks) + 1)]
    merges = sorted(merges)
    for start, end in pairwise([*_section_starts(rows, merges), len(rows)]):
        inside = merges[bisect_left(merges, (start,)) : bisect_left(merges, (end,))]
        moved = [merge._replace(top=merge.top - start, bottom=merge.bottom - start) for merge in inside]
        first, last = bisect_right(breaks, start), bisect_left(breaks, end)
        cuts = [row - start for row in breaks[first:last]]
        for index, text in enumerate(
            _section_parts(rows[start:end], moved, header_rows - start, cuts), first
        ):
            parts[index] += [text] if text else []
    return ["\n\n".join(texts) for texts in parts]


def _section_starts(rows: Grid, merges: Sequence[Merge]) -> list[int]:
    """People put several tables into one frame, each under a title across it. They have columns of their own."""
    if not merges:
        return [0]
    width = len(rows[0])
    spanned: defaultdict[int, set[int]] = defaultdict(set)
    for merge in merges:
        for number in range(merge.top, min(merge.bottom + 1, len(rows))) if merge.right > merge.left else ():
            spanned[number].update(range(merge.left + 1, merge.right + 1))
    titles = [number for number in sorted(spanned) if len(spanned[number]) >= width - 1]
    starts, previous = [0], None
    for title, end in pairwise([-1, *titles, len(rows)]):
        if end > title + 1:
            never_starts = set.intersection(*(spanned[number] for number in range(title + 1, end)))
            starts += [title] * (previous is not None and never_starts != previous)
            previous = never_starts
    return starts


def _section_parts(grid: Grid, merges: Sequence[Merge], header_rows: int, breaks: Sequence[int]) -> list[str]:
    columns = [index for index, cells in enumerate(zip(*grid, strict=True)) if any(cells)]
    numbers = [number for number, row in enumerate(grid) if any(row)]
    if not numbers:
        return []
    rows = [[grid[number][index] for index in columns] for number in numbers]
    merges = [
        Merge(*place(numbers, merge.top, merge.bottom), *place(columns, merge.left, merge.right))
        for merge in merges
        if grid[merge.top][merge.left].strip()
    ]
    merges = _spread(rows, merges or _implied_merges(rows))
    first = last = header_index(rows)
    while first > 0 and _heads_next_row(rows, merges, first - 1):
        first -= 1
    declared = bisect_left(numbers, header_rows)
    while last + 2 < len(rows) and last - first + 1 < _MAX_HEADER_ROWS:
        if last + 1 >= declared and not _heads_next_row(rows, merges, last):
            break
        last += 1
    titles = dict.fromkeys(" ".join(dict.fromkeys(filter(None, row))) for row in rows[:first])
    header = [
        " / ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*rows[first : last + 1], strict=True)
    ]
    body = [header, *rows[last + 1 :]]
    used = [index for index in range(len(columns)) if any(row[index] for row in body)]
    head, *lines = (_line([row[index] for index in used]) for row in body)
    head += "\n" + _line(["---"] * len(used))
    cuts = [0, *(max(bisect_left(numbers, row) - last - 1, 0) for row in breaks), len(lines)]
    parts = ["\n".join([head, *lines[start:end]]) for start, end in pairwise(cuts)]
    return ["\n\n".join([*titles, parts[0]]), *parts[1:]]


def place(kept: Sequence[int], first: int, last: int) -> tuple[int, int]:
    """Where a range of rows or columns lies among those that are kept."""
    return bisect_left(kept, first), bisect_right(kept, last) - 1


def _spread(rows: Grid, merges: Sequence[Merge]) -> list[Merge]:
    """Copies each merged cell to the places that it covers. Returns the merges, cut to where they went."""
    spread = []
    for merge in merges:
        text = rows[merge.top][merge.left]
        # A title or a paragraph is merged to give it room, and says nothing about each column.
        is_banner = merge.left == 0 and not any(rows[merge.top][1:])
        if is_banner or len(text) > _MAX_REPEATED_CHARACTERS:
            merge = merge._replace(right=merge.left)
        spread.append(merge)
    for merge in spread:
        for row in rows[merge.top : merge.bottom + 1]:
            for index in range(merge.left, merge.right + 1):
                row[index] = row[index] or rows[merge.top][merge.left]
    return spread


def _implied_merges(rows: Grid) -> list[Merge]:
    """A header that lost its merges, as in CSV: `Summer, , Winter, ` above `Parcel, Pallet, Parcel, Pallet`."""
    for number, (upper, lower) in enumerate(pairwise(rows[: header_index(rows) + 2])):
        starts = [index for index, cell in enumerate(upper) if cell] + [len(upper)]
        groups = [(left, end) for left, end in pairwise(starts) if end - left > 1 and all(lower[left:end])]
        if len(groups) > 1 and len({tuple(lower[left:end]) for left, end in groups}) < len(groups):
            return [Merge(number, number, left, end - 1) for left, end in groups]
    return []


def _heads_next_row(rows: Grid, merges: Sequence[Merge], number: int) -> bool:
    upper, lower, third = rows[number], rows[number + 1], rows[min(number + 2, len(rows) - 1)]
    is_divided = any(
        merge.bottom == number and len(set(lower[merge.left : merge.right + 1])) > 1 for merge in merges
    )
    shares_corner = not upper[0] or lower[0] in ("", upper[0])
    labels = [cell for cell in lower if cell]
    names_figures = not any(map(is_figure, labels)) and any(map(is_figure, third))
    if lower[0] not in ("", upper[0]) and any(_is_value(cell) for cell in lower[1:]):
        return False
    if is_divided:
        return (
            shares_corner or names_figures or (len(set(labels)) < len(labels) and not is_figure(labels[-1]))
        )
    return names_figures and any(merge.left == 0 and merge.top <= number < merge.bottom for merge in merges)


def is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.startswith(("19", "20"))


def _is_value(cell: str) -> bool:
    return (is_figure(cell) and not is_year(cell)) or cell.lower() in _ANSWERS


def _line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
