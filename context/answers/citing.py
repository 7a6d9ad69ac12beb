"""Citations: checking a model's against what it was served, and looking up a thread's."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from accounts.actor import Actor
from accounts.audit import audit_read
from accounts.levels import Capability, Label, label_of
from knowledge.documents.outputs import passage_url
from knowledge.models import Document, Version
from knowledge.plain_text import is_plain
from knowledge.retrieval.gate import ServedPassage, gate_version
from memory.derived.sources import Source, unreadable
from memory.models import CitationNumber, SourceKind, Thread
from memory.threads.transcripts import thread_get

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
    # The version that was cited, and the one that serves if it is a later one.
    version: int | None
    newer_version: int | None
    sensitivity: Label
    source_url: str | None
    # Its text is not Markdown.
    is_plain: bool


def thread_citations(*, actor: Actor, thread_id: UUID | str) -> dict[int, ThreadCitation]:
    """What the numbers in a thread's answers stand for, where the actor may still read the cited version."""
    rows = list(thread_get(actor=actor, thread_id=thread_id).citations.order_by("n"))
    sources = {row.n: Source(SourceKind.DOCUMENT, row.document_id, row.version) for row in rows}
    hidden = unreadable(actor, sources.values())
    readable = Document.objects.readable_by(actor).filter(uuid__in={row.document_id for row in rows})
    documents = {document.uuid: document for document in readable.select_related("serving_version")}
    return {
        row.n: _citation(actor, row, documents[row.document_id])
        for row in rows
        if row.document_id in documents and sources[row.n] not in hidden
    }


def _citation(actor: Actor, row: CitationNumber, document: Document) -> ThreadCitation:
    serving = document.serving_version.number if document.serving_version else 0
    return ThreadCitation(
        n=row.n,
        document=row.document_id,
        title=document.shown("title", unmask=actor.can(Capability.UNMASK)),
        passage=row.passage,
        url=passage_url(row.document_id, row.version, row.passage_index),
        version=row.version or None,
        newer_version=serving if 0 < row.version < serving else None,
        sensitivity=label_of(document.sensitivity),
        is_plain=is_plain(document.metadata),
        source_url=document.shown("source_url", unmask=actor.can(Capability.UNMASK)) or None,
    )


def cited_passages(*, actor: Actor, document_id: UUID, number: int) -> list[ServedPassage]:
    """Of a version that only writers may open, the passages that were cited in the actor's own threads."""
    numbers = CitationNumber.objects.filter(thread__in=Thread.objects.readable_by(actor))
    cited = set(numbers.filter(document_id=document_id, version=number).values_list("passage", flat=True))
    version = Version.objects.readable_by(actor).filter(document__uuid=document_id, number=number).first()
    if not cited or version is None:
        return []
    audit_read(actor=actor, action="read", documents=[document_id], version=number)
    return [served for served in gate_version(actor, version) if served.passage.id in cited]
