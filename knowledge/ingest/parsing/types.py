"""What parsing takes and gives."""

from dataclasses import dataclass, field
from typing import Literal

READER_REVISION = 2
"""Raised with each release that reads a file differently, so that older versions can be read again."""

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 256 * MEGABYTE
MAX_ATTACHMENT_DEPTH = 5

PASSWORD_ADVICE = "The file has a password. Save a copy without one."

ErrorCode = Literal[
    "no_text_layer",
    "parser_unconfined",
    "password_protected",
    "too_large",
    "unknown_encoding",
    "unreadable",
    "unsupported_format",
]

MARKDOWN_SUFFIXES = frozenset({".md", ".markdown", ".mdx"})
TEXT_SUFFIXES = MARKDOWN_SUFFIXES | frozenset({".txt", ".text", ".rst", ".log"})
HTML_SUFFIXES = frozenset({".html", ".htm", ".xhtml"})
MAX_CSV_ROWS = 2_000_000
CSV_SUFFIXES = frozenset({".csv", ".tsv"})
MAIL_SUFFIXES = frozenset({".eml", ".msg", ".mht", ".mhtml"})
IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"})
SHEET_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
OFFICE_SUFFIXES = SHEET_SUFFIXES | frozenset(
    {".docx", ".docm", ".doc", ".odt", ".rtf", ".epub", ".pptx", ".pptm", ".ppsx", ".ppt", ".odp"}
)
ENCODED_SUFFIXES = TEXT_SUFFIXES | HTML_SUFFIXES | CSV_SUFFIXES | MAIL_SUFFIXES
SUPPORTED_SUFFIXES = ENCODED_SUFFIXES | OFFICE_SUFFIXES | {".pdf"}
"""What is taken from a folder. Pictures are read only where someone names them: most are no documents."""


@dataclass(frozen=True)
class Options:
    max_file_bytes: int = MAX_FILE_BYTES
    max_unpacked_bytes: int = 1024 * MEGABYTE
    max_pages: int = 10_000
    max_rows: int = MAX_CSV_ROWS
    """Of a CSV file, without the empty ones."""
    max_characters: int = 50_000_000
    memory_bytes: int = 4096 * MEGABYTE
    seconds: int = 300
    """For one file. The clock stops during OCR, which has its own limit for each page."""
    ocr_command: str = "tesseract"
    ocr_languages: str = "eng+chi_sim"
    encoding: str = ""
    """Of this file, if it is plain text of some kind."""
    default_encoding: str = ""
    """Of any such file that is not Unicode, and does not name its own."""


@dataclass(frozen=True)
class Place:
    """Where a page, slide, sheet or attachment starts in the text. It lasts until the next one."""

    offset: int
    kind: str
    label: str


@dataclass(frozen=True)
class Parsed:
    text: str
    title: str | None = None
    places: list[Place] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    hidden: str = ""
    """Text that the original holds and `text` does not, such as front matter and hidden rows. Never served."""
    metadata: dict[str, list[str]] = field(default_factory=dict)
    """Front matter's `keywords`, `tags`, `aliases` and `description`, each as a list."""


@dataclass(frozen=True)
class SheetValues:
    """A sheet to import. Rows and columns count from 0, and stand where its author sees them."""

    rows: list[list[str]]
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    hidden_cells: list[list[int]] = field(default_factory=list)
    """Row and column of each cell whose colour or format hides some of its text, which `rows` lacks."""
    doubts: list[tuple[int, int, str]] = field(default_factory=list)
    """Row, column and cause, for each cell that has no plain value."""
    merged_up: list[list[int]] = field(default_factory=list)
    """Row and column of each cell that is merged with the one above, and repeats its value."""


class ParseError(Exception):
    def __init__(self, code: ErrorCode, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
