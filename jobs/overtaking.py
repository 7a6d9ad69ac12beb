"""A long write that must be whole cannot pause for a revocation. So it is undone, and starts again after it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from django.core.files import locks
from django.db import connection, transaction

from jobs.short_writes import is_waited_in, let_others_write, queue_of

Item = TypeVar("Item")
Result = TypeVar("Result")

# After this a long write finishes, however many urgent ones keep coming.
PATIENCE_SECONDS = 10

# An urgent write shows itself by a shared lock: on this file beside SQLite's, or on this number in PostgreSQL.
_QUEUE, _NUMBER = "urgent", 0x6B6E6F77
# The second in a row's queue is blocked by the first, and not by the holder.
_BLOCKED_HERE = """
    WITH RECURSIVE chain (pid) AS (
        SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND pid <> pg_backend_pid()
        UNION SELECT unnest(pg_blocking_pids(pid)) FROM chain
    )
    SELECT 1 FROM chain WHERE pid = pg_backend_pid()
"""


class _Overtaken(Exception):
    pass


@contextmanager
def urgent_transaction(*, when: bool = True) -> Iterator[None]:
    """For what may take access away. Inside another transaction, it is as urgent as that one.

    Where `when` is false, it is an ordinary transaction.
    """
    shows_itself = when and not connection.in_atomic_block
    with ExitStack() as waiting:
        if shows_itself and connection.vendor == "sqlite":
            locks.lock(waiting.enter_context(queue_of(connection, _QUEUE)), locks.LOCK_SH)
        with transaction.atomic():
            waiting.close()
            if shows_itself and connection.vendor == "postgresql":
                with connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_xact_lock_shared(%s)", [_NUMBER])
            yield


def _is_urgent_one_waiting() -> bool:
    if connection.vendor == "sqlite":
        return is_waited_in(_QUEUE)
    with connection.cursor() as cursor:
        cursor.execute(_BLOCKED_HERE, [_NUMBER])
        return cursor.fetchone() is not None


def all_or_none(
    items: Sequence[Item], write: Callable[[Iterator[Item]], Result], *, is_urgent: bool = False
) -> Result:
    """Lets `write` go through the items in one transaction. It may be called several times."""
    # Inside another transaction, starting again would free no lock.
    patient_until = 0 if connection.in_atomic_block else time.monotonic() + PATIENCE_SECONDS

    def watched() -> Iterator[Item]:
        for index, item in enumerate(items):
            if index and time.monotonic() < patient_until and _is_urgent_one_waiting():
                raise _Overtaken
            yield item

    while True:
        with suppress(_Overtaken), urgent_transaction(when=is_urgent):
            return write(watched())
        let_others_write()
