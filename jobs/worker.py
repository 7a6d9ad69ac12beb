"""Running jobs: one at a time, until none is due, or for as long as the process lives."""

import errno
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.db import OperationalError, connections

from jobs import queue
from jobs.apps import discover_handlers
from jobs.registry import HANDLERS, RetryLater
from jobs.timing import timed

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
TICK_SECONDS = 1.0
OUTAGE_WAIT_SECONDS = 3.0


def run_next() -> bool:
    """Run one job, or one batch. False if none was due."""
    jobs = queue.claim()
    if not jobs:
        return False
    kind, lease = jobs[0].kind, jobs[0].lease
    try:
        with repeating(lambda: queue.extend(lease), settings.JOB_LEASE_SECONDS / 3), timed("job", kind):
            HANDLERS[kind].run([job.payload for job in jobs])
    except RetryLater as reason:
        logger.warning("Job %s waits: %s", kind, reason)
        for job in jobs:
            queue.put_back(job, str(reason), wait=OUTAGE_WAIT_SECONDS, counts=False)
    except Exception as error:
        logger.exception("Job %s failed", kind)
        for job in jobs:
            # Only the type is kept: a message may quote a document.
            if _is_out_of_room(error):
                queue.put_back(job, "The disk is full.", wait=OUTAGE_WAIT_SECONDS, counts=False)
            else:
                queue.put_back(job, type(error).__name__, wait=0 if len(jobs) > 1 else None)
    else:
        queue.finish(lease)
    return True


def _is_out_of_room(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return isinstance(error, OperationalError) and any(word in str(error) for word in ("disk", "No space"))


def run_until_idle() -> None:
    discover_handlers()
    while run_next():
        pass


@contextmanager
def working(threads: int = 2) -> Iterator[None]:
    """Run jobs in the background during the block. Leaving it waits for the jobs that have started."""
    discover_handlers()
    with ExitStack() as stack:
        stack.enter_context(repeating(queue.tick, TICK_SECONDS))
        stop = threading.Event()
        for _ in range(threads):
            stack.enter_context(repeating(run_next, POLL_SECONDS, stop))
        yield


@contextmanager
def repeating(
    step: Callable[[], object], pause: float, stop: threading.Event | None = None
) -> Iterator[None]:
    """Call `step` in a thread during the block: after each pause, or at once when it returned True."""
    stop = stop or threading.Event()

    def loop() -> None:
        busy = False
        while not stop.wait(0 if busy else pause):
            try:
                busy = step() is True
            except Exception:
                # The database may be down or the disk full. Both can pass.
                logger.exception("The worker could not use the job table")
                connections.close_all()
                busy = False
                stop.wait(OUTAGE_WAIT_SECONDS)
        connections.close_all()

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
