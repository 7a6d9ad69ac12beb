"""Spreadsheets: as a document to search, and as values to import."""

import io
from pathlib import PurePath
from typing import cast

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
    for name, grid in _workbook_values(data).items():
        if markdown := grid_markdown(grid):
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
    if anydoc.format_from_bytes(data) not in ("xlsx", "ods"):
        if suffix in CSV_SUFFIXES | {".txt", ""}:
            return {"": [[_value_text(cell) for cell in row] for row in csv_grid(decode(data))]}
        if suffix not in SHEET_SUFFIXES:
            raise ParseError("unsupported_format", "Save the table as CSV or XLSX.")
    try:
        return _workbook_values(data)
    except CalamineError:
        with anydoc_errors():  # It tells a password from damage.
            anydoc.to_document(data, "xlsx")
        raise


def _workbook_values(data: bytes) -> dict[str, Grid]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {
        name: [
            [_value_text(value) for value in row]
            for row in workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
        ]
        for name in _visible_sheets(workbook)
    }


def _value_text(value: object) -> str:
    return clean(f"{value:.15g}" if isinstance(value, float) else str(value)).strip()
