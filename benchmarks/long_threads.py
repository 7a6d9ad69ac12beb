"""The time of a context on a thread of 5,000 messages, against one of 500.

    python benchmarks/long_threads.py LOCOMO_FOLDER

Both threads are made of the folder's turns, repeated as needed. Its sessions are the documents, and each
thread has been served some of them every 20 messages. A language model is configured and must get no call.
"""

import argparse
import time
from itertools import cycle, groupby, islice
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING
from unittest.mock import patch
from uuid import UUID

from scratch_install import add_documents, installation, new_admin, read_beir

if TYPE_CHECKING:
    from accounts.actor import Actor

SIZES = (500, 5000)


def timed_context(actor: "Actor", thread: UUID, query: str) -> float:
    from context.pipeline import context_build
    from context.request import ContextRequest

    started = time.perf_counter()
    context_build(actor=actor, request=ContextRequest(query=query, thread=thread))
    return 1000 * (time.perf_counter() - started)


def append(actor: "Actor", thread: UUID, texts: list[str]) -> None:
    from memory.threads import MessagesInput, messages_append

    messages = [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), texts)]
    messages_append(actor=actor, thread_id=thread, data=MessagesInput(messages=messages))


def make_thread(actor: "Actor", texts: list[str]) -> UUID:
    from jobs.worker import run_until_idle
    from memory.threads import ThreadInput, thread_create

    thread = thread_create(actor=actor, data=ThreadInput()).id
    for start in range(0, len(texts), 20):
        timed_context(actor, thread, texts[start])
        append(actor, thread, texts[start : start + 20])
    run_until_idle()
    return thread


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--calls", type=int, default=60)
    options = parser.parse_args()
    corpus, queries, _ = read_beir(options.folder)
    sessions = groupby(corpus, key=lambda turn: turn["_id"].partition(":")[0])
    documents = [
        {"_id": name, "title": name, "text": "\n\n".join(t["text"] for t in turns)}
        for name, turns in sessions
    ]
    texts = [turn["text"] for turn in corpus]
    with installation():
        from django.test import override_settings

        from memory import conversation

        actor = new_admin()
        add_documents(actor, documents)
        threads = {size: make_thread(actor, list(islice(cycle(texts), size))) for size in SIZES}
        with override_settings(LLM_URL="http://llm.invalid/v1"), patch("inference.chat._client") as client:
            for case in ("thread seen before", "thread new to the process"):
                times: dict[int, list[float]] = {size: [] for size in SIZES}
                for turn, query in enumerate(queries[: options.calls]):
                    # The order alternates, since the second call finds the question's vector cached.
                    for size in SIZES if turn % 2 else reversed(SIZES):
                        if "new" in case:
                            conversation._indexes.clear()
                        times[size].append(timed_context(actor, threads[size], query["text"]))
                short, long = (median(times[size]) for size in SIZES)
                print(f"{case}: {short:.0f} ms at 500, {long:.0f} ms at 5,000, ratio {long / short:.2f}")
        print(f"calls to the language model: {client.call_count}")


if __name__ == "__main__":
    main()
