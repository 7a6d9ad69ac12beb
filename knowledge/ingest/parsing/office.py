"""Word processor and presentation files, through anydoc."""

import io
import posixpath
import re
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import anydoc
from lxml import etree

from knowledge.ingest.parsing.text import TextBuilder, opening_heading
from knowledge.ingest.parsing.types import MEGABYTE, Options, Parsed, ParseError

_MAX_ZIP_ENTRIES = 100_000
# Office XML packs about twenty to one. Small files may do better by chance.
_MAX_ZIP_RATIO = 200
_HARMLESS_UNPACKED_BYTES = 32 * MEGABYTE
_XML = etree.XMLParser(resolve_entities=False, no_network=True)
_CODE_OR_ESCAPE = re.compile(r"(^```.*?^```|`[^`\n]+`|\\[|#`])|\\([!-/:-@\[-_{-~])", re.DOTALL | re.MULTILINE)
_ANCHOR = re.compile(r'<a id="[^"]*"></a>')


def refuse_zip_bomb(data: bytes, options: Options) -> None:
    """Judges by the sizes that the archive declares. One that lies runs into the memory cap."""
    if not data.startswith(b"PK\x03\x04"):
        return
    try:
        entries = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile as error:
        raise ParseError("unreadable", "The file is damaged or was cut short. Save it again.") from error
    unpacked = sum(entry.file_size for entry in entries)
    allowed = min(options.max_unpacked_bytes, max(_HARMLESS_UNPACKED_BYTES, _MAX_ZIP_RATIO * len(data)))
    if unpacked > allowed or len(entries) > _MAX_ZIP_ENTRIES:
        raise ParseError(
            "too_large",
            f"The file unpacks to {unpacked // MEGABYTE:,} MB in {len(entries):,} parts. For a file of its "
            f"size the limits are {allowed // MEGABYTE:,} MB and {_MAX_ZIP_ENTRIES:,} parts.",
        )


@contextmanager
def anydoc_errors() -> Iterator[None]:
    try:
        yield
    except anydoc.EncryptedError as error:
        raise ParseError("password_protected", "The file has a password. Save a copy without one.") from error
    except anydoc.ResourceLimitError as error:
        raise ParseError(
            "too_large", f"The file is past the reader's limit {error.limit}. Split it."
        ) from error
    except anydoc.ConvertError as error:
        raise ParseError(
            "unreadable", "The file is damaged, or is not of the type that its name says. Save it again."
        ) from error


def parse_document(data: bytes, format: str) -> Parsed:
    warnings = []
    try:
        markdown = _markdown(without_pictures(data) if format == "docx" else data, format)
    except ParseError as error:
        if format != "docx" or error.code != "too_large":
            raise
        markdown = "\n\n".join(filter(None, _stream_paragraphs(data)))
        warnings.append("The file is very large, so it was read as plain text, without tables and footnotes.")
    builder = TextBuilder()
    builder.add(markdown)
    if format == "docx":
        builder.add("\n".join(_margin_lines(data)), "margin", "header and footer")
    return builder.build(opening_heading(markdown), warnings)


def without_pictures(data: bytes) -> bytes:
    """anydoc would hold them all in memory, and gives up on a large file for that."""
    if len(data) < _HARMLESS_UNPACKED_BYTES or not zipfile.is_zipfile(io.BytesIO(data)):
        return data
    lighter = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as package, zipfile.ZipFile(lighter, "w") as copy:
        for name in package.namelist():
            copy.writestr(name, _part(package, name))
    return lighter.getvalue()


def _part(package: zipfile.ZipFile, name: str) -> bytes:
    return b"" if "/media/" in name or "/embeddings/" in name else package.read(name)


def _stream_paragraphs(data: bytes) -> Iterator[str]:
    """For a body with more XML nodes than anydoc takes."""
    with zipfile.ZipFile(io.BytesIO(data)) as package, package.open("word/document.xml") as body:
        for _, paragraph in etree.iterparse(body, tag="{*}p", resolve_entities=False):
            etree.strip_elements(paragraph, "{*}del", "{*}moveFrom")
            yield _paragraph_text(paragraph).strip()
            paragraph.clear()


