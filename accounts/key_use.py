"""When each key was last used, to within a few minutes, so that few requests have to write it down."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from time import monotonic
from uuid import UUID

from django.db import OperationalError
from django.utils import timezone

from accounts.models import ApiKey, KeyUse

PRECISION_SECONDS = 300
_MOST_REMEMBERED = 10_000
_noted: dict[UUID, float] = {}


def key_use_note(key: ApiKey) -> None:
    now = monotonic()
    if now - _noted.get(key.id, -PRECISION_SECONDS) < PRECISION_SECONDS:
        return
    if len(_noted) >= _MOST_REMEMBERED:
        _noted.clear()
    _noted[key.id] = now
    use = KeyUse(key_id=key.id, tenant_id=key.user.tenant_id, at=timezone.now())
    # A full disk must not refuse a request that needs none.
    with suppress(OperationalError):
        KeyUse.objects.bulk_create(
            [use], update_conflicts=True, unique_fields=["key_id"], update_fields=["at"]
        )


def last_uses(keys: Iterable[ApiKey]) -> dict[UUID, datetime]:
    return dict(KeyUse.objects.filter(key_id__in=[key.id for key in keys]).values_list("key_id", "at"))
