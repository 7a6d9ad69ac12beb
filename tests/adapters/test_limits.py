import os
import shutil
import socket
import subprocess
import sys
from uuid import uuid4

import pytest

from accounts.errors import LimitReached
from knowgate.http import limits
from knowgate.operations.doctor.installation import rate_limits
from tests.adapters.clients import headers_of
from tests.world import Api

SPENDER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from django.conf import settings
from pathlib import Path
settings.configure(RATE_LIMIT_DIR=Path(sys.argv[1]), BROKER_URL="")
from knowgate.http import limits
limits.time.time = lambda: 10**9

def attempt(_):
    try:
        limits.spend("key", 250)
    except limits.LimitReached:
        return 0
    return 1

print(sum(ThreadPoolExecutor(8).map(attempt, range(200))))
"""


@pytest.fixture
def clock(monkeypatch, settings):
    settings.BROKER_URL = ""

    class Clock:
        seconds = 1_800_000_000

        def time(self):
            return self.seconds

    monkeypatch.setattr(limits, "time", Clock())
    return limits.time


def allowed(name, per_minute, attempts):
    for passed in range(attempts):
        try:
            limits.spend(name, per_minute)
        except LimitReached as refusal:
            return passed, refusal.extra["retry_after"]
    return attempts, None


def test_a_bucket_holds_a_minutes_requests_and_refills_evenly(clock):
    name = uuid4().hex
    assert allowed(name, 7, 100) == (7, 9)
    clock.seconds += 8
    assert allowed(name, 7, 100) == (0, 1)
    clock.seconds += 1
    assert allowed(name, 7, 100)[0] == 1
    clock.seconds += 3600
    assert allowed(name, 7, 100)[0] == 7
    clock.seconds -= 3600
    assert allowed(name, 7, 100)[0] == 7


def test_processes_and_threads_share_one_limit(tmp_path):
    command = [sys.executable, "-c", SPENDER, str(tmp_path)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    spenders = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in range(3)]

    assert sum(int(spender.communicate()[0]) for spender in spenders) == 250


def test_every_way_in_draws_on_the_keys_one_limit_and_says_when_to_retry(world, client, clock):
    def knock(api):
        headers = headers_of(api) | {"Accept": "application/json"}
        chat = {"model": "knowgate", "messages": [{"role": "user", "content": "leave"}]}
        posts = {
            "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "ping"},
            "/dify/retrieval": {},
            "/v1/chat/completions": chat,
        }
        responses = [
            client.get(path, headers=headers) for path in ("/api/v1/me", "/v1/models", "/scim/v2/Users")
        ]
        responses += [
            client.post(path, body, "application/json", headers=headers) for path, body in posts.items()
        ]
        return {(response.status_code, response.get("Retry-After")) for response in responses}

    limited = world.key("root", requests_per_minute=6)

    assert knock(limited) == {(200, None)}
    assert knock(limited) == {(429, "10")}
    assert knock(world.admin) == {(200, None)}


def test_the_installations_limit_covers_tokens_and_keys_without_their_own(world, provider, clock, settings):
    ana = world.user("ana", email="ana@example.com")
    generous = world.key("ana", requests_per_minute=100)
    assert settings.REQUESTS_PER_MINUTE == 0
    settings.REQUESTS_PER_MINUTE = 2

    def statuses(apis):
        return [api.send("get", "/me").status_code for api in apis]

    assert statuses([ana] * 3) == [200, 200, 429]
    assert statuses(Api(provider.token("ana", jti=str(n))) for n in range(3)) == [200, 200, 429]
    assert statuses([generous] * 3) == [200, 200, 200]


def test_a_damaged_or_deleted_bucket_starts_afresh(tmp_path, settings, clock):
    folder = settings.RATE_LIMIT_DIR = tmp_path / "limits"
    assert allowed("key", 1, 2) == (1, 60)

    (folder / "key").write_text("not a number" * 100)
    assert allowed("key", 1, 2) == (1, 60)

    shutil.rmtree(folder)
    assert allowed("key", 1, 2) == (1, 60)
    assert not rate_limits().remedy


def test_without_a_usable_folder_each_process_counts_for_itself(tmp_path, settings, clock, caplog):
    settings.RATE_LIMIT_DIR = tmp_path / "limits"
    settings.RATE_LIMIT_DIR.touch()

    assert allowed("key", 2, 5) == (2, 30)
    assert caplog.text.count("counts its own rate limits") == 1
    assert "cannot be used" in rate_limits().detail


@pytest.mark.services
def test_machines_share_one_limit_through_redis(tmp_path, settings):
    name, passed = uuid4().hex, []
    for machine in ("one", "other"):
        settings.RATE_LIMIT_DIR = tmp_path / machine
        passed.append(allowed(name, 3, 2)[0])

    assert passed == [2, 1]
    assert not any(tmp_path.iterdir())


def test_while_redis_is_down_the_machine_counts(settings, clock, monkeypatch):
    monkeypatch.setattr(limits, "_redis_breaker", limits.Breaker(is_outage=lambda error: True))
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings.BROKER_URL = f"redis://127.0.0.1:{not_listening.getsockname()[1]}"

        assert allowed(uuid4().hex, 2, 5) == (2, 30)
