"""A bit for each dimension of a vector. The rows whose bits differ least from a query's are worth scoring exactly."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from knowledge.index.dot_products import Places, differing_bits, inverse_lengths
from knowledge.index.protocols import Vectors

_SAMPLE_ROWS = 5000
_ROWS_AT_ONCE = 2000
# A prime, so that the sample follows no pattern of the rows.
_STRIDE = 13


@dataclass(frozen=True)
class Codes:
    """Of the first `count` rows. Later instances share `bits`, and write only beyond those."""

    # It takes out the direction that all vectors share, which would fix most signs, and spreads the rest evenly.
    turn: NDArray[np.float32]
    fitted_to: int
    bits: NDArray[np.uint8]
    count: int = 0

    @classmethod
    def fitted(cls, vectors: Vectors, capacity: int) -> Self:
        random, width = np.random.default_rng(0), vectors.shape[1]
        sample = vectors[random.integers(len(vectors), size=_SAMPLE_ROWS)]
        shared = inverse_lengths(sample) @ sample
        shared /= max(float(np.linalg.norm(shared)), 1e-9)
        rotation, _ = np.linalg.qr(random.standard_normal((width, width), np.float32))
        turn = rotation - np.outer(shared, shared @ rotation)
        return cls(turn.astype(np.float32), len(vectors), np.empty((capacity, -(-width // 8)), np.uint8))

    def extended(self, vectors: Vectors) -> Self:
        for start in range(self.count, len(vectors), _ROWS_AT_ONCE):
            some = vectors[start : start + _ROWS_AT_ONCE]
            self.bits[start : start + len(some)] = np.packbits(
                some.astype(np.float32) @ self.turn > 0, axis=1
            )
        return replace(self, count=max(self.count, len(vectors)))

    def distances(self, query: Vectors, size: int, chosen: Places | None) -> NDArray[np.uint16]:
        # Not `@`, which would wake the threads of the linear algebra library.
        code = np.packbits(np.einsum("i,ij->j", query.astype(np.float32), self.turn) > 0)
        if chosen is not None and 2 * len(chosen) > size:
            return differing_bits(code, self.bits[:size], None).take(chosen)
        return differing_bits(code, self.bits[:size], chosen)


def about_the_least(distances: NDArray[np.uint16], count: int) -> NDArray[np.intp]:
    """The places of about so many of the least, ties included. A sample tells the limit."""
    for stride in (_STRIDE, 1):
        counts = np.bincount(distances[::stride]).cumsum()
        places = np.flatnonzero(distances <= int(counts.searchsorted(count // stride)))
        if len(places) >= 0.75 * count:
            break
    return places
