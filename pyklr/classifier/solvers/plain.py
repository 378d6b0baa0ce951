"""The solver that follows the reference's equations step by step."""

from typing import Any, Self

import numpy as np

from pyklr import reference, rules
from pyklr.classifier.solvers.interface import (
    Question,
    Use,
    in_dictionary_order,
    require_finite,
)
from pyklr.dictionary import Dictionary
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.lazy import cached_property
from pyklr.runtime.threads import resolve_jobs, split, symmetric_jobs

_BLOCK_BYTES = 96 * 2**20
_FEWEST_ROWS, _MOST_ROWS = 192, 4096


class PlainSolver:
    """`backend="numpy"`. The others also turn to it when a system is too ill-conditioned."""

    def __init__(self, dictionary: Dictionary, n_jobs: int | None) -> None:
        self.dictionary, kernel = dictionary, dictionary.kernel
        with blas_threads(symmetric_jobs(n_jobs, len(dictionary))):
            self.gram = dictionary.gram()
            self.divide = reference.factorize(self.gram, dictionary.lam, kernel.definite)

    @cached_property
    def inverse(self) -> np.ndarray:
        """For leaving samples out and for export. Scoring never uses it."""
        return self.divide(np.eye(len(self.dictionary))).T

    def is_ready_for(self, question: Question, n_rows: int) -> bool:
        return True

    def prepared(self, ranking: str | None, n_jobs: int | None) -> Self:
        return self

    def extended(self, dictionary: Dictionary, is_new: np.ndarray, n_jobs: int | None) -> None:
        return None

    def solve(self, X: np.ndarray, question: Question, use: Use, n_jobs: int | None) -> None:
        dictionary = self.dictionary
        fitting = _BLOCK_BYTES // (8 * (len(dictionary) + X.shape[1]))
        with blas_threads(resolve_jobs(n_jobs)), np.errstate(all="ignore"):
            for rows in split(len(X), min(max(fitting, _FEWEST_ROWS), _MOST_ROWS)):
                samples = in_dictionary_order(X[rows], dictionary)
                k, scale = reference.kernel_vectors(dictionary, samples)
                block = PlainBlock(self, k, scale, dictionary.kernel.diagonal(samples))
                require_finite(samples, samples, block.norms)
                use(rows, block)

    def block(
        self, k: np.ndarray, scale: np.ndarray, diagonal: np.ndarray, needs: frozenset[str]
    ) -> "PlainBlock":
        return PlainBlock(self, k, scale, diagonal)

    def cache(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {}


class PlainBlock:
    """The answers for some samples, all for the scaled kernel vectors `k`."""

    def __init__(
        self, solver: PlainSolver, k: np.ndarray, scale: np.ndarray, diagonal: np.ndarray
    ) -> None:
        self.solver, self.k, self.scale, self.diagonal = solver, k, scale, diagonal
        self.gram, self.groups = solver.gram, solver.dictionary.groups
        self.norms = np.vecdot(k, k)
        self._alpha: np.ndarray | None = None

    def coefficients(self) -> np.ndarray:
        if self._alpha is None:
            self._alpha = self.solver.divide(self.k.T).T
        return self._alpha

    def residuals(self) -> np.ndarray:
        return reference.gram_residuals(self.k, self.gram, self.coefficients(), self.groups)

    def best_class(self, ranking: str) -> np.ndarray:
        return rules.best_class(self, ranking)

    def nmr(self) -> np.ndarray:
        return reference.nmr(self.residuals())

    def gains(self) -> np.ndarray:
        zeros, alpha = np.zeros(len(self.k)), self.coefficients()
        return -reference.feature_residuals(self.k, zeros, self.gram, alpha, self.groups)

    def gain_of(self, labels: np.ndarray) -> np.ndarray:
        return self.gains()[np.arange(len(labels)), labels]

    def ridge_scores(self) -> np.ndarray:
        if (weights := self.solver.dictionary.weights) is not None:
            return self.k @ weights
        return reference.ridge_scores(self.coefficients(), self.groups)