def _markdown(data: bytes, format: str) -> str:
    with anydoc_errors():
        markdown = anydoc.to_markdown_bytes(data, cast(anydoc.Format, format), ocr="reject")
    # A backslash inside `sk\_live\_...` would hide it from masking, and an identifier from search.
    return _CODE_OR_ESCAPE.sub(lambda match: match[1] or match[2], _ANCHOR.sub("", markdown))


def _margin_lines(data: bytes) -> list[str]:
    """Headers, footers and watermarks, once each. They carry markings such as "Confidential"."""
    lines: list[str] = []
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        for name in sorted(package.namelist()):
            if re.fullmatch(r"word/(header|footer)\d*\.xml", name):
                part = etree.fromstring(package.read(name), _XML)
                lines += [_paragraph_text(paragraph) for paragraph in part.iter("{*}p")]
                lines += [watermark.get("string", "") for watermark in part.iter("{*}textpath")]
    return list(dict.fromkeys(line.strip() for line in lines if any(map(str.isalpha, line))))


def _paragraph_text(paragraph: Any) -> str:
    return "".join(node.text or "\t" for node in paragraph.iter("{*}t", "{*}tab"))


def parse_slides(data: bytes, options: Options) -> Parsed:
    """anydoc runs the slides together, so each gets a marker to cut its output at."""
    marker = f"slide{secrets.token_hex(8)}n"
    marked = io.BytesIO()
    footers: dict[str, None] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as package, zipfile.ZipFile(marked, "w") as copy:
        numbers = _slide_numbers(package)
        if len(numbers) > options.max_pages:
            raise ParseError("too_large", f"The file has more than {options.max_pages:,} slides. Split it.")
        for name in package.namelist():
            content = _part(package, name)
            if name in numbers:
                slide = etree.fromstring(content, _XML)
                footers |= dict.fromkeys(_footer_lines(slide))
                _mark(slide, f"{marker}{numbers[name]}")
                content = etree.tostring(slide)
            copy.writestr(name, content)
    before, *rest = re.split(rf"(?m)^.*{marker}(\d+).*$", _markdown(marked.getvalue(), "pptx"))
    builder = TextBuilder()
    builder.add(before)
    for number, markdown in zip(rest[::2], rest[1::2], strict=True):
        builder.add(markdown, "slide", number)
    builder.add("\n".join(footers), "margin", "footer")
    return builder.build(opening_heading(rest[1]) if rest else None)


def _slide_numbers(package: zipfile.ZipFile) -> dict[str, int]:
    """By part name. The names keep their numbers when slides are moved, so only this list has the order."""
    relations = etree.fromstring(package.read("ppt/_rels/presentation.xml.rels"), _XML)
    targets = {relation.get("Id"): relation.get("Target") for relation in relations}
    slides = etree.fromstring(package.read("ppt/presentation.xml"), _XML)
    ids = slides.xpath("*[local-name()='sldIdLst']/*/@*[local-name()='id' and namespace-uri()]")
    return {
        posixpath.normpath(posixpath.join("/ppt", targets[id])).lstrip("/"): number
        for number, id in enumerate(ids, start=1)
    }


def _footer_lines(slide: Any) -> list[str]:
    shapes = slide.xpath("//*[local-name()='sp'][.//*[local-name()='ph'][@type='ftr']]")
    return [_paragraph_text(paragraph) for shape in shapes for paragraph in shape.iter("{*}p")]


def _mark(slide: Any, marker: str) -> None:
    shape = f"""<p:sp xmlns:p="{etree.QName(slide).namespace}"
        xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">
      <p:nvSpPr><p:cNvPr id="0" name=""/><p:cNvSpPr/><p:nvPr><p:ph type="title"/></p:nvPr></p:nvSpPr><p:spPr/>
      <p:txBody><a:bodyPr/><a:p><a:r><a:t>{marker}</a:t></a:r></a:p></p:txBody></p:sp>"""
    slide.find(".//{*}spTree").insert(0, etree.fromstring(shape))
