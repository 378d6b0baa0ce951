"""A = (Φ + λI)⁻¹, built in one n×n array and extended when samples arrive."""

from typing import NamedTuple

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.backends.products import F64
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.dictionary import Dictionary
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split, symmetric_jobs, thread_map

# Past these, products with an explicit inverse drift from the reference's triangular solves.
_WORST_CONDITION = 1e10
_WORST_UPDATE_GAIN = 1e8


class Extension(NamedTuple):
    """The inverse with new samples is the old one padded with zeros, plus ZZᵀ."""

    is_new: np.ndarray  # a mask of the larger dictionary's rows
    k: np.ndarray  # Φ[new, :]
    factor: np.ndarray  # Z
    parts: list[np.ndarray]  # A[:,g]·Φ[g, new], for each range g of old rows that was given


def invert(dictionary: Dictionary, vectors: Vectors, n_jobs: int | None) -> np.ndarray | None:
    """A, or None where the system is too ill-conditioned for an explicit inverse."""
    system = vectors.lower_gram(n_jobs)
    if not invert_in_place(system, dictionary, vectors.backend, n_jobs):
        return None
    return system if condition(system, dictionary) <= _WORST_CONDITION else None


def invert_in_place(
    system: np.ndarray, dictionary: Dictionary, backend: Backend, n_jobs: int | None
) -> bool:
    """Turn the lower triangle of Φ into all of A. False if Φ + λI is singular."""
    n = len(system)
    system[np.diag_indices(n)] += dictionary.lam
    if dictionary.kernel.definite:
        return backend.invert(system, n_jobs)
    from scipy.linalg import lapack

    if dictionary.kernel.name != "precomputed":  # That is whole, and may be slightly asymmetric.
        backend.mirror(system, n_jobs)
    with blas_threads(symmetric_jobs(n_jobs, n)):
        _, pivots, failed = lapack.dgetrf(system.T, overwrite_a=True)
        return not (failed or lapack.dgetri(system.T, pivots, 64 * n, overwrite_lu=True)[1])


def lower_triangle(inverse: np.ndarray) -> np.ndarray:
    """Half of a symmetric matrix, row by row."""
    return np.concatenate([row[: i + 1] for i, row in enumerate(inverse)])


def from_lower_triangle(
    entries: np.ndarray, n: int, backend: Backend, n_jobs: int | None
) -> np.ndarray:
    inverse = np.empty((n, n))
    for i, row in enumerate(inverse):
        row[: i + 1] = entries[i * (i + 1) // 2 :][: i + 1]
    backend.mirror(inverse, n_jobs)
    return inverse


def extension(
    inverse: np.ndarray,
    is_new: np.ndarray,
    dictionary: Dictionary,
    vectors: Vectors,
    groups: list[slice],
    n_jobs: int | None,
) -> Extension | None:
    """How the `inverse` of some rows of `dictionary` becomes that of all, in O(n²) a new row.

    It is None where inverting afresh is cheaper, or where the update would lose too many digits.
    """
    new = np.flatnonzero(is_new)
    if not dictionary.kernel.definite or 4 * len(new) > len(dictionary):
        return None
    k = vectors.gram(new)
    if np.vecdot(k, k).max() * _norm(inverse, dictionary) ** 2 > _WORST_UPDATE_GAIN:
        return None
    across, backend = k[:, ~is_new], vectors.backend

    def part(group: slice) -> np.ndarray:
        columns, strips = (
            backend.operand(across[:, group].T, F64),
            split(len(inverse), 2048, n_jobs),
        )
        return np.vstack(thread_map(lambda r: columns.product(inverse[r, group]), strips, n_jobs))

    parts = thread_map(part, groups, n_jobs) if len(groups) > 1 else [part(groups[0])]
    factor = backend.extension_factor(sum(parts[1:], parts[0]), is_new, k, dictionary.lam, n_jobs)
    # The new rows of Z are the inverse of the Schur complement's Cholesky factor.
    if factor is None or not np.square(factor[new]).sum() * np.abs(k).max() < _WORST_UPDATE_GAIN:
        return None
    return Extension(is_new, k, factor, parts)


def condition(inverse: np.ndarray, dictionary: Dictionary) -> float:
    """An upper bound on the condition number of Φ + λI."""
    if dictionary.kernel.definite:  # A semi-definite matrix's norm is at most its trace.
        size = dictionary.kernel.diagonal(dictionary.samples).sum()
    else:
        strips = split(len(dictionary), 256)
        size = np.sqrt(sum(thread_map(lambda r: np.square(dictionary.gram(r)).sum(), strips, 1)))
    return float(size + dictionary.lam) * _norm(inverse, dictionary)


def _norm(inverse: np.ndarray, dictionary: Dictionary) -> float:
    """An upper bound on ‖A‖₂."""
    if not dictionary.kernel.definite:
        return float(np.sqrt(np.vecdot(inverse, inverse).sum()))
    bound = 1 / dictionary.lam if dictionary.lam > 0 else np.inf
    if np.linalg.norm(inverse.diagonal()) > bound:  # A pass over all of A could not do better.
        return bound
    return min(float(np.sqrt(np.vecdot(inverse, inverse).sum())), bound)
