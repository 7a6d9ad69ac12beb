"""What a search and a revocation take while others hang, stall or import, against the same on the idle server.

    python -m benchmarks.stalls DIR [--documents 200] [--seconds 6]

DIR has the BEIR layout. The server has its default settings, a language model that never answers, and a reranker
that cannot be loaded.
"""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import requests

from benchmarks.throughput import KNOWGATE, Client, load, measure, serving
from knowgate.evaluation import beir_files

CROWD = 100
USERS = 10_000
TALK = [
    {"role": ("user", "assistant")[n % 2], "content": f"Point {n} is about leave. " * 20} for n in range(13)
]

# It yields a test of whether it still lasts, and notes what became of its own requests.
Event = Iterator[Callable[[], bool]]


class Scene:
    def __init__(self, port: int, key: str, queries: list[str], seconds: float) -> None:
        self.port, self.key, self.queries, self.seconds = port, key, cycle(queries), seconds
        self.notes: Any = None
        client = Client(port, key)
        client.call("/api/v1/users", {"username": "ana"})
        self.collection = client.call("/api/v1/collections", {"name": "Shelf"})["id"]

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        headers = {"Authorization": f"Bearer {self.key}"}
        url = f"http://127.0.0.1:{self.port}/api/v1{path}"
        response = requests.request(method, url, headers=headers, timeout=600, **options)
        response.raise_for_status()
        return response

    def probe(self, lasts: Callable[[], bool]) -> dict[str, list[float]]:
        """Each on a new connection, which any process may accept."""
        times: dict[str, list[float]] = {"search": [], "revocation": []}
        grants = f"/collections/{self.collection}/grants"
        while lasts():
            self.send("PUT", grants, json={"grants": [{"user": "ana", "permission": "read"}]})
            for name, method, path, body in (
                ("revocation", "PUT", grants, {"grants": []}),
                ("search", "POST", "/search", {"query": next(self.queries)}),
            ):
                started = time.perf_counter()
                self.send(method, path, json=body)
                times[name].append(1000 * (time.perf_counter() - started))
        return times

    def for_a_while(self) -> Callable[[], bool]:
        end = time.monotonic() + self.seconds
        return lambda: time.monotonic() < end

    def crowd(self, stack: ExitStack, path: str, body: Any, missing: int = 0) -> list[socket.socket]:
        content = json.dumps(body).encode()
        head = (
            f"POST /api/v1{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content) + missing}\r\n\r\n"
        )
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", self.port))) for _ in range(CROWD)
        ]
        for client in clients:
            client.sendall(head.encode() + content)
            time.sleep(0.04)
        time.sleep(1)
        return clients

    def idle(self) -> Event:
        yield self.for_a_while()

    def compress_on_a_hung_model(self) -> Event:
        with ExitStack() as stack:
            body = {"messages": TALK, "max_tokens": 600, "sensitivity": "internal"}
            clients = self.crowd(stack, "/compress", body)
            yield self.for_a_while()
            self.notes = Counter(map(_status_so_far, clients))

    def stalled_bodies(self) -> Event:
        with ExitStack() as stack:
            self.crowd(stack, "/search", {"query": "leave"}, missing=5)
            yield self.for_a_while()

    def answers_whose_clients_have_gone(self) -> Event:
        # A question that finds nothing never reaches the model.
        bodies = ({"query": query} for query in self.queries)
        body = next(b for b in bodies if self.send("POST", "/context", json=b).json()["confidence"] == "high")
        with ExitStack() as stack:
            clients = self.crowd(stack, "/answer", body)
            self.notes = Counter(map(_status_so_far, clients))
        yield self.for_a_while()

    def a_model_whose_export_fails(self) -> Event:
        """Two clients ask for it every half second, from before its first export."""
        lasts = self.for_a_while()

        def ask(_: int) -> list[str]:
            degraded = []
            while lasts():
                reply = self.send("POST", "/search", json={"query": "what is it", "rerank": True})
                degraded += reply.json()["degraded"]
                time.sleep(0.5)
            return degraded

        with ThreadPoolExecutor(2) as pool:
            asking = pool.map(ask, range(2))
            yield lasts
            self.notes = Counter(part for parts in asking for part in parts)

    def import_of_users(self) -> Event:
        table = "username,email,roles\n" + "".join(f"u{n},u{n}@example.com,staff\n" for n in range(USERS))
        self.send("POST", "/roles", json={"name": "staff"})
        with ThreadPoolExecutor(1) as pool:
            importing = pool.submit(self.send, "POST", "/imports/users", files={"file": ("users.csv", table)})
            yield lambda: not importing.done()
        reply = importing.result()
        self.notes = {"created": reply.json()["created"], "seconds": round(reply.elapsed.total_seconds(), 1)}

    def bulk_upload_of_new_versions(self) -> Event:
        """One revocation at a time, with pauses: the upload starts again after each."""
        documents = [
            {"collection": self.collection, "external_id": str(n), "title": "Note", "text": f"Note {n}."}
            for n in range(500)
        ]
        upload = partial(self.send, "POST", "/documents/bulk", json={"documents": documents})
        upload()
        with ThreadPoolExecutor(1) as pool:
            uploading, turns = pool.submit(upload), iter(range(5))
            yield lambda: time.sleep(1) or next(turns, None) is not None
        self.notes = {"seconds": round(uploading.result().elapsed.total_seconds(), 1)}


