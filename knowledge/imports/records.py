"""Rows of a CSV or spreadsheet file, by column, however its author laid them out."""

import re
import shutil
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, Self

from django.db import OperationalError

from accounts.errors import Conflict, Invalid, ServiceError, TooLarge
from knowledge.ingest.parsing import Options, ParseError, SheetValues, read_sheets
from knowledge.ingest.parsing.text import number_ranges

MAX_ROWS = 10_000
_HEADER_SEARCH_ROWS = 50
_MAX_LISTED_PROBLEMS = 200
_PROBLEMS_IN_DETAIL = 5


@dataclass(frozen=True)
class Layout:
    """The columns that an import looks for."""

    columns: Mapping[str, Sequence[str]]
    """Each field, with the other headings that it may go by."""
    required: Sequence[Sequence[str]]
    """Groups of fields. The header needs one field of each."""
    protective: Sequence[str] = ()
    """To leave one of these out would open something, so one that is hidden is refused."""
    loosely: Mapping[str, str] = field(default_factory=dict)
    """Patterns of further headings, for a field that has no column by its usual ones."""
    repeatable: Sequence[str] = ()
    """These may have several columns, whose cells become its lines."""
    named: Mapping[str, str] = field(default_factory=dict)
    """The headings that the caller has named, in place of the usual ones."""
    takes_every_sheet: bool = False

    @cached_property
    def _fields(self) -> dict[str, str]:
        usual = {name: (name, *others) for name, others in self.columns.items() if name not in self.named}
        fields = {_key(heading): name for name, headings in usual.items() for heading in headings}
        return fields | {_key(heading): name for name, heading in self.named.items()}

    def _usual(self, heading: str) -> str | None:
        """Also for a heading in two languages, such as 问题 / Question."""
        halves = {self._fields.get(half) for half in re.findall(r"[a-z0-9]+|[^a-z0-9]+", _key(heading))}
        return self._fields.get(_key(heading)) or (halves.pop() if len(halves) == 1 else None)

    def fields_of(self, row: Sequence[str]) -> list[str | None]:
        """What each cell would mean as a heading."""
        usual = [self._usual(cell) if _key(cell) else None for cell in row]
        taken = {*usual, *self.named} - set(self.repeatable)
        loose = [
            next((name for name, pattern in self.loosely.items() if re.fullmatch(pattern, _key(cell))), None)
            for cell in row
        ]
        return [sure or (None if guess in taken else guess) for sure, guess in zip(usual, loose, strict=True)]


@dataclass(frozen=True)
class Record:
    row: int
    """As a spreadsheet numbers it."""
    values: dict[str, str]
    """Only the fields that the file has a column for."""
    sheet: str = ""
    """Only where several are read."""
    merged_up: frozenset[str] = frozenset()
    """The fields whose cell is merged with the one above."""


@dataclass(frozen=True)
class RowProblem:
    row: int
    detail: str
    sheet: str = ""

    def __str__(self) -> str:
        if self.sheet:
            return f"Sheet {self.sheet!r}, row {self.row}: {self.detail}"
        return f"Row {self.row}: {self.detail}"


@dataclass
class Table:
    records: list[Record] = field(default_factory=list)
    problems: list[RowProblem] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)
    ignored_sheets: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ImportResult:
    created: int
    updated: int
    unchanged: int
    ignored_columns: list[str]
    ignored_sheets: list[str]
    hidden: list[str]
    """What the sheet holds and does not show, which was left out: such as "rows 5-7", "column C" and "cell B4"."""
    dry_run: bool

    @classmethod
    def of(cls, outcomes: list[str], table: Table, dry_run: bool, **more: Any) -> Self:
        created, updated, unchanged = map(outcomes.count, ("created", "updated", "unchanged"))
        left_out = (list(dict.fromkeys(table.ignored_columns)), table.ignored_sheets, table.hidden)
        return cls(created, updated, unchanged, *left_out, dry_run, **more)


