"""Rate limits: a bucket for each caller that holds a minute's requests and refills evenly.

With Redis, every machine draws on the same buckets. Otherwise each is a small file, which this machine's processes
share without waiting for the database's writer. Where neither can be used, each process counts for itself.
"""

import logging
import math
import os
import time
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any, cast

from django.conf import settings
from django.core.files import locks
from django.utils import timezone
from pyrate_limiter import GCRA, Decision, Duration, InMemoryStateStore, Rate, RedisStateStore

from accounts.errors import LimitReached
from knowledge.index.breaker import Breaker

logger = logging.getLogger(__name__)

_BUCKET = GCRA()
_EDIT = os.O_RDWR | os.O_CREAT
_redis_breaker = Breaker(is_outage=lambda error: True)
_in_memory: defaultdict[str, InMemoryStateStore] = defaultdict(InMemoryStateStore)


def spend(name: str, per_minute: int) -> None:
    """Count one request, or raise `LimitReached`. A refused request costs nothing, and 0 is no limit."""
    if not per_minute:
        return
    decision = _decide(name, [Rate(per_minute, Duration.MINUTE)], int(time.time() * 1000))
    if not decision.allowed:
        seconds = math.ceil((decision.retry_after_ms or 1) / 1000)
        raise LimitReached(
            f"The limit is {per_minute:,} requests a minute. Try again in {seconds} s.",
            limit=per_minute,
            ends_at=timezone.now() + timedelta(seconds=seconds),
        )


def _decide(name: str, rates: list[Rate], now: int) -> Decision:
    if settings.BROKER_URL:
        from redis import RedisError

        with suppress(RedisError), _redis_breaker.guard():
            store = RedisStateStore(_redis(settings.BROKER_URL), f"knowgate:rate:{name}")
            return cast(Decision, store.check(_BUCKET, rates, now, 1))
    try:
        return _take_from_file(name, rates, now)
    except OSError:
        if not _in_memory:
            logger.exception("Each process now counts its own rate limits: their folder cannot be used")
        return _in_memory[name].check(_BUCKET, rates, now, 1)


@cache
def _redis(url: str) -> Any:
    from redis import Redis

    return Redis.from_url(url, socket_connect_timeout=0.5, socket_timeout=0.5)


def _take_from_file(name: str, rates: list[Rate], now: int) -> Decision:
    """The file holds one number: the microsecond at which the bucket will be full again."""
    settings.RATE_LIMIT_DIR.mkdir(exist_ok=True)
    with os.fdopen(os.open(settings.RATE_LIMIT_DIR / name, _EDIT, 0o600), "r+b", buffering=0) as file:
        locks.lock(file, locks.LOCK_EX)  # until it is closed
        full_at = int.from_bytes(file.read(8))
        # One that is over two minutes away is damaged, or was written before the clock was set back.
        is_sane = full_at <= (now + 2 * int(Duration.MINUTE)) * 1000
        state, decision = _BUCKET.step(rates, (full_at if is_sane else 0,), now, 1)
        file.seek(0)
        file.write(int(state[0]).to_bytes(8))
    return decision
