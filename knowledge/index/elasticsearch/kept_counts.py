"""Term counts that the server has given, kept until the tenant's index changes."""

import threading
from collections.abc import Callable, Collection
from uuid import UUID
from weakref import ref

from cachetools import TTLCache

from knowledge.index.protocols import Scope

KEPT_TERMS = 100_000
# A merge changes the server's own figures a little, and no revision tells of it.
KEPT_SECONDS = 300

Counted = tuple[int, dict[str, int]]


class KeptCounts:
    def __init__(self) -> None:
        self._revisions: dict[UUID, int] = {}
        # With None for a term, the number of passages.
        self._counts: TTLCache[tuple[object, str | None], int] = TTLCache(KEPT_TERMS, KEPT_SECONDS)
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
            total = self._counts.get((where, None))
            known = {term: held for term in terms if (held := self._counts.get((where, term))) is not None}
        if total is None or len(known) < len(terms):
            total, new = count([term for term in terms if term not in known])
            known |= new
            # An index that holds nothing may be a lost one, which the next search should see mended.
            if total:
                with self._lock:
                    self._counts.update({(where, term): held for term, held in (*new.items(), (None, total))})
        return total, known
