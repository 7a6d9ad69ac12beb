"""PDF: pdf-inspector for the layout, PDFium for text that it cannot decode, Tesseract for scans."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby

import pdf_inspector
import pypdfium2
from pypdfium2 import raw as pdfium

from knowledge.ingest.parsing import ocr
from knowledge.ingest.parsing.pdf_repairs import lift_stamps, repair_pages
from knowledge.ingest.parsing.text import TextBuilder, opening_heading
from knowledge.ingest.parsing.types import Options, Parsed, ParseError

# A scan may carry a line of real text, such as the scanner's stamp or a page number.
_MAX_STAMP_CHARACTERS = 100
_MIN_STAMP_CHARACTERS = 5
_MAX_STAMPS_PER_PAGE = 3
_WORD_CHARACTER = re.compile(r"[^\W_]")


def parse_pdf(data: bytes, options: Options) -> Parsed:
    pages, scanned, skipped = [], [], []
    with closing(_open(data)) as document:
        if len(document) > options.max_pages:
            raise ParseError(
                "too_large", f"The file has {len(document):,} pages, and the limit is {options.max_pages:,}."
            )
        for index, laid_out in enumerate(_layouts(data, len(document))):
            with closing(document[index]) as page:
                text, is_scan = _page_text(page, laid_out)
                if is_scan:
                    scanned.append(index + 1)
                    read = ocr.read_page(page, options) if ocr.languages(options)[0] else None
                    if read is None:
                        skipped.append(index + 1)
                    text = read or text
            pages.append(text)
    warnings = _scan_warnings(scanned, skipped, options)
    if scanned and not any(text for number, text in enumerate(pages, start=1) if number not in skipped):
        raise ParseError("no_text_layer", " ".join(["The PDF has no text layer.", *warnings]))
    pages = repair_pages(pages)
    builder = TextBuilder()
    for number, text in enumerate(pages, start=1):
        builder.add(text, "page", str(number))
    return builder.build(opening_heading(pages[0]) if pages else None, warnings)


def _open(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise ParseError(
                "password_protected", "The PDF has a password. Save a copy without one."
            ) from error
        raise ParseError("unreadable", "The file is damaged, or is not a PDF. Save it again.") from error


def _layouts(data: bytes, count: int) -> Iterator[str]:
    """Each page's Markdown. It is empty where pdf-inspector could not read what PDFium could open."""
    try:
        found = {page.page: page.markdown for page in pdf_inspector.extract_pages_markdown_bytes(data).pages}
        stamps = _stamps(data)
    except ValueError:
        found, stamps = {}, {}
    return (lift_stamps(found.get(index, ""), stamps.get(index, [])) for index in range(count))


def _stamps(data: bytes) -> dict[int, list[str]]:
    """By page, the text that is not level. A page with much of it is a chart or a turned table."""
    turned = defaultdict(list)
    for item in pdf_inspector.extract_text_with_positions_bytes(data):
        if 10 < item.rotation < 350 and len(text := " ".join(item.text.split())) >= _MIN_STAMP_CHARACTERS:
            turned[item.page - 1].append(text)
    return {index: texts for index, texts in turned.items() if len(texts) <= _MAX_STAMPS_PER_PAGE}


def _page_text(page: pypdfium2.PdfPage, laid_out: str) -> tuple[str, bool]:
    """The best text that the page holds, and whether more can only be had from its picture."""
    with closing(page.get_textpage()) as text_page:
        plain = text_page.get_text_bounded().strip()
    if _is_garbled(plain):
        return laid_out, not laid_out
    size = len(_WORD_CHARACTER.findall(plain))
    # Layout analysis sometimes drops a part of the page, and plain text is better than lost text.
    text = laid_out if laid_out and len(_WORD_CHARACTER.findall(laid_out)) >= 0.8 * size else plain
    if not text:
        return "", pdfium.FPDFPage_CountObjects(page) > 0
    return text, size < _MAX_STAMP_CHARACTERS and _is_covered_by_images(page)


def _is_garbled(text: str) -> bool:
    """Fonts without a character map yield control codes and private characters."""
    odd = sum(
        unicodedata.category(c) in ("Cc", "Co", "Cn") or c == "\ufffd" for c in "".join(text[:500].split())
    )
    return odd > 0.3 * len(text[:500])


def _is_covered_by_images(page: pypdfium2.PdfPage) -> bool:
    bounds = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    width, height = page.get_size()
    return sum((right - left) * (top - bottom) for left, bottom, right, top in bounds) > 0.7 * width * height


def _scan_warnings(scanned: list[int], skipped: list[int], options: Options) -> list[str]:
    if not scanned:
        return []
    installed, missing = ocr.languages(options)
    if not installed:
        return [f"Scanned pages were skipped: {_page_list(skipped)}. {ocr.INSTALL_ADVICE}"]
    warnings = (
        [f"Scanned pages were skipped, as OCR failed on them: {_page_list(skipped)}."] if skipped else []
    )
    if missing:
        warnings.append(f"Scanned pages were read without Tesseract's data for {', '.join(missing)}.")
    return warnings


def _page_list(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
