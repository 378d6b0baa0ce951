"""The Numba back end. BLAS multiplies, NumPy exponentiates, and compiled loops fuse the rest."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from pyklr.backends.portable import Backend
from pyklr.backends.products import FLOOR, KernelVectors, Operand, RadialVectors
from pyklr.kernels import Kernel

_ROWS_IN_CACHE = 256


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # Reordering a sum lets it use SIMD, and changes nothing but its rounding.
    options: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract"}}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Numba found no folder that it may write its cache to.
        return numba.njit(function, **options)


@_compiled
def _shift(products: np.ndarray, shifts: np.ndarray, floor: np.floating) -> None:
    for i in range(products.shape[0]):
        row, shift = products[i], shifts[i]
        for j in range(row.size):
            row[j] = min(max(row[j] - shift, floor), floor - floor)


@_compiled
def _distances(
    products: np.ndarray, targets: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    for i in range(products.shape[0]):
        product, target = products[i], targets[rows[i]]
        total = out.dtype.type(0)
        for j in range(product.size):
            difference = target[j] - product[j]
            total += difference * difference
        out[i] = total


class _Operand(Operand):
    def distances(
        self, block: np.ndarray, targets: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        if rows is None:
            rows = np.arange(len(block))
        out = np.empty(len(block), block.dtype)
        for first in range(0, len(block), _ROWS_IN_CACHE):
            part = slice(first, first + _ROWS_IN_CACHE)
            _distances(block[part] @ self.matrix, targets, rows[part], out[part])
        return out


class _RadialVectors(RadialVectors):
    def _exponentiate(self, products: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        _shift(products, shifts, self.dtype.type(FLOOR[self.dtype]))
        return np.exp(products, out=products)


class Numba(Backend):
    name = "numba"

    def operand(self, matrix: np.ndarray, dtype: np.dtype) -> Operand:
        return _Operand(matrix, dtype)

    def vectors(
        self, kernel: Kernel, samples: np.ndarray, centre: np.ndarray, dtype: np.dtype
    ) -> KernelVectors:
        if kernel.name == "rbf":
            return _RadialVectors(kernel, samples, centre, dtype)
        return super().vectors(kernel, samples, centre, dtype)
