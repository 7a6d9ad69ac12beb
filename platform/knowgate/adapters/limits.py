"""Rate limits: a bucket for each caller that holds a minute's requests and refills evenly.

The buckets are in a small SQLite file of their own, so every process on the machine shares them, and
none waits for the main database's writer.
"""

import logging
import math
import sqlite3
import threading
import time
from functools import cache
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from accounts.errors import ServiceError

logger = logging.getLogger(__name__)

_SECOND = 1_000_000_000
_MINUTE = 60 * _SECOND
# A bucket is one number, the time at which it will be full again, so one statement tests and takes.
# One that is over two minutes away was written before the clock was set back, and starts afresh.
_TAKE = """
    INSERT INTO buckets VALUES (:name, :now + :cost)
    ON CONFLICT (name) DO UPDATE
    SET full_at = :cost + CASE WHEN full_at BETWEEN :now AND :now + :minute THEN full_at ELSE :now END
    WHERE full_at + :cost <= :now + :minute OR full_at > :now + 2 * :minute
"""
# Threads queue here, because SQLite makes those that find the file busy sleep for a millisecond or more.
_turn = threading.Lock()


class RateLimited(ServiceError):
    status = 429
    code = "rate_limited"


@cache
def _buckets(path: Path) -> sqlite3.Connection:
    buckets = sqlite3.connect(path, timeout=2, isolation_level=None, check_same_thread=False)
    # Switching to WAL does not wait for a busy file.
    with FileLock(f"{path}.lock"):
        buckets.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
            "CREATE TABLE IF NOT EXISTS buckets (name TEXT PRIMARY KEY, full_at INTEGER) WITHOUT ROWID"
        )
    return buckets


def spend(name: str, per_minute: int) -> None:
    """Count one request, or raise `RateLimited`. A refused request costs nothing, and 0 is no limit."""
    if not per_minute:
        return
    cost = _MINUTE // per_minute
    try:
        with _turn:
            buckets, now = _buckets(settings.RATE_LIMIT_FILE), time.time_ns()
            if buckets.execute(_TAKE, {"name": name, "now": now, "cost": cost, "minute": _MINUTE}).rowcount:
                return
            [(full_at,)] = buckets.execute("SELECT full_at FROM buckets WHERE name = ?", [name])
    except (sqlite3.Error, OSError):
        # A limit guards capacity, not access, so its failure must not stop the service.
        logger.exception("Rate limits are not being applied: %s cannot be used", settings.RATE_LIMIT_FILE)
        return
    seconds = max(math.ceil((full_at + cost - _MINUTE - now) / _SECOND), 1)
    raise RateLimited(
        f"The limit is {per_minute:,} requests a minute. Try again in {seconds} s.", retry_after=seconds
    )
