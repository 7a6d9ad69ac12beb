"""One int8 vector against many, shared between the cores."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from knowledge.index.protocols import Vectors

# Fewer rows than this take less time than waking a thread for them.
LEAST_ROWS_PER_THREAD = 15_000


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(settings.INFERENCE_THREADS - 1, 1), "scan")


def dot_products(query: Vectors, rows: Vectors) -> NDArray[np.float32]:
    import simsimd

    products = np.empty((1, len(rows)), np.float32)

    def fill(part: slice) -> None:
        simsimd.cdist(query[None], rows[part], metric="dot", dtype="int8", out=products[:, part])

    if len(rows):
        threads = max(min(settings.INFERENCE_THREADS, len(rows) // LEAST_ROWS_PER_THREAD), 1)
        size = -(-len(rows) // threads)
        own, *others = (slice(start, start + size) for start in range(0, len(rows), size))
        shared = [(_helpers().submit(fill, part), part) for part in others]
        fill(own)
        for future, part in shared:
            # The helpers may be busy with other searches, and no search should queue behind those.
            if future.cancel():
                fill(part)
            else:
                future.result()
    return products[0]


def inverse_lengths(vectors: Vectors) -> NDArray[np.float32]:
    """What turns dot products into cosines. A vector of zeros is like nothing."""
    squares = np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)
    return np.asarray(1 / np.sqrt(np.maximum(squares, 1)), np.float32)
