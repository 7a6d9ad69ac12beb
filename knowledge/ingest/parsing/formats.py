"""Chooses a reader for a file. Content decides where it has a signature, and the name where it has none."""

import re
from pathlib import PurePath

import anydoc

from knowledge.ingest.parsing import office, sheets
from knowledge.ingest.parsing.tables import csv_grid, grid_markdown
from knowledge.ingest.parsing.text import clean, decode, parse_text
from knowledge.ingest.parsing.types import (
    CSV_SUFFIXES,
    HTML_SUFFIXES,
    MAIL_SUFFIXES,
    OFFICE_SUFFIXES,
    SUPPORTED_SUFFIXES,
    TEXT_SUFFIXES,
    Options,
    Parsed,
    ParseError,
)

_MAX_ATTACHMENT_DEPTH = 5
# Wikis and reporting tools export web pages and web archives under the names .doc and .xls.
_WEB_PAGE = re.compile(rb"<(!doctype html|html|table)\b", re.IGNORECASE)
_WEB_ARCHIVE = re.compile(rb"^MIME-Version:", re.IGNORECASE | re.MULTILINE)


def parse_bytes(data: bytes, filename: str, options: Options, depth: int = 0) -> Parsed:
    if not data:
        raise ParseError("unreadable", "The file is empty.")
    if depth > _MAX_ATTACHMENT_DEPTH:
        raise ParseError("too_large", f"Attachments are nested more than {_MAX_ATTACHMENT_DEPTH} deep.")
    office.refuse_zip_bomb(data, options)
    parsed = _read(_format(data, PurePath(filename).suffix.lower()), data, options, depth)
    if not parsed.text.strip():
        raise ParseError(
            "no_text_layer", "The file holds no text. If it holds pictures of text, save it as PDF."
        )
    if len(parsed.text) > options.max_characters:
        raise ParseError("too_large", f"The file holds more than {options.max_characters:,} characters.")
    return parsed


def _format(data: bytes, suffix: str) -> str:
    signed = anydoc.format_from_bytes(data)
    # A PDF's signature may stand anywhere near the start, and so in a note about PDFs too.
    if signed and (signed != "pdf" or data.startswith(b"%PDF") or suffix not in SUPPORTED_SUFFIXES):
        return signed
    if suffix in HTML_SUFFIXES:
        return "html"
    if suffix in MAIL_SUFFIXES or (suffix in OFFICE_SUFFIXES and _WEB_ARCHIVE.search(data[:1024])):
        return "mail"
    if suffix in OFFICE_SUFFIXES and _WEB_PAGE.search(data[:1024]):
        return "html"
    if suffix in TEXT_SUFFIXES:
        return "text"
    if suffix in CSV_SUFFIXES:
        return "csv"
    if suffix in SUPPORTED_SUFFIXES and (named := anydoc.format_from_extension(suffix)):
        return named
    kind = f"Files of type {suffix[:20]}" if suffix else "Files of unknown type"
    raise ParseError(
        "unsupported_format",
        f"{kind} cannot be read. Use PDF, Word, PowerPoint, Excel, CSV, HTML, Markdown, text or EML.",
    )


def _read(format: str, data: bytes, options: Options, depth: int) -> Parsed:
    match format:
        case "text":
            return parse_text(data)
        case "csv":
            return Parsed(clean(grid_markdown(csv_grid(decode(data)))))
        case "html":
            from knowledge.ingest.parsing.html import parse_html

            return parse_html(decode(data))
        case "mail":
            from knowledge.ingest.parsing.mail import parse_mail

            return parse_mail(data, lambda content, name: parse_bytes(content, name, options, depth + 1))
        case "pdf":
            from knowledge.ingest.parsing.pdf import parse_pdf

            return parse_pdf(data, options)
        case "xlsx" | "ods":
            return sheets.parse_workbook(data, format)
        case "pptx":
            return office.parse_slides(data, options)
        case _:
            return office.parse_document(data, format)
