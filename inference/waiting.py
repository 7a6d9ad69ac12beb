"""Waiting for something outside the process, without holding what other requests need.

The server says whom each thread works for. In a job or a command nobody is named, and all this does nothing.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from enum import StrEnum
from typing import Any, Protocol


class Awaited(StrEnum):
    """Each has its own room, so that one which hangs leaves the others theirs."""

    CHAT = "the language model"
    SEARCH_MODEL = "the embedding or reranking model"
    INDEX = "an index that is being loaded"
    CLIENT = "slow clients"


class Busy(Exception):
    """Too many requests wait for the same thing already."""


class CallerGone(BaseException):
    """Ends the work for a client that has hung up. Like a cancellation, it passes every retry and fallback."""


class Place(Protocol):
    def aside(self, awaited: Awaited) -> AbstractContextManager[None]:
        """Lets another request have the place during the block. Raises `Busy`."""

    def give_way(self) -> None:
        """Lets the next request start beside this one."""


class Caller:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.is_gone = False
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()

    def hang_up(self) -> None:
        """From any thread. It wakes the caller's own, if that is reading a model's reply."""
        with self._lock:
            self.is_gone = True
            for each in self._sockets:
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def check(self) -> None:
        if self.is_gone:
            raise CallerGone

    def watch(self, connection: socket.socket) -> None:
        with self._lock:
            # A copy, because TLS takes the original over.
            self._sockets.append(connection.dup())
        if self.is_gone:
            self.hang_up()

    def unwatch(self) -> None:
        with self._lock:
            while self._sockets:
                self._sockets.pop().close()


current_caller: ContextVar[Caller | None] = ContextVar("current_caller", default=None)


@contextmanager
def waiting(awaited: Awaited) -> Iterator[None]:
    if (caller := current_caller.get()) is None:
        yield
        return
    try:
        with caller.place.aside(awaited):
            yield
    except Exception:
        caller.check()  # Then the failure is only the connection that was cut.
        raise
    finally:
        if awaited is Awaited.CHAT:
            caller.unwatch()


def give_way() -> None:
    """Call when the rest of a request is mostly a wait for the disk."""
    if caller := current_caller.get():
        caller.place.give_way()


def end_with_caller(request: Any) -> None:
    """A request hook for httpx: the connection is cut when the caller hangs up, which also stops the model."""
    # Only a new connection shows its socket.
    request.headers["Connection"] = "close"
    if caller := current_caller.get():
        caller.check()

        def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("connect_tcp.complete"):
                caller.watch(info["return_value"].get_extra_info("socket"))

        request.extensions["trace"] = trace
