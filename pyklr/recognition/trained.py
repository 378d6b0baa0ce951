"""Everything that training leaves behind. It is replaced whole, so scoring never sees half."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pyklr.chips.spacing import Spacing
from pyklr.classifier.model import Model
from pyklr.errors import PyklrError
from pyklr.features.recipes import Recipe
from pyklr.recognition.threshold import TO_REFUSE, Evidence, Rejection


@dataclass(frozen=True, eq=False)
class Trained:
    """Training row r of an exact model is view `r % views` of chip `r // views`."""

    recipe: Recipe
    rejection: Rejection
    model: Model
    classes: np.ndarray
    chip_counts: np.ndarray
    digests: np.ndarray  # one for each training chip
    # The training chips of an exact model. One with atoms, or one only for scoring, has none.
    crops: np.ndarray = field(default_factory=lambda: np.empty((0, 0, 0), np.uint8))
    only_for_scoring: bool = False
    spacing: Spacing | None = None
    threshold: float = 0.0
    evidence: Evidence = field(default_factory=Evidence)
    # A row for each odd training chip: its index, and the class that it is like, or -1 for none.
    suspects: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    calibration_crops: np.ndarray | None = None  # known chips that the user gave
    unknown_crops: np.ndarray | None = None  # confusers that the user gave

    @property
    def has_atoms(self) -> bool:
        return self.model.dictionary.has_atoms

    def for_scoring(self) -> Self:
        """A copy without any chips."""
        lean = replace(self, crops=self.crops[:0].copy(), only_for_scoring=True)
        return replace(lean, calibration_crops=None, unknown_crops=None)

    def require_chips(self, action: str) -> None:
        if self.only_for_scoring:
            raise PyklrError(
                f"a copy made by for_scoring lacks the training chips: {action} the original"
            )

    @property
    def chip_labels(self) -> np.ndarray:
        """The class number of each training chip of an exact model."""
        dictionary = self.model.dictionary
        return dictionary.labels[dictionary.positions].reshape(len(self.digests), -1)[:, 0]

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

    def reject_scores(self, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.judge(self.recipe.extract(crops, n_jobs), n_jobs)[2]

    def caution(self) -> str | None:
        """A sentence if the threshold lets in most of what it ought to refuse."""
        expected = self.evidence.expected(self.threshold)
        for name, what in TO_REFUSE.items():
            if expected.get(name, 1) < 0.5:
                return (
                    f"the threshold lets in {1 - expected[name]:.0%} of {what}: "
                    "keep a smaller share, or train on more chips like those that you expect"
                )
        return None

    def describe(self) -> dict[str, Any]:
        dictionary = self.model.dictionary
        source = "held-out chips" if self.has_atoms else "leave-one-out"
        if self.calibration_crops is not None:
            source = f"{len(self.calibration_crops)} calibration chips"
        by_share = {"keep": self.rejection.keep, "threshold_from": source}
        return {
            "features": self.recipe.name,
            "n_features": self.recipe.n_features,
            "crop": self.recipe.window,
            "spacing": self.spacing,
            "kernel": dictionary.kernel.name,
            "gamma": dictionary.kernel.gamma,
            "lam": dictionary.lam,
            "rule": self.model.rule,
            **({"atoms": len(dictionary)} if self.has_atoms else {}),
            "chips": len(self.digests),
            "classes": dict(zip(self.classes.tolist(), self.chip_counts.tolist(), strict=True)),
            "reject": self.rejection.score,
            "threshold": self.threshold,
            **(by_share if self.rejection.tau is None else {}),
            "expected": self.evidence.expected(self.threshold),
        }
