"""Undoes what printing did to a text: broken words and tables, running headers, stamps."""

import re
from collections import Counter

# Tags, and the heading mark that a sentence gets for standing alone.
_FALSE_MARKUP = re.compile(r"</?(?:u|sup|sub)>|^#+ (?=.*[.。,，;；]$)", re.MULTILINE)
_BROKEN_WORD = re.compile(r"\b([A-Za-z]{2,30})-[ \n](?!(?:and|or|to)\b)([a-z]{2,30})\b")
_TABLE = re.compile(r"^(\|.*\|)\n(\|[-|]+\|)(?:\n\|.*)*", re.MULTILINE)
_NUMBER_CELL = re.compile(r"\|[^\w|]*\d[\d\s.,%/:-]*(?=\|)")
# A running header or a page number may stand between a table and the edge of its page.
_MARGIN_CHARACTERS = 100


def repair_pages(pages: list[str]) -> list[str]:
    pages = _drop_running_lines([_FALSE_MARKUP.sub("", page) for page in pages])
    words = {word for page in pages for word in re.findall(r"[a-z]+", _BROKEN_WORD.sub("", page).lower())}

    def rejoin(match: re.Match[str]) -> str:
        first, second = match[1].lower(), match[2]
        is_compound = first + second not in words and first in words and second in words
        return f"{match[1]}{'-' if is_compound else ''}{second}"

    return _carry_headers([_BROKEN_WORD.sub(rejoin, page) for page in pages])


def lift_stamps(page: str, stamps: list[str]) -> str:
    """Text that runs up the margin or across the page lands in mid-sentence. It goes to the page's end."""
    for stamp in stamps:
        line_start = page.rfind("\n", 0, max(page.find(stamp), 0)) + 1
        # In a table, turned text is a column's heading.
        if page.count(stamp) == 1 and not page.startswith("|", line_start):
            page = re.sub(rf"(\s*^#+ )?{re.escape(stamp)}", " ", page, flags=re.MULTILINE) + f"\n\n{stamp}"
    return page


def _drop_running_lines(pages: list[str]) -> list[str]:
    """A short line that opens or closes most pages is kept once. It would be a passage of its own on each."""

    def edges(lines: list[str]) -> dict[int, str]:
        words = {index: lines[index].strip("#* ") for index in (len(lines) - 1, 0)}
        return {
            i: line for i, line in words.items() if 0 < len(line) <= _MARGIN_CHARACTERS and line[0] != "|"
        }

    split = [page.strip().split("\n") for page in pages]
    counts = Counter(line for lines in split for line in set(edges(lines).values()))
    seen = set()
    for lines in split:
        for index, line in edges(lines).items():
            if counts[line] > max(2, len(pages) / 2):
                # As a heading, the copy that stays would head every page after it.
                lines[index] = "" if line in seen else line
                seen.add(line)
    return ["\n".join(lines).strip() for lines in split]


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
