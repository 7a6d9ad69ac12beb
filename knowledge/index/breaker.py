"""Keeps searches from waiting, one after another, for a server that does not answer."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from knowledge.index.protocols import EngineUnavailable

PAUSE_SECONDS = 2.0


class NoAnswer(EngineUnavailable):
    """The server is unreachable or too slow. A refusal is an answer, and may concern one tenant only."""


class Breaker:
    """After a call gets no answer, the next ones fail at once. When the pause is over, one tries again."""

    def __init__(self) -> None:
        self._reason = ""
        self._paused_until = self._answered_at = -math.inf

    @contextmanager
    def guard(self) -> Iterator[None]:
        started = time.monotonic()
        if started < self._paused_until:
            raise NoAnswer(self._reason)
        if self._reason:
            self._paused_until = started + PAUSE_SECONDS
        try:
            yield
        except NoAnswer as error:
            # If others were answered meanwhile, this query was slow and the server is up.
            if self._answered_at < started:
                self._reason, self._paused_until = str(error), time.monotonic() + PAUSE_SECONDS
            raise
        except EngineUnavailable:
            self.reset()
            raise
        self.reset()

    def reset(self) -> None:
        """Call when the server has answered in some other way."""
        self._reason, self._paused_until, self._answered_at = "", -math.inf, time.monotonic()
