"""Chips in; labels, novelty and the decision to accept out."""

import os
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pyklr.chips.convention import Convention
from pyklr.chips.crop import crop_chips
from pyklr.errors import PyklrError
from pyklr.features.recipes import Recipe, make_recipe
from pyklr.recognition import model_file, training
from pyklr.recognition.trained import Rejection, Trained

if TYPE_CHECKING:
    from pyklr.classifier.estimator import KLRClassifier
    from pyklr.features.transformer import ChipFeatures

_TUNING_FACTORS = (0.25, 0.5, 1, 2, 4)


class Decisions(NamedTuple):
    """One entry a chip. A rejected chip keeps its best label."""

    label: np.ndarray
    accepted: np.ndarray
    novelty: np.ndarray
    reject_score: np.ndarray  # what the threshold judges: novelty, or NMR


@dataclass(frozen=True)
class Explanation:
    """Why one chip got its label. The last three fields describe its largest coefficients."""

    label: Any
    accepted: bool
    novelty: float
    classes: np.ndarray
    residuals: np.ndarray
    coefficients: np.ndarray
    labels: np.ndarray
    crops: np.ndarray | None  # None for atoms, which are not chips


class Recognizer:
    """Features, a KLR classifier and a reject threshold.

    Parameters
    ----------
    features : "robust", "paper" or a `ChipFeatures`
    classifier : an unfitted `KLRClassifier`; None takes the γ and λ that suit the features
    keep : the share of known chips that the threshold accepts
    reject : the score to judge, "novelty" or the paper's "nmr"
    tau : with "nmr", the threshold itself, in place of `keep`
    pixels, shadow : what the chips' pixels mean, and which way their shadows fall

    `fit_batches` and the methods that name crops take them as `chips.read_batch` gives them.
    """

    def __init__(
        self,
        features: "str | ChipFeatures | Recipe" = "robust",
        classifier: "KLRClassifier | None" = None,
        keep: float = 0.99,
        reject: str = "novelty",
        tau: float | None = None,
        pixels: str = "magnitude",
        shadow: str = "up",
    ) -> None:
        self.features, self.classifier = features, classifier
        self.keep, self.reject, self.tau = keep, reject, tau
        self.convention = Convention(pixels, shadow)
        self.n_jobs = getattr(classifier, "n_jobs", -1)
        self._trained: Trained | None = None
        self._settings()

    def _settings(self) -> tuple[Recipe, Rejection]:
        recipe = self.features
        if not isinstance(recipe, Recipe):
            recipe = make_recipe(recipe) if isinstance(recipe, str) else recipe.recipe()
        return recipe, Rejection(self.reject, self.keep, self.tau)

    @property
    def trained(self) -> Trained:
        if self._trained is None:
            raise PyklrError("this Recognizer has no model yet: call fit, or use Recognizer.load")
        return self._trained

    @property
    def recipe(self) -> Recipe:
        return self._trained.recipe if self._trained else self._settings()[0]

    @property
    def window(self) -> int:
        """The side of the centre crop, and so of the smallest chip."""
        return self.recipe.window

    @property
    def classes_(self) -> np.ndarray:
        return self.trained.classes

    @property
    def threshold_(self) -> float:
        """A chip is accepted when its reject score is at most this."""
        return self.trained.threshold

    @property
    def classifier_(self) -> "KLRClassifier":
        """The fitted classifier, which takes features."""
        return self.trained.estimator(self.n_jobs)

    @property
    def fingerprint(self) -> str:
        """Equal for models that make the same decisions for the same reasons."""
        return model_file.fingerprint(self.trained, self.convention)

    def default_classifier(self, tune: bool = False, **settings: Any) -> "KLRClassifier":
        """A classifier with the γ and λ that suit the features, or one that tunes them."""
        from pyklr import KLRClassifier, KLRClassifierCV

        recipe = self._settings()[0]
        if tune:
            gammas = [recipe.gamma * factor for factor in _TUNING_FACTORS]
            return KLRClassifierCV(**{"gammas": gammas, **settings})
        return KLRClassifier(**{"gamma": recipe.gamma, "lam": recipe.lam, **settings})

    def fit(self, chips: Any, labels: Any) -> Self:
        """Train on a 3-D array or a list of 2-D arrays, and set the threshold by leave-one-out."""
        crops = crop_chips(chips, self._settings()[0].window, self.convention)
        return self.fit_batches([(crops, labels)])

    def fit_batches(self, batches: Iterable[tuple[np.ndarray, Any]]) -> Self:
        """Train on (crops, labels) pairs. With atoms they need not fit in memory."""
        classifier = self.classifier
        if classifier is None and self._trained and self.features is self.recipe:
            classifier = self.classifier_  # A loaded model keeps its settings.
        elif classifier is None:
            classifier = self.default_classifier(n_jobs=self.n_jobs)
        self._trained = training.train(*self._settings(), classifier, batches)
        self.n_jobs = classifier.n_jobs
        return self

    def partial_fit(self, chips: Any, labels: Any) -> Self:
        """Add chips or classes by updating the factorization, and then the threshold."""
        return self.update_crops(self._crops(chips), labels)

    def update_crops(self, crops: np.ndarray, labels: Any) -> Self:
        if self._trained is None:
            return self.fit_batches([(crops, labels)])
        self._trained = training.update(self._trained, crops, labels, self.n_jobs)
        return self

    def calibrate(self, chips: Any, keep: float | None = None) -> Self:
        """Set the threshold to accept `keep` of these unseen chips of known classes."""
        return self.calibrate_crops(self._crops(chips), keep)

    def calibrate_crops(self, crops: np.ndarray, keep: float | None = None) -> Self:
        rejection = Rejection(self.trained.rejection.score, self.keep if keep is None else keep)
        trained = replace(self.trained, rejection=rejection)
        self._trained = training.calibrate(trained, crops, self.n_jobs)
        self.keep, self.tau = rejection.keep, None
        return self

    def threshold_for(self, keep: float) -> float:
        """The threshold that another `keep` would have given."""
        return replace(self.trained, rejection=Rejection(self.reject, keep)).threshold

    def recognize(self, chips: Any) -> Decisions:
        """Decide on a 3-D array or a list of 2-D arrays."""
        return self.recognize_crops(self._crops(chips))

    def recognize_crops(self, crops: np.ndarray) -> Decisions:
        trained = self.trained
        features = trained.recipe.extract(crops, self.n_jobs)
        labels, novelty, scores = trained.judge(features, self.n_jobs)
        return Decisions(
            labels, (scores <= trained.threshold) & features.any(axis=1), novelty, scores
        )

    def trained_on(self, crops: np.ndarray) -> np.ndarray:
        """Which crops are, pixel for pixel, in the training set."""
        return np.isin(training.digests(crops), self.trained.digests)

    def explain(self, chip: np.ndarray, count: int = 8) -> Explanation:
        """The class residuals of one chip, and the training chips that represent it most."""
        return self.explain_crop(self._crops([chip])[0], count)

    def explain_crop(self, crop: np.ndarray, count: int = 8) -> Explanation:
        trained, crops = self.trained, crop[None]
        model, features = trained.model, trained.recipe.extract(crops, 1)
        coefficients = model.coefficients(features, self.n_jobs)[0]
        labels = trained.classes[model.dictionary.labels[model.dictionary.positions]]
        if trained.crops is not None:
            coefficients = coefficients.reshape(len(trained.crops), -1).sum(axis=1)
            labels = labels.reshape(len(trained.crops), -1)[:, 0]
        largest = np.argsort(-coefficients, kind="stable")[:count]
        decision = self.recognize_crops(crops)
        return Explanation(
            decision.label.tolist()[0],
            bool(decision.accepted[0]),
            float(decision.novelty[0]),
            trained.classes,
            model.residuals(features, self.n_jobs)[0],
            coefficients[largest],
            labels[largest],
            None if trained.crops is None else trained.crops[largest].astype(np.float32),
        )

    def for_scoring(self) -> Self:
        """A copy to send to other processes. It lacks the training chips, so it only scores."""
        lean = copy(self)
        lean._trained = replace(self.trained, crops=None, calibration_crops=None)
        return lean

    def describe(self) -> dict[str, Any]:
        """What the model is and what it was trained on, as plain values."""
        return self.trained.describe() | vars(self.convention)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. An earlier file of that name survives any failure."""
        self.trained.model.prepare(self.n_jobs)
        model_file.write(path, self.trained, self.convention)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], backend: str = "auto", n_jobs: int | None = -1
    ) -> Self:
        """Open a model file. It runs no code from the file."""
        trained, convention = model_file.read(path, backend, n_jobs)
        rule = trained.rejection
        recognizer = cls(trained.recipe, None, rule.keep, rule.score, rule.tau, **vars(convention))
        recognizer._trained, recognizer.n_jobs = trained, n_jobs
        return recognizer

    def _crops(self, chips: Any) -> np.ndarray:
        return crop_chips(chips, self.window, self.convention)
