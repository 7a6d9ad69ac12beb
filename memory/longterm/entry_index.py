"""Ranking all of a project's entries. SQL says on every call which a reader may see; only their index is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import Any, Self
from uuid import UUID

from cachetools import LRUCache
from django.db import transaction
from django.db.models import QuerySet

from accounts.actor import Actor
from accounts.prepared import Parameter, prepared
from knowledge.models import KnowledgeBase, Project, ProjectEntry
from knowledge.projects import request_entry_indexing
from knowledge.retrieval.search import tenant_embedder
from memory.derived.sources import Source, highest_label
from memory.models import EntryIndex, SourceKind
from memory.provenance import entries_without, entry_sources, hidden_entry_sources
from memory.ranking import Corpus, Query, embedded, hashed_terms, may_embed

_CACHED_ENTRIES = 100_000
_BATCH = 64
# Of the entries that the worker has yet to reach, the newest are embedded on the spot. The rest match by words.
_EMBEDDED_ON_THE_SPOT = 40


def _label(entry_id: UUID, project_id: UUID) -> int:
    return highest_label({*entry_sources([entry_id])[entry_id], Source(SourceKind.PROJECT, project_id)})


def index_entries(tenant_id: UUID, ids: Sequence[UUID]) -> None:
    embedder = tenant_embedder(tenant_id)
    entries = ProjectEntry.objects.filter(id__in=ids)
    texts = dict(entries.values_list("id", "masked_text"))
    projects = dict(entries.values_list("id", "project"))
    sent = [
        text if id_ in projects and may_embed(embedder, partial(_label, id_, projects[id_])) else None
        for id_, text in texts.items()
    ]
    vectors = dict(zip(texts, embedded(embedder, sent), strict=True))
    with transaction.atomic():
        KnowledgeBase.lock(tenant_id)
        rows = [
            EntryIndex(
                entry_id=id_, terms=hashed_terms(text), vector=vectors[id_], vector_space=embedder.name
            )
            for id_, text in entries.values_list("id", "masked_text")
            if text == texts.get(id_)
        ]
        EntryIndex.objects.filter(entry__in=ids).delete()
        EntryIndex.objects.bulk_create(rows)


def index_project(project_id: UUID | str) -> None:
    for project in Project.objects.filter(id=project_id):
        space = KnowledgeBase.of(project.tenant_id).vector_space
        lacking = project.entries.exclude(index__vector_space=space).order_by("-created_at")
        if ids := list(lacking.values_list("id", flat=True)[:_BATCH]):
            index_entries(project.tenant_id, ids)
        if len(ids) == _BATCH:
            request_entry_indexing(project.id)


@prepared()
def _stamps(actor: Actor, hidden: frozenset[Source]) -> QuerySet[Any, Any]:
    return entries_without(actor, hidden).filter(project=Parameter("project")).values_list("index__stamp")


@prepared("id")
def _texts(actor: Actor) -> QuerySet[ProjectEntry]:
    return ProjectEntry.objects.readable_by(actor).only("kind", "masked_text", "created_at")


@dataclass(frozen=True)
class ProjectLog:
    """The entries that one reader may see, oldest first. It holds no text."""

    ids: list[UUID]
    kinds: list[str]
    corpus: Corpus

    @classmethod
    def of(cls, actor: Actor, project: Project, query: Query) -> "ProjectLog":
        hidden = hidden_entry_sources(actor, project.id)
        stamps = frozenset(stamp for (stamp,) in _stamps(actor, hidden).rows(project=project.id))
        with _logs_lock:
            log = _logs.get((stamps, query.space))
        return log or cls._load(entries_without(actor, hidden).filter(project=project), project, query)

    @classmethod
    def _load(cls, readable: QuerySet[ProjectEntry], project: Project, query: Query) -> Self:
        entries = list(readable.select_related("index").defer("text").order_by("created_at"))
        stored = {entry.id: entry.index for entry in entries if hasattr(entry, "index")}
        vectors = {id_: bytes(row.vector) for id_, row in stored.items() if row.vector_space == query.space}
        if query.space and (lacking := [entry for entry in entries if entry.id not in vectors]):
            request_entry_indexing(project.id)
            newest = lacking[-_EMBEDDED_ON_THE_SPOT:]
            made = query.vectors_of(
                [e.masked_text for e in newest], lambda at: _label(newest[at].id, project.id)
            )
            vectors |= zip((entry.id for entry in newest), made, strict=True)
        terms = [
            bytes(stored[e.id].terms) if e.id in stored else hashed_terms(e.masked_text) for e in entries
        ]
        corpus = Corpus.of(terms, [vectors.get(entry.id, b"") for entry in entries])
        log = cls([entry.id for entry in entries], [entry.kind for entry in entries], corpus)
        if len(stored) == len(entries):
            with _logs_lock:
                _logs[frozenset(row.stamp for row in stored.values()), query.space] = log
        return log

    def newest(self, kind: str, count: int) -> list[int]:
        return [row for row, its_kind in enumerate(self.kinds) if its_kind == kind][: -count - 1 : -1]

    def entries(self, actor: Actor, rows: Sequence[int]) -> list[ProjectEntry]:
        """In the order given, without those that have gone meanwhile."""
        ids = [self.ids[row] for row in rows]
        found = {entry.id: entry for entry in _texts(actor).rows(ids)}
        return [found[id_] for id_ in ids if id_ in found]


_logs: LRUCache[tuple[frozenset[int], str], ProjectLog] = LRUCache(
    _CACHED_ENTRIES, getsizeof=lambda log: min(len(log.ids) + 10, _CACHED_ENTRIES)
)
_logs_lock = Lock()
