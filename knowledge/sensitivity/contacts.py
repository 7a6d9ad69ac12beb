"""Email addresses and phone numbers, which are masked only where a collection asks for it."""

import re
from collections.abc import Iterator

from knowledge.sensitivity.detectors import Span
from knowledge.sensitivity.labels import Label, Page

_DOMAIN = re.compile(r"@(?:[a-z0-9\u00e0-\u024f-]{1,63}+\.){1,8}([a-z]{2,24}+)(?![0-9])")
# Matched against the reversed text before the @, so that the search starts from the rare character.
_MAILBOX_REVERSED = re.compile(r"[a-z0-9\u00e0-\u024f._%+'-]*[a-z0-9\u00e0-\u024f]")
_LONGEST_MAILBOX = 64
_IMAGE_TYPES = {"png", "jpg", "jpeg", "gif", "svg", "webp"}  # logo@2x.png


def find_emails(page: Page) -> Iterator[Span]:
    end = 0
    for domain in _DOMAIN.finditer(page.lower):
        before = page.lower[max(end, domain.start() - _LONGEST_MAILBOX) : domain.start()]
        mailbox = _MAILBOX_REVERSED.match(before[::-1])
        if mailbox and domain[1] not in _IMAGE_TYPES:
            end = domain.end()
            yield domain.start() - mailbox.end(), end, "EMAIL"


_ENOUGH_DIGITS = re.compile(r"[0-9](?:[ ().-]{0,3}[0-9]){7}")
# phonenumbers' own matcher takes dates and order numbers for phones, and is slow on tables of figures.
_PHONE = re.compile(
    r"(?=[0-9(+])(?<![0-9])(?:"
    r"(?P<international>(?:\(\+[0-9]{1,3}\)|\+[0-9]|00[1-9])(?:[ ().-]{0,3}[0-9]){6,14})"
    r"|(?P<mobile>(?:86[ -]?)?1[3-9][0-9](?:[ .-]?[0-9]){8})"
    r"|(?P<landline>(?:\(0[0-9]{2,3}\)|0[0-9]{2,3})[ -]?[0-9]{3,4}[ -]?[0-9]{4}"
    r"|400[ -]?[0-9]{3,4}[ -]?[0-9]{3,4})"
    r"|(?P<american>(?:1[ .-]?)?(?:\([2-9][0-9]{2}\)|[2-9][0-9]{2})[ .-]?[0-9]{3}[ .-]?[0-9]{4})"
    r")(?![0-9])"
)
_LAST_GROUP = re.compile(r"[ ().-]*[0-9]+$")
_PART_OF_CODE_BEFORE = re.compile(r"(?<=[a-z$¥￥€£])(?<!\\[nrt])|(?<=[0-9][.-])")
_PART_OF_CODE_AFTER = re.compile(r"(?!x ?[0-9]|ext)[a-z元]|\.[0-9]")


def find_phones(page: Page) -> Iterator[Span]:
    if not _ENOUGH_DIGITS.search(page.lower):
        return
    offset = 0
    while match := _PHONE.search(page.lower, offset):
        if number := _phone_in(page, match):
            offset = match.start() + len(number)
            yield match.start(), offset, "PHONE"
        else:
            offset = match.start() + 1


def _phone_in(page: Page, match: re.Match[str]) -> str:
    """The start of the match that is a valid number, or nothing."""
    number, form = match[0], match.lastgroup
    if "+" not in number:
        label = page.label_at(match.start())
        # Of bare digits, only a Chinese mobile number is distinctive enough without a label.
        bare = number.isdigit() and form != "mobile"
        in_code = _PART_OF_CODE_BEFORE.match(page.lower, match.start()) or _PART_OF_CODE_AFTER.match(
            page.lower, match.end()
        )
        if label is Label.REFERENCE or (label is not Label.PHONE and (bare or in_code)):
            return ""
    if form != "international":
        # 1-415-555-2671 has the digits of a Chinese mobile number too.
        regions = {"mobile": ("CN", "US"), "landline": ("CN",), "american": ("US",)}[form or ""]
        return number if any(_is_phone(number, region) for region in regions) else ""
    # The length varies by country, so the match may have run on into the next number.
    while len(number) >= 8:
        if _is_phone(number, "CN"):
            return number
        number = _LAST_GROUP.sub("", number) if number[-1].isdigit() else ""
    return ""


def _is_phone(number: str, region: str) -> bool:
    import phonenumbers

    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number, region))
    except phonenumbers.NumberParseException:
        return False
