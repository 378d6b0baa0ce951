"""The solver that follows the reference's equations step by step."""

from collections.abc import Iterator

import numpy as np

from pyklr import reference
from pyklr.classifier.dictionary import Dictionary
from pyklr.runtime.lazy import cached_property


class PlainSolver:
    """`backend="numpy"`. The others also turn to it when a system is too ill-conditioned."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self.gram = dictionary.gram()
        self.solve = reference.factorize(self.gram, dictionary.lam, dictionary.kernel.definite)

    @cached_property
    def inverse(self) -> np.ndarray:
        """For leaving samples out and for export. Scoring never uses it."""
        return self.solve(np.eye(len(self.dictionary))).T

    def blocks(self, X: np.ndarray, needs: frozenset[str]) -> Iterator[tuple[slice, "PlainBlock"]]:
        yield slice(None), PlainBlock(self, *reference.kernel_vectors(self.dictionary, X))

    def block(self, k: np.ndarray, scale: np.ndarray, needs: frozenset[str]) -> "PlainBlock":
        return PlainBlock(self, k, scale)


class PlainBlock:
    """The answers for some samples, all for the scaled kernel vectors `k`."""

    def __init__(self, solver: PlainSolver, k: np.ndarray, scale: np.ndarray) -> None:
        self.solver, self.k, self.scale = solver, k, scale
        self.gram, self.groups = solver.gram, solver.dictionary.groups
        self.norms = np.vecdot(k, k)
        self._alpha: np.ndarray | None = None

    def coefficients(self) -> np.ndarray:
        if self._alpha is None:
            self._alpha = self.solver.solve(self.k.T).T
        return self._alpha

    def residuals(self) -> np.ndarray:
        return reference.gram_residuals(self.k, self.gram, self.coefficients(), self.groups)

    def nearest_class(self, diagonal: np.ndarray) -> np.ndarray:
        return self.residuals().argmin(axis=1)

    def nmr(self) -> np.ndarray:
        return reference.nmr(self.residuals())

    def gains(self) -> np.ndarray:
        """κ(y,y) less each class's residual in feature space."""
        zeros, alpha = np.zeros(len(self.k)), self.coefficients()
        return -reference.feature_residuals(self.k, zeros, self.gram, alpha, self.groups)

    def gain_of(self, labels: np.ndarray) -> np.ndarray:
        return self.gains()[np.arange(len(labels)), labels]

    def ridge_scores(self) -> np.ndarray:
        if (weights := self.solver.dictionary.weights) is not None:
            return self.k @ weights
        return reference.ridge_scores(self.coefficients(), self.groups)
