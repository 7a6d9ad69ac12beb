"""The Celery side of the job table. A message names no job: it only tells a worker to look.

So a lost message delays work until the next tick, and a repeated one does no harm.
"""

from celery import shared_task

from jobs import queue, worker
from jobs.apps import discover_handlers

# A call that waited this long found every worker busy, and busy workers look again by themselves.
WAKE_UP_SECONDS = 30


@shared_task(expires=WAKE_UP_SECONDS)
def work() -> None:
    """Run one job, and ask for another turn. Short tasks let a worker shut down promptly."""
    discover_handlers()
    if worker.run_next():
        work.delay()


@shared_task(expires=WAKE_UP_SECONDS)
def tick() -> None:
    """Take back expired leases, schedule periodic jobs, and bring one more worker to any that are due."""
    discover_handlers()
    queue.tick()
    if queue.due_jobs().exists():
        work.delay()
