"""The fence that marks text in a prompt as data."""

import re
from collections.abc import Mapping
from html import escape

CLOSING = "</data>\n"

_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]*+"
# Anything that reads as our tag, or as a chat template's own marker such as <|im_end|>.
_MARKUP = re.compile(rf"[<＜﹤](?={_GAP}[/／]?{_GAP}{_GAP.join('data')}\b|[|｜])", re.IGNORECASE)
_TAG = re.compile(r'^(?:<data kind=".*>|</data>)$', re.MULTILINE)


def defuse(text: str) -> str:
    """The text, unable to close a fence, open another, or end the message."""
    return _MARKUP.sub("&lt;", text)


def opening(kind: str, attributes: Mapping[str, str] | None = None) -> str:
    pairs = {"kind": kind, **(attributes or {})}
    values = {name: escape(" ".join(value.split()), quote=False) for name, value in pairs.items() if value}
    quoted = (f'{name}="{defuse(value).replace(chr(34), "&quot;")}"' for name, value in values.items())
    return f"<data {' '.join(quoted)}>\n"


def fenced(text: str, kind: str, attributes: Mapping[str, str] | None = None) -> str:
    return f"{opening(kind, attributes)}{defuse(text)}\n{CLOSING}"


def has_fence(text: str) -> bool:
    return '<data kind="' in text


def unfenced(text: str) -> str:
    return _TAG.sub("", text)
