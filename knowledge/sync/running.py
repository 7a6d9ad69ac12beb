"""A run is a series of short jobs, so that other work comes in between. Each stores where it stopped."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts.errors import Conflict, ServiceError
from accounts.remote import Throttled
from jobs.models import Job
from jobs.queue import enqueue
from jobs.worker import repeating
from knowledge.documents.outputs import Failure
from knowledge.models import Source, SourceFile, SyncCheckpoint
from knowledge.sync.connectors.git import copies_sweep
from knowledge.sync.connectors.protocol import Cursor, StoreError
from knowledge.sync.listing import Lister, permissions_are_due
from knowledge.sync.locations import connector_for
from knowledge.sync.mirror import Mirror
from knowledge.sync.report import HELD, SyncOptions, SyncReport
from knowledge.sync.run import SyncRun
from knowledge.sync.state import RunState

SYNC_JOB = "knowledge.sync"
JOB_SECONDS = 3.0
# In a large source a job lasts this many times as long as it took to get to its first step.
WORK_PER_SETUP = 5
MAX_JOB_SECONDS = 60.0
LEASE_POLL_SECONDS = 0.05
RETRY_PERMISSIONS = timedelta(minutes=5)
_CHANGES = ("new", "changed", "moved", "removed", "restored", "access", "retried")
_PATHS_PER_UPDATE = 5000
_DOCUMENT_FIELDS = ("uuid", "deleted_at", "closed", "source_rule", "source_url", "latest_version")

Progress = Callable[[int, int | None], object]
"""Called with the number of files done and their total, or while listing with the number found."""


def request_sync(source_id: UUID, options: SyncOptions) -> None:
    """Queues a run from the start. One that is under way starts over, and skips what it has taken in."""
    # Jobs in a lane stand in for one another, so one with options has a lane of its own.
    lane = f"sync:{source_id}:{''.join(str(int(chosen)) for _, chosen in options)}"
    enqueue(SYNC_JOB, {"source": str(source_id), "options": options.model_dump()}, lane=lane, priority=1)


def sync_is_queued(source_id: UUID) -> bool:
    jobs = Job.objects.filter(kind=SYNC_JOB, lane__startswith=f"sync:{source_id}")
    return jobs.exclude(state=Job.State.FAILED).exists()


def _request_next_job(source_id: UUID) -> None:
    """Behind whatever else is waiting."""
    enqueue(SYNC_JOB, {"source": str(source_id)}, lane=f"sync:{source_id}")


def request_due_syncs() -> None:
    now = timezone.now()
    is_due = Q(resume_at=None) & (Q(next_run_at__lte=now) | Q(next_permissions_at__lte=now))
    due = Source.objects.filter(
        is_due | Q(resume_at__lte=now), collection__deleted_at=None, tenant__listed=True
    )
    for source_id in due.exclude(running_until__gt=now).values_list("id", flat=True):
        _request_next_job(source_id)
    copies_sweep(
        set(map(str, Source.objects.filter(location__startswith="git+").values_list("id", flat=True)))
    )


def sync_job(source_id: UUID, options: SyncOptions | None) -> None:
    """With options it begins a run. Without, it goes on with one, or begins the one that is due."""
    started = time.monotonic()
    with _lease(source_id):
        source = Source.objects.filter(id=source_id, tenant__listed=True).first()
        state = _state_for(source, options) if source else None
        if not source or not state:
            return
        with _ending_if_interrupted(source, state):
            pause = _work(source, state, started)
        _store(source, state, pause)
    if pause == 0:  # Otherwise, and after a crash, the schedule asks for it.
        _request_next_job(source_id)


def run_sync(
    source: Source, options: SyncOptions, progress: Progress = lambda done, total: None
) -> SyncReport:
    """Runs here and now, to the end."""
    with _lease(source.id, patience=settings.JOB_LEASE_SECONDS + 1):
        state = _new_state(source, options)
        with _ending_if_interrupted(source, state):
            while (pause := _work(source, state, time.monotonic(), progress)) is not None:
                _store(source, state, pause)
                time.sleep(pause)
        _store(source, state, None)
    return state.report


def plan_sync(source: Source, options: SyncOptions) -> SyncReport:
    """The source and its collection need not be stored."""
    state = RunState(options=options)
    if pause := _work(source, state, time.monotonic(), dry_run=True):
        state.report.error = Failure(code="throttled", detail=str(Throttled(pause)))
    return state.report


@contextmanager
def _lease(source_id: UUID, patience: float = 0) -> Iterator[None]:
    """A command and a worker may both try. With patience, it waits out a short job, or a process that was killed."""
    row, lease = Source.objects.filter(id=source_id), timedelta(seconds=settings.JOB_LEASE_SECONDS)
    deadline = time.monotonic() + patience
    while not row.exclude(running_until__gt=timezone.now()).update(running_until=timezone.now() + lease):
        if not row.exists():
            break
        if time.monotonic() >= deadline:
            raise Conflict("The source is being synced already.", code="sync_running")
        time.sleep(LEASE_POLL_SECONDS)
    try:
        with repeating(lambda: row.update(running_until=timezone.now() + lease), lease.total_seconds() / 3):
            yield
    finally:
        row.update(running_until=None)


@contextmanager
def _ending_if_interrupted(source: Source, state: RunState) -> Iterator[None]:
    """The state may be ahead of what was done, so the next run lists anew."""
    try:
        yield
    except BaseException:
        state.report.error = Failure(
            code="interrupted", detail="The sync stopped early. The next one carries on."
        )
        _store(source, state, None)
        raise


def _new_state(source: Source, options: SyncOptions, *, with_content: bool = True) -> RunState:
    """Stored at once, so that a worker takes it up if this process is killed."""
    kept = SyncCheckpoint.objects.filter(source=source).values_list("kept", flat=True).first()
    state = RunState(options=options, with_content=with_content, cursor=Cursor(kept=kept or {}))
    _store(source, state, 0)
    return state


def _state_for(source: Source, options: SyncOptions | None) -> RunState | None:
    now = timezone.now()
    if options is not None:
        return _new_state(source, options)
    if source.resume_at is None:
        has_content = bool(source.next_run_at and source.next_run_at <= now)
        is_due = has_content or permissions_are_due(source)
        return _new_state(source, SyncOptions(), with_content=has_content) if is_due else None
    if source.resume_at > now:
        return None
    checkpoint = SyncCheckpoint.objects.get(source=source)
    state = RunState.model_validate_json(checkpoint.run)
    state.cursor.kept = checkpoint.kept
    return state


def _note_changes(source: Source, report: SyncReport) -> None:
    """On each file's row, what this run has done to it since it was last stored."""
    paths = defaultdict(list)
    for step in report.take_new_steps():
        if step.action in _CHANGES:
            paths[step.action].append(step.path)
    for action, changed in paths.items():
        for start in range(0, len(changed), _PATHS_PER_UPDATE):
            files = SourceFile.objects.filter(
                source=source.id, path__in=changed[start : start + _PATHS_PER_UPDATE]
            )
            files.update(change=action, changed_at=timezone.now())


