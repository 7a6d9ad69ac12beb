"""Spreadsheets: as a document to search, and as values to import."""

import io
from pathlib import PurePath
from typing import Any, cast

import anydoc
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from knowledge.ingest.parsing.office import anydoc_errors, refuse_zip_bomb, without_pictures
from knowledge.ingest.parsing.tables import Grid, csv_grid, grid_markdown
from knowledge.ingest.parsing.text import TextBuilder, clean, decode
from knowledge.ingest.parsing.types import CSV_SUFFIXES, SHEET_SUFFIXES, Options, Parsed, ParseError


def parse_workbook(data: bytes, format: str) -> Parsed:
    """anydoc shows cells as the spreadsheet does (15%, not 0.15), and leaves out what is hidden."""
    with anydoc_errors():
        try:
            blocks = anydoc.to_document(without_pictures(data), cast(anydoc.Format, format)).blocks
        except anydoc.ResourceLimitError as error:
            if error.limit != "max_xml_nodes":
                raise
            return _parse_large_workbook(data)
    builder = TextBuilder()
    name = heading = ""
    for block in blocks:
        if block.kind == "heading":
            name = _inline_text(block.content)
            heading = f"## {name}\n\n"
        elif table := block.table:
            markdown = grid_markdown([[_cell_text(slot.cell) for slot in row] for row in table.grid])
            name = name or _only_sheet_name(data)
            builder.add(heading + markdown, "sheet" if name else "", name)
            heading = ""
    return builder.build()


def _parse_large_workbook(data: bytes) -> Parsed:
    builder = TextBuilder()
    for name, rows in _workbook_values(data).items():
        if markdown := grid_markdown(_text_grid(rows)):
            builder.add(f"## {name}\n\n{markdown}", "sheet", name)
    warning = "The workbook is very large, so it was read without number formats, and with its hidden rows."
    return builder.build(warnings=[warning])


def _cell_text(cell: anydoc.Cell | None) -> str:
    return " ".join(_inline_text(block.content) for block in cell.blocks) if cell else ""


def _inline_text(inlines: list[anydoc.Inline] | None) -> str:
    return "".join(inline.text or _inline_text(inline.content) or " " for inline in inlines or ())


def _only_sheet_name(data: bytes) -> str:
    """anydoc names sheets only where there are several."""
    try:
        return next(iter(_visible_sheets(CalamineWorkbook.from_filelike(io.BytesIO(data)))), "")
    except CalamineError:
        return ""


def _visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]


def sheet_values(data: bytes, filename: str, options: Options) -> dict[str, Grid]:
    """Through calamine, which keeps each row's number and the line breaks inside a cell."""
    suffix = PurePath(filename).suffix.lower()
    refuse_zip_bomb(data, options)
    if (format := anydoc.format_from_bytes(data)) not in ("xlsx", "ods"):
        if suffix in CSV_SUFFIXES | {".txt", ""}:
            return {"": _text_grid(csv_grid(decode(data)))}
        if suffix not in SHEET_SUFFIXES:
            raise ParseError("unsupported_format", "Save the table as CSV or XLSX.")
    with anydoc_errors():  # It also tells a password from damage.
        blocks = anydoc.to_document(data, "ods" if format == "ods" else "xlsx").blocks
    tables = [block.table.grid for block in blocks if block.table]
    shown = [_cell_text(slot.cell).strip() for grid in tables for row in grid for slot in row]
    sheets = _workbook_values(data)
    _format_numbers(sheets, list(filter(None, shown)))
    return {name: _text_grid(rows) for name, rows in sheets.items()}


def _format_numbers(sheets: dict[str, list[list[Any]]], shown: list[str]) -> None:
    """15% and 007, not 0.15 and 7. The two readers' cells pair up unless rows or columns are hidden."""
    rows = (row for rows in sheets.values() for row in rows)
    cells = [(row, column) for row in rows for column, value in enumerate(row) if _value_text(value)]
    if len(cells) == len(shown):
        for (row, column), text in zip(cells, shown, strict=True):
            if type(row[column]) in (int, float):
                row[column] = text


def _workbook_values(data: bytes) -> dict[str, list[list[Any]]]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {
        name: workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for name in _visible_sheets(workbook)
    }


def _text_grid(rows: list[list[Any]]) -> Grid:
    return [[_value_text(value) for value in row] for row in rows]


def _value_text(value: object) -> str:
    return clean(f"{value:.15g}" if isinstance(value, float) else str(value)).strip()
