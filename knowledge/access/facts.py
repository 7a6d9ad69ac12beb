"""Each process's copy of what filters ask of single documents: their metadata and their date.

It is made at a tenant's first such filter, and catches up with SQL by revision. It opens nothing: the gate asks SQL.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from uuid import UUID

import numpy as np
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from numpy.typing import NDArray

from accounts.prepared import Parameter, prepared
from knowledge.index.id_sets import Ids, IdSet
from knowledge.models import Document, KnowledgeBase

MetadataTest = Callable[[dict[str, Any]], bool]
Marks = NDArray[np.bool_]

# Texts that no document has any more may pile up to this many, beside one for each document.
_SPARE_TEXTS = 10_000


def _rows(documents: QuerySet[Document]) -> QuerySet[Document, Any]:
    texts = (Cast(name, TextField()) for name in ("metadata", "masked_fields"))
    return Document.objects.filter(tenant=Parameter("tenant"), id__in=documents.values("id")).values_list(
        "id", "access_set", "serving_version__created_at", *texts
    )


@prepared()
def _indexed_since() -> QuerySet[Document, Any]:
    return _rows(Document.objects.filter(index_revision__gt=Parameter("after")))


@prepared()
def _unindexed() -> QuerySet[Document, Any]:
    return _rows(Document.objects.filter(unindexed_changes__gt=0).exclude(serving_version=None))


def _pairs(key: str, value: Any) -> list[int]:
    """A hash for each value that the key has. As in Python, 1, 1.0 and true are the same."""

    def spelled(item: Any) -> str:
        is_whole = isinstance(item, int) or (isinstance(item, float) and item.is_integer())
        return json.dumps(int(item) if is_whole else item, sort_keys=True)

    return [hash((key, spelled(item))) for item in (value if isinstance(value, list) else [value])]


class _Texts:
    """Each distinct metadata once, as JSON, by number. It only grows, so a number keeps its meaning."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._texts: list[str] = []
        # Two rows: the hash of a key with a value, and the number of a text that has them.
        self._pairs = np.empty((2, 0), np.int64)

    def __len__(self) -> int:
        return len(self._texts)

    def numbers(self, texts: Iterable[str]) -> list[int]:
        numbers = [self._numbers.setdefault(text, len(self._numbers)) for text in texts]
        if new := list(islice(reversed(self._numbers), len(self._numbers) - len(self._texts)))[::-1]:
            pairs = (
                (pair, number)
                for number, text in enumerate(new, len(self._texts))
                for key, value in json.loads(text).items()
                for pair in _pairs(key, value)
            )
            self._pairs = np.concatenate([self._pairs, np.fromiter(pairs, np.dtype((np.int64, 2))).T], axis=1)
            self._texts += new
        return numbers

    def having(self, key: str, value: Any) -> IdSet:
        pairs, numbers = self._pairs
        return IdSet(numbers[np.isin(pairs, np.array(_pairs(key, value), np.int64))])

    def passing(self, test: MetadataTest, numbers: Ids) -> IdSet:
        return IdSet.of(n for n in np.unique(numbers).tolist() if test(json.loads(self._texts[n])))


@dataclass(frozen=True, eq=False)
class Facts:
    texts: _Texts = field(default_factory=_Texts)
    # A column for each document that has text: its id, its access set, its date in microseconds of Unix time,
    # and the numbers of its metadata as it is and as it is masked.
    columns: Ids = field(default_factory=lambda: np.empty((5, 0), np.int64))

    def with_rows(self, rows: Sequence[Sequence[Any]]) -> "Facts":
        if not rows:
            return self
        kept = self.columns[:, ~IdSet.of(row[0] for row in rows).holds(self.columns[0])]
        rows = [row for row in rows if row[2]]
        added = [
            *([row[at] for row in rows] for at in (0, 1)),
            [microseconds(row[2]) for row in rows],
            self.texts.numbers(row[3] for row in rows),
            self.texts.numbers(_masked(*row[3:]) for row in rows),
        ]
        return Facts(self.texts, np.concatenate([kept, np.array(added, np.int64)], axis=1))

    def by_metadata(
        self, marks: Marks, wanted: Mapping[str, Any], test: MetadataTest | None, *, unmask: bool
    ) -> Marks:
        """Metadata is compared as the reader sees it, so that a filter cannot probe a masked value."""
        numbers = self.columns[3 if unmask else 4]
        for key, value in wanted.items():
            marks = marks & self.texts.having(key, value).holds(numbers)
        return marks & self.texts.passing(test, numbers[marks]).holds(numbers) if test else marks


def microseconds(moment: Any) -> int:
    return round(moment.timestamp() * 1e6)


def _masked(metadata: str, masked_fields: str) -> str:
    masked = json.loads(masked_fields).get("metadata") if masked_fields != "{}" else None
    return metadata if masked is None else json.dumps(masked)


@dataclass
class _Copy:
    lock: threading.Lock = field(default_factory=threading.Lock)
    revision: int = -1
    epoch: int = 0
    indexed: Facts = field(default_factory=Facts)
    # The changes that have yet to be indexed, and the facts with them.
    unindexed: list[Any] | None = None
    current: Facts = field(default_factory=Facts)


_copies: defaultdict[UUID, _Copy] = defaultdict(_Copy)


def facts_of(tenant_id: UUID) -> Facts:
    """The same object for as long as nothing changes."""
    # In this order, so that a change which is indexed between the two is in one of them.
    unindexed = _unindexed().rows(tenant=tenant_id)
    base, copy = KnowledgeBase.of(tenant_id), _copies[tenant_id]
    with copy.lock:
        is_cluttered = len(copy.indexed.texts) > 3 * copy.indexed.columns.shape[1] + _SPARE_TEXTS
        # A change of masking raises the epoch, and holds before anything is indexed again.
        if base.access_epoch != copy.epoch or (is_cluttered and base.index_revision > copy.revision):
            copy.indexed, copy.revision, copy.epoch = Facts(), -1, base.access_epoch
        if (revision := base.index_revision) > copy.revision:
            changed = _indexed_since().rows(tenant=tenant_id, after=copy.revision)
            copy.indexed, copy.revision, copy.unindexed = copy.indexed.with_rows(changed), revision, None
        if unindexed != copy.unindexed:
            copy.current, copy.unindexed = copy.indexed.with_rows(unindexed), unindexed
        return copy.current