def folded(text: str) -> str:
    """Without the differences that typing makes: letter case, width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def refuse_rows(problems: list[RowProblem]) -> None:
    if not problems:
        return
    problems = sorted(problems, key=lambda problem: (problem.sheet, problem.row))
    first = " ".join(map(str, problems[:_PROBLEMS_IN_DETAIL]))
    more = len(problems) - _PROBLEMS_IN_DETAIL
    raise Invalid(
        f"Nothing was imported. {first}" + (f" There are {more} more." if more > 0 else ""),
        code="invalid_rows",
        errors=[
            {name: value for name, value in vars(problem).items() if value}
            for problem in problems[:_MAX_LISTED_PROBLEMS]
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


def read_table(file: IO[bytes], filename: str, options: Options, layout: Layout) -> Table:
    sheets = _sheets(file, filename, options)
    headers = {
        name: header
        for name, sheet in sheets.items()
        if (header := _header_row(_shown(sheet), layout)) is not None
    }
    if not headers:
        groups = ([layout.named.get(name, name) for name in group] for group in layout.required)
        wanted = ", ".join("/".join(map(repr, group)) for group in groups)
        hidden = ", ".join(
            place for sheet in sheets.values() for place in _hidden(sheet)[:_PROBLEMS_IN_DETAIL]
        )
        raise Invalid(
            f"No row has the column headings {wanted}."
            + (f" Hidden, and so not read: {hidden}." if hidden else ""),
            code="missing_column",
        )
    if len(headers) > 1 and not layout.takes_every_sheet:
        raise Invalid(
            f"The sheets {', '.join(map(repr, headers))} all have these columns. Hide all but one.",
            code="ambiguous_sheet",
        )
    table = Table(
        ignored_sheets=[name for name, sheet in sheets.items() if name not in headers and sheet.rows]
    )
    for name, header in headers.items():
        _read_sheet(table, name if len(headers) > 1 else "", sheets[name], header, layout)
    if len(table.records) > MAX_ROWS:
        raise TooLarge(f"The file has {len(table.records):,} rows, and the limit is {MAX_ROWS:,}. Split it.")
    if not table.records:
        raise Invalid("The file has column headings and no rows.", code="no_rows")
    return table


def _columns(sheet: SheetValues, headings: list[str], header: int, layout: Layout) -> dict[int, str]:
    """By position, the field of each column that is read."""
    for heading, name, shown in zip(
        sheet.rows[header], layout.fields_of(sheet.rows[header]), headings, strict=True
    ):
        if name in layout.protective and not shown:
            raise Invalid(f"The column {heading!r} is hidden. Show it, or delete it.", code="hidden_column")
    columns = {position: name for position, name in enumerate(layout.fields_of(headings)) if name}
    first: dict[str, int] = {}
    for position, name in columns.items():
        if first.setdefault(name, position) != position and name not in layout.repeatable:
            raise Invalid(
                f"The columns {headings[first[name]]!r} and {headings[position]!r} both mean {name}. Remove one.",
                code="ambiguous_column",
            )
    return columns


def _read_sheet(table: Table, name: str, sheet: SheetValues, header: int, layout: Layout) -> None:
    rows = _shown(sheet)
    headings, merged_up = rows[header], set(map(tuple, sheet.merged_up))
    columns = _columns(sheet, headings, header, layout)
    for index, row in enumerate(rows[header + 1 :], start=header + 1):
        if not any(row) or row == headings:
            continue
        # Such a cell is usually the rest of its neighbour, cut off at a separator.
        if any(cell and not (i < len(headings) and headings[i]) for i, cell in enumerate(row) if i > 0):
            detail = "A cell has no column heading. In a CSV file, quote text that holds the separator."
            table.problems.append(RowProblem(index + 1, detail, name))
        values: dict[str, str] = {}
        for position, meant in columns.items():
            values[meant] = "\n".join(filter(None, [values.get(meant), *row[position : position + 1]]))
        merged = frozenset(meant for position, meant in columns.items() if (index, position) in merged_up)
        table.records.append(Record(index + 1, values, name, merged))
    doubts = [
        *sheet.doubts,
        *(
            (r, c, "is hidden. Show it, or empty it")
            for r, c in sheet.hidden_cells
            if columns.get(c) in layout.protective
        ),
    ]
    table.problems += [
        RowProblem(row + 1, f"The cell {_letters(column)}{row + 1} {cause}.", name)
        for row, column, cause in doubts
        if row > header and any(rows[row]) and column in columns
    ]
    table.ignored_columns += [heading for at, heading in enumerate(headings) if heading and at not in columns]
    table.hidden += [f"{place} of {name!r}" if name else place for place in _hidden(sheet)]


def _sheets(file: IO[bytes], filename: str, options: Options) -> dict[str, SheetValues]:
    with NamedTemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        try:
            return read_sheets(Path(copy.name), filename, replace(options, max_rows=MAX_ROWS))
        except ParseError as error:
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


def _header_row(rows: list[list[str]], layout: Layout) -> int | None:
    """The row that names the most columns: a title above it may happen to name one."""
    best, best_count = None, 0
    for index, row in enumerate(rows[:_HEADER_SEARCH_ROWS]):
        named = set(filter(None, layout.fields_of(row)))
        if len(named) > best_count and all(named.intersection(group) for group in layout.required):
            best, best_count = index, len(named)
    return best
