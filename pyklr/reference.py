"""The paper's equations in plain float64 NumPy and SciPy: the oracle, and `backend="numpy"`.

G. Dong, N. Wang, G. Kuang and Y. Zhang, "Kernel linear representation: application to target
recognition in synthetic aperture radar images", J. Appl. Remote Sens. 8(1) 083613 (2014).

Each row of `k` is one chip's kernel vector (the paper's Φ_y), each row of `alpha` its
coefficients, and `groups` holds one index or slice a class.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError

Groups = Sequence[slice | np.ndarray]


def kernel_vectors(dictionary: Dictionary, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 5, as `k` and `scale`: the true vectors are `k * scale[:, None]`."""
    kernel = dictionary.kernel
    if kernel.name == "rbf":
        return scaled_exponentials(kernel.exponents(X, dictionary.centred))
    return kernel.matrix(X, dictionary.samples), np.ones(len(X))


def scaled_exponentials(exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """RBF vectors are scaled to a largest entry of 1, as far from the samples they underflow."""
    nearest = exponents.max(axis=1)
    exponents -= nearest[:, None]
    return np.exp(exponents, out=exponents), np.exp(nearest)


def factorize(gram: np.ndarray, lam: float, definite: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Eq. 12: factorize Φ + λI once. The result maps `k.T` to `alpha.T`."""
    from scipy import linalg

    system = np.array(gram, order="F")
    system[np.diag_indices_from(system)] += lam
    norm = linalg.norm(system, 1, check_finite=False)
    if not np.isfinite(norm):
        raise PyklrError("the training samples hold values so large that the kernel overflows")
    if definite:
        factor, failed = linalg.lapack.dpotrf(system, lower=True, overwrite_a=True)
        failed = failed or (lam == 0 and linalg.lapack.dpocon(factor, norm, "L")[0] < 1e-15)
        solve = partial(linalg.cho_solve, (factor, True), check_finite=False)
    else:
        factor, pivots, failed = linalg.lapack.dgetrf(system, overwrite_a=True)
        failed = failed or linalg.lapack.dgecon(factor, norm)[0] < 1e-15
        solve = partial(_solve_indefinite, factor, pivots)
    if failed:
        raise PyklrError(f"the system Φ + λI is singular with λ = {lam:g}: raise lam")
    return solve


def _solve_indefinite(factor: np.ndarray, pivots: np.ndarray, columns: np.ndarray) -> np.ndarray:
    from scipy.linalg import lu_solve

    # SciPy shifts the pivots in place while it solves, which concurrent callers must not see.
    return lu_solve((factor, pivots.copy()), columns, check_finite=False)


def gram_residuals(
    k: np.ndarray, gram: np.ndarray, alpha: np.ndarray, groups: Groups
) -> np.ndarray:
    """Eq. 13: ‖k − Φ δᵢ(α)‖² for each class i."""
    residuals = np.empty((len(k), len(groups)))
    for i, group in enumerate(groups):
        difference = alpha[:, group] @ gram[group]
        difference -= k
        residuals[:, i] = np.vecdot(difference, difference)
    return residuals


def feature_residuals(
    k: np.ndarray, diagonal: np.ndarray, gram: np.ndarray, alpha: np.ndarray, groups: Groups
) -> np.ndarray:
    """‖φ(y) − φ(X) δᵢ(α)‖² = κ(y,y) − 2kᵢ·αᵢ + αᵢᵀΦᵢᵢαᵢ, where `diagonal` holds κ(y,y)."""
    residuals = np.empty((len(k), len(groups)))
    for i, group in enumerate(groups):
        own = alpha[:, group]
        residuals[:, i] = diagonal + np.vecdot(own, own @ gram[group][:, group] - 2 * k[:, group])
    return residuals


def ridge_scores(alpha: np.ndarray, groups: Groups) -> np.ndarray:
    """The sum of each class's coefficients: kernel ridge regression on one-hot labels."""
    return np.stack([alpha[:, group].sum(axis=1) for group in groups], axis=1)


def nmr(residuals: np.ndarray) -> np.ndarray:
    """Eq. 14: the least residual over the sum of them all."""
    return least_share(residuals.min(axis=1), residuals.sum(axis=1), residuals.shape[1])


def least_share(least: np.ndarray, total: np.ndarray, n_classes: int) -> np.ndarray:
    """`least / total`. Residuals that are all zero are all equal, so each has an even share."""
    return np.divide(least, total, out=np.full(len(total), 1 / n_classes), where=total > 0)
