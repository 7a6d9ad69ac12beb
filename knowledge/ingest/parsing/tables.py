"""Grids of cells as people lay them out, and their Markdown."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from statistics import median_high

from knowledge.ingest.parsing.types import ParseError

Grid = list[list[str]]

_SEPARATORS = "\t;,|"
_SAMPLE_ROWS = 50
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[ \t]*(?=[\r\n])', re.IGNORECASE)
_CODE_FENCE = re.compile(r"```\w*\r?\n(.*)```", re.DOTALL)


def csv_grid(text: str) -> Grid:
    """One list of cells for each row that a spreadsheet would show, empty ones included."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    if fenced := _CODE_FENCE.fullmatch(text.strip()):  # As it is copied out of a chat.
        text = f"\n{fenced[1]}"
    if declared := _DECLARED_SEPARATOR.match(text):
        separator, text = declared[1], text[declared.end() :].removeprefix("\r").removeprefix("\n")
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(text[:200_000], candidate))
    # An unclosed quote swallows every row after it, this one included.
    last_row = "\x00"
    rows = list(_rows(f"{text}\n{last_row}", separator))
    if rows.pop() != [last_row]:
        raise ParseError("unreadable", f"Row {len(rows) + 1} opens a quotation mark that is never closed.")
    return rows


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _regularity(sample: str, separator: str) -> tuple[int, int]:
    """How many rows agree on a width. csv.Sniffer gives up on a title above the header."""
    widths = Counter(len(row) for row in islice(_rows(sample, separator), _SAMPLE_ROWS) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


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


def grid_markdown(grid: Grid) -> str:
    """Titles become paragraphs above the table. Empty rows and columns are left out."""
    rows = [cells for row in grid if any(cells := [" ".join(cell.split()) for cell in row])]
    if not rows:
        return ""
    header = header_index(rows)
    titles = [" ".join(filter(None, row)) for row in rows[:header]]
    columns = sorted({index for row in rows[header:] for index, cell in enumerate(row) if cell})
    lines = [table_line([row[i] if i < len(row) else "" for i in columns]) for row in rows[header:]]
    lines.insert(1, table_line(["---"] * len(columns)))
    return "\n\n".join([*titles, "\n".join(lines)])


def table_line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
