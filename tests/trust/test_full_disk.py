"""A disk that takes no more, at one point after another. The kernel's limit on file size stands in for it."""

import errno
import resource
from functools import partial
from random import Random

import pytest
from django.conf import settings
from django.db import OperationalError, connection

from jobs.registry import DEFAULT_ATTEMPTS
from jobs.worker import run_until_idle
from tests.trust.children import all_reports, child
from tests.trust.ledger import Ledger

pytestmark = pytest.mark.skipif(connection.vendor != "sqlite", reason="the disk would be PostgreSQL's")


def serve_until_full(ledger, changes, room, report):
    for alias in settings.DATABASES:
        ledger.admin.get("/me"), ledger.admin.search(alias)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    for change in changes:
        report(status := ledger.send(change))
        if status >= 300:
            break
        try:
            run_until_idle()
        except OperationalError:
            continue
    # The same process, once there is room again.
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    report(ledger.admin.send("post", "/threads", {}).status_code)


@pytest.mark.transactional
@pytest.mark.parametrize("kilobytes", [[1, 300], pytest.param(range(20, 1000, 70), marks=pytest.mark.slow)])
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
