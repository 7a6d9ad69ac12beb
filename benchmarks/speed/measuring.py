"""The measurements. Systems take turns in short blocks, so that a change in the machine's load meets them all."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import psutil

from accounts.keys import NewKey, key_create
from benchmarks.speed.company import READERS, Company, Row, username_of
from benchmarks.speed.peers import lancedb_search, langchain_search
from benchmarks.throughput import KNOWGATE, Client, serving
from knowledge.retrieval.outputs import search_view
from knowledge.retrieval.search import SearchRequest, search

WARM_UP = 20
BLOCK = 25

Calls = dict[str, Callable[[Row], Any]]


def _race(calls: Calls, queries: Sequence[Row]) -> dict[str, dict[str, float]]:
    milliseconds: dict[str, list[float]] = {name: [] for name in calls}
    for start in range(0, len(queries), BLOCK):
        for name, call in calls.items():
            for query in queries[start : start + BLOCK]:
                started = time.perf_counter()
                call(query)
                milliseconds[name].append((time.perf_counter() - started) * 1000)
    return {
        name: {
            "median_ms": round(np.median(times[WARM_UP:]), 1),
            "p99_ms": round(np.percentile(times[WARM_UP:], 99), 1),
        }
        for name, times in milliseconds.items()
    }


def _ratio(times: dict[str, Any], of: str, to: str) -> float:
    return round(times[of]["median_ms"] / times[to]["median_ms"], 2)


def _service(company: Company, reader: str, **metadata: str) -> Callable[[Row], Any]:
    actor, filters = company.actor(reader), {"metadata": metadata} if metadata else None

    def call(query: Row) -> None:
        request = SearchRequest(query=query.text, filters=filters)
        response = search_view(search(actor=actor, request=request, vector=query.vector))
        assert len(response.results) == 10 and not response.degraded

    return call


def service(company: Company, count: int) -> dict[str, Any]:
    """The search service with the query's vector given: scope, three legs, gate, masking and audit."""
    lancedb, queries, figures = lancedb_search(company), company.queries(count + WARM_UP), {}
    for reader in READERS:
        times = _race({"knowgate": _service(company, reader), "lancedb": partial(lancedb, reader)}, queries)
        figures[reader] = times | {"ratio": _ratio(times, "knowgate", "lancedb")}
    return figures


def filters(company: Company, count: int) -> dict[str, Any]:
    """The service for a reader of everything, with metadata that a half, a tenth or a hundredth of it has."""
    chosen = {"none": {}, "50%": {"language": "l0"}, "10%": {"region": "r0"}, "1%": {"team": "t0"}}
    calls = {name: _service(company, "100%", **metadata) for name, metadata in chosen.items()}
    times = _race(calls, company.queries(count // 2 + WARM_UP))
    return times | {"ratios": {name: _ratio(times, name, "none") for name in chosen}}


@contextmanager
def _server(company: Company) -> Iterator[tuple[dict[str, Client], psutil.Process]]:
    before = set(psutil.Process().children())
    with serving(dict(os.environ), workers=1) as port:
        keys = {reader: key_create(actor=company.actor(reader), data=NewKey())[1] for reader in READERS}
        (process,) = set(psutil.Process().children()) - before
        yield {reader: Client(port, key) for reader, key in keys.items()}, process


def _post(client: Client, route: str) -> Callable[[Row], Any]:
    def call(query: Row) -> None:
        client.call(f"/api/v1/{route}", {"query": query.text})
        # The server would close a connection that waits for the other systems' turns.
        client.connection.close()

    return call


def http(company: Company, count: int) -> dict[str, Any]:
    """Whole requests, embedding included. LangChain runs in this process."""
    langchain = langchain_search(company)
    with _server(company) as (clients, process):
        calls = {
            f"{route} {reader}": _post(clients[reader], route)
            for reader in READERS
            for route in ("search", "context")
        }
        # A whole block is more than the embedder remembers, so no query finds its vector made.
        queries = company.queries(max(count // 3 // BLOCK, 1) * BLOCK)
        times = _race(calls | {"langchain": lambda query: langchain(query.text)}, queries)
        faster = {reader: _ratio(times, "langchain", f"search {reader}") for reader in READERS}
        return times | {"times_faster": faster, "server_mb": process.memory_info().rss // 10**6}


def command(company: Company, count: int) -> dict[str, float]:
    """Seconds, as the median of five runs."""
    query = company.queries(1)[0].text
    commands = {
        "knowgate search": [
            *KNOWGATE,
            "search",
            query,
            "--as",
            username_of("100%"),
            "--tenant",
            company.slug,
        ],
        "import sentence_transformers": [sys.executable, "-c", "import sentence_transformers"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(5):
        for name, arguments in commands.items():
            started = time.perf_counter()
            subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - started)
    return {name: round(np.median(times), 2) for name, times in seconds.items()}


def _both_sizes(company: Company) -> tuple[Company, Company]:
    return company, Company(company.passages * 10).built()


def growth(company: Company, count: int) -> dict[str, Any]:
    """The service's times, here and at ten times the passages."""
    small, large = _both_sizes(company)
    queries = {each: iter(each.queries(count + WARM_UP) * len(READERS)) for each in (small, large)}

    def asking(each: Company, reader: str) -> Callable[[Row], Any]:
        call = _service(each, reader)
        return lambda _: call(next(queries[each]))

    figures = {}
    for reader in READERS:
        calls = {"here": asking(small, reader), "tenfold": asking(large, reader)}
        times = _race(calls, small.queries(count + WARM_UP))
        figures[reader] = times | {"ratio": _ratio(times, "tenfold", "here")}
    return figures


def memory(company: Company, count: int) -> dict[str, int]:
    """Resident megabytes of a serving process that has answered every reader, here and at ten times the passages."""
    figures = {}
    for each in _both_sizes(company):
        with _server(each) as (clients, process):
            _race(
                {reader: _post(client, "search") for reader, client in clients.items()},
                each.queries(2 * BLOCK),
            )
            figures[str(each.passages)] = process.memory_info().rss // 10**6
    return figures
