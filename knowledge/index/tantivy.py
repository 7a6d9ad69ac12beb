"""The embedded keyword index: one Tantivy index per tenant."""

import math
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, cast
from uuid import UUID
from weakref import WeakKeyDictionary

import numpy as np
import tantivy
from cachetools import LRUCache
from django.conf import settings
from filelock import FileLock
from numpy.typing import NDArray
from tantivy import Occur, Query

from knowledge.index.analyzer import idf
from knowledge.index.id_sets import Ids, IdSet
from knowledge.index.protocols import EngineUnavailable, Hit, Holding, IndexDamaged, IndexedDocument, Scope
from knowledge.index.tantivy_files import FileState, files_of, require_checksum, segments_in, states_of

WRITER_HEAP_BYTES = 64_000_000
# From this share of the passages on, a scope is first tried as a check on the unfiltered best.
BROAD_SHARE = 0.2
# Filtering by this many sets takes longer than looking far down the unfiltered best.
MANY_SETS, SHARE_WITH_MANY_SETS = 300, 0.02
# For a tenant, in pairs of a term and an access set, of 16 bytes each.
REMEMBERED_COUNTS = 4_000_000
# Up to this many documents that a scope names by id are counted as corrections to its sets' counts.
FEW_DOCUMENTS = 1000
# A set of terms is compiled for each search, which takes longer than this many clauses.
FEW_CLAUSES = 100
# Of a scope that are expected to hold a term, for it to be looked for there and not counted for all readers.
FEW_PASSAGES = 30
# Skipping to one passage takes about as long as going through this many.
POSTINGS_PER_STEP, MOST_NESTED = 4, 32
# A score has 24 exact bits.
TERMS_PER_SCORE = 20
# In sets and documents that they name.
REMEMBERED_FILTERS = 200_000
LOOK_EVERY_SECONDS = 0.1

_UNREADABLE = (FileNotFoundError, ValueError, KeyError, TypeError)

SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
    .add_integer_field("passage", fast=True)
    .add_integer_field("document", indexed=True, fast=True)
    .add_integer_field("access_set", indexed=True, fast=True)
    .build()
)


@dataclass
class _Snapshot:
    stamp: tuple[int, int]
    searcher: tantivy.Searcher
    # As Tantivy's own statistics count them, deleted ones included.
    passages: int
    counts: "_Counts"
    sizes: WeakKeyDictionary[Scope, int]
    files: list[Path]
    states: list[FileState]
    looked_at: float

    def is_untouched(self) -> bool:
        """The files are mapped into memory, where reading one that was cut short would end the process."""
        if time.monotonic() > self.looked_at + LOOK_EVERY_SECONDS:
            try:
                if states_of(self.files) != self.states:
                    return False
            except FileNotFoundError:
                return False
            self.looked_at = time.monotonic()
        return True


@contextmanager
def _as_unavailable(kind: type[EngineUnavailable] = IndexDamaged) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if isinstance(error, _UNREADABLE) or type(error).__name__ == "PanicException":
            raise kind(f"The keyword index cannot be used: {error}") from error
        if isinstance(error, OSError):
            raise EngineUnavailable(f"The keyword index cannot be used: {error}") from error
        raise


