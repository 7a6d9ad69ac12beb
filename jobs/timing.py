"""How long the stages of the work take. /metrics serves the figures of all processes together."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any

from django.conf import settings

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)

_creating = Lock()


def prometheus() -> Any:
    """The library decides on import where it keeps values, and only a variable tells it."""
    settings.METRICS_DIR.mkdir(parents=True, exist_ok=True)
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(settings.METRICS_DIR)
    return import_module("prometheus_client")


@cache
def _histogram(name: str, labels: tuple[str, ...]) -> Any:
    return prometheus().Histogram(name, "", labels, registry=None, buckets=BUCKETS)


def observe(name: str, seconds: float, **labels: str) -> None:
    """Labels come from the code, never from a request: each value starts a new series, for all to read."""
    if settings.METRICS_TOKEN:
        with suppress(OSError), _creating:
            _histogram(name, tuple(labels)).labels(**labels).observe(seconds)


@contextmanager
def timed(pipeline: str, stage: str) -> Iterator[None]:
    """For a block, or as a decorator."""
    started = time.perf_counter()
    try:
        yield
    finally:
        observe("knowgate_stage_seconds", time.perf_counter() - started, pipeline=pipeline, stage=stage)