@transaction.atomic
def _store(source: Source, state: RunState, pause: float | None) -> None:
    """Without a pause, the run is over."""
    row, now, error = Source.objects.filter(id=source.id), timezone.now(), state.report.error
    _note_changes(source, state.report)
    run = "" if pause is None else state.model_dump_json(exclude={"report": {"steps"}, "cursor": {"kept"}})
    SyncCheckpoint.objects.update_or_create(source=source, defaults={"run": run, "kept": state.cursor.kept})
    if pause is not None:
        done, total = state.progress
        row.update(
            resume_at=now + timedelta(seconds=pause),
            progress={"stage": state.stage, "done": done, "total": total},
        )
        return
    row.update(resume_at=None, progress=None)
    if source.mirrors_permissions:
        row.exclude(next_permissions_at__gt=now).update(next_permissions_at=now + RETRY_PERMISSIONS)
    if state.with_content:
        interval = row.values_list("interval_minutes", flat=True).first()
        next_run_at = now + timedelta(minutes=interval) if interval else None
        row.update(last_run_at=now, next_run_at=next_run_at, last_counts=state.report.counts)
    elif not error:
        row = row.exclude(error_code__in=HELD)
    row.update(error_code=error.code if error else "", error_detail=error.detail if error else "")


def _work(
    source: Source,
    state: RunState,
    started: float,
    progress: Progress = lambda done, total: None,
    *,
    dry_run: bool = False,
) -> float | None:
    """For one job's time, or all of a dry run. Returns the seconds to wait before going on, or None at the end."""
    tracked = SourceFile.objects.filter(source=source.id).select_related("document")
    fields = [field.name for field in SourceFile._meta.fields] + [
        f"document__{name}" for name in _DOCUMENT_FIELDS
    ]
    entries = {entry.key: entry for entry in tracked.only(*fields)}
    seconds = None
    try:
        with closing(_steps(source, state, entries, dry_run)) as steps:
            for _ in steps:
                progress(*state.progress)
                spent = time.monotonic() - started
                if seconds is None:
                    seconds = min(max(JOB_SECONDS, WORK_PER_SETUP * spent), MAX_JOB_SECONDS)
                if not dry_run and spent > seconds:
                    return 0
    except Throttled as pause:
        return pause.seconds
    except StoreError as error:
        state.report.error = Failure(code="source_unavailable", detail=f"{error} Nothing was removed.")
    except ServiceError as error:
        state.report.error = Failure(code=error.code, detail=error.detail)
    return None


def _steps(
    source: Source, state: RunState, entries: dict[str, SourceFile], dry_run: bool
) -> Generator[None, None, None]:
    mirror = Mirror(source) if source.mirrors_permissions and not dry_run else None
    # Taking in a large source lasts longer than its permissions may wait.
    if mirror and state.stage == "content" and permissions_are_due(source):
        state.list_again()
    with closing(connector_for(source)) as connector:
        if state.stage in ("groups", "listing"):
            yield from Lister(source, connector, state, entries, mirror).steps()
        if state.with_content:
            yield from SyncRun(source, connector, state, entries, mirror, dry_run=dry_run).steps()
