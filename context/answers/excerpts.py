"""Cutting a passage into parts that can be quoted alone, and putting some of them together again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from inference.sentences import sentence_spans, unwrapped
from knowledge.index.prose import prose

# In bytes, because a Chinese character says about as much as three letters.
PART_BYTES = 450
GAP = "…"

_PARAGRAPH = re.compile(r"^```(?s:.*?)(?:^```|\Z)|(?:^[ \t]*\S.*(?:\n|\Z))+", re.MULTILINE)
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_SPACES = re.compile(r"(?<=\S)[ \t]+")


@dataclass(frozen=True)
class Part:
    text: str
    # Parts of one paragraph or table run on.
    paragraph: int
    # What it cannot be understood without: its table's header, or the line that announces its list.
    lead: str = ""

    @property
    def alone(self) -> str:
        return self.lead + self.text


def _grouped(text: str) -> Iterator[str]:
    """Whole sentences, as many as make a part."""
    start = 0
    for first, last in sentence_spans(text):
        if first > start and len(text[start:last].encode()) > PART_BYTES:
            yield text[start:first]
            start = first
    yield text[start:]


def parts_as_typed(passage: str) -> list[Part]:
    """Of text that is not Markdown. An answer stays with its question, so it is cut only if it is long."""
    return [Part(text, 0) for text in _grouped(passage)]


def parts_of(passage: str) -> list[Part]:
    parts: list[Part] = []
    announced = ""
    for number, found in enumerate(_PARAGRAPH.findall(prose(passage, keep_links=True))):
        if found.startswith("```"):
            parts.append(Part(found, number, announced))
            continue
        paragraph = _SPACES.sub(" ", unwrapped(found)).strip()
        lines = paragraph.splitlines(keepends=True)
        rule = next(
            (n for n, line in enumerate(lines[:-1]) if "|" in line and _TABLE_RULE.fullmatch(line)), 0
        )
        if rule:
            header = "".join(lines[: rule + 1])
            parts += [Part(row, number, header) for row in lines[rule + 1 :]]
        elif paragraph.endswith((":", "：")) and not announced and len(paragraph.encode()) <= PART_BYTES:
            announced = f"{paragraph}\n\n"
            continue
        else:
            parts += [Part(text, number, announced) for text in _grouped(paragraph)]
        if rule and announced:
            parts.insert(rule + 1 - len(lines), Part(announced, -number))
        announced = ""
    return [*parts, Part(announced, -1)] if announced else parts


def excerpt(parts: Sequence[Part], order: Sequence[int]) -> str:
    """These parts, with a mark where something between them is left out or moved."""
    paragraphs, previous = [], order[0] - 1
    for _, together in groupby(order, key=lambda index: parts[index].paragraph):
        indexes = list(together)
        text = parts[indexes[0]].lead
        for index in indexes:
            part = parts[index]
            if index != previous + 1 and "|" not in part.lead:
                text += f"{GAP} "
            text += part.text if part.text[-1].isspace() else f"{part.text}\n"
            previous = index
        paragraphs.append(text.strip())
    return "\n\n".join(paragraphs)
