"""`knowgate serve` as a real process."""

import json
import signal
import socket
import time

import httpx
import pytest
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from tests.engines.installation import Installation, eventually

pytestmark = pytest.mark.slow

TOKEN = "for-prometheus"


def test_metrics_are_off_without_a_token_and_closed_to_others(world, settings):
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404

    settings.METRICS_TOKEN = TOKEN

    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {world.admin.key}"}):
        assert Client().get("/metrics", headers=headers).status_code == 401


@pytest.mark.slow
def test_metrics_cover_the_stages_of_every_process_and_the_log_is_json(tmp_path):
    with Installation(tmp_path, {"KNOWGATE_METRICS_TOKEN": TOKEN}) as installation:
        admin = installation.serve(installation.init(), ("knowgate", "serve", "--workers", "2"))
        document = admin.post(
            "/documents", collection=admin.collection("Canary"), title="Canary", text="Canary."
        )
        admin.wait_until_ready(document)
        for _ in range(6):
            admin.search("Canary")
        admin.post("/context", query="Canary")

        text = httpx.get(
            f"http://127.0.0.1:{admin.port}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}
        ).text

    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counts = {tuple(sorted(s.labels.values())): s.value for s in samples if s.name.endswith("_count")}
    assert counts["/api/v1/search", "200", "POST"] == 6
    assert {
        ("bm25", "search"),
        ("gate", "search"),
        ("context", "knowledge"),
        ("embed", "ingest"),
    } <= counts.keys()
    assert {"knowgate_job_wait_seconds", "knowgate_unsealed_audit_rows"} <= {s.name for s in samples}
    _banner, *lines = installation.logs[0].read_text().splitlines()
    assert all(json.loads(line)["level"] == "info" for line in lines) and len(lines) > 6
    assert not any(word in text + "".join(lines) for word in ("Canary", admin.key))
    assert document["id"] not in text


@pytest.mark.slow
def test_sigterm_lets_a_request_and_a_job_finish(tmp_path):
    with Installation(tmp_path) as installation:
        started = []
        start = installation.start
        installation.start = lambda *command: started.append(start(*command)) or started[-1]
        # With several, their supervisor keeps the port open to the end, and a new connection waits there.
        admin = installation.serve(installation.init(), ("knowgate", "serve", "--workers", "1"))
        (tmp_path / "hold").touch()
        admin.post("/documents", collection=admin.collection("Shelf"), title="Held", text="Being embedded.")
        eventually(installation.embedders)
        body = json.dumps({"collection": "Shelf", "title": "Late", "text": "Still on its way."}).encode()
        head = (
            f"POST /api/v1/documents HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {admin.key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        with socket.create_connection(("127.0.0.1", admin.port)) as client:
            client.sendall(head.encode() + body[:5])
            admin.get("/me")

            started[0].send_signal(signal.SIGTERM)

            time.sleep(1)
            with pytest.raises(httpx.ConnectError):
                admin.get("/me")
            client.sendall(body[5:])
            assert client.recv(100).startswith(b"HTTP/1.1 202")
        time.sleep(1)
        assert started[0].poll() is None
        (tmp_path / "hold").unlink()
        assert started[0].wait(60) == 0
        running = "from jobs.models import Job; print(Job.objects.filter(state='running').count())"
        assert installation.run("shell", "-v0", "-c", running).stdout.strip() == "0"


def test_the_deployment_check_is_clean_behind_https(tmp_path):
    installation = Installation(tmp_path, {"KNOWGATE_PUBLIC_URL": "https://knowgate.example.com"})

    assert "no issues" in installation.run("check", "--deploy", "--fail-level", "WARNING").stdout
