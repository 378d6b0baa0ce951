"""The classifier that chooses its own γ and λ."""

from collections.abc import Sequence
from dataclasses import replace

from pyklr.classifier.estimator import KLRClassifier
from pyklr.classifier.settings import Grid, Settings


class KLRClassifierCV(KLRClassifier):
    """A `KLRClassifier` with the γ and λ that classify most left-out training samples correctly.

    Equal samples are left out together. Ties go to the pair whose probabilities are best. The
    settings that are not listed here are those of `KLRClassifier`.

    Parameters
    ----------
    gammas : list of float, optional
        The values of γ to try. None takes 1/4 to 16 over the samples' total variance.
    lams : list of float, optional
        The values of λ to try. None takes 0.001 to 1.

    Attributes
    ----------
    gamma_, lam_, best_score_ : float
        The chosen pair, and its accuracy from 0 to 1.
    gammas_, lams_ : arrays
        The values that were tried.
    loo_accuracy_ : (gammas, lams) array
        The accuracy of each pair, or NaN where its system is singular.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [8], [9], [10]], [0, 0, 0, 1, 1, 1]
    >>> tuned = KLRClassifierCV(gammas=[0.01, 0.1], lams=[0.01, 0.1, 1]).fit(X, y)
    >>> tuned.loo_accuracy_.shape, float(tuned.best_score_)
    ((2, 3), 1.0)
    """

    n_atoms = None

    def __init__(
        self,
        gammas: Sequence[float] | None = None,
        lams: Sequence[float] | None = None,
        kernel: str = "rbf",
        rule: str = "auto",
        backend: str = "auto",
        n_jobs: int | None = -1,
        degree: int = 3,
        coef0: float = 1.0,
    ) -> None:
        self.gammas = gammas
        self.lams = lams
        self.kernel = kernel
        self.rule = rule
        self.backend = backend
        self.n_jobs = n_jobs
        self.degree = degree
        self.coef0 = coef0

    def settings(self) -> Settings:
        return replace(super().settings(), grid=Grid(self.gammas, self.lams))
