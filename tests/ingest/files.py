"""Files of each format, made in memory."""

import io
import zipfile

import docx
import openpyxl
import pptx
import pypdfium2
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas


def saved(document):
    buffer = io.BytesIO()
    document.save(buffer)
    return buffer.getvalue()


def pdf(*pages, **options):
    """A page is its text, or a function that draws on the canvas."""
    buffer = io.BytesIO()
    canvas = Canvas(buffer, invariant=True, **options)
    for page in pages:
        if callable(page):
            page(canvas)
        else:
            draw_lines(canvas, page.split("\n"))
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def draw_lines(canvas, lines, x=72, y=760):
    font = "Helvetica"
    if not "".join(lines).isascii():
        font = "STSong-Light"
        pdfmetrics.registerFont(UnicodeCIDFont(font))
    canvas.setFont(font, 11)
    for number, line in enumerate(lines):
        canvas.drawString(x, y - 14 * number, line)


def scanned(text, stamp=""):
    """A page that shows the text only as a picture."""
    picture = pypdfium2.PdfDocument(pdf(text))[0].render(scale=2.5, grayscale=True).to_pil()

    def draw(canvas):
        canvas.drawImage(ImageReader(picture), 0, 0, 595, 842)
        if stamp:
            canvas.drawString(72, 20, stamp)

    return draw


def word(*paragraphs, header=""):
    document = docx.Document()
    for paragraph in paragraphs:
        if paragraph.startswith("# "):
            document.add_heading(paragraph[2:], 1)
        else:
            document.add_paragraph(paragraph)
    if header:
        document.sections[0].header.paragraphs[0].text = header
    return saved(document)


def slides(*contents):
    """Each slide is a title, a body and notes."""
    deck = pptx.Presentation()
    for title, body, notes in contents:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = title
        slide.placeholders[1].text = body
        if notes:
            slide.notes_slide.notes_text_frame.text = notes
    return deck


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if name in hidden:
            sheet.sheet_state = "hidden"
    return book


def with_part(package, name, change):
    """A copy of an Office file in which one part has been changed or added."""
    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(package)) as old,
        zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        parts = {part: old.read(part) for part in old.namelist()}
        parts[name] = change(parts.get(name, b""))
        for part, content in parts.items():
            new.writestr(part, content)
    return buffer.getvalue()
