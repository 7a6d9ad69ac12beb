"""What waits for a model or a client holds nothing that others need. The server here has two places."""

import json
import select
import socket
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from accounts.models import ApiKey
from knowgate.http.serving import bodies
from knowledge.index.vector_scan import VectorScan
from knowledge.models import Version
from tests.context.fake_llm import Step

pytestmark = [pytest.mark.transactional, pytest.mark.slow]

TALK = [
    {"role": ("user", "assistant")[n % 2], "content": f"Point {n} is about leave. " * 20} for n in range(13)
]
ASKING = {
    "/answer": {"query": "annual leave"},
    "/compress": {"messages": TALK, "max_tokens": 600, "sensitivity": "internal"},
}


@pytest.fixture(autouse=True)
def small(settings):
    settings.REQUEST_THREADS, settings.ANSWER_THREADS = 2, 3


@pytest.fixture
def send(world, server):
    """Starts a request, and returns its socket. `missing` bytes of the body are held back."""
    world.document(world.collection("Handbook", "everyone"), "Leave", "Annual leave is 25 days.")
    with ExitStack() as sockets:

        def start(path, body, missing=0):
            content = json.dumps(body).encode()
            client = sockets.enter_context(socket.create_connection(("127.0.0.1", urlsplit(server).port), 20))
            head = (
                f"POST /api/v1{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {world.admin.key}\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(content) + missing}\r\n\r\n"
            )
            client.sendall(head.encode() + content)
            return client

        yield start


def soon(condition):
    end = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def assert_others_are_served(world, server):
    with httpx.Client(
        base_url=f"{server}/api/v1", headers={"Authorization": f"Bearer {world.admin.key}"}
    ) as http:
        assert http.post("/search", json={"query": "leave"}).json()["results"]
        assert http.post("/roles", json={"name": "clerks"}).status_code == 201


@pytest.mark.parametrize(
    ("path", "more"), [("/answer", {}), ("/answer", {"stream": True}), ("/compress", {})]
)
def test_a_hung_model_stalls_nobody_refuses_past_its_room_and_is_left_by_those_who_go(
    world, server, llm, send, path, more
):
    llm.default = Step(hang=True)
    waiting = [send(path, ASKING[path] | more) for _ in range(3)]
    soon(lambda: len(llm.requests) == 3)

    assert_others_are_served(world, server)
    refusal = send(path, ASKING[path] | more).recv(4096)
    assert refusal.startswith(b"HTTP/1.1 503") and b"retry-after: 2" in refusal

    for client in waiting:
        client.close()
    soon(lambda: len(llm.abandoned) == 3)
    llm.says("Fine.")
    soon(lambda: send(path, ASKING[path]).recv(4096).startswith(b"HTTP/1.1 200"))
    assert len(llm.abandoned) == 3 and len(llm.requests) <= 5


def test_clients_that_stop_in_the_middle_of_a_body_stall_nobody_and_time_out(world, server, send, settings):
    for _ in range(20):
        send("/search", {"query": "leave"}, missing=5)
    assert_others_are_served(world, server)

    settings.CLIENT_TIMEOUT = 0.05
    assert send("/search", {"query": "leave"}, missing=5).recv(4096).startswith(b"HTTP/1.1 408")


def test_a_sender_who_holds_back_the_last_byte_keeps_no_revoked_key(world, send):
    late = send("/search", {"query": "leave"}, missing=1)
    ApiKey.objects.update(revoked_at=timezone.now())
    late.sendall(b" ")

    assert late.recv(4096).startswith(b"HTTP/1.1 401")


def test_uploads_past_what_a_process_holds_are_refused_and_small_requests_are_not(
    world, server, send, monkeypatch
):
    monkeypatch.setattr(bodies, "MAX_HELD_BYTES", 1000)

    assert send("/documents", {"text": "x" * 70_000}).recv(4096).startswith(b"HTTP/1.1 503")
    assert send("/documents", {}, missing=bodies.MAX_BODY_BYTES).recv(4096).startswith(b"HTTP/1.1 413")
    assert_others_are_served(world, server)


def test_downloads_that_nobody_reads_stall_nobody(world, server, send):
    content = b"word " * 3_000_000
    document = world.admin.upload("note.txt", b"Soup.", collection="Handbook")["id"]
    world.settle()
    stored = Version.objects.get(document__uuid=document).file
    Path(default_storage.path(stored)).write_bytes(content)
    headers = {"Authorization": f"Bearer {world.admin.key}"}
    with ExitStack() as stack:
        http = stack.enter_context(httpx.Client(headers=headers))
        url = f"{server}/api/v1/documents/{document}/file"
        unread = [stack.enter_context(http.stream("GET", url)) for _ in range(6)]

        assert_others_are_served(world, server)
        assert unread[0].read() == content


def test_searches_that_wait_for_their_tenants_vectors_stall_no_other_tenant(
    new_world, world, server, send, monkeypatch
):
    other = new_world()
    other.document(other.collection("Handbook", "everyone"), "Leave", "Annual leave is 30 days.")
    load, is_loaded = VectorScan._load, threading.Event()

    def slow_load(scan, tenant, *rest):
        assert tenant != world.tenant.id or is_loaded.wait(20)
        load(scan, tenant, *rest)

    monkeypatch.setattr(VectorScan, "_load", slow_load)
    clients = [send("/search", {"query": "leave"}) for _ in range(5)]

    (refused,), *_ = select.select(clients, [], [], 15)
    assert refused.recv(4096).startswith(b"HTTP/1.1 503")
    assert_others_are_served(other, server)
    is_loaded.set()
    assert all(each.recv(4096).startswith(b"HTTP/1.1 200") for each in clients if each is not refused)
