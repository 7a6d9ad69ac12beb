"""For a command that must wait for its jobs. It runs them itself, or a server's worker does."""

import time
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.errors import Unavailable
from jobs import queue
from jobs.apps import discover_handlers
from jobs.models import Job
from jobs.worker import run_next
from knowledge.access.sets import INDEX_JOB

POLL_SECONDS = 0.05
# How long a job may keep failing, with nothing else to do, before the command leaves it to the server.
PATIENCE_SECONDS = 15


def work_or_wait() -> bool:
    """True if there was a job to run."""
    discover_handlers()
    if run_next():
        return True
    time.sleep(POLL_SECONDS)
    queue.tick()
    return False


def await_jobs(jobs: QuerySet[Any]) -> None:
    """Returns when those that are due are done."""
    due = jobs.exclude(state=Job.State.FAILED).filter(Q(run_at__lte=timezone.now()) | ~Q(error=""))
    failing_since = None
    while due.exists():
        work_or_wait()
        if (failing := due.exclude(error="").first()) is None:
            failing_since = None
        elif failing.state == Job.State.QUEUED:
            failing_since = failing_since or time.monotonic()
            if time.monotonic() - failing_since > PATIENCE_SECONDS:
                raise Unavailable(f"The job {failing.kind} is stuck, and stays queued: {failing.error}")


def await_indexing(tenant_id: UUID) -> None:
    jobs = Job.objects.filter(kind=INDEX_JOB, payload__tenant=str(tenant_id)).exclude(state=Job.State.FAILED)
    while jobs.exists():
        await_jobs(jobs)
