"""Searches a second over HTTP with many clients, on the stack that the KNOWGATE_* variables select.

    python benchmarks/throughput.py DIR [--clients 32] [--seconds 10] [--workers N] [--key KEY] [--against COMMAND]

DIR has the BEIR layout. Its corpus goes into a new tenant, so give it servers that hold nothing else.
With --key nothing is loaded: the queries go to that key's tenant in the installation at KNOWGATE_HOME.
Another release needs a database of its own: --against "env KNOWGATE_DATABASE_URL=... /old/bin/knowgate".
"""

import argparse
import http.client
import json
import os
import random
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, product
from pathlib import Path
from typing import Any
from uuid import uuid4

from knowgate.evaluation import beir_files

KNOWGATE = [sys.executable, str(Path(__file__).parents[1] / "manage.py")]
SWITCHES = ("DATABASE", "ELASTICSEARCH", "NEO4J", "BROKER")


class Client:
    """One kept-alive connection. The standard library's takes the least CPU away from the server."""

    def __init__(self, port: int, key: str = "") -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def call(self, path: str, body: Any = None) -> Any:
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        try:
            self.connection.request(method, path, content, self.headers)
            response = self.connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            self.connection.close()
            raise
        if response.status >= 400:
            raise http.client.HTTPException(f"{response.status} from {path}")
        return json.loads(answer)


@contextmanager
def serving(
    environment: dict[str, str], workers: int | None, knowgate: Sequence[str] = KNOWGATE
) -> Iterator[int]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*knowgate, "serve", "--port", str(port), *(["--workers", str(workers)] if workers else [])]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError, http.client.HTTPException):
                    Client(port).call("/readyz")
                    break
                time.sleep(0.5)
            yield port
        finally:
            server.terminate()


def load(client: Client, corpus: Sequence[dict[str, Any]]) -> None:
    collection = client.call("/api/v1/collections", {"name": "Corpus"})["id"]
    documents = [
        {"collection": collection, "title": row.get("title") or row["_id"], "text": row["text"]}
        for row in corpus
    ]
    for start in range(0, len(documents), 500):
        client.call("/api/v1/documents/bulk", {"documents": documents[start : start + 500]})
    while any(client.call(f"/api/v1/documents?status={s}")["results"] for s in ("queued", "processing")):
        time.sleep(1)


def measure(
    port: int, key: str, path: str, queries: Iterator[str], clients: int, seconds: float
) -> dict[str, Any]:
    started = time.perf_counter()

    def ask_until_time_is_up(number: int) -> list[tuple[float, str]]:
        client, results = Client(port, key), []
        for query in queries:
            if (asked := time.perf_counter()) > started + seconds:
                break
            try:
                outcome = "degraded" if client.call(path, {"query": query}).get("degraded") else "ok"
            except (OSError, http.client.HTTPException) as error:
                outcome = repr(error)
            results.append((time.perf_counter() - asked, outcome))
        return results

    with ThreadPoolExecutor(clients) as pool:
        results = [result for share in pool.map(ask_until_time_is_up, range(clients)) for result in share]
    outcomes = Counter(outcome for _, outcome in results)
    percentiles = statistics.quantiles([1000 * took for took, _ in results], n=100, method="inclusive")
    return {
        "call": path,
        "clients": clients,
        "requests": len(results),
        "per_second": round(outcomes.pop("ok", 0) / (time.perf_counter() - started), 1),
        "median_ms": round(percentiles[49]),
        "p99_ms": round(percentiles[98]),
        "errors": dict(outcomes),
    }


@contextmanager
def installed(knowgate: Sequence[str], arguments: argparse.Namespace) -> Iterator[tuple[int, str]]:
    """A server's port, and a key of the tenant that holds the corpus."""
    with tempfile.TemporaryDirectory() as home:
        # One key stands in for all the clients, so its rate limit is lifted.
        environment = os.environ | {"KNOWGATE_REQUESTS_PER_MINUTE": "0", "KNOWGATE_LOG_LEVEL": "warning"}
        if not (key := arguments.key):
            environment["KNOWGATE_HOME"] = home
            init = ["init", "--tenant", f"throughput-{uuid4().hex[:8]}", "--admin", "admin", "--json"]
            key = json.loads(subprocess.check_output([*knowgate, *init], env=environment))["api_key"]
        with serving(environment, arguments.workers, knowgate) as port:
            if not arguments.key:
                load(Client(port, key), [row for _, row in beir_files.corpus(arguments.data)])
            yield port, key


def middle(rounds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The round with the median rate, and the errors of all."""
    errors = sum((Counter(each["errors"]) for each in rounds), Counter[str]())
    rates = [each["per_second"] for each in rounds]
    return rounds[rates.index(statistics.median_low(rates))] | {"rates": rates, "errors": dict(errors)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=10, help="of each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm-up", type=float, default=10, help="seconds; servers in Java need a minute")
    parser.add_argument("--workers", type=int, help="default: each server's own")
    parser.add_argument("--key")
    parser.add_argument("--queries", type=Path, nargs="+", help="other folders to take the questions from")
    parser.add_argument("--against", type=shlex.split, help="another release's command, to take turns with")
    parser.add_argument("--calls", nargs="+", default=["search", "context"])
    arguments = parser.parse_args()
    folders = arguments.queries or [arguments.data]
    questions = [row["text"] for folder in folders for _, row in beir_files.queries(folder)]
    # Sets differ in the length of their questions, and every round should get the same mix.
    random.Random(0).shuffle(questions)
    servers = [name for name in SWITCHES if os.environ.get(f"KNOWGATE_{name}_URL")]
    print(json.dumps({"questions": len(questions), "servers": servers}), flush=True)

    commands = {"this": KNOWGATE} | ({"other": arguments.against} if arguments.against else {})
    failed = False
    with ExitStack() as stack:
        releases = {name: stack.enter_context(installed(each, arguments)) for name, each in commands.items()}
        # Each measurement goes on where the last one stopped, so that a question comes again as seldom as it can.
        queries = {name: cycle(questions) for name in releases}
        for name, server in releases.items():
            measure(*server, "/api/v1/search", queries[name], arguments.clients, arguments.warm_up)
        for call in arguments.calls:
            rounds = defaultdict(list)
            for _, name, clients in product(range(arguments.rounds), releases, (1, arguments.clients)):
                found = measure(*releases[name], f"/api/v1/{call}", queries[name], clients, arguments.seconds)
                rounds[name, clients].append({"release": name} | found)
            for name in releases:
                one, many = middle(rounds[name, 1]), middle(rounds[name, arguments.clients])
                many["of_cores_times_one"] = round(many["per_second"] / one["per_second"] / os.cpu_count(), 2)
                many["p99_to_median"] = round(many["p99_ms"] / many["median_ms"], 2)
                print(json.dumps(one), json.dumps(many), sep="\n", flush=True)
                failed |= bool(one["errors"] or many["errors"])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
