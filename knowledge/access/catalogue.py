"""Each process's copy of a tenant's access sets and their rules, which catches up with SQL by revision.

It lets a scope judge tens of thousands of rules at once. It opens nothing: the gate asks SQL again.
"""

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
from cachetools import LRUCache
from django.db.models import QuerySet
from numpy.typing import NDArray

from accounts.prepared import Parameter, prepared
from knowledge.index.id_sets import Ids, IdSet
from knowledge.models import AccessSet, Document, KnowledgeBase, Rule, RuleEntry, Source

# Stands for a null id. As a principal, it matches everybody.
NONE = 0
_IDS_PER_QUERY = 5000
_MAX_RECENT_RULES = 500


def _columns(rows: Iterable[Iterable[Any]], width: int) -> Ids:
    flat = np.fromiter((value or NONE for row in rows for value in row), np.int64)
    return flat.reshape(-1, width).T.copy()


@prepared()
def _changed_sets() -> QuerySet[Any, Any]:
    rows = AccessSet.objects.filter(tenant=Parameter("tenant"), revision__gt=Parameter("after"))
    return rows.values_list("id", "base", "rule", "revision")


@prepared()
def _pending() -> QuerySet[Any, Any]:
    return (
        Document.objects.pending_access().filter(tenant=Parameter("tenant")).values_list("id", "access_set")
    )


@prepared("tenant")
def _leases() -> QuerySet[Any, Any]:
    return Source.objects.exclude(confirmed_until=None).values_list("id", "confirmed_until")


@dataclass(frozen=True)
class _Rules:
    """Entries lie in the order in which they are tried, gate after gate."""

    principals: Ids
    allows: NDArray[np.bool_]
    # For each entry its gate's number among all gates, and for each gate its rule.
    gates: Ids
    rule_of_gate: Ids
    # Each entry that expires, by its place, and when in Unix time.
    expiring: Ids
    ends: NDArray[np.float64]
    of_source: dict[UUID | None, Ids]

    def with_more(self, ids: list[int]) -> "_Rules":
        if not ids:
            return self
        batches = [ids[start : start + _IDS_PER_QUERY] for start in range(0, len(ids), _IDS_PER_QUERY)]
        parts, expiring, ends, size = [], [], [], len(self.principals)
        by_source: dict[UUID | None, list[int]] = {}
        for batch in batches:
            entries = RuleEntry.objects.filter(rule__in=batch).order_by("rule_id", "gate", "position")
            rows = list(entries.values_list("rule", "gate", "position", "principal", "allows", "until"))
            parts.append(_columns((row[:5] for row in rows), 5))
            for place, row in enumerate(rows, size):
                if row[5]:
                    expiring.append(place)
                    ends.append(row[5].timestamp())
            size += len(rows)
            for rule, source in Rule.objects.filter(id__in=batch).values_list("id", "source"):
                by_source.setdefault(source, []).append(rule)
        rules, _, positions, principals, allows = np.concatenate(parts, axis=1)
        opens_gate = positions == 0
        return _Rules(
            np.concatenate([self.principals, principals]),
            np.concatenate([self.allows, allows.astype(np.bool_)]),
            np.concatenate([self.gates, len(self.rule_of_gate) + np.cumsum(opens_gate) - 1]),
            np.concatenate([self.rule_of_gate, rules[opens_gate]]),
            np.concatenate([self.expiring, np.array(expiring, np.int64)]),
            np.concatenate([self.ends, ends]),
            self.of_source
            | {s: np.concatenate([self.of_source.get(s, _NO_IDS), more]) for s, more in by_source.items()},
        )

    @cached_property
    def known(self) -> IdSet:
        return IdSet(self.rule_of_gate)

    def refusing(self, principals: Collection[int], now: float) -> IdSet:
        matches = IdSet.of(principals).holds(self.principals)
        matches[self.expiring[self.ends <= now]] = False
        places = np.flatnonzero(matches)
        gates = self.gates[places]
        first = places[np.flatnonzero(np.diff(gates, prepend=-1))]
        is_passed = np.zeros(len(self.rule_of_gate), np.bool_)
        is_passed[self.gates[first]] = self.allows[first]
        return IdSet(self.rule_of_gate[~is_passed])


_NO_IDS = np.empty(0, np.int64)
_NO_RULES = _Rules(_NO_IDS, np.empty(0, np.bool_), _NO_IDS, _NO_IDS, _NO_IDS, np.empty(0), {})


@dataclass(frozen=True)
class Catalogue:
    revision: int
    epoch: int
    # A column for each set: its id, its base, its rule, and the revision at which it last came into use.
    sets: Ids
    # Most of them, and the latest few, so that a new one does not copy all the others.
    rules: _Rules
    recent: _Rules
    # In Unix time, until when each source's rules count.
    leases: dict[UUID, float]
    # The documents that the indexes hold under another set, and the set of each.
    pending: Ids

    def bases_since(self, revision: int) -> Ids:
        ids, bases, _, revisions = self.sets
        return ids[(bases == ids) & (revisions > revision)]

    def passed_by(self, principals: Collection[int], now: float) -> NDArray[np.bool_]:
        """For each set, whether its rule lets these principals through."""
        rules = self.sets[2]
        is_passed = rules == NONE
        for some in (self.rules, self.recent) if principals else ():
            if confirmed := [ids for source, ids in some.of_source.items() if self._lease(source) > now]:
                is_confirmed = IdSet(np.concatenate(confirmed)).holds(rules)
                is_passed |= is_confirmed & ~some.refusing(principals, now).holds(rules)
        return is_passed

    def next_expiry(self, now: float) -> float:
        later = [float(some.ends[some.ends > now].min(initial=np.inf)) for some in (self.rules, self.recent)]
        return min(later + [end for end in self.leases.values() if end > now])

    def _lease(self, source: UUID | None) -> float:
        return self.leases.get(source, 0) if source else 0

    def caught_up(self, base: KnowledgeBase) -> "Catalogue":
        changed = _columns(_changed_sets().rows(tenant=base.tenant_id, after=self.revision), 4)
        changed[1] = np.where(changed[1] == NONE, changed[0], changed[1])
        rules = np.unique(changed[2][changed[2] != NONE])
        new = rules[~self.rules.known.holds(rules) & ~self.recent.known.holds(rules)].tolist()
        if len(new) + len(self.recent.known) > _MAX_RECENT_RULES:
            settled, recent = self.rules.with_more([*self.recent.known, *new]), _NO_RULES
        else:
            settled, recent = self.rules, self.recent.with_more(new)
        is_replaced = IdSet(changed[0]).holds(self.sets[0])
        kept = self.sets[:, ~is_replaced] if is_replaced.any() else self.sets
        return replace(
            self,
            revision=base.access_revision,
            sets=np.concatenate([kept, changed], axis=1),
            rules=settled,
            recent=recent,
            leases={source: end.timestamp() for source, end in _leases().rows([base.tenant_id])},
            pending=_columns(_pending().rows(tenant=base.tenant_id), 2),
        )


_catalogues: LRUCache[UUID, Catalogue] = LRUCache(1024)
_lock = threading.Lock()


def catalogue_of(base: KnowledgeBase) -> Catalogue:
    """At least as new as `base`."""
    with _lock:
        known = _catalogues.get(base.tenant_id)
    if known is None or known.epoch != base.access_epoch:
        known = Catalogue(-1, base.access_epoch, _columns([], 4), _NO_RULES, _NO_RULES, {}, _columns([], 2))
    elif known.revision >= base.access_revision:
        return known
    fresh = known.caught_up(base)
    with _lock:
        _catalogues[base.tenant_id] = fresh
    return fresh
