"""Rows of a CSV or spreadsheet file, by column, however its author laid them out."""

import re
import shutil
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from accounts.errors import Invalid, TooLarge
from knowledge.ingest.parsing import ParseError, read_sheets

MAX_ROWS = 10_000
_HEADER_SEARCH_ROWS = 50
_MAX_LISTED_PROBLEMS = 200
_PROBLEMS_IN_DETAIL = 5

Columns = Mapping[str, Sequence[str]]
"""Each field, with the other headings that it may go by."""


@dataclass(frozen=True)
class Record:
    row: int
    """As a spreadsheet numbers it."""
    values: dict[str, str]
    """Only the fields that the file has a column for."""


@dataclass(frozen=True)
class RowProblem:
    row: int
    detail: str


@dataclass(frozen=True)
class Table:
    records: list[Record]
    problems: list[RowProblem]
    ignored_columns: list[str]


@dataclass(frozen=True)
class ImportResult:
    created: int
    updated: int
    unchanged: int
    ignored_columns: list[str]
    dry_run: bool

    @classmethod
    def of(cls, outcomes: list[str], table: Table, dry_run: bool) -> "ImportResult":
        created, updated, unchanged = map(outcomes.count, ("created", "updated", "unchanged"))
        return cls(created, updated, unchanged, table.ignored_columns, dry_run)


def folded(text: str) -> str:
    """Without the differences that typing makes: letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def refuse_rows(problems: list[RowProblem]) -> None:
    if not problems:
        return
    problems = sorted(problems, key=lambda problem: problem.row)
    first = " ".join(f"Row {problem.row}: {problem.detail}" for problem in problems[:_PROBLEMS_IN_DETAIL])
    more = len(problems) - _PROBLEMS_IN_DETAIL
    raise Invalid(
        f"Nothing was imported. {first}" + (f" There are {more} more." if more > 0 else ""),
        code="invalid_rows",
        errors=[
            {"row": problem.row, "detail": problem.detail} for problem in problems[:_MAX_LISTED_PROBLEMS]
        ],
    )


def read_table(file: IO[bytes], filename: str, columns: Columns, required: Sequence[Sequence[str]]) -> Table:
    """`required` lists groups of fields, and the header needs one field of each group."""
    fields = {_key(heading): field for field, others in columns.items() for heading in (field, *others)}
    found = {
        name: (rows, header)
        for name, rows in _sheets(file, filename).items()
        if (header := _header_row(rows, fields, required)) is not None
    }
    if not found:
        wanted = " and ".join(" or ".join(map(repr, group)) for group in required)
        raise Invalid(f"No row has the column headings {wanted}.", code="missing_column")
    if len(found) > 1:
        raise Invalid(
            f"The sheets {', '.join(map(repr, found))} all have these columns. Hide all but one.",
            code="ambiguous_sheet",
        )
    [(rows, header)] = found.values()
    headings = rows[header]
    positions: dict[str, int] = {}
    for position, heading in enumerate(headings):
        if (field := fields.get(_key(heading))) and positions.setdefault(field, position) != position:
            raise Invalid(
                f"The columns {headings[positions[field]]!r} and {heading!r} both mean {field}. Remove one.",
                code="ambiguous_column",
            )
    ignored = [heading for heading in headings if heading and _key(heading) not in fields]
    return Table(*_records(rows, header, positions), ignored)


def _sheets(file: IO[bytes], filename: str) -> dict[str, list[list[str]]]:
    with NamedTemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        try:
            return read_sheets(Path(copy.name), filename)
        except ParseError as error:
            raise (TooLarge if error.code == "too_large" else Invalid)(
                error.detail, code=error.code
            ) from error


def _key(heading: str) -> str:
    """'E-Mail *' and 'email (required)' are both 'email'."""
    return re.sub(r"\([^()]*\)|[\W_]", "", folded(heading))


def _header_row(
    rows: list[list[str]], fields: dict[str, str], required: Sequence[Sequence[str]]
) -> int | None:
    """The row that names the most columns: a title above it may happen to name one."""
    best, best_count = None, 0
    for index, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        named = {fields[key] for cell in row if (key := _key(cell)) in fields}
        if len(named) > best_count and all(named.intersection(group) for group in required):
            best, best_count = index, len(named)
    return best


def _records(
    rows: list[list[str]], header: int, positions: dict[str, int]
) -> tuple[list[Record], list[RowProblem]]:
    headings = rows[header]
    records, problems = [], []
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        if not any(row) or row == headings:
            continue
        # Such a cell is usually the rest of its neighbour, cut off at a separator.
        if any(cell and not (i < len(headings) and headings[i]) for i, cell in enumerate(row) if i > 0):
            detail = "A cell has no column heading. In a CSV file, quote text that holds the separator."
            problems.append(RowProblem(number, detail))
        values = {
            field: row[position] if position < len(row) else "" for field, position in positions.items()
        }
        records.append(Record(number, values))
    if len(records) > MAX_ROWS:
        raise TooLarge(f"The file has {len(records):,} rows, and the limit is {MAX_ROWS:,}. Split it.")
    if not records:
        raise Invalid("The file has column headings and no rows.", code="no_rows")
    return records, problems
