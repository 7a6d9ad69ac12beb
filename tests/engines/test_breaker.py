from contextlib import suppress
from types import SimpleNamespace

import pytest

from knowledge.index.breaker import PAUSE_SECONDS, Breaker, NoAnswer
from knowledge.index.protocols import EngineUnavailable


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr("knowledge.index.breaker.time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def gets_through(breaker, error=None):
    called = False
    with suppress(EngineUnavailable), breaker.guard():
        called = True
        if error:
            raise error
    return called


def test_after_silence_calls_fail_at_once_with_its_reason(clock):
    breaker = Breaker()
    gets_through(breaker, NoAnswer("It timed out."))

    with pytest.raises(EngineUnavailable, match="timed out"), breaker.guard():
        pytest.fail("The server was called.")


def test_after_the_pause_one_call_tries_for_all(clock):
    breaker = Breaker()
    gets_through(breaker, NoAnswer("It timed out."))
    clock.now += PAUSE_SECONDS

    with breaker.guard():
        assert not gets_through(breaker)

    assert gets_through(breaker)


def test_one_tenants_refusal_stops_no_other_search(clock):
    breaker = Breaker()
    gets_through(breaker, EngineUnavailable("Its shard is missing."))

    assert gets_through(breaker)


def test_one_slow_query_stops_no_other_search(clock):
    breaker = Breaker()

    with suppress(NoAnswer), breaker.guard():
        clock.now += 1
        gets_through(breaker)
        raise NoAnswer("It timed out.")

    assert gets_through(breaker)
