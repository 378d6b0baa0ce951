"""Products with a fixed matrix, and kernel vectors against fixed samples, as NumPy defines them."""

from typing import NamedTuple

import numpy as np

from pyklr.kernels import Kernel, squared_lengths

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
# Exponents stop here: far below rounding, yet high enough that no product is a denormal.
FLOOR = {F32: -40.0, F64: -100.0}
# The product of two float32 numbers this small would be a denormal, which is slow.
_NEGLIGIBLE = 1e-19


class Operand:
    """A fixed matrix M, ready for products with blocks of its own dtype."""

    def __init__(self, matrix: np.ndarray, dtype: np.dtype) -> None:
        self.matrix = matrix.astype(dtype, copy=dtype == F32)
        if dtype == F32:
            self.matrix[np.abs(self.matrix) < _NEGLIGIBLE] = 0

    def product(self, block: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """`block[rows] @ M`."""
        return (block if rows is None else block[rows]) @ self.matrix

    def distances(
        self, block: np.ndarray, targets: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The squared length of each row of `targets[rows] − block @ M`."""
        gaps = (targets if rows is None else targets[rows]) - block @ self.matrix
        return np.vecdot(gaps, gaps)


class Scaled(NamedTuple):
    """Kernel vectors, one a row, scaled as in `reference.kernel_vectors`."""

    k: np.ndarray
    norms: np.ndarray  # ‖k‖²
    scale: np.ndarray
    squared_radii: np.ndarray  # each sample's, from the centre

    @classmethod
    def of(cls, k: np.ndarray, scale: np.ndarray) -> "Scaled":
        """For vectors that come from no sample."""
        return cls(k, np.vecdot(k, k), scale, np.zeros(len(k)))


class KernelVectors:
    """Any kernel's values against fixed samples, in float64."""

    def __init__(self, kernel: Kernel, samples: np.ndarray) -> None:
        self.kernel, self.samples = kernel, samples

    def values(self, X: np.ndarray) -> np.ndarray:
        """κ(y, x) for each row y of X and each sample x."""
        return np.require(self.kernel.matrix(X, self.samples), requirements=["C", "A"])

    def scaled(self, X: np.ndarray) -> Scaled:
        k = self.values(X)
        return Scaled(k, np.vecdot(k, k), np.ones(len(X)), squared_lengths(X))


class RadialVectors(KernelVectors):
    """The RBF kernel. −γ‖x − y‖² is (y, 1)·(2γx, −γ‖x‖²) − γ‖y‖², about the samples' centre."""

    def __init__(
        self, kernel: Kernel, samples: np.ndarray, centre: np.ndarray, dtype: np.dtype
    ) -> None:
        super().__init__(kernel, samples)
        self.centre, self.dtype = centre, dtype
        matrix, squared_radii = self._lift(samples, F64)
        matrix *= 2 * kernel.gamma
        matrix[:, -1] = -kernel.gamma * squared_radii
        self._operand = Operand(matrix.T, dtype)

    def values(self, X: np.ndarray) -> np.ndarray:
        lifted, squared_radii = self._lift(X, self.dtype)
        shifts = (self.kernel.gamma * squared_radii).astype(self.dtype)
        return self._exponentiate(self._operand.product(lifted), shifts)

    def scaled(self, X: np.ndarray) -> Scaled:
        lifted, squared_radii = self._lift(X, self.dtype)
        k = self._operand.product(lifted)
        self._exponentiate(k, shifts := k.max(axis=1))
        nearest = shifts - self.kernel.gamma * squared_radii
        return Scaled(k, np.vecdot(k, k), np.exp(np.minimum(nearest, 0)), squared_radii)

    def _lift(self, X: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """The rows (y, 1) and their ‖y‖². Centring comes before any rounding to float32."""
        lifted = np.empty((len(X), X.shape[1] + 1), dtype)
        lifted[:, -1] = 1
        centred = lifted[:, :-1]
        np.subtract(X, self.centre, out=centred)
        return lifted, np.vecdot(centred, centred).astype(F64)

    def _exponentiate(self, products: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """In place. A wild sample's distance from itself is all rounding, and may be below zero."""
        products -= shifts[:, None]
        return np.exp(np.clip(products, FLOOR[self.dtype], 0, out=products), out=products)
