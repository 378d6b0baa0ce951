"""The Numba back end. BLAS multiplies, NumPy exponentiates, and compiled loops fuse the rest."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

_ROWS_IN_CACHE = 256
# The product of two float32 numbers this small would be a denormal, which is slow.
_NEGLIGIBLE = 1e-19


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
            row[j] = max(row[j] - shift, floor)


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


class _Operand:
    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = matrix

    def product(self, block: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        return (block if rows is None else block[rows]) @ self.matrix

    def exponentials(
        self, block: np.ndarray, floor: float, shifts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = block @ self.matrix
        if shifts is None:
            shifts = values.max(axis=1)
        _shift(values, shifts, values.dtype.type(floor))
        np.exp(values, out=values)
        return values, shifts, np.vecdot(values, values)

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


def pack(matrix: np.ndarray, dtype: np.dtype) -> _Operand:
    matrix = matrix.astype(dtype, copy=dtype == np.float32)
    if dtype == np.float32:
        matrix[np.abs(matrix) < _NEGLIGIBLE] = 0
    return _Operand(matrix)
