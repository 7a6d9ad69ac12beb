"""Citations: checking a model's against what it was served, and looking up a thread's."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from accounts.actor import Actor
from accounts.levels import Capability
from knowledge.documents.views import document_url
from knowledge.models import Document
from memory.models import CitationNumber
from memory.threads import thread_get

_NUMBERS = r"\d{1,6}(?: ?[,，、] ?\d{1,6}){0,9}"
_NOTABLE = re.compile(
    rf"(?P<ticks>`+)|(?P<image>!+(?=\[))|(?P<space> ?)[\[【](?P<numbers>{_NUMBERS})[\]】]|\n"
)
# The end of a piece that the next piece could turn into something notable.
_UNFINISHED = re.compile(r"(?:`{1,8}| ?!{0,8}(?:[\[【][\d,，、 ]{0,80})?)\Z")
_YEARS = range(1800, 2200)


class CitationCheck:
    """Removes numbers that were not served, and makes links of images, which a client would load unasked."""

    def __init__(self, served: Collection[int]) -> None:
        self._served = served
        self._pending = ""
        self._open_ticks = 0
        self.cited: set[int] = set()
        self.removed: set[int] = set()

    def feed(self, piece: str) -> str:
        text = self._pending + piece
        unfinished = _UNFINISHED.search(text, max(len(text) - 100, 0))
        cut = unfinished.start() if unfinished else len(text)
        self._pending = text[cut:]
        return _NOTABLE.sub(self._checked, text[:cut])

    def finish(self) -> str:
        text, self._pending = self._pending, ""
        return _NOTABLE.sub(self._checked, text)

    def _checked(self, match: re.Match[str]) -> str:
        if match["image"]:
            return match[0] + " "
        if match["ticks"]:
            length = len(match["ticks"])
            self._open_ticks = 0 if length == self._open_ticks else self._open_ticks or length
        elif match[0] == "\n" and self._open_ticks < 3:
            self._open_ticks = 0
        if not match["numbers"] or self._open_ticks:
            return match[0]
        numbers = list(dict.fromkeys(map(int, re.findall(r"\d+", match["numbers"]))))
        if all(n in _YEARS and n not in self._served for n in numbers):
            return match[0]
        kept = [n for n in numbers if n in self._served]
        self.cited.update(kept)
        self.removed.update(set(numbers) - set(kept))
        return match["space"] + "".join(map(self.mark, kept)) if kept else ""

    def mark(self, n: int) -> str:
        return f"[{n}]"


@dataclass(frozen=True)
class ThreadCitation:
    n: int
    document: UUID
    title: str
    passage: UUID
    url: str


def thread_citations(*, actor: Actor, thread_id: UUID | str) -> dict[int, ThreadCitation]:
    """What the numbers in a thread's answers stand for, where the actor may still read the document."""
    rows = list(thread_get(actor=actor, thread_id=thread_id).citations.order_by("n"))
    readable = Document.objects.readable_by(actor).filter(uuid__in={row.document_id for row in rows})
    titles = {d.uuid: d.shown("title", unmask=actor.can(Capability.UNMASK)) for d in readable}
    return {
        row.n: ThreadCitation(row.n, row.document_id, titles[row.document_id], row.passage, _url(row))
        for row in rows
        if row.document_id in titles
    }


def _url(row: CitationNumber) -> str:
    return f"{document_url(row.document_id)}#passage-{row.passage_index}"
