"""Reads a scanned page with Tesseract."""

import math
import re
import shutil
import subprocess
from functools import cache

import pypdfium2

from knowledge.ingest.parsing.confinement import time_limit
from knowledge.ingest.parsing.types import Options

INSTALL_ADVICE = (
    "Install Tesseract (on Debian: apt install tesseract-ocr tesseract-ocr-chi-sim) and try again."
)
_DOTS_PER_INCH = 300
_MAX_PIXELS = 20_000_000
_SECONDS_PER_PAGE = 120
_HAN = "\u3000-\u303f\u3400-\u9fff\uff00-\uffef"
_SPACE_INSIDE_HAN = re.compile(rf"(?<=[{_HAN}])(?: +|\n)(?=[{_HAN}])")


@cache
def languages(options: Options) -> tuple[list[str], list[str]]:
    """Of the wanted languages, those that are installed and those that are not."""
    wanted = options.ocr_languages.split("+")
    if not shutil.which(options.ocr_command):
        return [], wanted
    listed = subprocess.run(
        [options.ocr_command, "--list-langs"], capture_output=True, text=True
    ).stdout.split()
    return [name for name in wanted if name in listed], [name for name in wanted if name not in listed]


def read_page(page: pypdfium2.PdfPage, options: Options) -> str | None:
    """None if Tesseract fails or runs out of time."""
    with time_limit(2 * _SECONDS_PER_PAGE):
        width, height = page.get_size()
        scale = min(_DOTS_PER_INCH / 72, math.sqrt(_MAX_PIXELS / (width * height)))
        bitmap = page.render(scale=scale, grayscale=True)
        pixels = memoryview(bitmap.buffer).cast("B")
        rows = (pixels[row * bitmap.stride :][: bitmap.width] for row in range(bitmap.height))
        image = f"P5 {bitmap.width} {bitmap.height} 255\n".encode() + b"".join(rows)
        # Segmentation mode 1 also turns a page that was scanned sideways.
        command = [options.ocr_command, "stdin", "stdout", "--psm", "1", "--dpi", str(round(scale * 72))]
        try:
            result = subprocess.run(
                [*command, "-l", "+".join(languages(options)[0])],
                input=image,
                capture_output=True,
                timeout=_SECONDS_PER_PAGE,
                check=True,
            )
        except subprocess.SubprocessError:
            return None
    return _SPACE_INSIDE_HAN.sub("", result.stdout.decode(errors="replace")).strip()
