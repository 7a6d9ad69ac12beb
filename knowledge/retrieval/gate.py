"""The gate: the only place where a passage's text is loaded. Engines propose ids, and SQL decides."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID, uuid5

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.levels import Capability, Label, Sensitivity, label_of
from accounts.prepared import Parameter, prepared
from knowledge.applicability import Applicability
from knowledge.documents.outputs import document_url, passage_url
from knowledge.models import Document, Passage, Pin, Version
from knowledge.sensitivity.masking import apply_masks


class DocumentRef(BaseModel):
    id: UUID
    external_id: str | None
    title: str
    version: int
    updated_at: datetime = Field(description="When this version was added.")
    url: str
    source_url: str | None = Field(None, description="Where a synced document is at its source.")
    type: str
    sensitivity: Label
    collection: UUID
    metadata: dict[str, Any]
    applies_to: list[str] = Field([], description="The roles that it is meant for. Empty for everybody.")
    applies_to_you: bool | None = Field(None, description="Null where it is for everybody.")


class PassageRef(BaseModel):
    id: UUID
    index: int = Field(description="Its position in the version, from 0.")
    anchor: int = Field(description="Its number in links. It is the index until the original is read again.")
    heading: str
    location: str = Field(description="Such as `page 3`, `slide 2` or `sheet Prices`. Empty for plain text.")
    url: str


@dataclass(frozen=True)
class ServedPassage:
    """Masked as its reader needs. `key` and `document_key` are the engines' ids, and are never shown."""

    key: int
    document_key: int
    document: DocumentRef
    passage: PassageRef
    text: str
    sensitivity: Sensitivity
    # Those that curators have pointed here. They count for ranking, and are never shown.
    questions: tuple[str, ...] = ()
    # From the front matter. They too only count for ranking.
    keywords: tuple[str, ...] = ()


class _Row(NamedTuple):
    """Named as the lookups that load it."""

    id: int
    ordinal: int
    anchor: int | None
    text: str
    findings: list[Any]
    heading: str
    heading_findings: list[Any]
    place_kind: str
    place_label: str
    questions: list[str] | None
    keywords: list[str] | None
    version__number: int
    version__created_at: datetime
    document_id: int
    document__uuid: UUID
    document__external_id: str | None
    document__source_url: str
    document__title: str
    document__metadata: dict[str, Any]
    document__masked_title: str
    document__masked_fields: dict[str, Any]
    document__type: str
    document__sensitivity: int
    document__applies_to: list[str] | None
    document__collection_id: UUID
    document__collection__mask_contacts: bool
    document__collection__applies_to: list[str]

    @property
    def applies_to(self) -> list[str]:
        own = self.document__applies_to
        return self.document__collection__applies_to if own is None else own


_COLUMNS = _Row._fields
_LABELS = {int(level): label_of(level) for level in Sensitivity}


def _passages(documents: QuerySet[Document]) -> QuerySet[Passage]:
    return Passage.objects.filter(Exists(documents.filter(id=OuterRef("document_id"))))


def _searchable(actor: Actor) -> QuerySet[Passage]:
    return _passages(Document.objects.searchable_by(actor)).filter(version=F("document__serving_version"))


@prepared("id")
def _by_id(actor: Actor) -> QuerySet[Passage, Any]:
    return _searchable(actor).values_list(*_COLUMNS)


@prepared("document")
def _openings(actor: Actor) -> QuerySet[Passage, Any]:
    return _searchable(actor).filter(ordinal=0).values_list(*_COLUMNS)


def gate_passages(actor: Actor, passages: Collection[int]) -> dict[int, ServedPassage]:
    """Those of the passages that the actor may be served, by their ids."""
    return {served.key: served for served in _all_served(actor, _by_id(actor).rows(passages))}


def gate_openings(actor: Actor, documents: Collection[int]) -> dict[int, ServedPassage]:
    """The first passage of each document that the actor may search, by the document's id."""
    served = _all_served(actor, _openings(actor).rows(documents))
    return {passage.document_key: passage for passage in served}


@prepared()
def _stretch(actor: Actor) -> QuerySet[Passage, Any]:
    serving = Document.objects.filter(id=Parameter("document"), serving_version__number=Parameter("version"))
    return (
        _searchable(actor)
        .filter(version__in=serving.values("serving_version"))
        .filter(ordinal__gte=Parameter("first"), ordinal__lte=Parameter("last"))
        .values_list(*_COLUMNS)
    )


def gate_neighbours(actor: Actor, hits: Sequence[ServedPassage], reach: int = 1) -> list[ServedPassage]:
    """The passages within `reach` of each hit in its document, the hits included, in reading order."""
    rows = {
        row[0]: row
        for hit in hits
        for row in _stretch(actor).rows(
            document=hit.document_key,
            version=hit.document.version,
            first=hit.passage.index - reach,
            last=hit.passage.index + reach,
        )
    }
    served = _all_served(actor, rows.values())
    return sorted(served, key=lambda passage: (passage.document_key, passage.passage.index))


