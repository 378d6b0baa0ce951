"""k-means that gives the same clusters on every run, and lets other threads work meanwhile."""

import numpy as np

_ITERATIONS = 4  # More make no better atoms.


def cluster(X: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The number of each row's cluster, among at most `count`."""
    centres = X[np.random.default_rng(seed).permutation(len(X))[:count]]
    for _ in range(_ITERATIONS):
        numbers = (X @ centres.T - np.vecdot(centres, centres) / 2).argmax(axis=1)
        centres = means(X, numbers)
    return numbers


def means(X: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """The mean of each cluster that has any rows."""
    order = np.argsort(numbers, kind="stable")
    _, starts, sizes = np.unique(numbers[order], return_index=True, return_counts=True)
    return np.add.reduceat(X[order], starts) / sizes[:, None].astype(X.dtype)
