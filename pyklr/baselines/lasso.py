"""The one lasso behind every sparse baseline: minimise αᵀGα − 2cᵀα + λ‖α‖₁, for many c.

With the pull p = c − Gα, α is optimal when p = (λ/2)·sign(α) on its support and |p| ≤ λ/2
elsewhere. The solver is an active-set method. It lets in an atom whose pull is too large and grows
its coefficient, moving the others so that their pulls stay put, and drops any that reach zero on
the way. The answer is exact, and G may be singular. A step costs only s² for a support of s atoms,
because the support's Cholesky factor is updated and all n pulls are computed once for many steps.
"""

import warnings

import numpy as np
from numba import njit
from sklearn.exceptions import ConvergenceWarning

from pyklr.runtime.threads import split, thread_map

_TOLERANCE = 1e-10  # of the largest |c|
_CANDIDATES = 64  # atoms tried between two computations of every pull
_compiled = njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")


def lasso(
    gram: np.ndarray, targets: np.ndarray, lam: float | np.ndarray, n_jobs: int | None = 1
) -> np.ndarray:
    """The (m, n) coefficients, for a positive semi-definite G and a c in each row of `targets`.

    `lam` is one number, or one for each row.
    """
    gram = np.require(gram, np.float64, ["C", "W"])
    targets = np.require(targets, np.float64, ["C", "W"])
    bounds = np.broadcast_to(lam, len(targets)) / 2
    alpha = np.zeros_like(targets)

    def solve(rows: slice) -> bool:
        factor = np.empty_like(gram)
        problems = zip(targets[rows], bounds[rows], alpha[rows], strict=True)
        converged = [_solve(gram, c, bound, factor, out) for c, bound, out in problems]
        return all(converged)

    if not all(thread_map(solve, split(len(targets), 32, n_jobs), n_jobs)):
        warnings.warn("the lasso did not converge: raise lam", ConvergenceWarning, 2)
    return alpha


@_compiled
def _solve(
    gram: np.ndarray, c: np.ndarray, bound: float, factor: np.ndarray, alpha: np.ndarray
) -> bool:
    """Fill `alpha`, which starts at zero. `factor` is room for R, with RᵀR = G on the support."""
    n = len(c)
    # Signs are kept apart from α because a tie can leave an atom of the support at zero.
    support, signs, size = np.empty(n, np.int64), np.zeros(n), 0
    slack = _TOLERANCE * np.abs(c).max()
    for _ in range(100 + 10 * n):
        pull = c.copy()
        for atom in support[:size]:
            _subtract(pull, alpha[atom], gram[atom])
        candidates, excess = _most_violated(pull, signs, bound, slack)
        if len(candidates) == 0:
            for atom in support[:size]:
                alpha[atom] *= alpha[atom] * signs[atom] > 0
            return True
        for place, atom in enumerate(candidates):
            now = c[atom]
            for other in support[:size]:
                now -= gram[atom, other] * alpha[other]
            # An atom whose excess has mostly gone would likely be dropped again.
            if abs(now) - bound > 0.3 * excess[place]:
                signs[atom] = np.sign(now)
                size = _admit(gram, atom, abs(now) - bound, factor, support, size, signs, alpha)
    return False


@_compiled
def _most_violated(
    pull: np.ndarray, signs: np.ndarray, bound: float, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """The unused atoms whose pulls pass the bound by most, and by how much, largest first."""
    atoms, excess, found = np.empty(_CANDIDATES, np.int64), np.full(_CANDIDATES, slack), 0
    for atom in range(len(pull)):
        over = abs(pull[atom]) - bound
        if over > excess[-1] and signs[atom] == 0:
            place = min(found, _CANDIDATES - 1)
            while place > 0 and excess[place - 1] < over:
                excess[place], atoms[place] = excess[place - 1], atoms[place - 1]
                place -= 1
            excess[place], atoms[place] = over, atom
            found = min(found + 1, _CANDIDATES)
    return atoms[:found], excess[:found]


@_compiled
def _admit(
    gram: np.ndarray,
    atom: int,
    excess: float,
    factor: np.ndarray,
    support: np.ndarray,
    size: int,
    signs: np.ndarray,
    alpha: np.ndarray,
) -> int:
    """Grow the atom's coefficient until its pull is down to the bound. Returns the new size."""
    sign = signs[atom]
    column, shift = np.empty(size), np.empty(size)
    for i in range(size):
        column[i] = gram[atom, support[i]]
    for i in range(size):
        column[i] /= factor[i, i]
        _subtract(column[i + 1 : size], column[i], factor[i, i + 1 : size])
    while True:
        for i in range(size - 1, -1, -1):
            known = _dot(factor[i, i + 1 : size], shift[i + 1 : size])
            shift[i] = (sign * column[i] - known) / factor[i, i]
        # An atom in the support's span has no pivot, and so grows until it displaces another.
        pivot = max(gram[atom, atom] - _dot(column[:size], column), 1e-15 * gram[atom, atom])
        step, leaving = excess / pivot, -1
        for i in range(size):
            if signs[support[i]] * shift[i] > 0 and alpha[support[i]] / shift[i] <= step:
                step, leaving = max(alpha[support[i]] / shift[i], 0), i
        for i in range(size):
            alpha[support[i]] -= step * shift[i]
        alpha[atom] += step * sign
        if leaving < 0:
            break
        excess -= step * pivot
        alpha[support[leaving]] = signs[support[leaving]] = 0
        _drop(leaving, factor, column, support, size)
        size -= 1
    for i in range(size):
        factor[i, size] = column[i]
    factor[size, size], support[size] = np.sqrt(pivot), atom
    return size + 1


@_compiled
def _drop(
    place: int, factor: np.ndarray, column: np.ndarray, support: np.ndarray, size: int
) -> None:
    """Delete a column of R, and rotate R, with its next column, back to a triangle."""
    for i in range(size):
        tail = factor[i, max(place, i - 1) : size]
        for j in range(len(tail) - 1):
            tail[j] = tail[j + 1]
    for i in range(place, size - 1):
        support[i] = support[i + 1]
        upper, lower = factor[i, i : size - 1], factor[i + 1, i : size - 1]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        above, below = column[i], column[i + 1]
        column[i], column[i + 1] = cos * above + sin * below, cos * below - sin * above


@_compiled
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@_compiled
def _subtract(total: np.ndarray, weight: float, x: np.ndarray) -> None:
    for i in range(len(x)):
        total[i] -= weight * x[i]
