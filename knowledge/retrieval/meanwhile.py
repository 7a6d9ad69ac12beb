"""Asking one engine while this thread asks another."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from django.conf import settings

Result = TypeVar("Result")

# Quicker work is done before a second thread is awake.
LEAST_SECONDS = 0.0005

_usual_seconds: dict[Hashable, float] = {}


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(settings.SEARCHES_AT_ONCE, "leg")


def meanwhile(work: Callable[[], Result], *, like: Hashable) -> Callable[[], Result]:
    """Starts work that needs no database connection, if work `like` it has been slow. Call what is returned."""
    usual = _usual_seconds.get(like, 0)

    def measured() -> Result:
        started = time.thread_time()
        result = work()
        _usual_seconds[like] = 0.8 * usual + 0.2 * (time.thread_time() - started)
        return result

    if usual < LEAST_SECONDS:
        return measured
    future = _helpers().submit(measured)
    # The helpers may be busy with other searches, and no search should queue behind those.
    return lambda: measured() if future.cancel() else future.result()
