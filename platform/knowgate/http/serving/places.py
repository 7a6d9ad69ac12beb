"""Which request runs next in this process. All but `Place.aside` and `Place.give_way` is for the event loop."""

import asyncio
import math
import threading
from collections import Counter, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto

from inference.waiting import Awaited, Busy

# A request that takes longer than this no longer holds up those behind it.
TURN_SECONDS = 0.25


class Kind(Enum):
    """Each has a lane of its own. A free place goes to the first."""

    OTHER = auto()
    SEARCH = auto()
    ANSWER = auto()


@dataclass
class _Lane:
    at_once: int
    most: int
    # By caller, who are served in rotation.
    queues: dict[Hashable, deque["Place"]] = field(default_factory=dict)
    holding: set["Place"] = field(default_factory=set)
    in_turn: set["Place"] = field(default_factory=set)

    def next(self) -> "Place":
        caller = next(iter(self.queues))
        queue = self.queues.pop(caller)
        if len(queue) > 1:
            self.queues[caller] = queue
        return queue.popleft()


class Places:
    """Searches and answers take turns in their lanes: many threads at once only fight for the interpreter."""

    def __init__(self, size: int, searches_at_once: int, most_queued: int, most_aside: int) -> None:
        self._size, self._most_queued, self._most_aside = size, most_queued, most_aside
        self._lanes = {
            Kind.OTHER: _Lane(size, math.ceil(0.75 * size)),
            Kind.SEARCH: _Lane(searches_at_once, math.ceil(0.75 * size)),
            Kind.ANSWER: _Lane(searches_at_once, math.ceil(0.25 * size)),
        }
        self._aside: Counter[Awaited] = Counter()
        self._counting = threading.Lock()

    @property
    def threads(self) -> int:
        return self._size + len(Kind) + len(Awaited) * self._most_aside

    @property
    def load(self) -> int:
        return sum(len(lane.holding) + sum(map(len, lane.queues.values())) for lane in self._lanes.values())

    def has_room(self, awaited: Awaited) -> bool:
        return self._aside[awaited] < self._most_aside

    def ask(self, caller: Hashable, kind: Kind) -> "Place":
        """Await its `granted`, and `leave` it in the end. Raises `Busy`."""
        lane = self._lanes[kind]
        # The longer a caller's own queue, the sooner they are refused. One alone gets half of the room.
        if sum(map(len, lane.queues.values())) + len(lane.queues.get(caller, ())) >= self._most_queued:
            raise Busy("Too many requests are waiting.")
        place = Place(self, lane)
        lane.queues.setdefault(caller, deque()).append(place)
        self.advance()
        return place

    def advance(self) -> None:
        for lane in self._lanes.values():
            while lane.queues and len(lane.in_turn) < lane.at_once and len(lane.holding) < lane.most:
                # One is always let in, whatever the other lanes hold.
                if lane.holding and sum(len(each.holding) for each in self._lanes.values()) >= self._size:
                    break
                lane.next().grant()

    @contextmanager
    def counted(self, awaited: Awaited) -> Iterator[None]:
        with self._counting:
            if not self.has_room(awaited):
                raise Busy(f"Too many requests are waiting for {awaited}.")
            self._aside[awaited] += 1
        try:
            yield
        finally:
            with self._counting:
                self._aside[awaited] -= 1


class Place:
    def __init__(self, places: Places, lane: _Lane) -> None:
        self._places, self._lane = places, lane
        self._loop = asyncio.get_running_loop()
        self.granted: asyncio.Future[None] = self._loop.create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._waits: list[Awaited] = []
        self._has_left = False

    def grant(self) -> None:
        if not self.granted.cancelled():
            self._lane.holding.add(self)
            self._lane.in_turn.add(self)
            self._timer = self._loop.call_later(TURN_SECONDS, self._end_turn)
            self.granted.set_result(None)

    def leave(self) -> None:
        self._has_left = True
        self.granted.cancel()
        self._step_aside()

    def _step_aside(self) -> None:
        self._lane.holding.discard(self)
        self._end_turn()

    def _come_back(self) -> None:
        """It goes on at once, and new requests wait until the places are few enough again."""
        if not self._has_left:
            self._lane.holding.add(self)

    def _end_turn(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._lane.in_turn.discard(self)
        self._places.advance()

    def give_way(self) -> None:
        if self._lane.queues:
            self._loop.call_soon_threadsafe(self._end_turn)

    @contextmanager
    def aside(self, awaited: Awaited) -> Iterator[None]:
        if awaited in self._waits:
            yield
            return
        with self._places.counted(awaited):
            self._waits.append(awaited)
            self._loop.call_soon_threadsafe(self._step_aside)
            try:
                yield
            finally:
                self._waits.remove(awaited)
                if not self._waits:
                    self._loop.call_soon_threadsafe(self._come_back)
