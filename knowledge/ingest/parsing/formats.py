"""Chooses a reader for a file. Content decides where it has a signature, and the name where it has none."""

import re
from dataclasses import replace
from email import message_from_bytes, policy
from pathlib import PurePath

import anydoc

from knowledge.ingest.parsing import mail, ocr, sheets
from knowledge.ingest.parsing.decoding import decode
from knowledge.ingest.parsing.office import compound, documents, slides
from knowledge.ingest.parsing.office.markdown import to_markdown
from knowledge.ingest.parsing.office.package import refuse_zip_bomb
from knowledge.ingest.parsing.types import (
    CSV_SUFFIXES,
    HTML_SUFFIXES,
    IMAGE_SUFFIXES,
    MARKDOWN_SUFFIXES,
    MAX_ATTACHMENT_DEPTH,
    OFFICE_SUFFIXES,
    SUPPORTED_SUFFIXES,
    TEXT_SUFFIXES,
    Options,
    Parsed,
    ParseError,
)
from knowledge.ingest.parsing.web.markdown import parse_text

# Wikis and reporting tools export web pages and web archives under the names .doc and .xls.
_WEB_PAGE = re.compile(rb"<(!doctype html|html|table)\b", re.IGNORECASE)
_WEB_ARCHIVE = re.compile(rb"^MIME-Version:", re.IGNORECASE | re.MULTILINE)
_PICTURE = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL)


def parse_bytes(data: bytes, filename: str, options: Options, depth: int = 0) -> Parsed:
    if not data:
        raise ParseError("unreadable", "The file is empty.")
    if depth > MAX_ATTACHMENT_DEPTH:
        raise ParseError("too_large", f"Attachments are nested more than {MAX_ATTACHMENT_DEPTH} deep.")
    refuse_zip_bomb(data, options)
    parsed = _read(file_format(data, filename), data, options, depth)
    if not parsed.text.strip():
        advice = parsed.warnings or ["If it holds pictures of text, save it as PDF."]
        raise ParseError("no_text_layer", " ".join(["The file shows no text.", *advice]))
    if len(parsed.text) > options.max_characters:
        raise ParseError("too_large", f"The file holds more than {options.max_characters:,} characters.")
    return parsed


def file_format(data: bytes, filename: str) -> str:
    signed, suffix = anydoc.format_from_bytes(data), PurePath(filename).suffix.lower()
    # A PDF's signature may stand anywhere near the start, and so in a note about PDFs too.
    if signed and (signed != "pdf" or data.startswith(b"%PDF") or suffix not in SUPPORTED_SUFFIXES):
        return signed
    if suffix in IMAGE_SUFFIXES or _PICTURE.match(data):
        return "picture"
    if data.startswith(compound.SIGNATURE) and "__substg1.0_".encode("utf-16-le") in data:
        return "msg"
    if suffix in HTML_SUFFIXES:
        return "html"
    if suffix in (".eml", ".msg"):
        return "mail" if suffix == ".eml" or _WEB_ARCHIVE.search(data[:65536]) else "msg"
    if suffix in (".mht", ".mhtml") or (suffix in OFFICE_SUFFIXES and _WEB_ARCHIVE.search(data[:1024])):
        return "mhtml"
    if suffix in OFFICE_SUFFIXES and _WEB_PAGE.search(data[:1024]):
        return "html"
    if suffix in TEXT_SUFFIXES:
        return "markdown" if suffix in MARKDOWN_SUFFIXES else "text"
    if suffix in CSV_SUFFIXES:
        return "csv"
    if suffix in SUPPORTED_SUFFIXES and (named := anydoc.format_from_extension(suffix)):
        if named != "pdf":
            to_markdown(
                data, named
            )  # With no signature, it has a password or is damaged. anydoc tells which.
        return named
    kind = f"Files of type {suffix[:20]}" if suffix else "Files of unknown type"
    raise ParseError(
        "unsupported_format",
        f"{kind} cannot be read. Use PDF, Word, PowerPoint, Excel, CSV, HTML, Markdown, text, mail or a picture.",
    )


def _read(format: str, data: bytes, options: Options, depth: int) -> Parsed:
    def attachment(content: bytes, name: str) -> Parsed:
        inner = replace(options, encoding="", default_encoding=options.encoding or options.default_encoding)
        return parse_bytes(content, name, inner, depth + 1)

    match format:
        case "text" | "markdown":
            return parse_text(decode(data, options.encoding, options.default_encoding), format == "markdown")
        case "csv":
            return sheets.parse_csv(decode(data, options.encoding, options.default_encoding), options)
        case "html":
            from knowledge.ingest.parsing.web.html import decode_page, parse_html

            return parse_html(decode_page(data, options))
        case "epub":
            from knowledge.ingest.parsing.web.epub import parse_epub

            return parse_epub(data)
        case "mhtml":
            return mail.parse_web_archive(message_from_bytes(data, policy=policy.default), options)
        case "mail":
            return mail.parse_mail(message_from_bytes(data, policy=policy.default), options, attachment)
        case "msg":
            from knowledge.ingest.parsing.outlook import outlook_message

            return mail.parse_mail(outlook_message(data, options), replace(options, encoding=""), attachment)
        case "pdf":
            from knowledge.ingest.parsing.pdf import parse_pdf

            return parse_pdf(data, options)
        case "picture":
            return ocr.parse_image(data, options)
        case "xlsx" | "ods":
            return sheets.parse_workbook(data, format)
        case "pptx":
            return slides.parse_pptx(data, options)
        case "odp":
            return documents.parse_odp(data, options)
        case "ppt":
            from knowledge.ingest.parsing.office.legacy_slides import parse_ppt

            return parse_ppt(data, options)
        case "docx":
            return documents.parse_docx(data)
        case _:
            return documents.parse_document(data, format)
