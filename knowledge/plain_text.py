"""Text that was not written as Markdown, such as a spreadsheet's cell. Its signs mean only themselves."""

import re
from collections.abc import Mapping
from typing import Any

# In a document's metadata.
FORMAT, PLAIN = "format", "plain"

_SIGNS = re.compile(r"[*_|`~<\[\\]|&#?\w+;|\{[{%/]|^(?: {4}|\t| *(?:[#>=+-]|\d+[.)]))", re.MULTILINE)
_STRUCTURE = str.maketrans(dict.fromkeys("#`~=|-", "·"))


def is_plain(metadata: Mapping[str, Any]) -> bool:
    return metadata.get(FORMAT) == PLAIN


def looks_like_markdown(text: str) -> bool:
    return bool(_SIGNS.search(text))


def without_structure(text: str) -> str:
    """Of the same length, with nothing that would be read as a heading, a table or code."""
    return text.translate(_STRUCTURE)
