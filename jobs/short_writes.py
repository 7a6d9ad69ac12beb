"""Long writes as many short transactions, between which every other writer gets its turn."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

from django.core.files import locks
from django.db import DEFAULT_DB_ALIAS, connection

Item = TypeVar("Item")

TRANSACTION_SECONDS = 0.01
# The long write goes on after this, however many others keep coming.
MOST_PAUSE_SECONDS = 0.25
_WRITES = ("BEGIN", "INSERT", "UPDATE", "DELETE")
_ALL = "writers"


def short_runs(items: Iterable[Item]) -> Iterator[Iterator[Item]]:
    """Open a transaction for each run. It gives at least one item, and more until its time is up."""
    left = deque(items)

    def run() -> Iterator[Item]:
        end = time.monotonic() + TRANSACTION_SECONDS
        yield left.popleft()
        while left and time.monotonic() < end:
            yield left.popleft()

    while left:
        yield run()
        if left:
            let_others_write()


def queue_of(database: Any, name: str = _ALL) -> IO[bytes]:
    """Each writer holds a shared lock on this file while it waits. SQLite itself keeps no queue: its writers poll."""
    return Path(f"{database.settings_dict['NAME']}-{name}").open("ab", buffering=0)


def is_waited_in(name: str) -> bool:
    with queue_of(connection, name) as queue:
        return not locks.lock(queue, locks.LOCK_EX | locks.LOCK_NB)


def let_others_write() -> None:
    """Call between transactions."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        end = time.monotonic() + MOST_PAUSE_SECONDS
        while is_waited_in(_ALL) and time.monotonic() < end:
            time.sleep(0.001)


def _queueing(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
    if context["connection"].in_atomic_block or not sql.startswith(_WRITES):
        return execute(sql, params, many, context)
    with queue_of(context["connection"]) as queue:
        locks.lock(queue, locks.LOCK_SH)
        return execute(sql, params, many, context)


def show_waiting_writers(connection: Any, **_: Any) -> None:
    """For the signal `connection_created`."""
    is_shared = connection.vendor == "sqlite" and connection.alias == DEFAULT_DB_ALIAS
    if is_shared and _queueing not in connection.execute_wrappers:
        # First, because a wrapper that is in force now will take the last one away with it.
        connection.execute_wrappers.insert(0, _queueing)
