import asyncio
import os

import pytest

from inference.waiting import Awaited, Busy
from knowgate.http.serving import places as module
from knowgate.http.serving.places import Kind, Places
from knowgate.http.serving.processes import UNEVEN, Loads, shared_loads


def in_a_loop(test):
    return lambda monkeypatch: asyncio.run(test(monkeypatch))


def granted(asked):
    return [place.granted.done() for place in asked]


@in_a_loop
async def test_a_caller_with_a_long_queue_is_refused_first_and_holds_up_another_for_one_turn(_):
    places = Places(size=8, searches_at_once=1, most_queued=6, most_aside=1)
    flood = [places.ask("flood", Kind.SEARCH) for _ in range(4)]
    with pytest.raises(Busy):
        places.ask("flood", Kind.SEARCH)
    other = places.ask("other", Kind.SEARCH)

    flood[0].leave()
    flood[1].leave()

    assert granted([*flood[2:], other]) == [False, False, True]


@in_a_loop
async def test_slow_searches_lose_their_turn_and_leave_a_place_for_a_change(monkeypatch):
    monkeypatch.setattr(module, "TURN_SECONDS", 0)
    places = Places(size=4, searches_at_once=1, most_queued=20, most_aside=1)
    searches = [places.ask("ana", Kind.SEARCH) for _ in range(5)]
    await searches[2].granted
    await asyncio.sleep(0.01)

    assert granted([*searches, places.ask("ana", Kind.OTHER)]) == [True] * 3 + [False] * 2 + [True]


@in_a_loop
async def test_each_kind_of_wait_has_its_own_room_and_no_place_is_lost(_):
    places = Places(size=1, searches_at_once=1, most_queued=20, most_aside=1)
    first, second = (places.ask("ana", Kind.OTHER) for _ in range(2))

    with first.aside(Awaited.CHAT):
        await second.granted
        with pytest.raises(Busy), second.aside(Awaited.CHAT):
            pass
        with second.aside(Awaited.SEARCH_MODEL):
            first.leave()
    second.leave()
    await asyncio.sleep(0)

    assert places.load == 0


def test_only_the_busier_of_two_processes_sends_clients_away(monkeypatch):
    with shared_loads():
        busy = Loads()
        assert not busy.is_uneven(30)
        monkeypatch.setattr(os, "getpid", lambda own=os.getpid(): own + 1)  # noqa: B008
        calm = Loads()
    busy.report(5 + UNEVEN)
    calm.report(5)

    assert (busy.is_uneven(5 + UNEVEN), busy.is_uneven(4 + UNEVEN), calm.is_uneven(5)) == (True, False, False)


@in_a_loop
async def test_a_change_gets_in_when_searches_and_answers_hold_every_place(_):
    places = Places(size=4, searches_at_once=4, most_queued=20, most_aside=1)
    crowd = [places.ask("ana", kind) for kind in (Kind.SEARCH, Kind.ANSWER) for _ in range(5)]

    assert sum(granted(crowd)) == 4
    assert granted([places.ask("ana", Kind.OTHER) for _ in range(2)]) == [True, False]
