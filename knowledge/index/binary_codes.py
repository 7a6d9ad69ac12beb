"""A bit for each dimension of a vector. The rows whose bits differ least from a query's are worth scoring exactly."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from knowledge.index.dot_products import Places, in_parts, inverse_lengths
from knowledge.index.protocols import Vectors

_SAMPLE_ROWS = 5000
_ROWS_AT_ONCE = 2000
# So many words stay in a core's own cache.
_CODES_AT_ONCE = 50_000
# A prime, so that the sample follows no pattern of the rows.
_STRIDE = 13
# Where the query is below this share of its usual size, a sign tells less than it blurs.
_WEAK = 0.55

Distances = NDArray[np.unsignedinteger[Any]]


@dataclass(frozen=True)
class Codes:
    """Of the first `count` rows. Later instances share `words`, and write only beyond those."""

    # It takes out the direction that all vectors share, which would fix most signs, and spreads the rest evenly.
    turn: NDArray[np.float32]
    fitted_to: int
    # A row for each 64 dimensions and a column for each vector, which lets numpy work on whole rows.
    words: NDArray[np.uint64]
    count: int = 0

    @classmethod
    def fitted(cls, vectors: Vectors, capacity: int) -> Self:
        random, width = np.random.default_rng(0), vectors.shape[1]
        sample = vectors[random.integers(len(vectors), size=_SAMPLE_ROWS)]
        shared = inverse_lengths(sample) @ sample
        shared /= max(float(np.linalg.norm(shared)), 1e-9)
        rotation, _ = np.linalg.qr(random.standard_normal((width, width), np.float32))
        turn = rotation - np.outer(shared, shared @ rotation)
        return cls(turn.astype(np.float32), len(vectors), np.empty((-(-width // 64), capacity), np.uint64))

    def extended(self, vectors: Vectors) -> Self:
        for start in range(self.count, len(vectors), _ROWS_AT_ONCE):
            some = vectors[start : start + _ROWS_AT_ONCE]
            self.words[:, start : start + len(some)] = self._packed(some.astype(np.float32) @ self.turn > 0)
        return replace(self, count=max(self.count, len(vectors)))

    def keeping(self, kept: Places, capacity: int) -> Self:
        """For the same rows, moved together."""
        coded, words = kept[kept < self.count], np.empty((len(self.words), capacity), np.uint64)
        words[:, : len(coded)] = self.words[:, coded]
        return replace(self, words=words, count=len(coded))

    def _packed(self, marks: NDArray[np.bool_]) -> NDArray[np.uint64]:
        padded = np.zeros((len(marks), 64 * len(self.words)), np.bool_)
        padded[:, : marks.shape[1]] = marks
        return np.packbits(padded, axis=1).view(np.uint64).T

    def distances(self, query: Vectors, size: int, chosen: Places | None) -> Distances:
        if chosen is not None and 3 * len(chosen) > size:
            return self.distances(query, size, None).take(chosen)
        # Not `@`, which would wake the threads of the linear algebra library.
        turned = np.einsum("i,ij->j", query.astype(np.float32), self.turn)
        counted = np.abs(turned) > _WEAK * np.sqrt(turned.dot(turned) / len(turned))
        signs, masks = self._packed(np.array([turned > 0, counted])).T
        found = np.zeros(
            size if chosen is None else len(chosen), np.min_scalar_type(np.count_nonzero(counted))
        )

        def fill(part: slice) -> None:
            for words, sign, mask in zip(self.words, signs, masks, strict=True):
                differing = (words[part] if chosen is None else words.take(chosen[part], mode="clip")) ^ sign
                differing &= mask
                found[part] += np.bitwise_count(differing)

        in_parts(fill, len(found), signs.nbytes, _CODES_AT_ONCE)
        return found


def about_the_least(distances: Distances, count: int) -> NDArray[np.intp]:
    """The places of about so many of the least, ties included. A sample tells the limit."""
    for stride in (_STRIDE, 1):
        counts = np.bincount(distances[::stride]).cumsum()
        places = np.flatnonzero(distances <= int(counts.searchsorted(count // stride)))
        if len(places) >= 0.75 * count:
            break
    return places
