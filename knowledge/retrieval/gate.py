"""The gate: the only place where a passage's text is loaded. Engines propose ids, and SQL decides."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, partial
from typing import Any, NamedTuple
from uuid import UUID, uuid5

from django.db.models import Exists, F, FilteredRelation, OuterRef, Q, QuerySet
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.levels import Capability, Label, Sensitivity, label_of
from accounts.prepared import Numbers, Parameter, prepared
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
    title: str
    heading: str
    text: str
    type: str
    applies_to_you: bool | None
    sensitivity: Sensitivity
    # Those that curators have pointed here. They count for ranking, and are never shown.
    questions: tuple[str, ...]
    # From the front matter. They too only count for ranking.
    keywords: tuple[str, ...]
    # Put off, because a search reads more passages than it returns.
    _describe: Callable[[], tuple[DocumentRef, PassageRef]] = field(repr=False, compare=False)

    @cached_property
    def _references(self) -> tuple[DocumentRef, PassageRef]:
        return self._describe()

    @property
    def document(self) -> DocumentRef:
        return self._references[0]

    @property
    def passage(self) -> PassageRef:
        return self._references[1]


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
_ORDINAL = _COLUMNS.index("ordinal")
_LEVELS = {int(level): level for level in Sensitivity}
_LABELS = {int(level): label_of(level) for level in Sensitivity}


def _passages(documents: QuerySet[Document]) -> QuerySet[Passage]:
    return Passage.objects.filter(Exists(documents.filter(id=OuterRef("document_id"))))


def _searchable(actor: Actor) -> QuerySet[Passage]:
    return _passages(Document.objects.searchable_by(actor)).filter(version=F("document__serving_version"))


class Gated(NamedTuple):
    passages: dict[int, ServedPassage]
    # Each document's first passage, by the document's id.
    openings: dict[int, ServedPassage]
    # As they are stored, by the passage's id: the number of windows, and their bytes.
    vectors: dict[int, tuple[int, bytes]]


@prepared()
def _proposed(actor: Actor) -> QuerySet[Passage, Any]:
    named = Passage.objects.filter(id__in=Numbers("passages")).values("id")
    openings = Passage.objects.filter(document__in=Numbers("documents"), ordinal=0).values("id")
    return (
        _searchable(actor)
        .filter(id__in=named.union(openings, all=True))
        .alias(vector=FilteredRelation("vectors", condition=Q(vectors__space=Parameter("space"))))
        .values_list(*_COLUMNS, "vector__windows", "vector__data")
    )


def gate_passages(
    actor: Actor, passages: Collection[int], documents: Collection[int] = (), vector_space: str = ""
) -> Gated:
    """What the actor may be served of these passages, and of these documents' openings."""
    if not passages and not documents:
        return Gated({}, {}, {})
    rows = _proposed(actor).rows(passages=list(passages), documents=list(documents), space=vector_space)
    served = _all_served(actor, (row[:-2] for row in rows))
    return Gated(
        {each.key: each for each in served},
        {each.document_key: each for each, row in zip(served, rows, strict=True) if row[_ORDINAL] == 0},
        {row[0]: (row[-2], row[-1]) for row in rows if row[-2]},
    )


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
    return [_served(actor, row, applicability, unmask) for row in rows]


def _served(actor: Actor, row: _Row, applicability: Applicability, unmask: bool) -> ServedPassage:
    text, heading, contacts = row.text, row.heading, row.document__collection__mask_contacts
    if not unmask and (row.findings or row.heading_findings):
        text = apply_masks(text, row.findings, contacts=contacts)
        heading = apply_masks(heading, row.heading_findings, contacts=contacts)
    shown: dict[str, Any] = {
        "external_id": row.document__external_id,
        "title": row.document__title if unmask else row.document__masked_title,
        "metadata": row.document__metadata,
        "source_url": row.document__source_url,
        **({} if unmask else row.document__masked_fields),
    }
    if meant_for := row.applies_to:
        shown["applies_to"] = applicability.names(meant_for)
        shown["applies_to_you"] = applicability.includes(actor, meant_for)
    return ServedPassage(
        row.id,
        row.document_id,
        shown["title"],
        heading,
        text,
        row.document__type,
        shown.get("applies_to_you"),
        _LEVELS[row.document__sensitivity],
        tuple(row.questions or ()),
        tuple(row.keywords or ()),
        partial(_described, row, shown, heading),
    )


def _described(row: _Row, shown: dict[str, Any], heading: str) -> tuple[DocumentRef, PassageRef]:
    document_id, version = row.document__uuid, row.version__number
    document = DocumentRef(
        id=document_id,
        version=version,
        updated_at=row.version__created_at,
        url=document_url(document_id),
        type=row.document__type,
        sensitivity=_LABELS[row.document__sensitivity],
        collection=row.document__collection_id,
        **{"applies_to": [], **shown, "source_url": shown["source_url"] or None},
    )
    anchor = row.ordinal if row.anchor is None else row.anchor
    passage = PassageRef(
        id=uuid5(document_id, f"{version}.{anchor}"),
        index=row.ordinal,
        anchor=anchor,
        heading=heading,
        location=f"{row.place_kind} {row.place_label}".strip(),
        url=passage_url(document_id, version, anchor),
    )
    return document, passage
