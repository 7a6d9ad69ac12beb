"""The schema of a Tantivy index, the queries that are put to it, and how their hits are read."""

import threading
from collections.abc import Collection
from operator import itemgetter
from typing import Any, cast

import numpy as np
import tantivy
from cachetools import LRUCache
from tantivy import Occur, Query

from knowledge.index.id_sets import Ids
from knowledge.index.protocols import Scope

# A set of terms is compiled for each search, which takes longer than this many clauses.
FEW_CLAUSES = 100
# In sets and documents that they name.
REMEMBERED_FILTERS = 200_000

Found = list[tuple[Any, tantivy.DocAddress]]

SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .add_integer_field("passage", fast=True)
    .add_integer_field("document", indexed=True, fast=True)
    .add_integer_field("access_set", indexed=True, fast=True)
    .build()
)

_filters: LRUCache[Scope, tuple[Query, int]] = LRUCache(REMEMBERED_FILTERS, itemgetter(1))
_filtering = threading.Lock()


def having(term: str | None) -> Query:
    """With None, every passage."""
    return Query.all_query() if term is None else Query.term_query(SCHEMA, "terms", term, index_option="freq")


def any_of(field: str, values: Collection[int]) -> Query:
    if 0 < len(values) <= FEW_CLAUSES:
        return Query.boolean_query(
            [(Occur.Should, Query.term_query(SCHEMA, field, value)) for value in values]
        )
    return Query.term_set_query(SCHEMA, field, list(values))


def in_scope(scope: Scope) -> Query:
    with _filtering:
        allowed, _ = _filters.get(scope, (None, 0))
    if allowed is None:
        allowed = any_of("access_set", scope.access_sets)
        if scope.excluded:
            allowed = allowed.and_must_not_match(any_of("document", scope.excluded))
        if scope.included:
            allowed = Query.boolean_query(
                [(Occur.Should, allowed), (Occur.Should, any_of("document", scope.included))]
            )
        allowed = Query.const_score_query(allowed, 0.0)
        size = min(len(scope.access_sets) + len(scope.named) + 100, REMEMBERED_FILTERS)
        with _filtering:
            _filters[scope] = allowed, size
    return allowed


def within(scope: Scope, query: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.Must, in_scope(scope))])


def all_hits(searcher: tantivy.Searcher, query: Query, documents: int) -> Found:
    found = searcher.search(query, 4 * documents)
    count = found.count  # type: ignore[attr-defined]
    return searcher.search(query, count, count=False).hits if count > len(found.hits) else found.hits


def values_of(searcher: tantivy.Searcher, found: Found, *fields: str) -> list[list[int]]:
    addresses = [address for _, address in found]
    return [cast(list[int], searcher.fast_field_values(field, addresses)) for field in fields]


def places_of(searcher: tantivy.Searcher, found: Found) -> tuple[Ids, Ids]:
    """The document and the access set of each."""
    documents, access_sets = np.array(values_of(searcher, found, "document", "access_set"), np.int64)
    return documents, access_sets
