"""Keeps searches from waiting, one after another, for a server that does not answer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from knowledge.index.protocols import EngineUnavailable

PAUSE_SECONDS = 2.0


class Breaker:
    """After a call fails, the next ones fail at once, until the pause is over."""

    def __init__(self) -> None:
        self._reason = ""
        self._paused_until = 0.0

    @contextmanager
    def guard(self) -> Iterator[None]:
        if time.monotonic() < self._paused_until:
            raise EngineUnavailable(self._reason)
        try:
            yield
        except EngineUnavailable as error:
            self._reason = str(error)
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            raise

    def reset(self) -> None:
        """Call when the server has answered in some other way."""
        self._paused_until = 0.0
