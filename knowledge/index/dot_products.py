"""One vector against many, shared between the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from knowledge.index.protocols import Vectors

# Less than this takes less time than waking a thread for it.
LEAST_BYTES_PER_THREAD = 3_000_000
# Chosen rows are copied out this much at a time, which stays in a core's own cache.
PIECE_BYTES = 250_000

Places = NDArray[np.integer[Any]]


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(settings.INFERENCE_THREADS - 1, 1), "scan")


def dot_products(query: Vectors, rows: Vectors, chosen: Places | None = None) -> NDArray[np.float32]:
    import simsimd

    count = len(rows if chosen is None else chosen)
    found = np.empty((1, count), np.float32)

    def fill(part: slice) -> None:
        some = rows[part] if chosen is None else rows.take(chosen[part], axis=0, mode="clip")
        simsimd.cdist(query[None], some, metric="dot", dtype="int8", out=found[:, part])

    in_parts(fill, count, query.nbytes, count if chosen is None else PIECE_BYTES // query.nbytes)
    return found[0]


def in_parts(fill: Callable[[slice], None], count: int, row_bytes: int, at_once: int) -> None:
    """Calls `fill` for so many rows, some at a time, and on several threads where they are many."""
    if not count:
        return

    def work(start: int) -> None:
        end = min(start + size, count)
        for at in range(start, end, at_once):
            fill(slice(at, min(at + at_once, end)))

    threads = max(min(settings.INFERENCE_THREADS, count * row_bytes // LEAST_BYTES_PER_THREAD), 1)
    size = -(-count // threads)
    shared = [(_helpers().submit(work, start), start) for start in range(size, count, size)]
    work(0)
    for future, start in shared:
        # The helpers may be busy with other searches, and no search should queue behind those.
        if future.cancel():
            work(start)
        else:
            future.result()


def inverse_lengths(vectors: Vectors) -> NDArray[np.float32]:
    """What turns dot products into cosines. A vector of zeros is like nothing."""
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)
    return np.asarray(1 / np.sqrt(np.maximum(squares, 1)), np.float32)
