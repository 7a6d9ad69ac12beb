"""Refusals in the audit trail. They cost the caller nothing, so only so many an hour are kept."""

import logging
import threading
from collections import Counter
from time import time
from typing import Any, Literal
from uuid import UUID

from django.db import DatabaseError

from accounts.models import ReadEvent

logger = logging.getLogger(__name__)

Kind = Literal["key", "delegation", "read", "change"]

# In each process.
PER_CALLER, PER_TENANT = 50, 2000


class _Hour:
    def __init__(self) -> None:
        self._lock, self._number = threading.Lock(), 0
        self._counts: Counter[object] = Counter()

    def room(self, tenant_id: UUID, caller: object) -> int:
        """How many rows may still be kept, this one included."""
        with self._lock:
            if self._number != (number := int(time() // 3600)):
                self._number, self._counts = number, Counter()
            left = min(PER_CALLER - self._counts[caller], PER_TENANT - self._counts[tenant_id])
            if left > 0:
                self._counts.update([tenant_id, caller])
            return left


_hour = _Hour()


def audit_refusal(kind: Kind, who: dict[str, Any], target: UUID | None = None, **detail: Any) -> None:
    """`who` is as `accounts.audit.who_is` gives it. A refusal stands whether or not it can be logged."""
    room = _hour.room(who["tenant_id"], (kind, who["user_id"], who.get("via_id")))
    if room <= 0:
        return
    if room == 1:
        detail["last_this_hour"] = True
    try:
        ReadEvent.objects.create(**who, action=f"refused.{kind}", target_id=target, detail=detail)
    except DatabaseError:
        logger.exception("A refusal could not be logged")
