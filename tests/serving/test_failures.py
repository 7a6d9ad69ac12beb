"""Failures that are said plainly, and not repeated at every request's cost."""

import errno
import os
import signal
import time

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError
from django.test import Client
from filelock import FileLock

from inference import runtime
from knowgate.operations.backup import saving


def test_a_failed_export_is_tried_again_only_later_and_in_the_background(settings, tmp_path, monkeypatch):
    settings.MODEL_DIR, tries = tmp_path, []

    def export(kind, name, folder):
        tries.append(name)
        if len(tries) == 1:
            raise runtime.ModelUnavailable("No network.")
        folder.mkdir()

    monkeypatch.setattr(runtime, "_export", export)
    monkeypatch.setattr(runtime, "_failures", {})
    for _ in range(3):
        with pytest.raises(runtime.ModelUnavailable, match="No network"):
            runtime.exported_folder("reranker", "model")
    assert len(tries) == 1

    [(folder, failure)] = runtime._failures.items()
    failure.at = time.monotonic() - failure.pause
    with pytest.raises(runtime.ModelUnavailable):
        runtime.exported_folder("reranker", "model")
    assert failure.is_being_retried.acquire(timeout=20)
    assert runtime.exported_folder("reranker", "model") == folder


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OperationalError("disk is full")])
def test_a_page_says_that_the_disk_is_full(world, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("knowgate.web.stack.HtmxDetails", fail)
    response = Client(raise_request_exception=False).get("/")

    assert response.status_code == 503 and b"disk is full" in response.content


@pytest.mark.transactional
def test_a_stopped_backup_leaves_nothing_and_clears_away_what_a_killed_one_left(world, tmp_path, monkeypatch):
    killed, running = (tmp_path / f"{saving.SCRATCH_PREFIX}{name}" for name in ("killed", "running"))
    for folder in (killed, running):
        folder.mkdir()
        (folder / "partial").write_bytes(b"PK")
    monkeypatch.setattr(saving, "_write", lambda archive: os.kill(os.getpid(), signal.SIGTERM))

    with FileLock(running / "lock"), pytest.raises(SystemExit):
        call_command("backup", tmp_path)

    assert list(tmp_path.iterdir()) == [running]


@pytest.mark.transactional
def test_a_backup_that_lacks_an_original_does_not_look_whole(world, tmp_path, monkeypatch):
    world.admin.upload("note.txt", b"Soup.", collection=world.collection("Shelf"))
    for name in saving.Document.objects.values_list("latest_version__file", flat=True):
        saving.default_storage.delete(name)

    with pytest.raises(CommandError, match="1 originals are lost"):
        call_command("backup", tmp_path / "all.zip")

    assert [path.name for path in tmp_path.iterdir()] == ["all.zip.incomplete"]
