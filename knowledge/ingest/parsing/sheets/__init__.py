"""Spreadsheets and CSV: as a document to search, and as values to import."""

from collections.abc import Iterator
from pathlib import PurePath

import anydoc

from knowledge.ingest.parsing.appearance import STRUCK, Hidden, Omission, spell_out
from knowledge.ingest.parsing.decoding import decode
from knowledge.ingest.parsing.office.markdown import anydoc_errors
from knowledge.ingest.parsing.office.package import Package, refuse_zip_bomb
from knowledge.ingest.parsing.sheets.layout import sheet_tables
from knowledge.ingest.parsing.sheets.model import NOT_CALCULATED, Sheet
from knowledge.ingest.parsing.sheets.ods import read_ods
from knowledge.ingest.parsing.sheets.xlsx import read_xlsx
from knowledge.ingest.parsing.tables import Merge, csv_grid, place
from knowledge.ingest.parsing.text import TextBuilder, clean
from knowledge.ingest.parsing.types import (
    CSV_SUFFIXES,
    SHEET_SUFFIXES,
    Options,
    Parsed,
    ParseError,
    SheetValues,
)

_DOUBTS = {
    STRUCK: "holds struck-out text. Delete the text, or the line through it",
    NOT_CALCULATED: "holds a formula that was never calculated. Open the file in a spreadsheet, and save it",
}


def parse_csv(text: str, options: Options) -> Parsed:
    sheet = Sheet("")
    for number, row in enumerate(csv_grid(text, options)):
        sheet.rows[number] = {column: cell for column, typed in enumerate(row) if (cell := typed.strip())}
    builder = TextBuilder()
    builder.add("\n\n".join(sheet_tables(sheet)))
    return builder.build()


def parse_workbook(data: bytes, format: str) -> Parsed:
    builder = TextBuilder()
    texts = {}
    for sheet in _sheets(data, format, builder.hidden):
        _empty_hidden_cells(sheet, builder.hidden)
        if any(NOT_CALCULATED in cells.values() for cells in sheet.rows.values()):
            builder.warnings.append(
                f"Formulas with no stored result read {NOT_CALCULATED}. Open the file in a spreadsheet, and save it."
            )
        boxes = [box.strip() for box in sheet.text_boxes]
        if text := "\n\n".join(filter(None, [*sheet_tables(sheet), *boxes])):
            texts[sheet.name] = text
    for name, text in texts.items():
        builder.add(f"## {name}\n\n{text}" if len(texts) > 1 else text, "sheet", name)
    return builder.build()


def sheet_values(data: bytes, filename: str, options: Options) -> dict[str, SheetValues]:
    suffix = PurePath(filename).suffix.lower()
    refuse_zip_bomb(data, options)
    if (format := anydoc.format_from_bytes(data)) not in ("xlsx", "ods"):
        if suffix in CSV_SUFFIXES | {".txt", ""}:
            grid = csv_grid(decode(data, options.encoding, options.default_encoding), options)
            return {"": SheetValues([[clean(cell).strip() for cell in row] for row in grid])}
        if suffix not in SHEET_SUFFIXES:
            raise ParseError("unsupported_format", "Save the table as CSV or XLSX.")
    return {sheet.name: _values(sheet) for sheet in _sheets(data, format or "xlsx", Hidden())}


def _sheets(data: bytes, format: str, hidden: Hidden) -> Iterator[Sheet]:
    """The visible ones."""
    if anydoc.format_from_bytes(data) is None:
        with anydoc_errors():  # It tells a password from damage.
            anydoc.to_document(data, "xlsx")
    if not data.startswith(b"PK"):
        from knowledge.ingest.parsing.sheets.xls import read_xls

        sheets = read_xls(data, hidden)
    elif "xl/workbook.bin" in (package := Package(data)):
        raise ParseError("unsupported_format", "Binary workbooks cannot be read. Save the file as XLSX.")
    else:
        sheets = read_ods(package, hidden) if format == "ods" else read_xlsx(package, hidden)
    for sheet in sheets:
        if sheet.is_hidden:
            _hide(hidden, "hidden sheets", sheet)
        else:
            _settle_merges(sheet, hidden)
            yield sheet


def _settle_merges(sheet: Sheet, hidden: Hidden) -> None:
    """A merged cell shows its first value wherever a part of it is visible, and covers any others."""
    rows, merges = sorted(sheet.rows), []
    for merge in sheet.merges:
        text = sheet.rows[merge.top].get(merge.left, "")
        top = next((r for r in range(merge.top, merge.bottom + 1) if r not in sheet.hidden_rows), None)
        left = next((c for c in range(merge.left, merge.right + 1) if c not in sheet.hidden_columns), None)
        if not text or top is None or left is None:
            continue
        first, last = place(rows, merge.top, merge.bottom)
        for cells in (sheet.rows[row] for row in rows[first : last + 1]):
            for column in [column for column in cells if merge.left <= column <= merge.right]:
                if (covered := cells.pop(column)) != text:
                    hidden.add("hidden text", covered)
        sheet.rows[top][left] = text
        merges.append(Merge(top, merge.bottom, left, merge.right))
    sheet.merges = merges


def _empty_hidden_cells(sheet: Sheet, hidden: Hidden) -> None:
    if not sheet.hidden_rows and not sheet.hidden_columns:
        return
    if any(
        row in sheet.hidden_rows or not sheet.hidden_columns.isdisjoint(cells)
        for row, cells in sheet.rows.items()
        if cells
    ):
        # With the rest of the sheet: a value is often known only by its column's heading.
        _hide(hidden, "hidden rows and columns", sheet)
    for row, cells in sheet.rows.items():
        for column in [
            column for column in cells if row in sheet.hidden_rows or column in sheet.hidden_columns
        ]:
            del cells[column]


def _hide(hidden: Hidden, kind: Omission, sheet: Sheet) -> None:
    hidden.add(kind, "\n\n".join([*sheet_tables(sheet), *sheet.text_boxes]))


def _values(sheet: Sheet) -> SheetValues:
    filled = sorted(row for row, cells in sheet.rows.items() if cells)
    merged_up = []
    for merge in sheet.merges:
        first, last = place(filled, merge.top, merge.bottom)
        merged_up += [[row, merge.left] for row in filled[first + 1 : last + 1]]
        for row in filled[first : last + 1]:
            sheet.rows[row][merge.left] = sheet.rows[merge.top][merge.left]
    rows: list[list[str]] = [[] for _ in range(filled[-1] + 1 if filled else 0)]
    doubts = []
    for row in filled:
        cells = sheet.rows[row]
        rows[row] = [clean(spell_out(cells.get(column, ""))).strip() for column in range(max(cells) + 1)]
        doubts += [
            (row, c, cause) for c, text in cells.items() for sign, cause in _DOUBTS.items() if sign in text
        ]
    columns = {column for row in filled for column in sheet.rows[row]}
    hidden_rows = [row for row in filled if row in sheet.hidden_rows]
    return SheetValues(
        rows, hidden_rows, sorted(columns & sheet.hidden_columns), sheet.hidden_cells, doubts, merged_up
    )
