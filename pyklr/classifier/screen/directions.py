"""The leading singular directions of MᵢΦ^½, from which a class's upper bound is made.

Their squares are the eigenvalues of Φ[:,i]·(AΦA)ᵢᵢ·Φ[i,:], and (AΦA)ᵢᵢ = Aᵢᵢ − λ(A²)ᵢᵢ. In its
place stands S = Aᵢᵢ − λ(Aᵢᵢ)², the spread of αᵢ. That is much cheaper and only a little larger, so
the bound stays true. B is Φ[:,i]·S·Φ[i,:], `strip` is Φ[i,:] and `inverse_rows` is A[i,:].
"""

from typing import NamedTuple

import numpy as np

from pyklr.runtime.threads import split, thread_map

_EPS = np.finfo(np.float64).eps
_ENLARGEMENT = 1e-5  # of ‖Aᵢᵢ‖, added to S. It keeps the bound true, whatever rounding did to A.
# The squared projections of 32 Gaussian vectors on any one direction sum to less than 1.5 with a
# chance of 3e-16.
_TRIAL_VECTORS, _LEAST_PROJECTION = 32, 1.5
_POWERS = 6


class Directions(NamedTuple):
    bases: np.ndarray  # Uᵀ, on the first `head` directions
    images: np.ndarray  # UᵀMᵢ, on the first `rank`
    tails: np.ndarray  # for each count of directions up to `rank`, the most that they leave out


def exact_directions(
    strip: np.ndarray, inverse_rows: np.ndarray, group: slice, lam: float, head: int, rank: int
) -> Directions | None:
    """From an eigenproblem the size of the class: with LLᵀ = S, that of Lᵀ(Φ²)ᵢᵢL."""
    size, energy, corner = len(strip), strip @ strip.T, inverse_rows[:, group]
    spread = corner - lam * (corner @ corner.T)
    spread[np.diag_indices(size)] += _ENLARGEMENT * _norm(corner)
    try:
        root = np.linalg.cholesky(spread)
    except np.linalg.LinAlgError:
        return None
    values, vectors = np.linalg.eigh(root.T @ energy @ root)
    values, vectors = np.append(values[::-1], 0), vectors[:, ::-1]
    # Directions close to the rounding noise would not be orthonormal, so they stay in the tail.
    noise = _EPS * _norm(energy) * _norm(spread)
    kept = min(rank, int((values > 1e6 * noise).sum()))
    into_basis = np.zeros((rank, size))
    into_basis[:kept] = (root @ vectors[:, :kept] / np.sqrt(values[:kept])).T
    tails = np.sqrt(np.maximum(values[np.minimum(np.arange(rank + 1), kept)], 0) + 10 * noise)
    return Directions(into_basis[:head] @ strip, into_basis @ energy @ inverse_rows, tails)


def sketched_directions(
    strip: np.ndarray,
    inverse_rows: np.ndarray,
    group: slice,
    lam: float,
    head: int,
    rank: int,
    n_jobs: int | None,
) -> Directions:
    """From products with a few random vectors, where the eigenproblem would be slow.

    Any orthonormal U gives a true bound, so only the tail rests on chance. For Gaussian rows Ω and
    B less its part on U, ‖ΩBᵠ‖ is at least ‖B‖ᵠ times Ω's projection on B's leading direction.
    """
    random, corner = np.random.default_rng(0), inverse_rows[:, group]
    enlargement = _ENLARGEMENT * _norm(corner)

    def times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        parts = split(matrix.shape[1], 1024, n_jobs)
        return np.hstack(thread_map(lambda columns: rows @ matrix[:, columns], parts, n_jobs))

    def times_s(rows: np.ndarray) -> np.ndarray:
        once = times(rows, corner)
        return once - lam * times(once, corner) + enlargement * rows

    def times_b(rows: np.ndarray) -> np.ndarray:
        return times(times_s(times(rows, strip.T)), strip)

    # The directions are the best within a block of mixed rows of Φ, and that block times B.
    bases = _orthonormal(times(random.normal(size=(rank, len(strip))), strip))
    further = times(times_s(own := times(bases, strip.T)), strip)
    for _ in range(2):
        further = _orthonormal(further - further @ bases.T @ bases)
    own = np.vstack([own, times(further, strip.T)])
    values, turn = np.linalg.eigh(times_s(own) @ own.T)
    values, turn = values[::-1][:rank], turn.T[::-1][:rank]
    bases, images = turn @ np.vstack([bases, further]), times(turn @ own, inverse_rows)

    def beside_bases(rows: np.ndarray) -> np.ndarray:
        return rows - rows @ bases.T @ bases

    trial, rest = beside_bases(random.normal(size=(_TRIAL_VECTORS, strip.shape[1]))), 1.0
    for _ in range(_POWERS):
        trial = beside_bases(beside_bases(times_b(trial)))
        trial /= (length := max(np.linalg.eigvalsh(trial @ trial.T)[-1], 1e-300) ** 0.5)
        rest *= length ** (1 / _POWERS)
    rest /= _LEAST_PROJECTION ** (0.5 / _POWERS)
    noise = _EPS * _norm(strip) ** 2 * enlargement / _ENLARGEMENT
    # The norm of a semi-definite matrix is at most the sum of those of its two diagonal blocks.
    tails = np.sqrt(np.append(np.maximum(values, 0), 0) + rest + 10 * noise)
    return Directions(bases[:head], images, tails)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.linalg.qr(rows.T)[0].T)


def _norm(matrix: np.ndarray) -> float:
    """Frobenius's, with no copy of a block of a larger matrix."""
    return float(np.sqrt(np.vecdot(matrix, matrix).sum()))
