"""The classifier that chooses its own γ and λ."""

from collections.abc import Sequence
from dataclasses import replace

from pyklr.classifier.estimator import KLRClassifier
from pyklr.classifier.settings import Grid, Settings


class KLRClassifierCV(KLRClassifier):
    """A `KLRClassifier` with the γ and λ that classify most left-out training samples correctly.

    Equal samples are left out together. Ties go to the pair whose probabilities are best.

    Parameters
    ----------
    gammas : the values of γ to try; None takes 1/4 to 16 over the samples' total variance
    lams : the values of λ to try; None takes 0.001 to 1

    Attributes
    ----------
    gamma_, lam_ : the chosen pair
    gammas_, lams_, loo_accuracy_ : the grid and its accuracies, NaN where the system is singular
    best_score_ : the chosen pair's accuracy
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
