"""SIGKILL at random points of uploads, new versions, deletions, indexing, searches and recovery itself.

CRASH_ROUNDS=200 makes the long run, and CRASH_SEED picks other changes.
"""

import os
import signal
import threading
import time
from collections import Counter
from functools import partial
from random import Random
from uuid import uuid4

import pytest

from accounts.models import QueryText, ReadEvent
from jobs import queue, worker
from tests.operations.commands import problems
from tests.trust.children import all_reports, child
from tests.trust.ledger import Ledger

CHANGES_PER_ROUND = 12
SEARCHERS = 3


def search_for_ever(ledger, served):
    """Notes each query once its reply is there. Several threads do, so that their audit rows share commits."""
    with served.open("ab", buffering=0) as notes:
        while True:
            ledger.reader.search(query := f"ledger q{uuid4().int % 10**9}x")
            notes.write(f"{query}\n".encode())


def serve(ledger, changes, served, report):
    claim = queue.claim
    for _ in range(SEARCHERS):
        threading.Thread(target=search_for_ever, args=(ledger, served), daemon=True).start()

    def announcing_claim():
        if jobs := claim():
            report(("doing", jobs[0].kind))
        return jobs

    queue.claim = announcing_claim
    for change in changes:
        worker.run_until_idle()
        report(("doing", change.kind))
        report(("answered", ledger.send(change)))
    worker.run_until_idle()
    signal.pause()


def crash(ledger, random, served):
    """Returns what the child was doing."""
    changes = ledger.plan(CHANGES_PER_ROUND)
    with child(partial(serve, ledger, changes, served)) as (process, reports):
        heard = [reports.recv() for _ in range(random.randint(1, 12))]
        time.sleep(random.expovariate(1 / 0.025))
        process.kill()
        heard += all_reports(reports)
        process.join()
        assert process.exitcode == -signal.SIGKILL
    statuses = [status for what, status in heard if what == "answered"]
    assert all(status < 300 for status in statuses)
    for change in changes[: len(statuses)]:
        ledger.record(change)
    ledger.check_at_once(*changes[len(statuses) :][:1])
    return heard[-1][1] if heard[-1][0] == "doing" else "between"


@pytest.mark.transactional
@pytest.mark.parametrize(
    "rounds",
    [
        pytest.param(2, marks=pytest.mark.slow),
        pytest.param(int(os.environ.get("CRASH_ROUNDS", 15)), marks=pytest.mark.exhaustive),
    ],
)
def test_nothing_acknowledged_is_lost_access_never_widens_and_recovery_needs_nobody(
    world, plain_parser, rounds, tmp_path
):
    random = Random(int(os.environ.get("CRASH_SEED", 1)))
    ledger, killed_in = Ledger(world, random), Counter()

    for number in range(rounds):
        killed_in[crash(ledger, random, tmp_path / "served")] += 1
        if number % 3:
            ledger.check_recovered()
        else:  # The next child does the recovery, and may die in it.
            ledger.let_leases_and_waits_run_out()

    ledger.check_recovered()
    assert problems(world) == {}
    served = set((tmp_path / "served").read_text().splitlines())
    logged = QueryText.objects.filter(event_id__in=ReadEvent.objects.values("id"))
    assert served and served <= set(logged.values_list("text", flat=True))
    print(f"Killed {rounds} times, after {len(served)} searches: {dict(killed_in.most_common())}")
