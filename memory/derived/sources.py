"""What derived text can be made from, and whether a reader may still read that."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.db.models import Max, Q, QuerySet

from accounts.actor import Actor
from accounts.audit import audit_read
from accounts.levels import Sensitivity
from accounts.prepared import PreparedQuery, prepared
from knowledge.models import Document, Project, ProjectEntry, Version
from knowledge.retrieval.gate import ServedPassage, versions_served
from memory.models import ForgottenMemory, Memory, SourceKind

_IDS_PER_QUERY = 5000


class Source(NamedTuple):
    kind: str
    id: UUID
    # A document's version. 0 where it is not known: every version that has served must then be readable.
    version: int = 0

    @classmethod
    def of(cls, served: ServedPassage) -> Self:
        return cls(SourceKind.DOCUMENT, served.document.id, served.document.version)


def as_json(sources: Iterable[Source]) -> list[list[Any]]:
    return sorted([source.kind, str(source.id), source.version] for source in sources)


def from_json(rows: Iterable[list[Any]]) -> set[Source]:
    return {Source(kind, UUID(source_id), *version) for kind, source_id, *version in rows}


def ids_of(sources: Iterable[Source], kind: str) -> set[UUID]:
    return {source.id for source in sources if source.kind == kind}


def among(sources: Iterable[Source]) -> Q:
    """For rows that name a source."""
    by_version = defaultdict(list)
    for source in sorted(sources):
        by_version[source.version].append(source.id)
    return Q(Q(pk=None), *(Q(version=n, source_id__in=ids) for n, ids in by_version.items()), _connector=Q.OR)


def _rows(query: PreparedQuery, ids: Iterable[Any]) -> list[Any]:
    ids = list(ids)
    starts = range(0, len(ids), _IDS_PER_QUERY)
    return [row for start in starts for row in query.rows(ids[start : start + _IDS_PER_QUERY])]


@prepared("uuid")
def _readable_documents(actor: Actor) -> QuerySet[Any, Any]:
    columns = ("uuid", "serving_version__number", "collection__mask_contacts")
    return Document.objects.readable_by(actor).values_list(*columns)


@prepared("uuid")
def _documents() -> QuerySet[Any, Any]:
    return Document.objects.values_list("id", "uuid", "collection__mask_contacts")


@prepared("document")
def _versions(actor: Actor | None) -> QuerySet[Any, Any]:
    """Those that the actor may read, or without one those that have served."""
    rows = Version.objects.readable_by(actor) if actor else Version.objects.exclude(published_at=None)
    return rows.values_list("document", "number")


def _readable_versions(actor: Actor, sources: Collection[Source]) -> dict[Source, bool]:
    """Each with whether its collection masks contact details."""
    rows = _rows(_readable_documents(actor), {source.id for source in sources})
    found = {Source(SourceKind.DOCUMENT, id_, number or 0): contacts for id_, number, contacts in rows}
    if not (rest := [source for source in sources if source not in found]):
        return found
    documents = {key: row for key, *row in _rows(_documents(), {source.id for source in rest})}
    readable = set(map(tuple, _rows(_versions(actor), documents)))
    found |= {Source(SourceKind.DOCUMENT, documents[key][0], n): documents[key][1] for key, n in readable}
    if unknown := {source.id for source in rest if not source.version}:
        closed = {
            documents[key][0] for key, n in _rows(_versions(None), documents) if (key, n) not in readable
        }
        found |= {
            Source(SourceKind.DOCUMENT, id_): masks for id_, _, masks in rows if id_ in unknown - closed
        }
    return found


# Whatever takes an entry or a memory as a source takes its sources too, so one level is enough.
_TABLES: dict[str, list[Any]] = {
    SourceKind.PROJECT: [Project],
    SourceKind.ENTRY: [ProjectEntry],
    SourceKind.MEMORY: [Memory, ForgottenMemory],
}


@prepared("id")
def _readable_ids(actor: Actor, model: Any) -> QuerySet[Any, Any]:
    is_memory = model in _TABLES[SourceKind.MEMORY]
    return (model.objects.visible_to if is_memory else model.objects.readable_by)(actor).values_list("id")


@dataclass(frozen=True)
class Verdict:
    hidden: frozenset[Source] = frozenset()
    # Of the others, the documents whose phone numbers and email addresses are masked.
    masking_contacts: frozenset[Source] = frozenset()


def judge(actor: Actor, sources: Iterable[Source]) -> Verdict:
    by_kind: dict[str, set[Source]] = defaultdict(set)
    for source in sources:
        by_kind[source.kind].add(source)
    documents = by_kind.pop(SourceKind.DOCUMENT, set())
    versions = _readable_versions(actor, documents) if documents else {}
    hidden = documents - versions.keys()
    for kind, missing in by_kind.items():
        for model in _TABLES[kind]:
            found = _rows(_readable_ids(actor, model), ids_of(missing, kind))
            missing -= {Source(kind, id_) for (id_,) in found}
        hidden |= missing
    return Verdict(frozenset(hidden), frozenset(source for source in documents if versions.get(source)))


def unreadable(actor: Actor, sources: Iterable[Source]) -> frozenset[Source]:
    return judge(actor, sources).hidden


def masks_contacts(sources: Collection[Source]) -> bool:
    return any(contacts for *_, contacts in _rows(_documents(), ids_of(sources, SourceKind.DOCUMENT)))


def highest_label(sources: Collection[Source]) -> Sensitivity:
    labels = [Sensitivity.PUBLIC.value]
    for kind, models in _TABLES.items():
        for model in models:
            rows = model.objects.filter(id__in=ids_of(sources, kind))
            labels.append(rows.aggregate(most=Max("sensitivity", default=0))["most"] or 0)
    versions = Version.objects.filter(document__uuid__in=ids_of(sources, SourceKind.DOCUMENT))
    columns = ("document__uuid", "number", "document__serving_version__number")
    for id_, number, serving, *levels in versions.values_list(
        *columns, "document__sensitivity", "sensitivity"
    ):
        if {Source(SourceKind.DOCUMENT, id_, number), Source(SourceKind.DOCUMENT, id_)} & set(sources):
            labels.append(levels[0] if number == serving else max(levels))
    return Sensitivity(max(labels))


def audit_served(*, actor: Actor, action: str, sources: Iterable[Source], **detail: Any) -> UUID:
    """Logs a read, so that `memory.derived.drawing` can tell later what this caller has seen."""
    sources = list(dict.fromkeys(sources))
    versions = [(source.id, source.version) for source in sources if source.kind == SourceKind.DOCUMENT]
    if notes := sorted(str(source.id) for source in sources if source.kind != SourceKind.DOCUMENT):
        detail["notes"] = notes
    documents = [document_id for document_id, _ in versions]
    return audit_read(
        actor=actor, action=action, documents=documents, versions=versions_served(versions), **detail
    )


def audit_notes(*, actor: Actor, kind: str, ids: Iterable[UUID]) -> None:
    """For entries or memories that are listed, or read by their ids."""
    if sources := [Source(kind, id_) for id_ in ids]:
        audit_served(actor=actor, action=f"{kind}.read", sources=sources)
