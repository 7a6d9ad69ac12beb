"""Asking one engine while this thread asks another."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from django.conf import settings

Result = TypeVar("Result")


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(settings.SEARCHES_AT_ONCE, "leg")


def meanwhile(work: Callable[[], Result], *, is_worth_it: bool) -> Callable[[], Result]:
    """Starts work that needs no database connection. Call what is returned for its result."""
    if not is_worth_it:
        return work
    future = _helpers().submit(work)
    # The helpers may be busy with other searches, and no search should queue behind those.
    return lambda: work() if future.cancel() else future.result()