def _status_so_far(client: socket.socket) -> str:
    try:
        return client.recv(12, socket.MSG_DONTWAIT)[9:].decode()
    except BlockingIOError:
        return "waiting"


@contextmanager
def hung_model() -> Iterator[tuple[str, set[socket.socket]]]:
    """Its address, and the connections that are open to it."""
    connected: set[socket.socket] = set()

    def listen(connection: socket.socket) -> None:
        connected.add(connection)
        with connection:
            while connection.recv(65536):
                pass
        connected.discard(connection)

    def accept() -> None:
        while True:
            threading.Thread(target=listen, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0), backlog=2 * CROWD) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1", connected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--documents", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=6)
    options = parser.parse_args()
    queries = [row["text"] for _, row in beir_files.queries(options.data)]
    with tempfile.TemporaryDirectory() as home, hung_model() as (model, connected):
        broken = Path(home, "broken-model")
        broken.mkdir()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("KNOWGATE_")}
        environment.update(KNOWGATE_HOME=home, KNOWGATE_LOG_LEVEL="error", KNOWGATE_RERANK_MODEL=str(broken))
        environment.update(KNOWGATE_LLM_URL=model, KNOWGATE_LLM_MODEL="hung")
        init = [*KNOWGATE, "init", "--tenant", "company", "--admin", "admin", "--json"]
        key = json.loads(subprocess.check_output(init, env=environment))["api_key"]
        with serving(environment, None) as port:
            load(
                Client(port, key),
                [row for _, row in islice(beir_files.corpus(options.data), options.documents)],
            )
            measure(port, key, "/api/v1/search", cycle(queries), 16, options.seconds)
            scene, idle = Scene(port, key, queries, options.seconds), {}
            for event in (
                scene.idle,
                scene.compress_on_a_hung_model,
                scene.stalled_bodies,
                scene.answers_whose_clients_have_gone,
                scene.import_of_users,
                scene.a_model_whose_export_fails,
                scene.bulk_upload_of_new_versions,
            ):
                scene.notes = None
                with contextmanager(event)() as lasts:
                    times, at_the_model = scene.probe(lasts), len(connected)
                idle = idle or {name: median(taken) for name, taken in times.items()}
                figures = {
                    name: {
                        "median_ms": round(median(taken)),
                        "longest_ms": round(max(taken)),
                        "ratio": round(median(taken) / idle[name], 2),
                    }
                    for name, taken in times.items()
                }
                notes = {"probes": len(times["search"]), "at_the_model": at_the_model, "own": scene.notes}
                print(json.dumps({"event": event.__name__} | figures | notes), flush=True)


if __name__ == "__main__":
    main()
