"""A linear map to fewer features, which every sample takes before the kernel sees it."""

from typing import Any

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.backends.products import F64, Operand
from pyklr.errors import PyklrError
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split, thread_map

_MOST_ROWS = 50_000  # More hardly turn the axes.
_BLOCK_ROWS, _FEWEST_ROWS = 512, 48


class Projection:
    """x ↦ (x − centre) · axes. The fast back ends work in the precision of `axes`."""

    def __init__(self, centre: np.ndarray, axes: np.ndarray) -> None:
        self.centre, self.axes = centre, axes
        self._operands: dict[type, Operand] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Projection, (self.centre, self.axes)

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    @staticmethod
    def principal(X: np.ndarray, n_components: int, n_jobs: int | None) -> "Projection":
        """Onto the first principal components, which keeps distances as well as any map can."""
        if n_components > X.shape[1]:
            raise PyklrError(
                f"n_components must be at most the {X.shape[1]} features, not {n_components}"
            )
        rows = X[:: (len(X) - 1) // _MOST_ROWS + 1]
        centre = rows.mean(axis=0, dtype=F64)
        return Projection(centre, leading_axes(scatter(rows, centre, n_jobs), n_components))

    def apply(self, X: np.ndarray, backend: Backend, n_jobs: int | None) -> np.ndarray:
        blocks = split(len(X), _BLOCK_ROWS, n_jobs, _FEWEST_ROWS) or [slice(0)]
        return np.vstack(thread_map(lambda rows: self.of_block(X[rows], backend), blocks, n_jobs))

    def of_block(self, X: np.ndarray, backend: Backend) -> np.ndarray:
        dtype = F64 if type(backend) is Backend else self.axes.dtype
        if (operand := self._operands.get(type(backend))) is None:
            operand = self._operands[type(backend)] = backend.operand(self.axes, dtype)
        with np.errstate(all="ignore"):  # The model says what is wrong with such a sample.
            centred = np.subtract(X, self.centre, dtype=dtype, order="C")
            return self._finished(centred, operand.product(centred))

    def _finished(self, centred: np.ndarray, products: np.ndarray) -> np.ndarray:
        return products


def scatter(X: np.ndarray, centre: np.ndarray | float, n_jobs: int | None) -> np.ndarray:
    """The mean of (x − centre)(x − centre)ᵀ. It is the same on any number of threads."""

    def of_share(share: slice) -> np.ndarray:
        total = np.zeros((X.shape[1],) * 2)
        for rows in split(share.stop - share.start, 4 * _BLOCK_ROWS):
            centred = X[share][rows] - centre
            total += centred.T @ centred
        return total

    with np.errstate(all="ignore"):
        mean = np.sum(thread_map(of_share, split(len(X), len(X) // 4 + 1), n_jobs), axis=0) / len(X)
    if not np.isfinite(mean).all():
        raise PyklrError("the training samples hold values so large that their variance overflows")
    return mean


def leading_axes(spread: np.ndarray, count: int) -> np.ndarray:
    """The eigenvectors of the largest eigenvalues, as columns."""
    with blas_threads(1):
        return np.ascontiguousarray(np.linalg.eigh(spread)[1][:, ::-1][:, :count])
