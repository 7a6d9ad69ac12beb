"""Turning an actor and their filters into the scope that is pushed into each leg."""

import threading
import time
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Self
from uuid import UUID

from cachetools import LRUCache
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from pydantic import Field, model_validator

from accounts.actor import Actor
from accounts.inputs import MAX_LIST_ITEMS, EndTime, Input, Reference, StartTime, as_uuid
from accounts.levels import Capability
from accounts.prepared import Parameter, prepared
from knowledge.access.catalogue import catalogue_of
from knowledge.access.checks import access_collection, access_project
from knowledge.access.facts import MetadataTest, facts_of, microseconds
from knowledge.index.id_sets import IdSet
from knowledge.index.protocols import Scope
from knowledge.models import AccessSet, Collection, Document, KnowledgeBase

# Bounds the harm if this machine's clock and the database's disagree about a validity date.
MAX_SCOPE_SECONDS = 300
CACHE_BYTES = 32_000_000
# The filters that documents of one access set can differ in.
_BY_DOCUMENT = ("metadata", "documents", "updated_after", "updated_before")


class SearchFilters(Input):
    """Filters only narrow. An empty list matches nothing."""

    collections: list[Reference] | None = Field(None, max_length=MAX_LIST_ITEMS)
    types: list[Literal["document", "policy", "faq"]] | None = Field(None, max_length=MAX_LIST_ITEMS)
    project: Reference | None = Field(None, description="Only the project's collections, if it has any.")
    metadata: dict[str, Any] | None = Field(
        None, max_length=50, description="Each key must have this value, or one of these values."
    )
    documents: list[UUID] | None = Field(None, max_length=MAX_LIST_ITEMS, description="Their ids.")
    updated_after: StartTime | None = Field(None, description="When the text that serves was added.")
    updated_before: EndTime | None = Field(None, description="Both include their own day or moment.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.updated_after and self.updated_before and self.updated_after > self.updated_before:
            raise ValueError("updated_after must not be later than updated_before")
        return self

    @property
    def is_by_document(self) -> bool:
        return any(getattr(self, name) not in (None, {}) for name in _BY_DOCUMENT)


@dataclass(frozen=True)
class _Narrowing:
    collections: frozenset[UUID] | None
    types: frozenset[str] | None

    def narrowed(self, rows: QuerySet[Document]) -> QuerySet[Document]:
        if self.collections is not None:
            rows = rows.filter(collection__in=self.collections)
        return rows if self.types is None else rows.filter(type__in=self.types)


def collection_ids_of(actor: Actor, references: Iterable[str]) -> frozenset[UUID]:
    """Ids are taken as they are: someone may hold a grant on a document, and none on its collection."""
    return frozenset(as_uuid(name) or access_collection(actor, name, need=None).id for name in references)


def scope_for(
    actor: Actor,
    base: KnowledgeBase,
    filters: SearchFilters | None = None,
    metadata_test: MetadataTest | None = None,
) -> Scope:
    filters = filters or SearchFilters()
    types = None if filters.types is None else frozenset(filters.types)
    narrowing = _Narrowing(_collections(actor, filters), types)
    key = (actor, narrowing, base.access_epoch, base.private_statistics)
    with _lock:
        known = _reckonings.get(key)
    if known is None or known.revision < base.access_revision or known.until <= time.time():
        known = _reckon(actor, narrowing, base, known)
        with _lock:
            _reckonings[key] = known
    if filters.is_by_document or metadata_test:
        return _by_document(actor, known.scope, filters, metadata_test)
    return known.scope


def joined_scope(scope: Scope, other: Scope | None = None) -> Scope:
    return scope if other is None else _union(scope, other)


@lru_cache(maxsize=256)
def _union(first: Scope, second: Scope) -> Scope:
    """Kept, because the engines cache by a scope's identity."""
    included = first.included | second.included
    return replace(
        first,
        access_sets=first.access_sets | second.access_sets,
        included=included,
        excluded=frozenset(id_ for id_ in first.excluded | second.excluded if id_ not in included),
        cut_from=first.cut_from and second.cut_from and _union(first.cut_from, second.cut_from),
    )


@dataclass(frozen=True)
class _Reckoning:
    """A scope, and what lets the next one look only at what has changed. Times are Unix times."""

    scope: Scope
    revision: int
    until: float
    # The sets without a rule that the actor may search. A set's meaning is fixed, so this holds for as long as
    # they read the same collections and no validity date passes.
    bases: IdSet
    collections: frozenset[UUID]
    bases_until: float

    def nbytes(self) -> int:
        others = len(self.scope.included) + len(self.scope.excluded) + len(self.collections)
        size = self.bases.nbytes + IdSet.of(self.scope.access_sets).nbytes + 100 * others
        return min(max(size, CACHE_BYTES // 2048), CACHE_BYTES)


# The actor holds their roles, principals and limits, so a change to those is a different key.
_reckonings: LRUCache[tuple[Any, ...], _Reckoning] = LRUCache(CACHE_BYTES, _Reckoning.nbytes)
_narrowed: LRUCache[tuple[Any, ...], Scope] = LRUCache(
    CACHE_BYTES, lambda scope: min(max(IdSet.of(scope.included).nbytes, CACHE_BYTES // 512), CACHE_BYTES)
)
_lock = threading.Lock()


def _collections(actor: Actor, filters: SearchFilters) -> frozenset[UUID] | None:
    wanted = None if filters.collections is None else collection_ids_of(actor, filters.collections)
    if filters.project:
        of_project = frozenset(
            access_project(actor, filters.project).collections.values_list("id", flat=True)
        )
        if of_project:
            return of_project if wanted is None else wanted & of_project
    return wanted


def _samples(tenant_id: UUID) -> QuerySet[AccessSet, Any]:
    """One document speaks for a set and for all that differ from it only by their rule."""
    of_set, of_ruled = (
        Subquery(Document.objects.filter(**{field: OuterRef("id")}).values("id")[:1])
        for field in ("access_set", "access_set__base")
    )
    bases = AccessSet.objects.filter(tenant=tenant_id, base=None, revision__gt=Parameter("after"))
    return bases.values(sample=Coalesce(of_set, of_ruled))


@prepared()
def _searchable_samples(actor: Actor, narrowing: _Narrowing) -> QuerySet[Document, Any]:
    rows = narrowing.narrowed(Document.objects.searchable_but_for_rules(actor))
    return rows.filter(id__in=_samples(actor.tenant_id)).values_list("access_set", "access_set__base")


@prepared()
def _readable_collections(actor: Actor) -> QuerySet[Collection, Any]:
    return Collection.objects.readable_by(actor).values_list("id")


@prepared()
def _dates(tenant_id: UUID) -> QuerySet[Document, Any]:
    dates = ("valid_from", "valid_until", "superseded_at")
    samples = Document.objects.filter(tenant=tenant_id, id__in=_samples(tenant_id))
    return samples.exclude(**dict.fromkeys(dates)).values_list(*dates)


def _reckon(actor: Actor, narrowing: _Narrowing, base: KnowledgeBase, last: _Reckoning | None) -> _Reckoning:
    now, catalogue = time.time(), catalogue_of(base)
    collections = frozenset(id_ for (id_,) in _readable_collections(actor).rows())
    # An admin's preview also depends on the admin's collections.
    if last and last.collections == collections and last.bases_until > now and not actor.preview_by:
        bases, bases_until, after = last.bases, last.bases_until, last.revision
    else:
        bases, bases_until, after = IdSet.of(()), now + MAX_SCOPE_SECONDS, -1
    if len(catalogue.bases_since(after)):
        found = _searchable_samples(actor, narrowing).rows(after=after)
        bases |= IdSet.of(base_id or set_id for set_id, base_id in found)
        moments = (at.timestamp() for row in _dates(actor.tenant_id).rows(after=after) for at in row if at)
        # The margin covers a database clock that counts whole milliseconds.
        bases_until = min([bases_until, *(moment for moment in moments if moment > now - 0.005)])

    set_ids, base_ids, *_ = catalogue.sets
    is_allowed = bases.holds(base_ids)
    for reader in filter(None, (actor, actor.preview_by)):
        is_allowed &= catalogue.passed_by(reader.principals, now)
    access_sets = IdSet(set_ids[is_allowed])
    pending, is_in = catalogue.pending[0], access_sets.holds(catalogue.pending[1])
    included, excluded = (frozenset(pending[side].tolist()) for side in (is_in, ~is_in))
    scope = Scope(actor.tenant_id, access_sets, included, excluded, base.private_statistics)
    if last and vars(last.scope) == vars(scope):
        scope = last.scope  # The engines have cached their work by it.
    until = min(bases_until, catalogue.next_expiry(now))
    return _Reckoning(scope, base.access_revision, until, bases, collections, bases_until)


@prepared("uuid")
def _ids() -> QuerySet[Document, Any]:
    return Document.objects.values_list("id")


def _by_document(actor: Actor, whole: Scope, filters: SearchFilters, test: MetadataTest | None) -> Scope:
    facts, unmask = facts_of(actor.tenant_id), actor.can(Capability.UNMASK)
    # The facts are large, and no key may keep old ones in memory.
    key = (whole, weakref.ref(facts), unmask, repr([getattr(filters, name) for name in _BY_DOCUMENT]), test)
    with _lock:
        scope = _narrowed.get(key)
    if scope is None:
        documents, access_sets, dates = facts.columns[:3]
        marks = whole.allows_each(documents, access_sets)
        if filters.documents is not None:
            marks &= IdSet.of(id_ for (id_,) in _ids().rows(filters.documents)).holds(documents)
        if filters.updated_after:
            marks &= dates >= microseconds(filters.updated_after)
        if filters.updated_before:
            marks &= dates <= microseconds(filters.updated_before)
        marks = facts.by_metadata(marks, filters.metadata or {}, test, unmask=unmask)
        scope = Scope(
            whole.tenant,
            included=IdSet(documents[marks]),
            private_statistics=whole.private_statistics,
            cut_from=whole,
        )
        with _lock:
            _narrowed[key] = scope
    return scope
