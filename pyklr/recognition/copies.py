"""Finds the copies of one chip in a training set: listed twice, rescaled, or saved another way.

A chip that is left out while its copy stays in looks perfectly known, and a threshold set on such
chips would reject every new one.
"""

import numpy as np

from pyklr.runtime.threads import split, thread_map

# Of the mean squared distance between two chips' features.
_COPY_DISTANCE = 0.01
_BLOCK_ENTRIES = 2**21


def first_copy(features: np.ndarray, originals: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """For each row of `features`, the first row of `originals` that it is a copy of, or -1."""
    centre = originals.mean(axis=0, dtype=np.float64).astype(np.float32)
    originals = originals - centre
    lengths = np.vecdot(originals, originals)
    limit = max(_COPY_DISTANCE * 2 * lengths.mean(), 1e-9)

    def search(rows: slice) -> np.ndarray:
        block = features[rows] - centre
        close = 2 * block @ originals.T - lengths >= (np.vecdot(block, block) - limit)[:, None]
        return np.where(close.any(axis=1), close.argmax(axis=1), -1)

    blocks = split(len(features), max(_BLOCK_ENTRIES // len(originals), 1))
    return np.concatenate(thread_map(search, blocks, n_jobs))
