"""Everything that training leaves behind. It is replaced whole, so scoring never sees half."""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr.classifier.model import Model
from pyklr.errors import PyklrError
from pyklr.features.recipes import Recipe
from pyklr.runtime.lazy import cached_property

if TYPE_CHECKING:
    from pyklr.classifier.estimator import KLRClassifier


@dataclass(frozen=True)
class Rejection:
    """Accept the share `keep` of known chips by `score`, or those whose NMR is at most `tau`."""

    score: str
    keep: float
    tau: float | None = None

    def __post_init__(self) -> None:
        if self.score not in ("novelty", "nmr"):
            raise PyklrError(f"reject must be 'novelty' or 'nmr', not {self.score!r}")
        for name, value in (("keep", self.keep), ("tau", 1 if self.tau is None else self.tau)):
            if not (isinstance(value, Real) and 0 < float(value) <= 1):
                raise PyklrError(f"{name} must be above 0 and at most 1, not {value!r}")
        if self.tau is not None and self.score != "nmr":
            raise PyklrError("tau is a threshold on NMR, so it needs reject='nmr'")


@dataclass(frozen=True, eq=False)
class Trained:
    """Training row r of an exact model is view `r % views` of chip `r // views`."""

    recipe: Recipe
    rejection: Rejection
    model: Model
    classes: np.ndarray
    chip_counts: np.ndarray
    digests: np.ndarray  # one for each training chip
    crops: np.ndarray | None  # the training chips; None with atoms
    known_scores: np.ndarray  # reject scores of known chips that the model had not seen
    calibration_crops: np.ndarray | None = None  # those chips, if the user gave them

    @cached_property
    def threshold(self) -> float:
        if self.rejection.tau is not None:
            return float(self.rejection.tau)
        if len(self.known_scores):
            return float(np.quantile(self.known_scores, self.rejection.keep, method="inverted_cdf"))
        # With one chip a class there is nothing to leave out: take half of what a blank scores.
        return 0.5 if self.rejection.score == "novelty" else 0.5 / len(self.classes)

    def judge(
        self, features: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Labels, novelty and reject scores. A blank chip is as unlike every class as can be."""
        model, blank = self.model, ~features.any(axis=1)
        if model.dictionary.kernel.definite or self.rejection.score == "novelty":
            labels, novelty = model.classify(features, self.classes, n_jobs)
        else:
            labels, novelty = (
                model.predict(features, self.classes, n_jobs),
                np.full(len(features), np.nan),
            )
        novelty[blank] = 1
        if self.rejection.score == "novelty":
            return labels, novelty, novelty
        return labels, novelty, np.where(blank, 1 / len(self.classes), model.nmr(features, n_jobs))

    def estimator(self, n_jobs: int | None) -> "KLRClassifier":
        """The model as a fitted scikit-learn classifier."""
        from pyklr.classifier.estimator import KLRClassifier

        dictionary = self.model.dictionary
        kernel = dictionary.kernel
        return KLRClassifier(
            kernel.name,
            kernel.gamma,
            dictionary.lam,
            self.model.rule,
            self.model.requested_backend,
            n_jobs,
            kernel.degree,
            kernel.coef0,
            None if dictionary.weights is None else len(dictionary),
        )._adopt(self.model, self.classes)

    def describe(self) -> dict[str, Any]:
        dictionary = self.model.dictionary
        source = "held-out chips" if self.crops is None else "leave-one-out"
        if self.calibration_crops is not None:
            source = f"{len(self.calibration_crops)} calibration chips"
        by_share = {"keep": self.rejection.keep, "threshold_from": source}
        return {
            "features": self.recipe.name,
            "n_features": self.recipe.n_features,
            "crop": self.recipe.window,
            "kernel": dictionary.kernel.name,
            "gamma": dictionary.kernel.gamma,
            "lam": dictionary.lam,
            "rule": self.model.rule,
            **({"atoms": len(dictionary)} if self.crops is None else {}),
            "chips": len(self.digests),
            "classes": dict(zip(self.classes.tolist(), self.chip_counts.tolist(), strict=True)),
            "reject": self.rejection.score,
            "threshold": self.threshold,
            **(by_share if self.rejection.tau is None else {}),
        }
