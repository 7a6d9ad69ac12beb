"""Which function does which kind of job. A job can run twice, so handlers are idempotent.

Each app registers its handlers in a module called `handlers`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

Payload = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

DEFAULT_ATTEMPTS = 5


class RetryLater(Exception):
    """Something outside the job is down. The job waits, and the attempt is not counted."""


@dataclass(frozen=True)
class Handler:
    run: Callable[[list[Payload]], object]
    batch_size: int = 1
    max_attempts: int | None = DEFAULT_ATTEMPTS
    on_give_up: Callable[[Payload], object] | None = None
    every: timedelta | None = None


HANDLERS: dict[str, Handler] = {}


def handler(kind: str, **options: Any) -> Callable[[Function], Function]:
    """Register a function that takes one payload. The options are those of `Handler`."""

    def register(function: Function) -> Function:
        HANDLERS[kind] = Handler(lambda payloads: function(payloads[0]), **options)
        return function

    return register


def batch_handler(kind: str, *, batch_size: int, **options: Any) -> Callable[[Function], Function]:
    """Register a function that takes a list of payloads. After a failure each is tried alone."""

    def register(function: Function) -> Function:
        HANDLERS[kind] = Handler(function, batch_size, **options)
        return function

    return register


def periodic(kind: str, *, every: timedelta) -> Callable[[Function], Function]:
    """Register a function without arguments, to run again this long after each run."""

    def register(function: Function) -> Function:
        HANDLERS[kind] = Handler(lambda payloads: function(), max_attempts=None, every=every)
        return function

    return register
