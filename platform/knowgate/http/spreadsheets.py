"""CSV that a spreadsheet opens as text."""

import csv
import io
import unicodedata
from collections.abc import Iterable

from django.http import HttpResponse
from pydantic import BaseModel

MEDIA_TYPE = "text/csv; charset=utf-8"
# Without it, Excel garbles Chinese.
BYTE_ORDER_MARK = "\ufeff"


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoted, for the spreadsheets that also split at a semicolon.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([as_cell(cell) for cell in row] for row in rows)
    return text.getvalue()


def as_cell(cell: object) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = "" if cell is None else str(cell)
    return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(tuple("=+-@")) else text


def models_as_csv(name: str, model: type[BaseModel], rows: Iterable[BaseModel]) -> HttpResponse:
    lines = csv_lines([model.model_fields, *(row.model_dump().values() for row in rows)])
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return HttpResponse(BYTE_ORDER_MARK + lines, content_type=MEDIA_TYPE, headers=headers)
