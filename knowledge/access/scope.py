"""Turning an actor and their filters into the scope that is pushed into each leg."""

import threading
import time
from collections.abc import Callable, Iterable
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
from knowledge.access.catalogue import catalogue_of
from knowledge.access.checks import access_collection, access_project
from knowledge.index.id_sets import IdSet
from knowledge.index.protocols import Scope
from knowledge.models import AccessSet, Collection, Document, KnowledgeBase
from knowledge.prepared import Parameter, prepared

MetadataTest = Callable[[dict[str, Any]], bool]

# Bounds the harm if this machine's clock and the database's disagree about a validity date.
MAX_SCOPE_SECONDS = 300
CACHE_BYTES = 32_000_000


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
    def by_document(self) -> dict[str, Any]:
        """The lookups that documents of one access set can differ in."""
        lookups = {
            "uuid__in": self.documents,
            "serving_version__created_at__gte": self.updated_after,
            "serving_version__created_at__lte": self.updated_before,
        }
        return {lookup: value for lookup, value in lookups.items() if value is not None}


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
    if filters.metadata or metadata_test or filters.by_document:
        scope = _scope_by_document(actor, narrowing, filters, metadata_test)
        return replace(scope, private_statistics=base.private_statistics)
    key = (actor, narrowing, base.access_epoch, base.private_statistics)
    with _lock:
        known = _reckonings.get(key)
    if known is None or known.revision < base.access_revision or known.until <= time.time():
        known = _reckon(actor, narrowing, base, known)
        with _lock:
            _reckonings[key] = known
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
        excluded=(first.excluded | second.excluded) - included,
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


def _scope_by_document(
    actor: Actor, narrowing: _Narrowing, filters: SearchFilters, test: MetadataTest | None
) -> Scope:
    """Metadata is compared as the reader sees it, so that a filter cannot probe a masked value."""
    unmask, wanted = actor.can(Capability.UNMASK), filters.metadata or {}
    searchable = narrowing.narrowed(Document.objects.searchable_by(actor)).filter(**filters.by_document)
    rows = searchable.values_list("id", "metadata", "masked_fields")
    included = []
    for document_id, metadata, masked in rows.iterator():
        shown = metadata if unmask else masked.get("metadata", metadata)
        matches = all(key in shown and _overlap(shown[key], value) for key, value in wanted.items())
        if matches and (test is None or test(shown)):
            included.append(document_id)
    return Scope(actor.tenant_id, included=frozenset(included))


def _overlap(held: Any, wanted: Any) -> bool:
    held, wanted = (value if isinstance(value, list) else [value] for value in (held, wanted))
    return any(value in held for value in wanted)