@prepared()
def _pinned(actor: Actor, current: bool) -> QuerySet[Passage, Any]:
    pins = Pin.objects.filter(role__in=actor.role_ids)
    serves = Q(version=F("document__serving_version"))
    policies = pins.filter(serves if current else ~serves).values("document")
    passages = _searchable(actor).filter(document__in=policies, document__type=Document.Type.POLICY)
    return passages.order_by("document_id", "ordinal").values_list(*_COLUMNS)


def gate_pinned(actor: Actor, *, current: bool = True) -> list[ServedPassage]:
    """The serving passages of the policies that are pinned for the actor's roles: at that version, or at another."""
    return _all_served(actor, _pinned(actor, current).rows())


def gate_version(actor: Actor, version: Version, indexes: range | None = None) -> list[ServedPassage]:
    """The passages of a version that `knowledge.documents.reading.version_of` gave this actor."""
    passages = Passage.objects.filter(version__in=Version.objects.readable_by(actor).filter(id=version.id))
    if indexes is not None:
        passages = passages.filter(ordinal__gte=indexes.start, ordinal__lt=indexes.stop)
    return _load(actor, passages)


def gate_serving(actor: Actor, documents: Collection[Document]) -> list[ServedPassage]:
    """The passages of the versions that serve, whether or not search uses them."""
    versions = Version.objects.readable_by(actor).filter(
        document__in=documents, id=F("document__serving_version")
    )
    return _load(actor, Passage.objects.filter(version__in=versions))


def masked_texts(versions: Collection[tuple[UUID, int]]) -> Iterator[tuple[tuple[UUID, int], str, str]]:
    """Each passage's version, title and text, to compare with what a caller has written. It must never leave.

    A version is a document's id and a number. Its passages come together.
    """
    wanted = set(versions)
    rows = Version.objects.filter(document__uuid__in={document_id for document_id, _ in wanted})
    columns = ("id", "document__uuid", "number", "document__masked_title")
    known = {
        id_: ((uuid, n), title) for id_, uuid, n, title in rows.values_list(*columns) if (uuid, n) in wanted
    }
    passages = Passage.objects.filter(version__in=known).order_by("version", "ordinal")
    for version_id, text, findings in passages.values_list("version", "text", "findings").iterator():
        yield *known[version_id], apply_masks(text, findings, contacts=True)


def versions_served(versions: Iterable[tuple[UUID, int]]) -> dict[str, list[int]]:
    """For the audit trail, by document. A document of which only the first version was served is left out."""
    numbers: dict[UUID, set[int]] = {}
    for document_id, number in versions:
        numbers.setdefault(document_id, set()).add(number)
    return {str(document_id): sorted(some) for document_id, some in numbers.items() if some != {1}}


def _load(actor: Actor, passages: QuerySet[Passage]) -> list[ServedPassage]:
    return _all_served(actor, list(passages.order_by("document_id", "ordinal").values_list(*_COLUMNS)))


def _all_served(actor: Actor, found: Iterable[Sequence[Any]]) -> list[ServedPassage]:
    rows = list(map(_Row._make, found))
    applicability, unmask = Applicability.of(row.applies_to for row in rows), actor.can(Capability.UNMASK)
    documents: dict[tuple[int, int], DocumentRef] = {}
    for row in rows:
        if (row.document_id, row.version__number) not in documents:
            documents[row.document_id, row.version__number] = _document(actor, row, applicability, unmask)
    return [_served(row, documents[row.document_id, row.version__number], unmask) for row in rows]


def _document(actor: Actor, row: _Row, applicability: Applicability, unmask: bool) -> DocumentRef:
    shown: dict[str, Any] = {
        "external_id": row.document__external_id,
        "title": row.document__title if unmask else row.document__masked_title,
        "metadata": row.document__metadata,
        "source_url": row.document__source_url,
    }
    if not unmask:
        shown |= row.document__masked_fields
    shown["source_url"] = shown["source_url"] or None
    meant_for = row.applies_to
    return DocumentRef(
        id=row.document__uuid,
        version=row.version__number,
        updated_at=row.version__created_at,
        url=document_url(row.document__uuid),
        type=row.document__type,
        sensitivity=_LABELS[row.document__sensitivity],
        collection=row.document__collection_id,
        applies_to=applicability.names(meant_for) if meant_for else [],
        applies_to_you=applicability.includes(actor, meant_for) if meant_for else None,
        **shown,
    )


def _served(row: _Row, document: DocumentRef, unmask: bool) -> ServedPassage:
    text, heading, contacts = row.text, row.heading, row.document__collection__mask_contacts
    if not unmask and (row.findings or row.heading_findings):
        text = apply_masks(text, row.findings, contacts=contacts)
        heading = apply_masks(heading, row.heading_findings, contacts=contacts)
    anchor = row.ordinal if row.anchor is None else row.anchor
    passage = PassageRef(
        id=uuid5(document.id, f"{document.version}.{anchor}"),
        index=row.ordinal,
        anchor=anchor,
        heading=heading,
        location=f"{row.place_kind} {row.place_label}".strip(),
        url=passage_url(document.id, document.version, anchor),
    )
    level, unseen = (
        Sensitivity(row.document__sensitivity),
        (tuple(row.questions or ()), tuple(row.keywords or ())),
    )
    return ServedPassage(row.id, row.document_id, document, passage, text, level, *unseen)
