"""The demo from a built wheel, outside the checkout, with the real model and server."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_wheel_runs_the_demo_and_serves_it(tmp_path):
    site, output = tmp_path / "site", tmp_path / "output"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, ROOT], check=True
    )
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    environment |= {"KNOWGATE_HOME": str(tmp_path / "home"), "PYTHONPATH": str(site), "COLUMNS": "200"}
    command = [sys.executable, site / "bin" / "knowgate", "demo", "--port", str(port)]
    with (
        output.open("w") as printed,
        subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=printed) as demo,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        try:
            while demo.poll() is None:
                with suppress(httpx.TransportError):
                    if client.get("/readyz").is_success:
                        break
                time.sleep(0.5)
            key = re.search(r"Bearer (kg_[\w-]+)", output.read_text())[1]
            found = {
                name: client.post(
                    "/api/v1/search",
                    json={"query": "PAY-2026-0312"},
                    headers={"Authorization": f"Bearer {key}", "X-On-Behalf-Of": name},
                ).json()["results"]
                for name in ("maya", "daniel")
            }
            assert client.get("/", follow_redirects=True).is_success
        finally:
            demo.terminate()

    assert demo.returncode == 0
    assert "PAY-2026-0312" in found["daniel"][0]["document"]["title"]
    assert not any("PAY-2026-0312" in result["document"]["title"] for result in found["maya"])
    assert all(name in output.read_text() for name in ("Maya Okafor", "Daniel Reyes", "Chen Hui"))
