"""Chips in; labels, novelty and the decision to accept out."""

import os
import warnings
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pyklr.chips.chip import Chip
from pyklr.chips.convention import Convention
from pyklr.chips.crop import crop_chips
from pyklr.chips.spacing import Spacing, as_spacing, training_spacing
from pyklr.errors import PyklrError
from pyklr.features.recipes import Recipe, make_recipe
from pyklr.recognition import calibration, model_file
from pyklr.recognition.copies import digests
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.runtime.threads import resolve_jobs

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


class Suspect(NamedTuple):
    """A training chip that looks mislabelled or junk. `chip` counts them in the order given."""

    chip: int
    resembles: Any  # the class that it is like, or None if it is like none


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
    keep : the share of known chips that the threshold accepts; None aims at 99%, but stops short
        where that would let in targets of no class
    reject : the score to judge, "novelty" or the paper's "nmr"
    tau : with "nmr", the threshold itself, in place of `keep`
    pixels, shadow : what the pixels of plain arrays mean, and which way their shadows fall

    Chips are a 3-D array, or a list of 2-D arrays or of `Chip` objects, which describe themselves.
    A method's `spacing` is that of chips which state none: metres a pixel, or (rows, columns).
    `fit_batches` and the methods that name crops take them as `chips.read_batch` gives them.
    """

    def __init__(
        self,
        features: "str | ChipFeatures | Recipe" = "robust",
        classifier: "KLRClassifier | None" = None,
        keep: float | None = None,
        reject: str = "novelty",
        tau: float | None = None,
        pixels: str = "magnitude",
        shadow: str = "up",
    ) -> None:
        self.features, self.classifier = features, classifier
        self.keep, self.reject, self.tau = keep, reject, tau
        self.convention = Convention(pixels, shadow)
        self.n_jobs = _fewest_jobs(features, classifier)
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
    def spacing_(self) -> Spacing | None:
        """The metres between rows and between columns that chips are brought to, if known."""
        return self.trained.spacing

    @property
    def suspects_(self) -> list[Suspect]:
        """The training chips that look mislabelled or junk."""
        names = [*self.classes_.tolist(), None]
        return [Suspect(chip, names[like]) for chip, like in self.trained.suspects.tolist()]

    @property
    def classifier_(self) -> "KLRClassifier":
        """The fitted classifier, which takes features."""
        from pyklr.classifier.estimator import KLRClassifier

        return KLRClassifier.of_model(self.trained.model, self.classes_, self.n_jobs)

    @property
    def fingerprint(self) -> str:
        """Equal for models that make the same decisions for the same reasons."""
        return model_file.fingerprint(self.trained, self.convention)

    def default_classifier(self, tune: bool = False, **settings: Any) -> "KLRClassifier":
        """A classifier with the γ and λ that suit the features, or one that tunes them."""
        from pyklr.classifier.estimator import KLRClassifier
        from pyklr.classifier.tuning import KLRClassifierCV

        recipe, settings = self._settings()[0], {"n_jobs": self.n_jobs, **settings}
        if tune:
            gammas = [recipe.gamma * factor for factor in _TUNING_FACTORS]
            return KLRClassifierCV(**{"gammas": gammas, **settings})
        return KLRClassifier(**{"gamma": recipe.gamma, "lam": recipe.lam, **settings})

    def fit(self, chips: Any, labels: Any = None, *, spacing: Any = None) -> Self:
        """Train, and set the threshold by leave-one-out. `Chip` objects need no `labels`.

        The model records `spacing`, or else the one that its chips state.
        """
        chips, stated = _listed(chips), as_spacing(spacing)
        described = [c for c in chips if isinstance(c, Chip)] if isinstance(chips, list) else []
        own = self.convention.turned(stated) or training_spacing(
            [chip.spacing for chip in described],
            [chip.presumed_spacing for chip in described],
        )
        window = self._settings()[0].window
        crops = crop_chips(chips, window, self.convention, own, stated, self.n_jobs)
        return self.fit_batches([(crops, _labels(chips, labels))], own)

    def fit_batches(
        self, batches: Iterable[tuple[np.ndarray, Any]], spacing: Spacing | None = None
    ) -> Self:
        """Train on (crops, labels) pairs at `spacing`. With atoms they need not fit in memory."""
        from pyklr.recognition.fit_and_update import (
            train,  # Scoring starts faster without scikit-learn.
        )

        classifier = self.classifier
        if classifier is None and self._trained and self.features is self.recipe:
            classifier = self.classifier_  # A loaded model keeps its settings.
        elif classifier is None:
            classifier = self.default_classifier()
        n_jobs, spacing = _fewest_jobs(self.features, classifier), as_spacing(spacing)
        trained = train(*self._settings(), replace(classifier.settings(), n_jobs=n_jobs), batches)
        self._trained, self.n_jobs = replace(trained, spacing=spacing), n_jobs
        return self

    def partial_fit(self, chips: Any, labels: Any = None, *, spacing: Any = None) -> Self:
        """Add chips or classes by updating the factorization, and then the threshold.

        A model that has no spacing records the one that is given here.
        """
        if self._trained is None:
            return self.fit(chips, labels, spacing=spacing)
        chips, grown = _listed(chips), copy(self)
        if spacing is not None and self.spacing_ is None:
            grown.record_spacing(spacing)
        grown.update_crops(grown._crops(chips, spacing), _labels(chips, labels))
        self._trained = grown.trained
        return self

    def update_crops(self, crops: np.ndarray, labels: Any) -> Self:
        from pyklr.recognition.fit_and_update import update

        if self._trained is None:
            return self.fit_batches([(crops, labels)])
        self._trained = update(self._trained, crops, labels, self.n_jobs)
        return self

    def record_spacing(self, spacing: Any) -> Self:
        """Say what spacing the training chips had, where the model does not know or is wrong."""
        self._trained = replace(self.trained, spacing=self.convention.turned(as_spacing(spacing)))
        return self

    def calibrate(
        self,
        chips: Any = None,
        keep: float | None = None,
        unknown: Any = None,
        *,
        spacing: Any = None,
    ) -> Self:
        """Set the threshold on unseen `chips` of known classes, on `unknown` ones, or on both.

        `describe()["expected"]` then says what it keeps and refuses. If it lets in most of what it
        ought to refuse, as a high `keep` may demand, there is a warning.
        """
        crops = [None if each is None else self._crops(each, spacing) for each in (chips, unknown)]
        self.calibrate_crops(crops[0], keep, crops[1])
        if caution := self.trained.caution():
            warnings.warn(caution, stacklevel=2)
        return self

    def calibrate_crops(
        self, crops: np.ndarray | None, keep: float | None = None, unknown: np.ndarray | None = None
    ) -> Self:
        if crops is None and unknown is None and keep is None:
            raise PyklrError("calibrate needs chips, unknown chips or a share to keep")
        rejection = Rejection(self.trained.rejection.score, self.keep if keep is None else keep)
        trained = replace(self.trained, rejection=rejection)
        self._trained = calibration.calibrate(trained, crops, unknown, self.n_jobs)
        self.keep, self.tau = rejection.keep, None
        return self

    def threshold_for(self, keep: float) -> float:
        """The threshold that another `keep` would have given."""
        return self.trained.evidence.threshold(Rejection(self.reject, keep), len(self.classes_))

    def recognize(self, chips: Any, spacing: Any = None) -> Decisions:
        """Decide on each chip. If any cannot be used, one `ChipError` names them all."""
        return self.recognize_crops(self._crops(chips, spacing))

    def recognize_crops(self, crops: np.ndarray) -> Decisions:
        trained = self.trained
        features = trained.recipe.extract(crops, self.n_jobs)
        labels, novelty, scores = trained.judge(features, self.n_jobs)
        return Decisions(
            labels, (scores <= trained.threshold) & features.any(axis=1), novelty, scores
        )

    def trained_on(self, crops: np.ndarray) -> np.ndarray:
        """Which crops are, pixel for pixel, in the training set."""
        return np.isin(digests(crops), self.trained.digests)

    def explain(
        self, chip: np.ndarray | Chip, count: int = 8, *, spacing: Any = None
    ) -> Explanation:
        """The class residuals of one chip, and the training chips that represent it most."""
        return self.explain_crop(self._crops([chip], spacing)[0], count)

    def explain_crop(self, crop: np.ndarray, count: int = 8) -> Explanation:
        trained, crops = self.trained, crop[None]
        model, features = trained.model, trained.recipe.extract(crops, 1)
        coefficients = model.coefficients(features, self.n_jobs)[0]
        labels = trained.classes[model.dictionary.labels[model.dictionary.positions]]
        if not trained.has_atoms:
            coefficients = coefficients.reshape(len(trained.digests), -1).sum(axis=1)
            labels = labels.reshape(len(trained.digests), -1)[:, 0]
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
            trained.crops[largest].astype(np.float32) if len(trained.crops) else None,
        )

    def for_scoring(self) -> Self:
        """A copy to send to other processes. It lacks the training chips, so it only scores."""
        lean = copy(self)
        lean._trained = self.trained.for_scoring()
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
        rule = trained.rejection.chosen()
        recognizer = cls(trained.recipe, None, rule.keep, rule.score, rule.tau, **vars(convention))
        recognizer._trained, recognizer.n_jobs = trained, n_jobs
        return recognizer

    def _crops(self, chips: Any, spacing: Any = None) -> np.ndarray:
        stated = as_spacing(spacing)
        return crop_chips(chips, self.window, self.convention, self.spacing_, stated, self.n_jobs)


def _listed(chips: Any) -> Any:
    """Chips that can be gone through twice."""
    is_sequence = getattr(chips, "ndim", 1) == 1 and np.iterable(chips)
    return list(chips) if is_sequence and not isinstance(chips, str) else chips


def _labels(chips: Any, given: Any) -> Any:
    return [getattr(chip, "label", None) for chip in chips] if given is None else given


def _fewest_jobs(*parts: Any) -> int | None:
    """The features and the classifier may each limit the threads. The stricter limit holds."""
    limits = [part.n_jobs for part in parts if getattr(part, "n_jobs", -1) != -1]
    return min(limits, key=resolve_jobs, default=-1)
