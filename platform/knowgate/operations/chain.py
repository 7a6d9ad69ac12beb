"""The audit trail's hash chains: one per tenant and log, keyed so that SQL alone cannot forge one."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, router, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from accounts.actor import Actor
from accounts.levels import Capability
from accounts.models import ChangeEvent, ChangeSeal, ReadEvent, ReadSeal, Seal, Tenant

logger = logging.getLogger(__name__)

ROWS_PER_SEAL = 1000
_SEALS_PER_QUERY = 20
# Stored seals depend on this list and on `_rows_digest`. Neither may change.
_COLUMNS = ("id", "at", "action", "user_id", "key_id", "via_id", "target_id", "documents", "detail")
_LOGS: dict[str, tuple[Any, Any]] = {"changes": (ChangeEvent, ChangeSeal), "reads": (ReadEvent, ReadSeal)}


@dataclass
class ChainState:
    log: str
    sealed_rows: int = 0
    unsealed_rows: int = 0
    head: str | None = None
    problems: list[str] = field(default_factory=list)


def _plain(value: object) -> str:
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else str(value)


def _rows_digest(rows: Iterable[tuple[Any, ...]]) -> str:
    lines = sorted(json.dumps(row, sort_keys=True, default=_plain) for row in rows)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _signature(message: str, secret: str | None = None) -> str:
    return salted_hmac("knowgate.audit", message, secret, algorithm="sha256").hexdigest()


def _is_signed(message: str, signature: str) -> bool:
    secrets = (settings.SECRET_KEY, *settings.OLD_SECRET_KEYS)
    return any(constant_time_compare(_signature(message, secret), signature) for secret in secrets)


def _expiry_message(seal: Seal) -> str:
    return f"expired {seal.digest}"


@dataclass(frozen=True)
class Chain:
    tenant_id: UUID
    log: str

    @property
    def events(self) -> QuerySet[Any]:
        return _LOGS[self.log][0].objects.filter(tenant_id=self.tenant_id)

    @property
    def seals(self) -> QuerySet[Any]:
        return _LOGS[self.log][1].objects.filter(tenant_id=self.tenant_id).order_by("number")

    def _atomic(self) -> transaction.Atomic:
        return transaction.atomic(using=router.db_for_write(self.seals.model))

    def _message(self, seal: Seal) -> str:
        facts = (self.tenant_id, self.log, seal.number, seal.at, seal.rows, seal.rows_digest, seal.previous)
        return " ".join(map(_plain, facts))

    def seal(self) -> None:
        """Seal the rows that have no seal yet. A row that commits late goes into the next one."""
        while True:
            last = self.seals.last()
            rows = list(self.events.filter(seal=None).values_list(*_COLUMNS)[:ROWS_PER_SEAL])
            if not rows:
                return
            seal = self.seals.model(
                tenant_id=self.tenant_id,
                number=last.number + 1 if last else 1,
                at=timezone.now(),
                rows=len(rows),
                rows_digest=_rows_digest(rows),
                previous=last.digest if last else "",
            )
            seal.digest = _signature(self._message(seal))
            try:
                with self._atomic():
                    seal.save()
                    self.events.model.objects.filter(id__in=[row[0] for row in rows]).update(seal=seal.number)
            except IntegrityError:
                continue  # Another process took this number.
            # A copy outside the database is what shows that the end of a chain was cut off.
            facts = {"tenant": self.tenant_id, "log": self.log, "number": seal.number, "anchor": seal.digest}
            logger.info("audit sealed", extra={"fields": facts})
            if len(rows) < ROWS_PER_SEAL:
                return

    def expire(self, before: datetime) -> None:
        """Remove the oldest rows, by whole seals. The last of those stays, signed as the new start."""
        while oldest := list(self.seals.filter(expiry="")[:_SEALS_PER_QUERY]):
            last = None
            for seal in oldest:
                # A forged date must not get rows removed.
                if seal.at >= before or not _is_signed(self._message(seal), seal.digest):
                    break
                last = seal
            if last is None:
                return
            with self._atomic():
                self.events.filter(seal__range=(oldest[0].number, last.number)).delete()
                self.seals.filter(number__lt=last.number).delete()
                self.seals.filter(number=last.number).update(expiry=_signature(_expiry_message(last)))

    def check(self) -> ChainState:
        """Retention may move the chain's start during a check, which then begins again."""
        while True:
            start = self.seals.values_list("number", "expiry").first()
            state = self._checked()
            if not state.problems or start == self.seals.values_list("number", "expiry").first():
                return state

    def _checked(self) -> ChainState:
        state = ChainState(self.log, unsealed_rows=self.events.filter(seal=None).count())
        before, unsigned = None, []
        for seal, rows in self._seals_with_rows():
            if not _is_signed(self._message(seal), seal.digest):
                unsigned.append(seal.number)
            if before is None and seal.expiry:
                if rows or not _is_signed(_expiry_message(seal), seal.expiry):
                    state.problems.append(f"Rows up to seal {seal.number} were not removed by retention.")
            else:
                if seal.previous != (before.digest if before else ""):
                    state.problems.append(f"A seal is missing before seal {seal.number}.")
                if _rows_digest(rows) != seal.rows_digest:
                    state.problems.append(
                        f"Rows under seal {seal.number} ({seal.at:%Y-%m-%d %H:%M} UTC) were altered: "
                        f"{seal.rows} were sealed, {len(rows)} are there."
                    )
            before, state.head = seal, seal.digest
            state.sealed_rows += len(rows)
        if unsigned:
            state.problems.append(
                f"Seals that were altered, or signed with another secret key: {len(unsigned):,}, from seal "
                f"{unsigned[0]}. If the key was changed, list the old one in KNOWGATE_OLD_SECRET_KEYS."
            )
        its_seal = Exists(self.seals.filter(number=OuterRef("seal")))
        if strays := self.events.exclude(seal=None).exclude(its_seal).count():
            state.problems.append(f"Rows that name a seal which does not exist: {strays:,}.")
        return state

    def _seals_with_rows(self) -> Iterator[tuple[Seal, list[tuple[Any, ...]]]]:
        seals = list(self.seals[:_SEALS_PER_QUERY])
        while seals:
            rows = defaultdict(list)
            covered = self.events.filter(seal__in=[seal.number for seal in seals])
            for number, *row in covered.values_list("seal", *_COLUMNS):
                rows[number].append(tuple(row))
            yield from ((seal, rows[seal.number]) for seal in seals)
            seals = list(self.seals.filter(number__gt=seals[-1].number)[:_SEALS_PER_QUERY])


def chains_of(tenant_id: UUID) -> list[Chain]:
    return [Chain(tenant_id, log) for log in _LOGS]


def seal_all() -> None:
    for tenant_id in Tenant.objects.filter(listed=True).values_list("id", flat=True):
        for chain in chains_of(tenant_id):
            chain.seal()


def anchors_missing(tenant_ids: Collection[UUID], anchors: Iterable[str]) -> list[str]:
    """Of digests that were noted down earlier, those that no chain of these tenants has."""
    chains = [chain for tenant_id in tenant_ids for chain in chains_of(tenant_id)]
    return [anchor for anchor in anchors if not any(c.seals.filter(digest=anchor).exists() for c in chains)]


def chains_check(*, actor: Actor) -> list[ChainState]:
    actor.require(Capability.AUDIT)
    return [chain.check() for chain in chains_of(actor.tenant_id)]
