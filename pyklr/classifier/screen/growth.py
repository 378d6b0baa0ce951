"""An earlier model's screen, put to work for one that has a few more samples.

The inverse has become A + ZZᵀ. On the old samples, class i's reconstruction of k has therefore
moved by Φ[old,i]·Z[i]·z, where z = Zᵀk. That shift is usually short, and the triangle inequality
widens both old bounds by its length. The upper bound then adds the residual on the new samples.
"""

import numpy as np

from pyklr.backends.products import Scaled
from pyklr.classifier.matrices.growth import Growth
from pyklr.classifier.screen.bounds import Level, Screen, Sieve, by_class


class GrownSieve(Sieve):
    """It sifts one block, whose vectors are in `Growth.order` and have the innovations `z`."""

    def __init__(self, screen: Screen, growth: Growth, vectors: Scaled, z: np.ndarray) -> None:
        super().__init__(screen, growth.base)
        self._growth, self._shifts = growth, growth.shifts(z)
        old, new = np.split(vectors.k, [len(growth.base.dictionary)], axis=1)
        norms = np.maximum(vectors.norms - np.vecdot(new, new), 0)
        self._old = vectors._replace(k=old, norms=norms)

    def lower_bounds(self, vectors: Scaled, rows: np.ndarray, level: Level) -> np.ndarray:
        lengths = np.sqrt(super().lower_bounds(self._old, rows, level))
        return np.square(np.maximum(lengths - self._shifts[rows], 0))

    def upper_bounds(
        self,
        vectors: Scaled,
        rows: np.ndarray,
        labels: np.ndarray,
        diagonal: np.ndarray,
        level: Level,
    ) -> np.ndarray:
        lengths = np.sqrt(super().upper_bounds(self._old, rows, labels, diagonal, level))
        bounds = np.square(lengths + self._shifts[rows, labels])
        for i, at in by_class(labels):
            gaps = self._growth.fringe_map(vectors.k.dtype, i).product(vectors.k, rows[at])
            bounds[at] += np.vecdot(gaps, gaps)
        return bounds
