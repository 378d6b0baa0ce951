"""Sparse representation classifiers: one lasso and one residual, in four spaces.

Each maps a sample y and the training samples D into its space, minimises ‖y − Dα‖² + λ‖α‖₁ there,
and picks the class whose share of α leaves the least residual. That needs only DᵀD, Dᵀy and ‖y‖².
"""

from typing import Any, Self

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import normalize

from pyklr.baselines.checks import samples, training_set
from pyklr.baselines.lasso import lasso
from pyklr.classifier.base import ResidualClassifier
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.reference import feature_residuals
from pyklr.runtime.threads import split, thread_map


class _SparseClassifier(ResidualClassifier):
    lam: float
    n_jobs: int | None

    def fit(self, X: Any, y: Any) -> Self:
        """Make the training samples the atoms of the dictionary."""
        if not self.lam > 0:
            raise PyklrError(f"lam must be positive, not {self.lam!r}")
        X, codes = training_set(self, X, y)
        self.groups_ = [np.flatnonzero(codes == code) for code in range(len(self.classes_))]
        self.inner_product_ = self._fit_space(X)
        self.atoms_ = self._embed(X)
        self.gram_ = self.inner_product_.matrix(self.atoms_, self.atoms_)
        return self

    def coefficients(self, X: Any) -> np.ndarray:
        """α for each sample, with columns in the order of the training rows."""
        return self._code(samples(self, X))[0]

    def residuals(self, X: Any) -> np.ndarray:
        """‖y − D δᵢ(α)‖² for each class i, with columns as in `classes_`."""
        X = samples(self, X)

        def block(rows: slice) -> np.ndarray:
            alpha, targets, lengths = self._code(X[rows])
            residuals = feature_residuals(targets, lengths, self.gram_, alpha, self.groups_)
            return np.maximum(residuals, 0)

        return np.concatenate(thread_map(block, split(len(X), 256, self.n_jobs), self.n_jobs))

    def _code(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = self._embed(X)
        targets = self.inner_product_.matrix(points, self.atoms_)
        # From λ = 2·max|Dᵀy| upward α is zero and the classes tie, so λ stops at half of that.
        lam = np.minimum(self.lam, np.abs(targets).max(axis=1))
        alpha = lasso(self.gram_, targets, lam, self.n_jobs)
        return alpha, targets, self.inner_product_.diagonal(points)

    def _fit_space(self, X: np.ndarray) -> Kernel:
        """Learn what `_embed` needs, and give the inner product of embedded samples."""
        return Kernel("linear")

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return X


class SRClassifier(_SparseClassifier):
    """SR (Wright et al., 2009): ℓ1 coding of (samples, features) rows, all at unit length.

    Parameters
    ----------
    lam : float
        The weight λ of the ℓ1 penalty.
    n_jobs : int
        The number of threads.

    Examples
    --------
    >>> X, y = [[1, 0], [9, 1], [8, 1], [0, 1], [1, 9], [1, 8]], [0, 0, 0, 1, 1, 1]
    >>> SRClassifier().fit(X, y).predict([[7, 1], [1, 7]]).tolist()
    [0, 1]
    """

    def __init__(self, lam: float = 0.01, n_jobs: int | None = -1) -> None:
        self.lam = lam
        self.n_jobs = n_jobs

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return normalize(X)


class KSRClassifier(_SparseClassifier):
    """KSR (Gao et al., 2010): minimise αᵀΦα − 2kᵀα + λ‖α‖₁, with residuals in feature space.

    It takes (samples, features) arrays. Its other settings are those of `KLRClassifier`.

    Parameters
    ----------
    lam : float
        The weight λ of the ℓ1 penalty.

    Examples
    --------
    >>> X, y = [[1, 0], [9, 1], [8, 1], [0, 1], [1, 9], [1, 8]], [0, 0, 0, 1, 1, 1]
    >>> KSRClassifier().fit(X, y).predict([[7, 1], [1, 7]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        lam: float = 0.01,
        degree: int = 3,
        coef0: float = 1.0,
        n_jobs: int | None = -1,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.lam = lam
        self.degree = degree
        self.coef0 = coef0
        self.n_jobs = n_jobs

    def _fit_space(self, X: np.ndarray) -> Kernel:
        kernel = Kernel.resolve(self.kernel, self.gamma, self.degree, self.coef0, X)
        if not kernel.definite:
            raise PyklrError(
                "sparse coding needs a positive semi-definite kernel: "
                "rbf, linear, or poly with coef0 ≥ 0"
            )
        return kernel


class KSRPClassifier(KSRClassifier):
    """KSRP (Yin et al., 2012): ℓ1 coding of the kernel vector k over the columns of Φ.

    Its input and its settings are those of `KSRClassifier`.

    Examples
    --------
    >>> X, y = [[1, 0], [9, 1], [8, 1], [0, 1], [1, 9], [1, 8]], [0, 0, 0, 1, 1, 1]
    >>> KSRPClassifier().fit(X, y).predict([[7, 1], [1, 7]]).tolist()
    [0, 1]
    """

    def _fit_space(self, X: np.ndarray) -> Kernel:
        self.kernel_, self.training_ = super()._fit_space(X), X
        return Kernel("linear")

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return self.kernel_.matrix(X, self.training_)


class KSRDRClassifier(KSRPClassifier):
    """KSRDR (Zhang et al., 2012): SR on k and Φ, once both are projected by kernel PCA.

    Its input and its other settings are those of `KSRClassifier`.

    Parameters
    ----------
    share : float
        The number of components, as a share of the number of training samples.

    Examples
    --------
    >>> X, y = [[1, 0], [9, 1], [8, 1], [0, 1], [1, 9], [1, 8]], [0, 0, 0, 1, 1, 1]
    >>> KSRDRClassifier().fit(X, y).predict([[7, 1], [1, 7]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        lam: float = 0.01,
        share: float = 0.5,
        degree: int = 3,
        coef0: float = 1.0,
        n_jobs: int | None = -1,
    ) -> None:
        super().__init__(kernel, gamma, lam, degree, coef0, n_jobs)
        self.share = share

    def _fit_space(self, X: np.ndarray) -> Kernel:
        if not 0 < self.share <= 1:
            raise PyklrError(f"share must be above 0 and at most 1, not {self.share!r}")
        inner_product = super()._fit_space(X)
        count = max(round(self.share * len(X)), 1)
        pca = KernelPCA(count, kernel="precomputed", eigen_solver="dense", remove_zero_eig=True)
        pca.fit(self.kernel_.matrix(X, X))
        if not pca.eigenvalues_.size:
            raise PyklrError("kernel PCA needs samples that differ, not one sample or its copies")
        self.axes_ = pca.eigenvectors_ / np.sqrt(pca.eigenvalues_)
        return inner_product

    def _embed(self, X: np.ndarray) -> np.ndarray:
        return normalize(super()._embed(X) @ self.axes_)
