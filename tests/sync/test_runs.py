"""Runs as series of jobs: their schedules, their pauses, and their deaths."""

from datetime import timedelta
from itertools import count

import pytest
from django.db import connection
from django.utils import timezone

from jobs.models import Job
from jobs.worker import run_next
from knowledge.models import Source
from knowledge.sync import running
from knowledge.sync.connectors.sharepoint import SharePointConnector
from knowledge.sync.report import SyncOptions
from tests.operations.commands import problems
from tests.sync.standins.graph import granted, user
from tests.sync.synced import Synced, connect, found

pytestmark = pytest.mark.slow

ALL = "ann bob cy guest"
ONLY_ANN = [granted(user("ann"))]


@pytest.fixture
def source(world, microsoft, readers):
    microsoft.add("pay.txt")
    connect(world, "sharepoint", **microsoft.settings)
    return Synced(world, f"{microsoft.url}/sites/hr/Shared Documents")


@pytest.fixture
def one_step_a_job(monkeypatch):
    monkeypatch.setattr(running, "JOB_SECONDS", 0)
    monkeypatch.setattr(running, "WORK_PER_SETUP", 0)


def tick(world, **due):
    Source.objects.update(**{name: timezone.now() for name in due})
    running.request_due_syncs()
    world.settle()


def test_uploads_and_permissions_do_not_wait_for_a_long_sync(
    world, microsoft, readers, source, one_step_a_job
):
    for number in range(6):
        microsoft.add(f"new{number}.txt")
    world.admin.post(f"{source.path}/sync")
    while (world.admin.get(source.path)["progress"] or {}).get("stage") != "content":
        assert run_next()
    upload = world.document(source.collection, "Upload", "The budget.", settle=False)
    microsoft.change("pay.txt", permissions=ONLY_ANN)
    Source.objects.update(next_permissions_at=timezone.now())

    while readers.people["bob"].send("get", source.url("pay.txt")).status_code == 200:
        assert run_next()

    assert world.admin.get(f"/documents/{upload}")["status"] == "ready"
    assert len(source.files()) < 4
    world.settle()
    assert (len(readers()), world.admin.get(source.path)["counts"]["new"]) == (8, 6)


def test_permissions_have_their_own_schedule_and_close_when_it_fails_for_too_long(
    world, microsoft, readers, source
):
    microsoft.change("pay.txt", permissions=ONLY_ANN)
    microsoft.add("new.txt")
    tick(world)
    assert readers() == {"pay": ALL}
    tick(world, next_permissions_at=True)
    assert readers() == {"pay": "ann"}

    microsoft.fail("/delta", 503)
    tick(world, next_permissions_at=True)
    assert (world.admin.get(source.path)["error"]["code"], readers()) == (
        "source_unavailable",
        {"pay": "ann"},
    )
    tick(world, next_permissions_at=True, confirmed_until=True)
    assert readers() == {}
    microsoft.faults.clear()
    tick(world, next_permissions_at=True)
    assert (world.admin.get(source.path)["error"], readers()) == (None, {"pay": "ann"})

    world.admin.delete(source.path)
    assert readers() == {}


def test_a_short_pause_is_sat_through_and_a_long_one_frees_the_worker(world, microsoft, readers, source):
    microsoft.add("new.txt")
    microsoft.fail("/delta", 429, times=2, Retry_After=0)
    microsoft.fail("/content", 429, times=1, Retry_After=600)

    source.sync()
    tick(world)
    assert (set(readers()), len(microsoft.asked("new.txt/content"))) == ({"pay"}, 1)
    assert Source.objects.get().resume_at > timezone.now() + timedelta(seconds=500)

    tick(world, resume_at=True)
    assert (set(readers()), world.admin.get(source.path)["running"]) == ({"pay", "new"}, False)


def test_text_that_changes_after_the_listing_gets_the_permissions_that_it_has_then(
    microsoft, readers, source, monkeypatch
):
    copy = SharePointConnector.copy

    def late(connector, item, *arguments):
        microsoft.change(item.path, text="The secret budget.", permissions=ONLY_ANN)
        copy(connector, item, *arguments)

    microsoft.add("new.txt")
    microsoft.change("pay.txt", text="The second budget.")
    monkeypatch.setattr(SharePointConnector, "copy", late)

    assert (source.sync(), readers()) == ({"new": 1, "changed": 1}, {"new": "ann", "pay": "ann"})


def test_a_file_that_is_redacted_and_opened_never_shows_its_old_text(world, microsoft, readers, source):
    bob = readers.people["bob"]
    microsoft.change("pay.txt", text="The secret budget.", permissions=ONLY_ANN)
    source.sync()

    microsoft.change("pay.txt", text="The redacted budget.", permissions=None)
    tick(world, next_permissions_at=True)
    assert readers() == {"pay": "ann"}

    source.sync()
    assert [hit["text"] for hit in bob.search("budget")] == ["The redacted budget."]
    bob.get(f"{source.url('pay.txt')}/text", version=2, expect=404)


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_sync_that_is_killed_at_any_write_resumes_and_opens_nothing(
    world, microsoft, readers, source, one_step_a_job
):
    """Each life gets one write further, and after its death none of its tidying up reaches the database."""
    bob = readers.people["bob"]
    microsoft.add("secret.txt", permissions=ONLY_ANN, text="The secret budget.")
    microsoft.add("goes.txt")
    source.sync()
    microsoft.change("secret.txt", text="The redacted budget.", permissions=None)
    microsoft.change("pay.txt", text="The secret budget for pay.", permissions=ONLY_ANN)
    microsoft.change("goes.txt", is_deleted=True)
    microsoft.add("new.txt", permissions=ONLY_ANN, text="The new secret budget.")
    running.sync_job(source.id, SyncOptions())

    def dying_after(writes):
        done = count(1)

        def execute(run, sql, *rest):
            if sql.startswith(("INSERT", "UPDATE", "DELETE")) and next(done) > writes:
                raise Killed
            return run(sql, *rest)

        return connection.execute_wrapper(execute)

    deaths = writes = 0
    while Source.objects.get().resume_at:
        try:
            with dying_after(writes := writes + 1):
                running.sync_job(source.id, None)
            writes = 0
        except Killed:
            deaths += 1
            connection.needs_rollback = False  # The test's own transaction stands for what was committed.
            Source.objects.update(running_until=None)
        Job.objects.filter(kind=running.SYNC_JOB).delete()
        world.settle()
        assert not [hit for hit in bob.search("budget", legs=["bm25"]) if "secret budget" in hit["text"]]

    assert deaths > 40
    assert readers() == {"secret": ALL, "pay": "ann", "new": "ann"}
    assert [source.document(f"{name}.txt")["version"] for name in ("secret", "pay", "new")] == [2, 2, 1]
    assert (found(world.admin), problems(world)) == (set(), {})
