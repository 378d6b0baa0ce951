"""A = (Φ + λI)⁻¹, built in one n×n array and extended when samples arrive."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from pyklr.classifier.dictionary import Dictionary
from pyklr.classifier.lapack import invert_lower_triangle
from pyklr.classifier.vectors import Vectors
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split, symmetric_jobs, thread_map

_STRIP = 256
# Past these, products with an explicit inverse drift from the reference's triangular solves.
_WORST_CONDITION = 1e10
_WORST_UPDATE_GAIN = 1e8


def invert(dictionary: Dictionary, vectors: Vectors, n_jobs: int | None) -> np.ndarray | None:
    """A, or None where the system is too ill-conditioned for an explicit inverse."""
    system = vectors.whole_gram(n_jobs)
    if dictionary.is_small:
        vectors.remembered = system.copy()
    if not invert_in_place(system, dictionary.lam, dictionary.kernel.definite, n_jobs):
        return None
    return system if condition(system, dictionary) <= _WORST_CONDITION else None


def invert_in_place(system: np.ndarray, lam: float, definite: bool, n_jobs: int | None) -> bool:
    """Turn Φ into A. False if Φ + λI is singular."""
    from scipy.linalg import lapack

    n, threads = len(system), symmetric_jobs(n_jobs, len(system))
    system[np.diag_indices(n)] += lam
    with blas_threads(threads):
        if not definite:
            _, pivots, failed = lapack.dgetrf(system.T, overwrite_a=True)
            return not (failed or lapack.dgetri(system.T, pivots, 64 * n, overwrite_lu=True)[1])
        # A fork hangs if BLAS's own threads are at work, and holding the GIL keeps forks out.
        if not invert_lower_triangle(system, release_gil=threads == 1):
            return False
    _mirror(system, n_jobs)
    return True


def lower_triangle(inverse: np.ndarray) -> np.ndarray:
    """Half of a symmetric matrix, row by row."""
    return np.concatenate([row[: i + 1] for i, row in enumerate(inverse)])


def from_lower_triangle(entries: np.ndarray, n: int, n_jobs: int | None) -> np.ndarray:
    inverse = np.zeros((n, n))
    for i, row in enumerate(inverse):
        row[: i + 1] = entries[i * (i + 1) // 2 :][: i + 1]
    _mirror(inverse, n_jobs)
    return inverse


def _mirror(matrix: np.ndarray, n_jobs: int | None) -> None:
    """Copy the lower triangle to the upper one, in tiles that stay in cache."""

    def mirror(rows: slice) -> None:
        corner = matrix[rows, rows]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        for columns in split(rows.start, _STRIP):
            matrix[columns, rows] = matrix[rows, columns].T

    thread_map(mirror, split(len(matrix), _STRIP)[::-1], n_jobs)


def extend(
    inverse: np.ndarray,
    kept: np.ndarray,
    dictionary: Dictionary,
    vectors: Vectors,
    n_jobs: int | None,
) -> np.ndarray | None:
    """The inverse for `dictionary`, from that of its rows `kept` (ascending), in O(n²) a new row.

    With V = A·Φ[kept, new] and the Schur complement LLᵀ = Φ[new, new] + λI − Φ[new, kept]·V, it is
    the old inverse padded with zeros, plus ZZᵀ for Z = (V, −I)·L⁻ᵀ. The result is None where
    inverting afresh is cheaper, or where the complement would lose too many digits.
    """
    n = len(dictionary)
    new = np.setdiff1d(np.arange(n), kept, assume_unique=True)
    if not dictionary.kernel.definite or 4 * len(new) > n:
        return None
    k = vectors.gram(new)
    if np.vecdot(k, k).max() * _norm(inverse, dictionary) ** 2 > _WORST_UPDATE_GAIN:
        return None
    across = k[:, kept]
    parts = thread_map(lambda rows: inverse[rows] @ across.T, split(len(kept), _STRIP), n_jobs)
    factor = np.zeros((n, len(new)))
    factor[kept], factor[new] = np.vstack(parts), -np.eye(len(new))
    with blas_threads(1):
        complement = dictionary.lam * np.eye(len(new)) - k @ factor
        if np.linalg.eigvalsh(complement)[0] * _WORST_UPDATE_GAIN < np.abs(k).max():
            return None
        factor = factor @ np.linalg.inv(np.linalg.cholesky(complement)).T

    extended = np.empty((n, n))
    breaks = [0, *(np.flatnonzero(np.diff(kept) > 1) + 1), len(kept)]
    runs = [
        (slice(start, stop), slice(kept[start], kept[stop - 1] + 1))
        for start, stop in pairwise(breaks)
    ]

    def fill(rows: slice) -> None:
        np.matmul(factor[rows], factor.T, out=extended[rows])
        for old_rows, new_rows in runs:
            start, stop = max(rows.start, new_rows.start), min(rows.stop, new_rows.stop)
            if start < stop:
                source = inverse[old_rows][start - new_rows.start : stop - new_rows.start]
                for old_columns, new_columns in runs:
                    extended[start:stop, new_columns] += source[:, old_columns]

    thread_map(fill, split(n, _STRIP), n_jobs)
    return extended


def condition(inverse: np.ndarray, dictionary: Dictionary) -> float:
    """An upper bound on the condition number of Φ + λI."""
    kernel, samples = dictionary.kernel, dictionary.samples
    if kernel.name == "precomputed":
        size = np.sqrt(np.vecdot(samples, samples).sum())
    else:
        # A semi-definite matrix's norm is at most its trace, and tanh is at most 1.
        bound = replace(kernel, coef0=abs(kernel.coef0))
        size = len(samples) if kernel.name == "sigmoid" else bound.diagonal(samples).sum()
    return float(size + dictionary.lam) * _norm(inverse, dictionary)


def _norm(inverse: np.ndarray, dictionary: Dictionary) -> float:
    """An upper bound on ‖A‖₂."""
    frobenius = float(np.sqrt(np.vecdot(inverse, inverse).sum()))
    if dictionary.kernel.definite and dictionary.lam > 0:
        return min(frobenius, 1 / dictionary.lam)
    return frobenius
