"""Undoes what printing did to a text: words broken at line ends, tables broken at page ends."""

import re

_INLINE_TAG = re.compile(r"</?(?:u|sup|sub)>")
_BROKEN_WORD = re.compile(r"\b([A-Za-z]{2,30})-[ \n](?!(?:and|or|to)\b)([a-z]{2,30})\b")
_TABLE = re.compile(r"^(\|.*\|)\n(\|[-|]+\|)(?:\n\|.*)*", re.MULTILINE)
_NUMBER_CELL = re.compile(r"\|[^\w|]*\d[\d\s.,%/:-]*(?=\|)")
# A running header or a page number may stand between a table and the edge of its page.
_MARGIN_CHARACTERS = 100


def repair_pages(pages: list[str]) -> list[str]:
    pages = [_INLINE_TAG.sub("", page) for page in pages]
    words = {word for page in pages for word in re.findall(r"[a-z]+", _BROKEN_WORD.sub("", page).lower())}

    def rejoin(match: re.Match[str]) -> str:
        first, second = match[1].lower(), match[2]
        is_compound = first + second not in words and first in words and second in words
        return f"{match[1]}{'-' if is_compound else ''}{second}"

    return _carry_headers([_BROKEN_WORD.sub(rejoin, page) for page in pages])


def _carry_headers(pages: list[str]) -> list[str]:
    """A table that runs on from the page before gets its header again, if it starts with figures."""
    repaired = []
    header = rule = ""
    for page in pages:
        first = _TABLE.search(page)
        if (
            first
            and first.start() <= _MARGIN_CHARACTERS
            and first[2] == rule
            and first[1] != header
            and _NUMBER_CELL.search(first[1])
        ):
            page = f"{page[: first.start()]}{header}\n{rule}\n{first[1]}{page[first.end(2) :]}"
        repaired.append(page)
        tables = list(_TABLE.finditer(page))
        runs_on = tables and len(page) - tables[-1].end() <= _MARGIN_CHARACTERS
        header, rule = tables[-1].groups() if runs_on else ("", "")
    return repaired
