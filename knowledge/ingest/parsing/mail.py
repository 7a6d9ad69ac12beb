"""E-mail with its attachments, and web archives, which have the same form."""

import mimetypes
from collections.abc import Callable, Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import cast

from knowledge.ingest.parsing.html import parse_html
from knowledge.ingest.parsing.text import TextBuilder, as_title, decode
from knowledge.ingest.parsing.types import Parsed, ParseError, Place

_SHOWN_HEADERS = ("From", "To", "Cc", "Date")
# Senders declare the narrow standard and use its Windows superset.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "shift_jis": "cp932"}


def parse_mail(data: bytes, parse_attachment: Callable[[bytes, str], Parsed]) -> Parsed:
    message = message_from_bytes(data, policy=policy.default)
    subject = as_title(message["Subject"])
    builder = TextBuilder()
    builder.add(f"# {subject}" if subject else "")
    builder.add("\n".join(f"{name}: {message[name]}" for name in _SHOWN_HEADERS if message[name]))
    warnings = []
    for part in _leaves(message):
        name = as_title(part.get_filename())
        if not name and part.get_content_type() == "text/html":
            builder.add(parse_html(_text(part)).text)
        elif not name and part.get_content_type() == "text/plain":
            builder.add(_text(part))
        elif (
            part.is_attachment()
            or part.get_content_maintype() in ("application", "message")
            or (name and part.get_content_maintype() == "text")
        ):
            name = name or f"unnamed{mimetypes.guess_extension(part.get_content_type()) or ''}"
            try:
                attached = parse_attachment(_content(part), name)
            except ParseError as error:
                warnings.append(f"The attachment {name} was skipped. {error.detail}")
            else:
                builder.include(_as_attachment(attached, name))
                warnings += [f"Attachment {name}: {warning}" for warning in attached.warnings]
    return builder.build(subject, warnings)


def _leaves(part: EmailMessage) -> Iterator[EmailMessage]:
    """Every part once: of alternatives only the richest, and a forwarded message whole."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    children = cast(list[EmailMessage], list(part.iter_parts()))
    if part.get_content_subtype() == "alternative":
        children = [child for child in children if child.get_body(("html", "plain")) is not None][-1:]
    for child in children:
        yield from _leaves(child)


def _content(part: EmailMessage) -> bytes:
    if part.is_multipart():
        return cast(EmailMessage, part.get_payload(0)).as_bytes()
    return cast(bytes, part.get_payload(decode=True))


def _text(part: EmailMessage) -> str:
    charset = part.get_content_charset()
    try:
        return _content(part).decode(_SUPERSETS.get(charset or "", charset or "ascii"))
    except (LookupError, UnicodeDecodeError):
        return decode(_content(part))


def _as_attachment(attached: Parsed, name: str) -> Parsed:
    heading = f"# Attachment: {name}\n\n"
    inner = [
        Place(place.offset + len(heading), "attachment", f"{name}, {place.kind} {place.label}")
        for place in attached.places
    ]
    if attached.places and attached.places[0].offset == 0:
        first = Place(0, "attachment", inner.pop(0).label)
    else:
        first = Place(0, "attachment", name)
    return Parsed(heading + attached.text, places=[first, *inner])