class TantivyIndex:
    def __init__(self) -> None:
        self._snapshots: dict[UUID, _Snapshot] = {}
        self._filters: LRUCache[Scope, tuple[Query, int]] = LRUCache(REMEMBERED_FILTERS, itemgetter(1))
        self._filtering = threading.Lock()
        self._sound: dict[UUID, set[FileState]] = {}

    def folder(self, tenant: UUID) -> Path:
        return Path(settings.INDEX_DIR, str(tenant))

    @_as_unavailable(EngineUnavailable)
    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        folder = self.folder(tenant)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            index = tantivy.Index(SCHEMA, str(folder))
            index.config_reader(reload_policy="manual")
            writer = index.writer(WRITER_HEAP_BYTES, num_threads=1)
            try:
                writer.delete_documents_by_query(_any_of("document", [document.id for document in documents]))
                for document in documents:
                    for passage in document.passages:
                        row = tantivy.Document()
                        row.add_text("terms", " ".join(passage.terms))
                        row.add_integer("passage", passage.id)
                        row.add_integer("document", document.id)
                        row.add_integer("access_set", document.access_set)
                        writer.add_document(row)
                writer.commit()
            finally:
                writer.wait_merging_threads()

    @_as_unavailable()
    def is_empty(self, tenant: UUID) -> bool:
        snapshot = self._snapshot(tenant)
        return snapshot is None or not snapshot.searcher.num_docs

    @_as_unavailable(EngineUnavailable)
    def drop_if_corrupt(self, tenant: UUID) -> bool:
        if not (folder := self.folder(tenant)).exists():
            return False
        with FileLock(f"{folder}.lock"):
            try:
                if (folder / "meta.json").exists():
                    with _as_unavailable():
                        states = set(states_of(files_of(folder, segments_in(folder))))
                        for state in states - self._sound.get(tenant, set()):
                            require_checksum(state)
                        self._sound[tenant] = states
                        tantivy.Index.open(str(folder))
            except IndexDamaged:
                self.drop(tenant)
                return True
        return False

    def document_ids(self, tenant: UUID) -> set[int]:
        return {holding.document for holding in self.holdings(tenant)}

    @_as_unavailable()
    def holdings(self, tenant: UUID) -> set[Holding]:
        snapshot = self._snapshot(tenant)
        if snapshot is None:
            return set()
        hits = snapshot.searcher.search(Query.all_query(), snapshot.passages + 1, count=False).hits
        addresses = [address for _, address in hits]
        fields = ("document", "access_set", "passage")
        return set(map(Holding, *(_values(snapshot, field, addresses) for field in fields)))

    def drop(self, tenant: UUID) -> None:
        shutil.rmtree(self.folder(tenant), ignore_errors=True)
        self._snapshots.pop(tenant, None)
        self._sound.pop(tenant, None)

    @_as_unavailable()
    def match(self, scope: Scope, terms: Mapping[str, float], limit: int) -> list[Hit]:
        snapshot = self._snapshot(scope.tenant)
        if snapshot is None or scope.is_empty or not terms:
            return []
        holding = {term: count for term in terms if (count := snapshot.searcher.doc_freq("terms", term))}
        # Each boost cancels the index's own IDF.
        clauses = [
            (Occur.Should, Query.boost_query(_term(term), terms[term] / idf(snapshot.passages, count)))
            for term, count in holding.items()
        ]
        words = Query.boolean_query(clauses)
        # Tantivy skips whole blocks of poor matches only in a query without a filter.
        is_long = len(scope.access_sets) + len(scope.included) > MANY_SETS
        least_share = SHARE_WITH_MANY_SETS if is_long else BROAD_SHARE
        if (share := self._share(snapshot, scope)) >= least_share:
            depth = math.ceil(limit * (1.5 / share - 0.5))
            found = snapshot.searcher.search(words, depth, count=False).hits
            allowed = np.flatnonzero(scope.allows_each(*_places(snapshot.searcher, found)))
            if len(allowed) >= limit or len(found) < depth:
                return _hits(snapshot, [found[at] for at in allowed[:limit]])
        steps = self._size(snapshot, scope) * len(clauses)
        if len(clauses) <= MOST_NESTED and steps * POSTINGS_PER_STEP < sum(holding.values()):
            # Nested, each term skips to the scope's passages. Side by side, they go through all of their own.
            query = self._filter(scope)
            for clause in clauses:
                query = Query.boolean_query([(Occur.Must, query), clause])
        else:
            query = self._within(scope, words)
        found = snapshot.searcher.search(query, limit, count=False).hits
        return _hits(snapshot, [hit for hit in found if hit[0] > 0])

    def _share(self, snapshot: _Snapshot, scope: Scope) -> float:
        return self._size(snapshot, scope) / max(snapshot.passages, 1)

    def _size(self, snapshot: _Snapshot, scope: Scope) -> int:
        if scope not in snapshot.sizes:
            snapshot.sizes[scope] = self._holding(snapshot, scope, [None])[0]
        return snapshot.sizes[scope]

    @_as_unavailable()
    def term_counts(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        snapshot = self._snapshot(scope.tenant)
        if snapshot is None:
            return 0, dict.fromkeys(terms, 0)
        holding = {term: snapshot.searcher.doc_freq("terms", term) for term in terms}
        size = self._size(snapshot, scope) if scope.private_statistics else snapshot.passages
        if size < snapshot.passages:
            known = {term: count for term, count in holding.items() if count}
            if len(scope.access_sets) + len(scope.named) <= FEW_CLAUSES:
                seldom = [
                    term
                    for term, count in known.items()
                    if count * size <= FEW_PASSAGES * snapshot.passages and term not in snapshot.counts
                ]
                holding |= self._listed(snapshot, scope, seldom)
                known = {term: count for term, count in known.items() if term not in seldom}
            holding |= zip(known, self._holding(snapshot, scope, list(known)), strict=True)
        return size, holding

    def _listed(self, snapshot: _Snapshot, scope: Scope, terms: Sequence[str]) -> dict[str, int]:
        """For terms that few passages in scope hold, one search is quicker than counting each in every set."""
        counts: dict[str, int] = {}
        for start in range(0, len(terms), TERMS_PER_SCORE):
            some = terms[start : start + TERMS_PER_SCORE]
            query = self._within(scope, Query.boolean_query(_bits(some)))
            scores = Counter(round(score) for score, _ in _all_hits(snapshot.searcher, query, 100))
            counts |= {
                term: sum(n for bits, n in scores.items() if bits >> at & 1) for at, term in enumerate(some)
            }
        return counts

    def _holding(self, snapshot: _Snapshot, scope: Scope, terms: Sequence[str | None]) -> list[int]:
        """How many passages in scope hold each term. For None, how many there are."""
        named = scope.named
        if len(named) > FEW_DOCUMENTS or not scope.access_sets:
            found = (
                snapshot.searcher.search(self._within(scope, _term(term)), 1, count=True) for term in terms
            )
            return [int(each.count) for each in found]  # type: ignore[attr-defined]
        in_scope = IdSet.of(scope.access_sets)
        totals = [
            int(counts @ in_scope.holds(sets)) for sets, counts in map(snapshot.counts.by_access_set, terms)
        ]
        if named:
            # Only those count for which the scope says something else than their set in the index does.
            documents, access_sets = snapshot.counts.in_documents(frozenset(named))
            corrections = scope.allows_each(documents, access_sets).astype(np.int64) - in_scope.holds(
                access_sets
            )
            differing = dict(
                zip(documents[corrections != 0].tolist(), corrections[corrections != 0].tolist(), strict=True)
            )
            for start in range(0, len(terms) if differing else 0, TERMS_PER_SCORE):
                some = terms[start : start + TERMS_PER_SCORE]
                for document, bits in _terms_held(snapshot.searcher, some, differing):
                    for at in range(len(some)):
                        totals[start + at] += differing[document] * (bits >> at & 1)
        return totals

    def _within(self, scope: Scope, query: Query) -> Query:
        return Query.boolean_query([(Occur.Must, query), (Occur.Must, self._filter(scope))])

    def _filter(self, scope: Scope) -> Query:
        with self._filtering:
            allowed, _ = self._filters.get(scope, (None, 0))
        if allowed is None:
            allowed = _any_of("access_set", scope.access_sets)
            if scope.excluded:
                allowed = allowed.and_must_not_match(_any_of("document", scope.excluded))
            if scope.included:
                allowed = Query.boolean_query(
                    [(Occur.Should, allowed), (Occur.Should, _any_of("document", scope.included))]
                )
            allowed = Query.const_score_query(allowed, 0.0)
            size = min(len(scope.access_sets) + len(scope.named) + 100, REMEMBERED_FILTERS)
            with self._filtering:
                self._filters[scope] = allowed, size
        return allowed

    def _snapshot(self, tenant: UUID) -> _Snapshot | None:
        """The last commit by any process. Tantivy's own watcher would show it a few hundred milliseconds late."""
        meta = _catalogue(settings.INDEX_DIR, tenant)
        try:
            status = meta.stat()
        except FileNotFoundError:
            return None
        stamp = (status.st_ino, status.st_mtime_ns)
        snapshot = self._snapshots.get(tenant)
        if snapshot is None or snapshot.stamp != stamp or not snapshot.is_untouched():
            try:
                snapshot = _opened(meta.parent, stamp, check=snapshot is not None and snapshot.stamp == stamp)
            except _UNREADABLE:
                if (meta.stat().st_ino, meta.stat().st_mtime_ns) == stamp:
                    raise
                return self._snapshot(tenant)  # A writer merged the files away meanwhile.
            self._snapshots[tenant] = snapshot
        return snapshot


@lru_cache(maxsize=1024)
def _catalogue(root: Path, tenant: UUID) -> Path:
    return Path(root, str(tenant), "meta.json")


def _opened(folder: Path, stamp: tuple[int, int], *, check: bool) -> _Snapshot:
    segments = segments_in(folder)
    states = states_of(files := files_of(folder, segments))
    for state in states if check else ():
        require_checksum(state)
    index = tantivy.Index.open(str(folder))
    index.config_reader(reload_policy="manual")
    searcher, passages = index.searcher(), sum(segment["max_doc"] for segment in segments)
    return _Snapshot(
        stamp, searcher, passages, _Counts(searcher), WeakKeyDictionary(), files, states, time.monotonic()
    )


class _Counts:
    """Where a term occurs, or with None where any passage is. All readers share the answers."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self._lock = threading.Lock()
        self._known: LRUCache[object, NDArray[Any]] = LRUCache(
            REMEMBERED_COUNTS, lambda columns: min(columns.shape[1] + 50, REMEMBERED_COUNTS)
        )

    def __contains__(self, term: str) -> bool:
        return term in self._known

    def by_access_set(self, term: str | None) -> NDArray[Any]:
        """Two rows: sets, which may repeat, and how many passages of each."""
        return self._remembered(term, lambda: self._count(term))

    def in_documents(self, documents: frozenset[int]) -> NDArray[Any]:
        """Two rows, with a column for each passage: its document, and the set that the index holds."""

        def find() -> NDArray[Any]:
            among = _any_of("document", documents)
            return np.stack(_places(self._searcher, _all_hits(self._searcher, among, len(documents))))

        return self._remembered(documents, find)

    def _count(self, term: str | None) -> NDArray[Any]:
        searcher = self._searcher
        holding = searcher.num_docs if term is None else searcher.doc_freq("terms", term)
        # Listing a passage is cheaper than reporting a set.
        if term is not None and holding < self.by_access_set(None).shape[1]:
            found = searcher.search(_term(term), holding or 1, count=False).hits
            access_sets = searcher.fast_field_values("access_set", [address for _, address in found])
            return np.array([access_sets, [1] * len(found)], np.int64)
        by_set = {"sets": {"terms": {"field": "access_set", "size": max(holding, 1)}}}
        buckets = searcher.aggregate(_term(term), by_set)["sets"]["buckets"]
        return np.array([[bucket[name] for bucket in buckets] for name in ("key", "doc_count")], np.int64)

    def _remembered(self, key: object, find: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        with self._lock:
            columns = self._known.get(key)
        if columns is None:
            columns = find()
            with self._lock:
                self._known[key] = columns
        return columns


def _all_hits(
    searcher: tantivy.Searcher, query: Query, documents: int
) -> list[tuple[Any, tantivy.DocAddress]]:
    found = searcher.search(query, 4 * documents)
    count = found.count  # type: ignore[attr-defined]
    return searcher.search(query, count, count=False).hits if count > len(found.hits) else found.hits


def _bits(terms: Sequence[str | None]) -> list[tuple[Occur, Query]]:
    return [(Occur.Should, Query.const_score_query(_term(term), 2.0**at)) for at, term in enumerate(terms)]


def _terms_held(
    searcher: tantivy.Searcher, terms: Sequence[str | None], documents: Collection[int]
) -> Iterator[tuple[int, int]]:
    """For each passage of these documents, its document and a bit for each term, read from its score."""
    among = Query.const_score_query(_any_of("document", documents), 0.0)
    found = _all_hits(searcher, Query.boolean_query([(Occur.Must, among), *_bits(terms)]), len(documents))
    return zip(_places(searcher, found)[0].tolist(), (round(score) for score, _ in found), strict=True)


def _places(searcher: tantivy.Searcher, found: list[tuple[Any, tantivy.DocAddress]]) -> tuple[Ids, Ids]:
    """The document and the access set of each."""
    addresses = [address for _, address in found]
    documents, access_sets = (
        np.array(searcher.fast_field_values(field, addresses), np.int64)
        for field in ("document", "access_set")
    )
    return documents, access_sets


def _hits(snapshot: _Snapshot, found: list[tuple[Any, tantivy.DocAddress]]) -> list[Hit]:
    addresses = [address for _, address in found]
    passages, documents = (_values(snapshot, field, addresses) for field in ("passage", "document"))
    return list(map(Hit, passages, documents, (score for score, _ in found)))


def _term(term: str | None) -> Query:
    return Query.all_query() if term is None else Query.term_query(SCHEMA, "terms", term, index_option="freq")


def _any_of(field: str, values: Collection[int]) -> Query:
    if 0 < len(values) <= FEW_CLAUSES:
        return Query.boolean_query(
            [(Occur.Should, Query.term_query(SCHEMA, field, value)) for value in values]
        )
    return Query.term_set_query(SCHEMA, field, list(values))


def _values(snapshot: _Snapshot, field: str, addresses: list[tantivy.DocAddress]) -> list[int]:
    return cast(list[int], snapshot.searcher.fast_field_values(field, addresses))
