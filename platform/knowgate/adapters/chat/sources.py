"""The list of sources under an answer: writing it, and reading it when the answer comes back as history."""

import re
from collections.abc import Sequence
from uuid import UUID

from context.answers.citing import CitationCheck
from context.answers.support import Unsupported
from context.result import Citation
from memory.derived.sources import Source
from memory.models import SourceKind

# More than a context can serve, and below the years, which are no citations.
_POSSIBLE_NUMBERS = range(1, 1800)
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]")
_LINE = re.compile(
    r"^\d++\. \[(?:[^\\\]\n]|\\.)*+\]"
    r"\(\S{0,500}/documents/(?P<document>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    r"(?:\?version=(?P<version>\d{1,9}))?#passage-\d++\)",
    re.MULTILINE,
)
_WARNING = "⚠ Not in the cited source: "
_WARNING_LINE = re.compile(rf"^{_WARNING}.*", re.MULTILINE)
_RULE = "\n\n---\n\n"


class Renumbering(CitationCheck):
    """Numbers citations 1, 2, 3 as they appear, because front ends link [2] to the second source sent."""

    def __init__(self) -> None:
        super().__init__(_POSSIBLE_NUMBERS)
        self._numbers: dict[int, int] = {}

    def mark(self, n: int) -> str:
        return f"[{self._numbers.setdefault(n, len(self._numbers) + 1)}]"

    def applied_to(self, citations: Sequence[Citation]) -> list[Citation]:
        renumbered = [
            citation.model_copy(update={"n": self._numbers.setdefault(citation.n, len(self._numbers) + 1)})
            for citation in citations
        ]
        return sorted(renumbered, key=lambda citation: citation.n)


def source_line(citation: Citation) -> str:
    place = citation.passage.location or citation.passage.heading.rpartition(" › ")[2]
    parts = dict.fromkeys([citation.document.title, place])
    label = " ".join(", ".join(filter(None, parts)).split())
    escaped = _MARKUP.sub(r"\\\g<0>", label)
    return f"{citation.n}. [{escaped}]({citation.passage.url})"


def source_list(citations: Sequence[Citation]) -> str:
    return _RULE + "\n".join(map(source_line, citations)) if citations else ""


def warning(unsupported: Sequence[Unsupported]) -> str:
    missing = ", ".join(dict.fromkeys(each for sentence in unsupported for each in sentence.missing))
    return f"\n\n{_WARNING}" + _MARKUP.sub(r"\\\g<0>", " ".join(missing.split())) if missing else ""


def listed_sources(answer: str) -> set[Source]:
    lines = _LINE.finditer(answer)
    return {Source(SourceKind.DOCUMENT, UUID(line["document"]), int(line["version"] or 0)) for line in lines}


def without_citations(answer: str) -> str:
    """Each answer numbers its sources anew, so an old number would now point at the wrong one."""
    if not _LINE.search(answer):
        return answer
    check = CitationCheck(served=())
    text = _WARNING_LINE.sub("", _LINE.sub("", answer)).rstrip().removesuffix(_RULE.strip()).rstrip()
    return check.feed(text) + check.finish()
