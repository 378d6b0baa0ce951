"""Kernel vectors and parts of the Gram matrix, computed by a fast back end."""

import numpy as np

from pyklr.backends import Operand, Pack
from pyklr.classifier.dictionary import Dictionary
from pyklr.classifier.kernels import Centred
from pyklr.runtime.threads import split, thread_map

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
EVERY = slice(None)
# Exponents stop here: far below rounding, yet high enough that no product is a denormal.
_FLOOR = {F32: -40.0, F64: -100.0}


class Vectors:
    """For the RBF kernel, −γ‖x − y‖² is (y, 1)·(2γx, −γ‖x‖²) − γ‖y‖², about the samples' centre."""

    def __init__(self, dictionary: Dictionary, pack: Pack) -> None:
        self.kernel, self.samples, self._pack = dictionary.kernel, dictionary.samples, pack
        self.remembered: np.ndarray | None = None  # Φ, while a small model is being fitted
        self._operands: dict[np.dtype, Operand] = {}
        if self.kernel.name == "rbf":
            self.centre = Centred.middle(self.samples)
            self._lifted, self.squared_radii = self.lift(self.samples, F64)
            self.largest_radius = float(np.sqrt(self.squared_radii.max()))
            self.usual_radius = min(self.largest_radius, 2 * np.sqrt(np.median(self.squared_radii)))

    def lift(self, X: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """The rows (y, 1) and their ‖y‖². Centring comes before any rounding to float32."""
        lifted = np.empty((len(X), X.shape[1] + 1), dtype)
        lifted[:, -1] = 1
        centred = lifted[:, :-1]
        np.subtract(X, self.centre, out=centred)
        return lifted, np.vecdot(centred, centred)

    def of_lifted(
        self, lifted: np.ndarray, squared_radii: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """RBF vectors scaled as in `reference.kernel_vectors`: k, ‖k‖² and the scale."""
        dtype = lifted.dtype
        k, shifts, norms = self._operand(dtype).exponentials(lifted, _FLOOR[dtype])
        nearest = shifts - self.kernel.gamma * squared_radii.astype(F64)
        return k, norms, np.exp(np.minimum(nearest, 0))

    def of(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """k, ‖k‖² and the scale for any kernel, in float64."""
        if self.kernel.name == "rbf":
            return self.of_lifted(*self.lift(X, F64))
        k = np.require(X, F64, ["C", "A"])
        if self.kernel.name != "precomputed":
            k = self.kernel.of_products(self._operand(F64).product(k))
        return k, np.vecdot(k, k), np.ones(len(k))

    def gram(self, rows: slice | np.ndarray, columns: slice = EVERY) -> np.ndarray:
        """Φ[rows, columns] in float64."""
        if self.kernel.name == "precomputed":
            return self.samples[rows, columns]
        if (remembered := self.remembered) is not None:
            return remembered[rows, columns]
        whole = columns in (EVERY, slice(0, len(self.samples)))
        operand = self._operand(F64) if whole else self._pack(self._matrix(columns), F64)
        if self.kernel.name != "rbf":
            return self.kernel.of_products(operand.product(self.samples[rows]))
        shifts = self.kernel.gamma * self.squared_radii[rows]
        gram = operand.exponentials(self._lifted[rows], _FLOOR[F64], shifts)[0]
        # A wild sample's distance from itself is all rounding, and may come out below zero.
        return np.minimum(gram, 1, out=gram) if shifts.max() > 1e6 else gram

    def whole_gram(self, n_jobs: int | None) -> np.ndarray:
        """A new copy of Φ. Each pair of samples is computed once."""
        n = len(self.samples)
        gram = np.empty((n, n))

        def fill(columns: slice) -> None:
            below = slice(columns.start, n)
            gram[below, columns] = part = self.gram(below, columns)
            gram[columns, columns.stop :] = part[columns.stop - columns.start :].T

        thread_map(fill, split(n, 192), n_jobs)
        return gram

    def _operand(self, dtype: np.dtype) -> Operand:
        if dtype not in self._operands:
            self._operands[dtype] = self._pack(self._matrix(EVERY), dtype)
        return self._operands[dtype]

    def _matrix(self, columns: slice) -> np.ndarray:
        if self.kernel.name != "rbf":
            return self.samples[columns].T
        matrix = 2 * self.kernel.gamma * self._lifted[columns]
        matrix[:, -1] = -self.kernel.gamma * self.squared_radii[columns]
        return matrix.T
