"""Vectors as they are stored: int8."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.int8]


def quantize(vectors: NDArray[np.floating]) -> Vectors:
    """Each vector is scaled to fill the int8 range, which leaves its cosines as they were."""
    peaks = np.abs(vectors).max(axis=-1, keepdims=True)
    return np.rint(vectors * (127 / np.maximum(peaks, 1e-12))).astype(np.int8)
