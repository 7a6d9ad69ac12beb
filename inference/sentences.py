"""Sentence boundaries in English and Chinese, as offsets into the text."""

import re

_ABBREVIATIONS = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "No", "vs", "Inc", "Ltd", "Co", "e.g", "i.e", "al")
_NOT_ABBREVIATED = "".join(rf"(?<!\b{re.escape(word)}\.)" for word in _ABBREVIATIONS)
_BOUNDARY = re.compile(
    rf"""[。！？；]+[”’」』）]*\s*
       | [.!?]{_NOT_ABBREVIATED}(?<!\b[A-Z]\.)(?<!^\d\.)["'”’)\]]*\s++(?![a-z])
       | \n\s*""",
    re.VERBOSE | re.MULTILINE,
)

# A long line that stops in mid-sentence, before a line that starts no list item, heading or table row.
_WRAPPED = re.compile(
    r"^(?![#|])(?:.{60,160}[\w,;)]|.{28,80}[\u3400-\u9fff，、])\n(?= {0,4}(?!\d+[.)、] ?\D)[\w(“\"])",
    re.MULTILINE,
)


def unwrapped(text: str) -> str:
    """With a space for each line break that only wraps prose. Offsets stay as they were."""
    return _WRAPPED.sub(lambda line: f"{line[0][:-1]} ", text)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Spans that cover the text without gaps. A line break ends a sentence too."""
    ends = [match.end() for match in _BOUNDARY.finditer(text)]
    if text and (not ends or ends[-1] < len(text)):
        ends.append(len(text))
    return list(zip([0, *ends], ends, strict=False))


def split_sentences(text: str) -> list[str]:
    return [sentence for start, end in sentence_spans(text) if (sentence := text[start:end].strip())]
