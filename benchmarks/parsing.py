"""Time to parse a file and cut it into passages, at one size and at ten times that.

    python benchmarks/parsing.py [--pages 500]

The files are generated, so this needs the `dev` extra.
"""

import argparse
import io
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import docx
import openpyxl
from reportlab.pdfgen.canvas import Canvas

from knowledge.ingest.parsing import parse_file
from knowledge.ingest.passages import split_passages

LINES_PER_PAGE = 40
WORDS = ["leave", "travel", "budget", "manager", "approves", "within", "thirty", "days", "office", "claim"]
Pages = list[list[str]]


def make_pages(count: int) -> Pages:
    chance = random.Random(0)
    return [
        [f"Rule {page}.{line} says {' '.join(chance.choices(WORDS, k=9))}." for line in range(LINES_PER_PAGE)]
        for page in range(count)
    ]


def as_pdf(pages: Pages) -> bytes:
    canvas = Canvas(io.BytesIO())
    for page in pages:
        for number, line in enumerate(page):
            canvas.drawString(60, 780 - 16 * number, line)
        canvas.showPage()
    return canvas.getpdfdata()


def as_docx(pages: Pages) -> bytes:
    document, buffer = docx.Document(), io.BytesIO()
    for page in pages:
        document.add_paragraph(" ".join(page))
    document.save(buffer)
    return buffer.getvalue()


def as_xlsx(pages: Pages) -> bytes:
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet("Rules")
    for page in pages:
        for line in page:
            sheet.append(line.split(" ", 3))
    book.save(buffer)
    return buffer.getvalue()


def as_html(pages: Pages) -> bytes:
    return "".join(f"<h2>Part</h2><p>{'</p><p>'.join(page)}</p>" for page in pages).encode()


def as_csv(pages: Pages) -> bytes:
    return "\n".join(line.replace(" ", ",", 3) for page in pages for line in page).encode()


def as_text(pages: Pages) -> bytes:
    return " ".join(line for page in pages for line in page).encode()


FORMATS: dict[str, Callable[[Pages], bytes]] = {
    "pdf": as_pdf,
    "docx": as_docx,
    "xlsx": as_xlsx,
    "html": as_html,
    "csv": as_csv,
    "txt": as_text,
}


def seconds(path: Path) -> float:
    start = time.perf_counter()
    parsed = parse_file(path, path.name)
    split_passages(parsed.text, parsed.places)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()
    print(f"format  {arguments.pages:>6} pages  {10 * arguments.pages:>6} pages  ratio")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in arguments.formats:
            paths = [
                Path(folder, f"{count}.{suffix}") for count in (1, arguments.pages, 10 * arguments.pages)
            ]
            for path in paths:
                path.write_bytes(FORMATS[suffix](make_pages(int(path.stem))))
            # The one-page file loads the libraries, which would flatter the ratio.
            runs = [[seconds(path) for path in paths] for _ in range(arguments.runs)]
            _, small, large = map(min, zip(*runs, strict=True))
            print(f"{suffix:<6}  {small:>10.2f} s  {large:>10.2f} s  {large / small:>5.1f}", flush=True)


if __name__ == "__main__":
    main()
