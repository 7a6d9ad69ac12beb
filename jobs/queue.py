"""The job table as a queue: adding, claiming under a lease, and putting back."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from jobs.models import Job
from jobs.registry import HANDLERS, Payload

MAX_BACKOFF_SECONDS = 60
# A job with this key in its payload may take long, so it joins no batch.
ALONE = "alone"


def enqueue(
    kind: str,
    payload: Payload | None = None,
    *,
    lane: str = "",
    priority: int = 0,
    run_at: datetime | None = None,
) -> None:
    """Call inside the transaction that needs the work. Jobs that share a lane must be interchangeable."""
    # The update locks the waiting job, so it cannot start before this transaction's changes are visible.
    waiting = Job.objects.filter(lane=lane, state=Job.State.QUEUED, run_at__lte=timezone.now())
    if not lane or run_at or not waiting.update(priority=priority):
        Job.objects.create(
            kind=kind, payload=payload or {}, lane=lane, priority=priority, run_at=run_at or timezone.now()
        )
    _notify()


def enqueue_many(kind: str, payloads: Iterable[Payload], *, priority: int = 0) -> None:
    Job.objects.bulk_create(
        (Job(kind=kind, payload=payload, priority=priority) for payload in payloads), batch_size=500
    )
    _notify()


def _notify() -> None:
    # A lost wake-up only delays the job until the next tick, so its failure must not fail the request.
    if settings.JOB_NOTIFIER:
        transaction.on_commit(import_string(settings.JOB_NOTIFIER), robust=True)


def due_jobs() -> QuerySet[Job]:
    busy_lanes = Job.objects.filter(state=Job.State.RUNNING).exclude(lane="").values("lane")
    due = Job.objects.filter(state=Job.State.QUEUED, run_at__lte=timezone.now(), kind__in=list(HANDLERS))
    return due.exclude(lane__in=busy_lanes).order_by("-priority", "id")


def _is_any_due() -> bool:
    """An idle worker asks this twenty times a second, and writing the SQL takes longer than running it."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT 1 FROM {Job._meta.db_table} WHERE state = %s AND run_at <= %s LIMIT 1",
            [Job.State.QUEUED.value, cursor.db.ops.adapt_datetimefield_value(timezone.now())],
        )
        return cursor.fetchone() is not None


def claim() -> list[Job]:
    """Lease the next job, with others of its kind if its handler takes batches. Empty if none is due."""
    while _is_any_due() and (first := due_jobs().first()):
        ids = [first.id]
        size = HANDLERS[first.kind].batch_size
        if size > 1 and not first.attempts and ALONE not in first.payload:
            alike = due_jobs().filter(kind=first.kind, attempts=0).exclude(payload__has_key=ALONE)
            ids = list(alike.values_list("id", flat=True)[:size])
        lease = uuid4()
        try:
            with transaction.atomic():
                Job.objects.filter(id__in=ids, state=Job.State.QUEUED).update(
                    state=Job.State.RUNNING,
                    lease=lease,
                    leased_until=_lease_end(),
                    attempts=F("attempts") + 1,
                )
        except IntegrityError:
            continue  # Another worker took the lane first.
        if jobs := list(Job.objects.filter(lease=lease).order_by("id")):
            return jobs
    return []


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)


def extend(lease: UUID | None) -> None:
    Job.objects.filter(lease=lease).update(leased_until=_lease_end())


def finish(lease: UUID | None) -> None:
    Job.objects.filter(lease=lease).delete()


@transaction.atomic
def put_back(job: Job, error: str, *, wait: float | None = None, counts: bool = True) -> None:
    """Queue a job again after a failure, or give it up when it has had its attempts."""
    handler = HANDLERS[job.kind]
    given_up = counts and handler.max_attempts is not None and job.attempts >= handler.max_attempts
    if wait is None:
        wait = min(2 ** min(job.attempts - 1, 10), MAX_BACKOFF_SECONDS)
    still_ours = Job.objects.filter(id=job.id, lease=job.lease).update(
        state=Job.State.FAILED if given_up else Job.State.QUEUED,
        lease=None,
        leased_until=None,
        attempts=job.attempts if counts else job.attempts - 1,
        run_at=timezone.now() + timedelta(seconds=wait),
        error=error[:200],
    )
    if still_ours and given_up and handler.on_give_up:
        handler.on_give_up(job.payload)


def tick() -> None:
    """Take back the jobs of workers that died, and schedule the periodic ones."""
    now = timezone.now()
    for job in Job.objects.filter(state=Job.State.RUNNING, leased_until__lt=now, kind__in=list(HANDLERS)):
        put_back(job, "The worker stopped.", wait=0)
    periods = {kind: handler.every for kind, handler in HANDLERS.items() if handler.every}
    scheduled = set(Job.objects.filter(lane__in=list(periods)).values_list("lane", flat=True))
    for kind in periods.keys() - scheduled:
        enqueue(kind, lane=kind, run_at=now + periods[kind])
