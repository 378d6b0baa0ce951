"""Chips in; labels, novelty and the decision to accept out."""

import os
import warnings
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pyklr import backends
from pyklr.chips.chip import Chip
from pyklr.chips.convention import Convention
from pyklr.chips.crop import crop_chips, listed, require_batch
from pyklr.chips.spacing import Spacing, as_spacing
from pyklr.chips.spelling import spellings
from pyklr.errors import ChipError, ChipsError, NoModelError, PyklrError
from pyklr.features.choice import Choice, choose_for_arrays
from pyklr.features.recipes import AUTO, Recipe, make_recipe
from pyklr.recognition import deciding, explanation, model_file
from pyklr.recognition.answers import Decisions, Explanation, Suspect
from pyklr.recognition.copies import digests
from pyklr.recognition.given import facts_of, recorded_spacing, with_spacing
from pyklr.recognition.parameters import Parameters
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.recognition.training_set import Batches
from pyklr.runtime.threads import resolve_jobs

if TYPE_CHECKING:
    from sklearn.utils import Tags

    from pyklr.classifier.estimator import KLRClassifier
    from pyklr.features.transformer import ChipFeatures

_TUNING_FACTORS = (0.25, 0.5, 1, 2, 4)


class Recognizer(Parameters):
    """Names the target in each chip, and rejects chips that belong to no class.

    A chip is an array of (rows, columns) or (bands, rows, columns), or a `Chip`. Methods take a
    list of chips, which may differ in size, or one array with the chips along its first axis.

    Parameters
    ----------
    features : str or ChipFeatures
        "auto" lets the training chips decide between "robust" and "general". "paper" gives the
        block means of the KLR paper.
    classifier : KLRClassifier, optional
        An unfitted classifier, which learns from the chips as they are. Without one, all but the
        paper's features get a compact model that also learns from changed copies of each chip.
    keep : float, optional
        The share of known chips that the threshold accepts. None aims at 0.99, but stops short
        where that would let in targets of no class.
    reject : str
        The score that the threshold judges: "novelty", or the paper's "nmr".
    tau : float, optional
        With "nmr", the threshold itself, in place of `keep`.
    pixels : str
        What plain arrays hold: "magnitude", "power", "decibel" or "quarter-power".
    shadow : str
        Which way shadows fall in plain arrays: "up", "right", "down" or "left".
    exact : bool
        Put every training chip in the dictionary, and no changed copies.
    keep_chips : bool
        Keep the training chips, which `partial_fit` needs and `explain` shows.
    backend : str
        As for `KLRClassifier`. A `classifier` that is given has its own.
    n_jobs : int
        The number of threads. -1 uses every core.
    random_state : int
        It seeds the compact model.

    Examples
    --------
    >>> from pyklr.chips.simulate import simulate_chips
    >>> recognizer = Recognizer().fit(simulate_chips(12, n_classes=2))
    >>> out = recognizer.recognize(simulate_chips(1, n_classes=2, seed=1))
    >>> out.label.tolist(), out.scores.shape
    (['SIM1', 'SIM2'], (2, 2))
    """

    def __init__(
        self,
        features: "str | ChipFeatures | Recipe" = AUTO,
        classifier: "KLRClassifier | None" = None,
        keep: float | None = None,
        reject: str = "novelty",
        tau: float | None = None,
        pixels: str = "magnitude",
        shadow: str = "up",
        *,
        exact: bool = False,
        keep_chips: bool = True,
        backend: str = "auto",
        n_jobs: int | None = -1,
        random_state: int = 0,
    ) -> None:
        self.features, self.classifier, self.exact = features, classifier, exact
        self.keep, self.reject, self.tau = keep, reject, tau
        self.pixels, self.shadow, self.keep_chips = pixels, shadow, keep_chips
        self.backend, self.n_jobs, self.random_state = backend, n_jobs, random_state
        self._trained: Trained | None = None
        self._loaded: Recipe | None = None  # the recipe of the file that it came from
        self._settings()

    def _settings(self) -> tuple[Recipe, Rejection]:
        """The recipe and the rule of rejection, once all the settings are checked."""
        Convention(self.pixels, self.shadow)
        backends.resolve(self.backend)
        if not (isinstance(self.random_state, Integral) and 0 <= self.random_state < 2**64):
            raise PyklrError(
                f"random_state must be a whole number from 0, not {self.random_state!r}"
            )
        if self.exact and getattr(self.classifier, "n_atoms", None) is not None:
            raise PyklrError("exact=True keeps every chip, so its classifier cannot have n_atoms")
        recipe = self.features
        if not isinstance(recipe, Recipe):
            recipe = make_recipe(recipe) if isinstance(recipe, str) else recipe.recipe()
        return recipe, Rejection(self.reject, self.keep, self.tau)

    @property
    def _to_settle(self) -> Recipe | str | None:
        """What `choose_recipe` is asked for, or None if the features are settled already."""
        kind = getattr(self.features, "kind", self.features)
        if self._loaded and kind is self._loaded:  # Its window suited other chips.
            return make_recipe(self._loaded.name, self._loaded.size)
        if isinstance(kind, Recipe) or hasattr(self.features, "recipe_"):
            return None
        return AUTO if kind == AUTO else self._settings()[0]

    def _standing_choice(self) -> Choice:
        """The features for crops, which are too late to choose by. A fit's own choice stands."""
        asked, trained = self._to_settle, self._trained
        if trained and isinstance(asked, Recipe) and asked.size != trained.recipe.size:
            trained = None
        if trained and (asked == AUTO or getattr(asked, "name", None) == trained.recipe.name):
            return Choice(trained.recipe, trained.reason)
        return Choice(self._settings()[0])

    @property
    def convention(self) -> Convention:
        return Convention(self.pixels, self.shadow)

    @property
    def _jobs(self) -> int | None:
        """The features and the classifier may limit the threads too. The strictest limit holds."""
        parts: tuple[Any, ...] = (self, self.features, self.classifier)
        limits = [part.n_jobs for part in parts if getattr(part, "n_jobs", -1) != -1]
        return min(limits, key=resolve_jobs, default=-1)

    @property
    def trained(self) -> Trained:
        if self._trained is None:
            raise NoModelError("this Recognizer has no model yet: call fit, or use Recognizer.load")
        return self._trained

    @property
    def recipe(self) -> Recipe:
        return self._trained.recipe if self._trained else self._settings()[0]

    @property
    def window(self) -> int:
        """The side of the centre crop. A smaller chip is padded with ground."""
        return self.recipe.window

    @property
    def bands(self) -> int:
        """How many each chip must have."""
        return self.recipe.bands

    @property
    def classes_(self) -> np.ndarray:
        """The (classes,) labels, in sorted order."""
        return self.trained.classes

    @property
    def threshold_(self) -> float:
        """A chip is accepted when its reject score is at most this."""
        return self.trained.threshold

    @property
    def estimate_(self) -> float:
        """The accuracy to expect on new chips of the same kind. NaN if none could be left out."""
        return np.nan if self.trained.estimate is None else self.trained.estimate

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

        return KLRClassifier.of_model(self.trained.model, self.classes_, self._jobs)

    @property
    def fingerprint(self) -> str:
        """Equal for models that make the same decisions for the same reasons."""
        return model_file.fingerprint(self.trained, self.convention)

    def default_classifier(self, tune: bool = False, **settings: Any) -> "KLRClassifier":
        """An exact classifier with the γ and λ that suit the features, or one that tunes them."""
        return self.classifier_for(self._standing_choice().recipe, tune, **settings)

    def classifier_for(self, recipe: Recipe, tune: bool, **settings: Any) -> "KLRClassifier":
        """As `default_classifier`, for the recipe that `choose_recipe` gave."""
        from pyklr.classifier.estimator import KLRClassifier
        from pyklr.classifier.tuning import KLRClassifierCV

        settings = {"backend": self.backend, "n_jobs": self._jobs, **settings}
        if tune:
            gammas = [recipe.gamma * factor for factor in _TUNING_FACTORS]
            return KLRClassifierCV(**{"gammas": gammas, **settings})
        return KLRClassifier(**{"gamma": recipe.gamma, "lam": recipe.lam, **settings})

    def fit(
        self,
        chips: Any,
        labels: Any = None,
        azimuths: Any = None,
        groups: Any = None,
        spacing: Any = None,
    ) -> Self:
        """Train on labelled chips, and set the threshold.

        Parameters
        ----------
        chips : array or list
            The training chips. `Chip` objects bring their own labels, azimuths, groups and spacing.
        labels : (chips,) array, optional
            The class of each chip, as text or numbers.
        azimuths : (chips,) array, optional
            Degrees, with NaN where one is unknown.
        groups : (chips,) array, optional
            A name or number that is shared by chips which are not independent, such as cuts of one
            image. A group is left out together for the threshold and for `estimate_`.
        spacing : float, tuple or array, optional
            Metres a pixel, or (rows, columns), or one of these for each chip. The model records it.
        """
        (chips, stated), convention = with_spacing(chips, spacing), self.convention
        require_batch(chips)
        own = convention.turned(stated) or recorded_spacing(chips, convention)
        facts, choice = facts_of(chips, labels, azimuths, groups), Choice(self._settings()[0])
        if asked := self._to_settle:
            names = [*map(str, facts[0])] if np.iterable(facts[0]) else []
            choice = choose_for_arrays(asked, chips, names, convention, own, stated)
        window, bands = choice.recipe.window, choice.recipe.bands
        crops = crop_chips(chips, window, convention, own, stated, self._jobs, bands)
        return self.fit_batches([(crops, *facts)], own, choice)

    def fit_batches(
        self, batches: Batches, spacing: Spacing | None = None, choice: Choice | None = None
    ) -> Self:
        """Train on (crops, labels) at `spacing`. Azimuths, groups and file names may follow these.

        Only an exact model needs them all in memory at once. The crops are those of `window`, or of
        the recipe that `choose_recipe` gave as the `choice`.
        """
        from pyklr.recognition.fit_and_update import Compact, train  # Scoring needs no SciPy.

        recipe, reason = choice or self._standing_choice()
        rejection, classifier = self._settings()[1], self._given_classifier()
        if classifier is None and (self.exact or self.reject == "nmr" or not recipe.has_views):
            classifier = self.classifier_for(recipe, tune=False)
        settings = (
            Compact(int(self.random_state), self.backend, self._jobs)
            if classifier is None
            else replace(classifier.settings(), n_jobs=self._jobs)
        )
        own, trained = (
            as_spacing(spacing),
            train(recipe, rejection, settings, batches, self.keep_chips),
        )
        return self._adopt(replace(trained, spacing=own, reason=reason))

    def _given_classifier(self) -> "KLRClassifier | None":
        """A loaded model keeps its classifier's settings, as long as `exact` stays as it was."""
        is_loaded = self._trained is not None and self.features is self._loaded
        is_kept = is_loaded and self.trained.kind == ("exact" if self.exact else "atoms")
        return self.classifier_ if is_kept and self.classifier is None else self.classifier

    def _adopt(self, trained: Trained) -> Self:
        self._trained = trained if self.keep_chips else trained.without_chips()
        return self

    def partial_fit(
        self,
        chips: Any,
        labels: Any = None,
        azimuths: Any = None,
        groups: Any = None,
        spacing: Any = None,
    ) -> Self:
        """Add chips or classes, for the model that a fit on all of them with its features gives.

        A model that has no spacing records the one that is given here.
        """
        if self._trained is None:
            return self.fit(chips, labels, azimuths, groups, spacing)
        (chips, stated), grown = with_spacing(chips, spacing), copy(self)
        if stated and self.spacing_ is None:
            grown.record_spacing(stated)
        grown.update_crops(grown._crops(chips, stated), *facts_of(chips, labels, azimuths, groups))
        return self._adopt(grown.trained)

    def update_crops(self, crops: np.ndarray, labels: Any, *notes: Any) -> Self:
        """As `partial_fit`, for one batch of the kind that `fit_batches` takes."""
        from pyklr.recognition.fit_and_update import update

        if self._trained is None:
            return self.fit_batches([(crops, labels, *notes)])
        return self._adopt(update(self._trained, [(crops, labels, *notes)], self._jobs))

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
        """Set the threshold on chips that the model was not trained on.

        `describe()["expected"]` then says what it keeps and refuses. There is a warning if it
        lets in most of what it ought to refuse, as a high `keep` may demand. Without a `keep`
        it stops short of that, and there is a warning if it then refuses most of these chips.

        Parameters
        ----------
        chips : array or list, optional
            Chips of known classes. They need no labels.
        keep : float, optional
            The share of those to accept.
        unknown : array or list, optional
            Clutter or other targets, which ought to be refused.
        spacing : float, tuple or array, optional
            As in `recognize`.
        """
        crops = [None if each is None else self._crops(each, spacing) for each in (chips, unknown)]
        self.calibrate_crops(crops[0], keep, crops[1])
        if caution := self.trained.caution():
            warnings.warn(caution, stacklevel=2)
        return self

    def calibrate_crops(
        self, crops: np.ndarray | None, keep: float | None = None, unknown: np.ndarray | None = None
    ) -> Self:
        from pyklr.recognition import calibration  # Scoring needs none of the fit's code.

        if crops is None and unknown is None and keep is None:
            raise PyklrError("calibrate needs chips, unknown chips or a share to keep")
        rejection = Rejection(self.trained.rejection.score, self.keep if keep is None else keep)
        trained = replace(self.trained, rejection=rejection)
        self._adopt(calibration.calibrate(trained, crops, unknown, self._jobs))
        self.keep, self.tau = rejection.keep, None
        return self

    def threshold_for(self, keep: float) -> float:
        """The threshold that another `keep` would have given."""
        return self.trained.threshold_by(Rejection(self.trained.rejection.score, keep))

    def recognize(self, chips: Any, spacing: Any = None) -> Decisions:
        """Decide on each chip.

        Parameters
        ----------
        chips : array or list
            Each holds one target near its middle.
        spacing : float, tuple or array, optional
            As in `fit`, for chips that state none. They are brought to the model's spacing.

        Returns
        -------
        Decisions
            Each chip's label, its probabilities, and whether it is accepted.

        Raises
        ------
        ChipError
            If any chip cannot be used. Its `causes` hold the reason for each such index.
        """
        chips, stated = with_spacing(chips, spacing)
        decisions, causes = deciding.decide_chips(
            self.trained, chips, self.convention, stated, self._jobs
        )
        if causes:
            raise ChipsError(causes, len(decisions.label))
        return decisions

    def recognize_crops(self, crops: np.ndarray) -> Decisions:
        return deciding.decide_crops(self.trained, crops, self._jobs)

    def predict(self, chips: Any) -> np.ndarray:
        """The (chips,) likeliest classes, accepted or not."""
        return self.recognize(chips).label

    def predict_proba(self, chips: Any) -> np.ndarray:
        """(chips, classes) probabilities, with columns as in `classes_`."""
        return self.recognize(chips).scores

    def score(self, chips: Any, labels: Any = None) -> float:
        """The share of the chips whose likeliest class is their own, accepted or not."""
        truth = np.asarray(facts_of(chips := listed(chips), labels)[0], object)
        given = self.predict(chips).tolist()
        if truth.shape != (len(given),) or not given or None in truth.tolist():
            raise ChipError("score needs some chips, and one label for each")
        spelt = spellings(truth.tolist(), self.classes_.tolist())
        return float(
            np.mean([spelt[own] == label for own, label in zip(truth.tolist(), given, strict=True)])
        )

    def trained_on(self, crops: np.ndarray) -> np.ndarray:
        """Which crops are, pixel for pixel, in the training set."""
        return np.isin(digests(crops), self.trained.digests)

    def explain(
        self, chip: np.ndarray | Chip, count: int = 8, *, spacing: Any = None
    ) -> Explanation:
        """Show why one chip gets its label.

        Parameters
        ----------
        chip : array or Chip
            One chip.
        count : int
            How many of the training chips that represent it most to give.
        spacing : float or tuple, optional
            As in `recognize`.

        Returns
        -------
        Explanation
            Its class residuals and probabilities, and those training chips.
        """
        return self.explain_crop(self._crops([chip], spacing)[0], count)

    def explain_crop(self, crop: np.ndarray, count: int = 8) -> Explanation:
        return explanation.explain(self.trained, crop, count, self._jobs)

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
        self.trained.model.prepare(self._jobs)
        trained = self.trained if self.keep_chips else self.trained.without_chips()
        model_file.write(path, trained, self.convention)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], backend: str = "auto", n_jobs: int | None = -1
    ) -> Self:
        """Open a model file. It runs no code from the file."""
        return cls.of_trained(*model_file.read(path, backend, n_jobs), backend, n_jobs)

    @classmethod
    def of_trained(
        cls, trained: Trained, convention: Convention, backend: str, n_jobs: int | None
    ) -> Self:
        """The recognizer whose settings would train this model."""
        rule = trained.rejection.chosen()
        recognizer = cls(trained.recipe, None, rule.keep, rule.score, rule.tau, **vars(convention))
        recognizer.set_params(exact=trained.kind == "exact", random_state=trained.seed)
        recognizer._loaded = trained.recipe
        recognizer.keep_chips = trained.chips is not None or trained.kind == "atoms"
        return recognizer.set_params(backend=backend, n_jobs=n_jobs)._adopt(trained)

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        settings = self.get_params(deep=False) | {"classifier": self._given_classifier()}
        return type(self)(**{name: clone(value, safe=False) for name, value in settings.items()})

    def __sklearn_is_fitted__(self) -> bool:
        return self._trained is not None

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(two_d_array=False, three_d_array=True, allow_nan=True)
        return Tags(
            "classifier", TargetTags(required=True), None, ClassifierTags(), input_tags=inputs
        )

    def _crops(self, chips: Any, spacing: Any = None) -> np.ndarray:
        (chips, stated), own = with_spacing(chips, spacing), self.spacing_
        return crop_chips(chips, self.window, self.convention, own, stated, self._jobs, self.bands)
