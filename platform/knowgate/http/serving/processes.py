"""The web processes of one server: how many to start, and keeping their loads even."""

import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

MOST_BY_DEFAULT = 8
# Each holds a model and the vectors, and the job worker and the page cache need room too.
BYTES_PER_PROCESS = 2 * 1024**3
REPORT_SECONDS = 1.0
# A process that has this many requests more than another sends clients away.
UNEVEN = 3

_TABLE_VARIABLE = "_KNOWGATE_LOADS"
_SLOTS = 1024


def default_processes() -> int:
    """One for each core, as far as a container's limits and the memory allow."""
    limits = [MOST_BY_DEFAULT, os.cpu_count() or 1]
    with suppress(AttributeError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // BYTES_PER_PROCESS)
        limits.append(len(os.sched_getaffinity(0)))
    # Without a limit, these files are missing or say "max".
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) // BYTES_PER_PROCESS)
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        limits.append(quota // period)
    return max(min(limits), 1)


def end_with_parent() -> None:
    """Or the processes of a server that was killed would keep its port."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent,), daemon=True).start()


@contextmanager
def shared_loads() -> Iterator[None]:
    """Processes that start during the block see each other's `Loads`."""
    with NamedTemporaryFile(prefix="knowgate-loads-", buffering=0) as table:
        table.write(bytes(2 * 8 * _SLOTS))
        os.environ[_TABLE_VARIABLE] = table.name
        try:
            yield
        finally:
            del os.environ[_TABLE_VARIABLE]


class Loads:
    """A kept-alive connection stays with the process that accepted it, and one process often accepts nearly all.

    So the busier one closes a connection after its reply, and the client's next one may reach another.
    """

    def __init__(self) -> None:
        path = os.environ.get(_TABLE_VARIABLE)
        table = np.memmap(path, np.float64, "r+", shape=(2, _SLOTS)) if path else np.zeros((2, _SLOTS))
        self._times, self._loads = np.asarray(table)
        self._slot = os.getpid() % _SLOTS

    def report(self, load: int) -> None:
        self._times[self._slot], self._loads[self._slot] = time.time(), load

    def is_uneven(self, load: int) -> bool:
        if load < UNEVEN:
            return False
        alive = self._times > time.time() - 2 * REPORT_SECONDS
        alive[self._slot] = False
        return bool(self._loads[alive].min(initial=load) <= load - UNEVEN)
