"""Everything that training leaves behind. It is replaced whole, so scoring never sees half."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pyklr.chips import Batch, ChipList, Convention, read_batch
from pyklr.chips.reader import NoteSize
from pyklr.chips.spacing import Spacing
from pyklr.classifier.angles import Angles
from pyklr.classifier.compact.model import CompactModel
from pyklr.classifier.model import Judgement, Model
from pyklr.classifier.probabilities import probabilities
from pyklr.errors import PyklrError
from pyklr.features.recipes import Recipe
from pyklr.recognition.answers import Decisions
from pyklr.recognition.evidence import TO_REFUSE, Evidence
from pyklr.recognition.threshold import CompactRule, Rejection, ThresholdRule
from pyklr.recognition.training_set import KeptChips

USUAL_TEMPERATURE = 0.1  # for a model that has left no chip out, and so could not measure its own
_LEFT_OUT_BY = {"compact": "cross-validation", "exact": "leave-one-out", "atoms": "held-out chips"}


@dataclass(frozen=True, eq=False)
class Trained:
    recipe: Recipe
    rejection: Rejection
    model: Model
    classes: np.ndarray
    chip_counts: np.ndarray
    digests: np.ndarray  # one for each training chip
    chips: KeptChips | None = None
    angles: Angles | None = None
    # The `likenesses` of the training chips, which serve once the chips themselves are gone.
    likenesses: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    only_for_scoring: bool = False
    seed: int = 0
    spacing: Spacing | None = None
    reason: str | None = None  # why the recipe was chosen, if the training chips chose it
    threshold: float = 0.0
    temperature: float = USUAL_TEMPERATURE  # It turns votes into probabilities.
    estimate: float | None = None  # the accuracy on chips that were left out
    evidence: Evidence = field(default_factory=Evidence)
    # A row for each odd training chip: its index, and the class that it is like, or -1 for none.
    suspects: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    calibrated_on: int = 0  # how many known chips the user gave
    calibration_crops: np.ndarray | None = None  # those chips
    uncalibrated: float = 0.0  # the default rule's threshold before they were given
    unknown_crops: np.ndarray | None = None  # confusers that the user gave

    @property
    def kind(self) -> str:
        """One of "compact", "exact" and "atoms"."""
        if isinstance(self.model, CompactModel):
            return "compact"
        return "atoms" if self.model.dictionary.has_atoms else "exact"

    def without_chips(self) -> Self:
        return replace(self, chips=None, calibration_crops=None, unknown_crops=None)

    def for_scoring(self) -> Self:
        return replace(self.without_chips(), only_for_scoring=True)

    def require_whole(self, action: str) -> None:
        if self.only_for_scoring:
            raise PyklrError(
                f"a copy made by for_scoring lacks the training chips: {action} the original"
            )

    def read(
        self,
        chips: ChipList,
        convention: Convention,
        metadata: bool = True,
        note_size: NoteSize | None = None,
    ) -> Batch:
        """These files, cropped for this model."""
        recipe = self.recipe
        return read_batch(
            chips, recipe.window, convention, metadata, self.spacing, recipe.bands, note_size
        )

    def features_of(self, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self.recipe.extract(crops, n_jobs, self.model.backend)

    def judge(self, features: np.ndarray, n_jobs: int | None) -> tuple[Judgement, np.ndarray]:
        """With the reject scores. A blank chip is as unlike every class as can be."""
        judged, blank = self.model.judge(features, n_jobs, self.angles), ~features.any(axis=1)
        judged.novelty[blank], judged.votes[blank], judged.angles[blank] = 1, 0, np.nan
        if self.rejection.score == "novelty":
            return judged, judged.novelty
        return judged, np.where(blank, 1 / len(self.classes), self.model.nmr(features, n_jobs))

    def decide(self, features: np.ndarray, n_jobs: int | None) -> Decisions:
        (labels, novelty, votes, angles), scores = self.judge(features, n_jobs)
        accepted = (scores <= self.threshold) & features.any(axis=1)
        odds = probabilities(votes, self.temperature, labels)
        return Decisions.of(self.classes[labels], accepted, novelty, scores, odds, angles)

    def threshold_by(self, rejection: Rejection) -> float:
        rule = CompactRule if self.kind == "compact" else ThresholdRule
        facts = len(self.classes), self.calibrated_on > 0, self.recipe.least_kept
        return rule(self.evidence, *facts, self.uncalibrated).threshold(rejection)

    def caution(self) -> str | None:
        """A sentence if the threshold is wrong for most chips of some kind."""
        expected = self.evidence.expected(self.threshold)
        is_capped = self.rejection.keep is None and self.rejection.tau is None
        if is_capped and expected.get("known_kept", 1) < 0.5:
            return (
                f"the threshold refuses {1 - expected['known_kept']:.0%} of known chips, which "
                "this model cannot tell from strangers: train on chips like them, or give the "
                "share to keep, which lets strangers in too"
            )
        for name, what in TO_REFUSE.items():
            if expected.get(name, 1) < 0.5:
                return (
                    f"the threshold lets in {1 - expected[name]:.0%} of {what}: "
                    "keep a smaller share, or train on more chips like those that you expect"
                )
        return None

    def describe(self) -> dict[str, Any]:
        dictionary, source = self.model.dictionary, _LEFT_OUT_BY[self.kind]
        if self.calibrated_on:
            source = f"{self.calibrated_on} calibration chips"
        by_share = {"keep": self.rejection.keep, "threshold_from": source}
        return {
            "kind": self.kind,
            "features": self.recipe.name,
            **({"chosen_because": self.reason} if self.reason else {}),
            "n_features": self.recipe.n_features,
            "crop": self.recipe.window,
            **self.recipe.describe(),
            "spacing": self.spacing,
            **({"components": dictionary.samples.shape[1]} if self.model.projection else {}),
            "kernel": dictionary.kernel.name,
            "gamma": dictionary.kernel.gamma,
            "lam": dictionary.lam,
            "rule": self.model.rule,
            **({"atoms": len(dictionary)} if dictionary.has_atoms else {}),
            "chips": len(self.digests),
            "classes": dict(zip(self.classes.tolist(), self.chip_counts.tolist(), strict=True)),
            "keeps_chips": self.chips is not None,
            "gives_azimuth": self.angles is not None,
            "estimate": self.estimate,
            "reject": self.rejection.score,
            "threshold": self.threshold,
            **(by_share if self.rejection.tau is None else {}),
            "expected": self.evidence.expected(self.threshold),
        }
