"""The embedded keyword index: one Tantivy index per tenant."""

import math
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from uuid import UUID

import numpy as np
import tantivy
from django.conf import settings
from filelock import FileLock
from tantivy import Occur, Query

from knowledge.index.analyzer import idf
from knowledge.index.protocols import EngineUnavailable, Hit, Holding, IndexDamaged, IndexedDocument, Scope
from knowledge.index.tantivy_counts import Counts
from knowledge.index.tantivy_files import FileState, files_of, require_checksum, segments_in, states_of
from knowledge.index.tantivy_queries import (
    SCHEMA,
    Found,
    any_of,
    having,
    places_of,
    values_of,
    within,
)

WRITER_HEAP_BYTES = 64_000_000
# From this share of the passages on, a scope is first tried as a check on the unfiltered best.
BROAD_SHARE = 0.2
# Filtering by this many sets takes longer than looking far down the unfiltered best.
MANY_SETS, SHARE_WITH_MANY_SETS = 100, 0.02
# Skipping to one passage takes about as long as going through this many.
POSTINGS_PER_STEP, MOST_NESTED = 4, 32
LOOK_EVERY_SECONDS = 0.1

_UNREADABLE = (FileNotFoundError, ValueError, KeyError, TypeError)


@dataclass
class _Snapshot:
    stamp: tuple[int, int]
    searcher: tantivy.Searcher
    # As Tantivy's own statistics count them, deleted ones included.
    passages: int
    counts: Counts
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
                writer.delete_documents_by_query(any_of("document", [document.id for document in documents]))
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
        return set(map(Holding, *values_of(snapshot.searcher, hits, "document", "access_set", "passage")))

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
            (Occur.Should, Query.boost_query(having(term), terms[term] / idf(snapshot.passages, count)))
            for term, count in holding.items()
        ]
        size = snapshot.counts.size(scope)
        # Tantivy skips whole blocks of poor matches only in a query without a filter.
        is_long = len(scope.access_sets) + len(scope.included) > MANY_SETS
        if (share := size / max(snapshot.passages, 1)) >= (SHARE_WITH_MANY_SETS if is_long else BROAD_SHARE):
            depth = math.ceil(limit * (1.5 / share - 0.5))
            found = snapshot.searcher.search(Query.boolean_query(clauses), depth, count=False).hits
            allowed = np.flatnonzero(scope.allows_each(*places_of(snapshot.searcher, found)))
            if len(allowed) >= limit or len(found) < depth:
                return _hits(snapshot, [found[at] for at in allowed[:limit].tolist()])
        if len(clauses) <= MOST_NESTED and size * len(clauses) * POSTINGS_PER_STEP < sum(holding.values()):
            # Nested, each term skips to the scope's passages. Side by side, they go through all of their own.
            words = Query.const_score_query(Query.all_query(), 0.0)
            for clause in clauses:
                words = Query.boolean_query([(Occur.Must, words), clause])
        else:
            words = Query.boolean_query(clauses)
        found = snapshot.searcher.search(within(scope, words), limit, count=False).hits
        return _hits(snapshot, [hit for hit in found if hit[0] > 0])

    @_as_unavailable()
    def term_counts(self, scope: Scope, terms: Collection[str]) -> tuple[int, dict[str, int]]:
        snapshot = self._snapshot(scope.tenant)
        return snapshot.counts.of(scope, terms) if snapshot else (0, dict.fromkeys(terms, 0))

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
    return _Snapshot(stamp, searcher, passages, Counts(searcher, passages), files, states, time.monotonic())


def _hits(snapshot: _Snapshot, found: Found) -> list[Hit]:
    passages, documents = values_of(snapshot.searcher, found, "passage", "document")
    return list(map(Hit, passages, documents, [score for score, _ in found]))
