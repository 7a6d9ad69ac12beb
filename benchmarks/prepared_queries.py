"""What `accounts.prepared` saves: the time that the ORM would take to write each request's SQL again.

    python -m benchmarks.prepared_queries BEIR_FOLDER

It also names the prepared queries that none of these requests runs. Times are medians of this process's CPU time.
"""

import argparse
import time
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

from accounts import prepared
from benchmarks.context_cost import cases, serving
from benchmarks.scratch_install import installation, read_beir

DOCUMENTS, REQUESTS = 70, 20

declared: set[str] = set()
compilations: list[tuple[str, Callable[[], Any]]] = []


def noting(field: str | None = None) -> Callable[..., Any]:
    """Stands in for `prepared`, and notes what it spared."""

    def decorate(build: Callable[..., Any]) -> Callable[..., Any]:
        declared.add(name := f"{build.__module__}.{build.__name__}")

        def compiled(*arguments: Any) -> prepared.PreparedQuery:
            return prepared.PreparedQuery(build(*arguments), field)

        def query(*arguments: Any, cached: Any = lru_cache(compiled)) -> Any:  # noqa: B008
            compilations.append((name, partial(compiled, *arguments)))
            return cached(*arguments)

        return query

    return decorate


def milliseconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return 1000 * (time.process_time() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    corpus, queries, _ = read_beir(parser.parse_args().folder)
    questions, used = cycle(query["text"] for query in queries), set()
    prepared.prepared = noting
    with installation():
        from jobs.worker import run_until_idle

        call, sentences = serving(corpus[:DOCUMENTS])
        *_, (_, in_thread) = cases(call, sentences)
        turns = [
            {"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), sentences)
        ]
        call("post", f"/threads/{in_thread['thread']}/messages", messages=turns)
        run_until_idle()
        found = call("post", "/search", query=sentences[-1], thread=in_thread["thread"])
        document = found["results"][0]["document"]["id"]

        def search() -> None:
            call("post", "/search", query=next(questions))

        def change() -> None:
            call("patch", f"/documents/{document}", text=next(questions))
            run_until_idle()

        requests = {
            "`POST /search`": (search, None),
            "The same, after a document has changed": (search, change),
            "`POST /context`, with a long thread, memories and a project": (
                lambda: call("post", "/context", query=next(questions), **in_thread),
                None,
            ),
            "`GET /documents/{id}/text`": (lambda: call("get", f"/documents/{document}/text"), None),
            "`PATCH /documents/{id}`": (lambda: call("patch", f"/documents/{document}", title="Plan"), None),
        }
        print("| Request | ms | The ORM would add |\n| --- | --- | --- |")
        for name, (request, before) in requests.items():
            taken, spared = [], []
            for _ in range(REQUESTS):
                if before:
                    before()
                compilations.clear()
                taken.append(milliseconds(request))
                used |= {query for query, _ in compilations}
                spared.append(sum(milliseconds(compiled) for _, compiled in list(compilations)))
            print(f"| {name} | {median(taken):.1f} | {median(spared):.1f} |")
        print("Not run:", *sorted(declared - used))


if __name__ == "__main__":
    main()
