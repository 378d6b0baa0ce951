"""Labels and novelty from one call into the core, for a model that has no screen."""

import numpy as np

from pyklr.backends.portable import ClassOperands, Decider
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.matrices.operands import tiles_of
from pyklr.classifier.screen.bounds import SLACK
from pyklr.classifier.solvers.doubts import Doubts
from pyklr.rules import GAINS, RESIDUALS, RIDGE
from pyklr.runtime.threads import thread_map


def make_decider(
    maps: Maps, dtype: np.dtype, ranking: str, with_gain: bool, n_jobs: int | None
) -> Decider | None:
    """None if the back end has none, or if memory cannot keep all the matrices that it needs."""
    dictionary, backend = maps.dictionary, maps.vectors.backend
    n, squares = len(dictionary), int(np.square(dictionary.counts).sum())
    by_residuals = ranking == RESIDUALS
    matrices = [
        (maps.coefficient_map, with_gain or ranking != RIDGE, n * n),
        (maps.class_gram, with_gain or ranking == GAINS, squares),
        (maps.reconstruction_map, by_residuals, n * n),
        (maps.class_energy, by_residuals and maps.lengths_pay, squares),
    ]
    entries = sum(size for _, needed, size in matrices if needed)
    if not backend.knows(dictionary.kernel) or entries * dtype.itemsize > maps.operands.budget:
        return None

    def of_class(i: int) -> ClassOperands:
        packed = (tiles_of(get(dtype, i)) if needed else [] for get, needed, _ in matrices)
        return ClassOperands(dictionary.counts[i], *packed)

    classes = thread_map(of_class, range(len(dictionary.counts)), n_jobs)
    ridge = tiles_of(maps.ridge_map(dtype)) if ranking == RIDGE else []
    return backend.decider(maps.vectors.packed(dtype), ranking, with_gain, classes, ridge, SLACK)


class DecidedBlock:
    """A `Decider`'s table, as the part of a block that gives labels and novelty."""

    doubts: Doubts

    def __init__(self, table: np.ndarray, diagonal: np.ndarray) -> None:
        self.norms, self.scale, self.squared_radii, *self._decisions = table.T
        self.diagonal = diagonal

    def best_class(self, ranking: str) -> np.ndarray:
        labels, lead, extent, _ = self._decisions
        self.doubts.of_ranking(ranking, lead, extent)
        return labels.astype(np.intp)

    def gain_of(self, labels: np.ndarray) -> np.ndarray:
        self.doubts.of_drift(np.abs(gains := self._decisions[-1]))
        return gains
