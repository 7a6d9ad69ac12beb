"""One vector against many, shared between the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Literal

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
    return _against("dot", "int8", query, rows, chosen, np.float32)


def differing_bits(query: NDArray[np.uint8], rows: NDArray[np.uint8], chosen: Places | None) -> NDArray[Any]:
    return _against("hamming", "bin8", query, rows, chosen, np.uint16)


def _against(
    metric: Literal["dot", "hamming"],
    kind: Literal["int8", "bin8"],
    query: NDArray[Any],
    rows: NDArray[Any],
    chosen: Places | None,
    result: type,
) -> NDArray[Any]:
    import simsimd

    count = len(rows if chosen is None else chosen)
    found: NDArray[Any] = np.empty((1, count), result)

    def fill(start: int, end: int) -> None:
        step = end - start if chosen is None else max(PIECE_BYTES // query.nbytes, 1)
        for at in range(start, end, step):
            part = slice(at, min(at + step, end))
            some = rows[part] if chosen is None else rows.take(chosen[part], axis=0, mode="clip")
            simsimd.cdist(query[None], some, metric=metric, dtype=kind, out=found[:, part])

    if count:
        _share(
            fill,
            count,
            max(min(settings.INFERENCE_THREADS, count * query.nbytes // LEAST_BYTES_PER_THREAD), 1),
        )
    return found[0]


def _share(fill: Callable[[int, int], None], count: int, threads: int) -> None:
    size = -(-count // threads)
    own, *others = ((start, min(start + size, count)) for start in range(0, count, size))
    shared = [(_helpers().submit(fill, *part), part) for part in others]
    fill(*own)
    for future, part in shared:
        # The helpers may be busy with other searches, and no search should queue behind those.
        if future.cancel():
            fill(*part)
        else:
            future.result()


def inverse_lengths(vectors: Vectors) -> NDArray[np.float32]:
    """What turns dot products into cosines. A vector of zeros is like nothing."""
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)
    return np.asarray(1 / np.sqrt(np.maximum(squares, 1)), np.float32)
