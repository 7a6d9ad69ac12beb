"""Rows of a CSV or spreadsheet file, by column, however its author laid them out."""

import re
import shutil
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from django.db import OperationalError

from accounts.errors import Conflict, Invalid, ServiceError, TooLarge
from knowledge.ingest.parsing import Options, ParseError, SheetValues, read_sheets
from knowledge.ingest.parsing.text import number_ranges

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
    hidden: list[str]


@dataclass(frozen=True)
class ImportResult:
    created: int
    updated: int
    unchanged: int
    ignored_columns: list[str]
    hidden: list[str]
    """What the sheet holds and does not show, which was left out: such as "rows 5-7", "column C" and "cell B4"."""
    dry_run: bool

    @classmethod
    def of(cls, outcomes: list[str], table: Table, dry_run: bool) -> "ImportResult":
        created, updated, unchanged = map(outcomes.count, ("created", "updated", "unchanged"))
        return cls(created, updated, unchanged, table.ignored_columns, table.hidden, dry_run)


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


@contextmanager
def saying_how_far(outcomes: list[str]) -> Iterator[None]:
    """For the saving of rows that were all found good. Someone else's change can still stop it."""
    try:
        yield
    except (ServiceError, OperationalError) as error:
        if not outcomes:
            raise
        cause = (
            error.detail if isinstance(error, ServiceError) else "The database or the disk cannot be used."
        )
        raise Conflict(
            f"The import stopped after {len(outcomes):,} entries, which are kept. {cause} Import the file again.",
            code="import_interrupted",
        ) from error


def read_table(
    file: IO[bytes],
    filename: str,
    options: Options,
    columns: Columns,
    required: Sequence[Sequence[str]],
    protective: Sequence[str] = (),
) -> Table:
    """`required` lists groups of fields, and the header needs one field of each group.

    To leave out a `protective` field would open something, so one that is hidden is refused.
    """
    fields = {_key(heading): field for field, others in columns.items() for heading in (field, *others)}
    sheets = _sheets(file, filename, options)
    found = {
        name: (sheet, rows, header)
        for name, sheet in sheets.items()
        if (header := _header_row(rows := _shown(sheet), fields, required)) is not None
    }
    if not found:
        wanted = " and ".join(" or ".join(map(repr, group)) for group in required)
        hidden = ", ".join(
            place for sheet in sheets.values() for place in _hidden(sheet)[:_PROBLEMS_IN_DETAIL]
        )
        raise Invalid(
            f"No row has the column headings {wanted}."
            + (f" Hidden, and so not read: {hidden}." if hidden else ""),
            code="missing_column",
        )
    if len(found) > 1:
        raise Invalid(
            f"The sheets {', '.join(map(repr, found))} all have these columns. Hide all but one.",
            code="ambiguous_sheet",
        )
    [(sheet, rows, header)] = found.values()
    headings = rows[header]
    positions: dict[str, int] = {}
    for position, heading in enumerate(sheet.rows[header]):
        field = fields.get(_key(heading))
        if field in protective and not headings[position]:
            raise Invalid(f"The column {heading!r} is hidden. Show it, or delete it.", code="hidden_column")
        if field and headings[position] and positions.setdefault(field, position) != position:
            raise Invalid(
                f"The columns {headings[positions[field]]!r} and {heading!r} both mean {field}. Remove one.",
                code="ambiguous_column",
            )
    records, problems = _records(rows, header, positions)
    guarded = {positions[field] for field in protective if field in positions}
    doubts = [
        *sheet.doubts,
        *((r, c, "is hidden. Show it, or empty it") for r, c in sheet.hidden_cells if c in guarded),
    ]
    problems += [
        RowProblem(row + 1, f"The cell {_letters(column)}{row + 1} {cause}.")
        for row, column, cause in doubts
        if row > header and any(rows[row]) and column in positions.values()
    ]
    ignored = [heading for heading in headings if heading and _key(heading) not in fields]
    return Table(records, problems, ignored, _hidden(sheet))


def _sheets(file: IO[bytes], filename: str, options: Options) -> dict[str, SheetValues]:
    with NamedTemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        try:
            # With room for titles, and for headings that are repeated.
            return read_sheets(Path(copy.name), filename, replace(options, max_rows=2 * MAX_ROWS))
        except ParseError as error:
            if error.code == "too_many_rows":
                raise TooLarge(f"The file has more rows than the limit of {MAX_ROWS:,}. Split it.") from error
            raise (TooLarge if error.code == "too_large" else Invalid)(
                error.detail, code=error.code
            ) from error


def _shown(sheet: SheetValues) -> list[list[str]]:
    rows, columns = set(sheet.hidden_rows), set(sheet.hidden_columns)
    return [
        [] if number in rows else ["" if index in columns else cell for index, cell in enumerate(row)]
        for number, row in enumerate(sheet.rows)
    ]


def _hidden(sheet: SheetValues) -> list[str]:
    rows = number_ranges([row + 1 for row in sheet.hidden_rows])
    return [
        *(f"rows {run}" if "-" in run else f"row {run}" for run in rows),
        *(f"column {_letters(column)}" for column in sheet.hidden_columns),
        *(f"cell {_letters(column)}{row + 1}" for row, column in sheet.hidden_cells),
    ]


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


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
