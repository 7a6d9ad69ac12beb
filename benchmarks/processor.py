"""Elapsed and processor time of a block. On a busy machine only the second means much."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil


@dataclass
class Stopwatch:
    """Adds up over several blocks. Processor time includes child processes, such as parsers and servers."""

    seconds: float = 0
    cpu_seconds: float = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        cpu_before, before = _cpu_seconds(), time.perf_counter()
        yield
        self.seconds += time.perf_counter() - before
        self.cpu_seconds += _cpu_seconds() - cpu_before


def _cpu_seconds() -> float:
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # Its own, and that of its children that have ended.
    return total
