"""A disk that fills up, at one point after another. By default a limit on file size stands in for it."""

import errno
import os
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from random import Random

import pytest
from django.conf import settings
from django.db import OperationalError

from jobs.registry import DEFAULT_ATTEMPTS
from jobs.worker import run_until_idle
from tests.trust.children import all_reports, child
from tests.trust.ledger import Ledger


@contextmanager
def only_room_for(size):
    if os.environ.get("ON_A_SMALL_DISK"):
        ballast = settings.HOME / "ballast"
        ballast.write_bytes(bytes(shutil.disk_usage(settings.HOME).free - size))
        yield
        ballast.unlink()
    else:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        yield
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def serve_until_full(ledger, changes, room, report):
    ledger.admin.search("open both databases")
    with only_room_for(room):
        for change in changes:
            report(status := ledger.send(change))
            if status >= 300:
                break
            with suppress(OperationalError):
                run_until_idle()
    # The same process, once there is room again.
    report(ledger.admin.send("post", "/threads", {}).status_code)


@pytest.mark.transactional
@pytest.mark.parametrize(
    "kilobytes", [[1, 300], pytest.param(range(20, 900, 170), marks=pytest.mark.exhaustive)]
)
def test_a_full_disk_refuses_cleanly_and_all_goes_on_once_there_is_room(world, plain_parser, kilobytes):
    ledger = Ledger(world, Random(1))

    for room in kilobytes:
        changes = ledger.plan(60)
        with child(partial(serve_until_full, ledger, changes, room * 1024)) as (_, reports):
            *accepted, refused, afterwards = all_reports(reports)

        assert (refused, afterwards) == (503, 201)
        for change in changes[: len(accepted)]:
            ledger.record(change)
        ledger.check_at_once()
        ledger.check_recovered()


@pytest.mark.exhaustive
def test_the_same_on_a_real_disk_that_fills_up(tmp_path):
    """A 40 MB tmpfs that only the inner test run can see."""
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=40m none "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"], capture_output=True).returncode:
        pytest.skip("This machine allows no private mount.")
    inner = [sys.executable, "-m", "pytest", __file__, "-k", "refuses_cleanly", "--capture=sys"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "ON_A_SMALL_DISK": "1"}

    result = subprocess.run([*mounting, *inner], env=environment, capture_output=True, text=True)

    assert "1 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OperationalError("disk is full")])
def test_a_document_waits_for_room_however_long_that_takes(world, monkeypatch, error):
    """With a little room left, the job table can still be written, and a document's passages cannot."""
    ledger = Ledger(world, Random(1))
    world.document("Shelf", "Menu", "Soup for lunch.", settle=False)

    def fail(*_):
        raise error

    with monkeypatch.context() as full:
        full.setattr("knowledge.ingest.building.vectors_save", fail)
        for _ in range(DEFAULT_ATTEMPTS + 2):
            world.settle()
            ledger.let_leases_and_waits_run_out()

    world.settle()
    assert world.admin.titles("soup") == ["Menu"]
