"""Term counts that the server has given, kept until the tenant's index changes."""

import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from uuid import UUID
from weakref import ref

from cachetools import LRUCache

from knowledge.index.protocols import Scope

KEPT_TERMS = 100_000
# A merge changes the server's own figures a little, and no revision tells of it.
KEPT_SECONDS = 300
# More at once are the spellings that a typo may stand for. Those that no passage has are not worth keeping.
MOST_ABSENT = 100

Counted = tuple[int, dict[str, int]]


@dataclass
class _Kept:
    total: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    since: float = field(default_factory=time.monotonic)


class KeptCounts:
    def __init__(self) -> None:
        self._revisions: dict[UUID, int] = {}
        self._kept: LRUCache[object, _Kept] = LRUCache(
            KEPT_TERMS, lambda kept: min(len(kept.counts) + 10, KEPT_TERMS)
        )
        self._lock = threading.Lock()

    def follow(self, tenant: UUID, revision: int) -> None:
        self._revisions[tenant] = revision

    def of(
        self,
        tenant: UUID,
        scope: Scope | None,
        terms: Collection[str],
        count: Callable[[Collection[str]], Counted],
    ) -> Counted:
        """Of the whole index, or of a scope. Nothing is kept for a tenant whose revision is not known."""
        if (revision := self._revisions.get(tenant)) is None:
            return count(terms)
        # Weakly, because a scope can be large.
        where = (tenant.int, revision, scope and ref(scope))
        with self._lock:
            kept = self._kept.get(where)
        if not kept or kept.since + KEPT_SECONDS < time.monotonic() or len(kept.counts) >= KEPT_TERMS:
            kept = _Kept()
        total, known = kept.total, {term: kept.counts[term] for term in terms if term in kept.counts}
        if not total or len(known) < len(terms):
            total, new = count([term for term in terms if term not in known])
            known |= new
            # An index that holds nothing may be a lost one, which the next search should see mended.
            if total:
                with self._lock:
                    kept.total = total
                    kept.counts |= {
                        term: held for term, held in new.items() if held or len(new) <= MOST_ABSENT
                    }
                    self._kept[where] = kept
        return total, known
