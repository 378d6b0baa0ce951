"""KLR as a scikit-learn classifier."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from pyklr import backends
from pyklr.classifier import kernels
from pyklr.classifier.atoms import learn_atoms
from pyklr.classifier.auto_rule import working_rule
from pyklr.classifier.base import ResidualClassifier
from pyklr.classifier.calibration import fit_temperature
from pyklr.classifier.dictionary import Dictionary
from pyklr.classifier.kernels import Kernel
from pyklr.classifier.model import Model, require_room
from pyklr.errors import PyklrError


def _is_exact(estimator: "KLRClassifier") -> bool:
    if estimator.n_atoms is not None:
        raise AttributeError("this needs an exact fit, which keeps every sample: unset n_atoms")
    return True


def _can_grow(estimator: "KLRClassifier") -> bool:
    return _is_exact(estimator) and estimator.kernel != "precomputed"


class KLRClassifier(ResidualClassifier):
    """Kernel Linear Representation (Dong, Wang, Kuang and Zhang, 2014).

    Parameters
    ----------
    kernel : "rbf", "poly", "linear", "sigmoid" or "precomputed"
    gamma : a positive number, "scale" or "auto", as in scikit-learn's `SVC`
    lam : the regularizer λ of Eq. 12
    rule : "gram" (Eq. 13), "feature" (the residual in feature space), "ridge" (the largest sum
        of coefficients), or "auto": "ridge" with atoms or where "gram" cannot work, else "gram"
    backend : "native", "numba", "numpy" (the reference), or "auto": the first that is there
    n_jobs : threads; -1 is every usable core
    degree, coef0 : settings of the polynomial and sigmoid kernels
    n_atoms : None for an exact fit, or the size of a dictionary to learn from a large set
    random_state : seeds the learning of atoms

    Attributes
    ----------
    classes_, gamma_, lam_, rule_, backend_ : the labels, and the settings in use
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions({*kernels.NAMES, "polynomial"})],
        "gamma": [Interval(Real, 0, np.inf, closed="neither"), StrOptions({"scale", "auto"})],
        "lam": [Interval(Real, 0, np.inf, closed="left")],
        "rule": [StrOptions({"auto", "gram", "feature", "ridge"})],
        "backend": [StrOptions(set(backends.NAMES))],
        "n_jobs": [Integral, None],
        "degree": [Interval(Integral, 1, None, closed="left")],
        "coef0": [Interval(Real, -np.inf, np.inf, closed="neither")],
        "n_atoms": [Interval(Integral, 1, None, closed="left"), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        lam: float = 0.02,
        rule: str = "auto",
        backend: str = "auto",
        n_jobs: int | None = -1,
        degree: int = 3,
        coef0: float = 1.0,
        n_atoms: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.lam = lam
        self.rule = rule
        self.backend = backend
        self.n_jobs = n_jobs
        self.degree = degree
        self.coef0 = coef0
        self.n_atoms = n_atoms
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Build the Gram matrix, factorize it, and prepare to score."""
        return self._fit(X, y)

    def _fit(
        self, X: Any, y: Any, families: np.ndarray | None = None, held_out: np.ndarray | None = None
    ) -> Self:
        """Samples of one family are copies of each other. No atom is learnt from `held_out`."""
        self._validate_params()
        backends.resolve(self.backend)
        self.__dict__.pop("model_", None)
        X, y = self._training_set(X, y, reset=True)
        if self.kernel == "precomputed":
            _check_gram(X, self.n_atoms)
        classes, labels = np.unique(y, return_inverse=True)
        if self.n_atoms is None:
            require_room(*X.shape)
        rule = self.rule if self.rule != "auto" else "ridge" if self.n_atoms else "gram"
        kernel, lam = self._settings(X, labels, rule, families)
        if self.n_atoms is None:
            dictionary = Dictionary.sort(kernel, lam, X, labels)
        else:
            random = check_random_state(self.random_state)
            dictionary = learn_atoms(
                kernel, lam, X, labels, self.n_atoms, held_out, random, self.backend, self.n_jobs
            )
        model = self._with_working_rule(Model(dictionary, rule, self.backend, self.n_jobs))
        if model.rule != rule and (kernel, lam) != (
            again := self._settings(X, labels, model.rule, families)
        ):
            # Tuning chose its settings for the other rule.
            dictionary = replace(dictionary, kernel=again[0], lam=again[1])
            model = Model(dictionary, model.rule, self.backend, self.n_jobs)
        return self._adopt(model.prepare(self.n_jobs), classes)

    def _with_working_rule(self, model: Model) -> Model:
        if self.rule == "auto" and model.dictionary.weights is None:
            model.rule = working_rule(model)
        return model

    def _settings(
        self, X: np.ndarray, labels: np.ndarray, rule: str, families: np.ndarray | None
    ) -> tuple[Kernel, float]:
        return Kernel.resolve(self.kernel, self.gamma, self.degree, self.coef0, X), float(self.lam)

    def _adopt(self, model: Model, classes: np.ndarray) -> Self:
        self.model_, self.classes_ = model, classes
        self.gamma_, self.lam_ = model.dictionary.kernel.gamma, model.dictionary.lam
        self.n_features_in_, self.rule_ = model.dictionary.samples.shape[1], model.rule
        return self

    @available_if(_can_grow)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add samples, or whole classes, by updating the factorization. γ and λ stay as they are.

        `classes` is there for scikit-learn's sake: a class is known once it has a sample.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        X, y = self._training_set(X, y, reset=False)
        known = unique_labels(self.classes_, y)
        known = known.astype(np.result_type(self.classes_, y))
        labels, renumbered = np.searchsorted(known, y), np.searchsorted(known, self.classes_)
        grown = self.model_.extended(X, labels, renumbered, self.n_jobs)
        return self._adopt(self._with_working_rule(grown), known)

    @property
    def backend_(self) -> str:
        return self.model_.backend

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample, by the rule."""
        X = self._samples(X)
        return self.model_.predict(X, self.classes_, self.n_jobs)

    def classify(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Labels and novelty in one pass.

        Novelty is the predicted class's residual in feature space, over κ(y,y): near 0 for a
        sample like its class's, and about 1 for one unlike any training sample.
        """
        X = self._samples(X)
        return self.model_.classify(X, self.classes_, self.n_jobs)

    def coefficients(self, X: Any) -> np.ndarray:
        """Eq. 12, with one column for each training row in the order given, or for each atom."""
        X = self._samples(X)
        return self.model_.coefficients(X, self.n_jobs)

    def residuals(self, X: Any) -> np.ndarray:
        """Eq. 13 under every rule, with columns as in `classes_`."""
        X = self._samples(X)
        return self.model_.residuals(X, self.n_jobs)

    def nmr(self, X: Any) -> np.ndarray:
        """The normalized minimum residual (Eq. 14). Larger is less like any one class."""
        X = self._samples(X)
        return self.model_.nmr(X, self.n_jobs)

    @available_if(_is_exact)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, calibrated on the training set by leave-one-out on first use."""
        scores = self._class_scores(X)
        if self.model_.temperature is None:
            self.model_.temperature = fit_temperature(self.model_, self.n_jobs)
        probabilities = softmax(scores / self.model_.temperature, axis=1) if len(scores) else scores
        # Far from every class they round to equal, but the likeliest must stay the largest.
        best = np.arange(len(scores)), scores.argmax(axis=1)
        probabilities[best] = np.nextafter(probabilities[best], 1)
        return probabilities

    def _class_scores(self, X: Any) -> np.ndarray:
        X = self._samples(X)
        return self.model_.scores(X, self.n_jobs)

    def _training_set(self, X: Any, y: Any, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, reset=reset, dtype=self._dtype_for(X))
        check_classification_targets(y)
        return X, y

    def _samples(self, X: Any) -> np.ndarray:
        """X as an array, uncopied where possible. The model checks each block for NaN."""
        plain = isinstance(X, np.ndarray) and type(X) in (np.ndarray, np.memmap)
        if (
            plain
            and X.dtype.kind in "fiu"
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and hasattr(self, "model_")
            and not hasattr(self, "feature_names_in_")
        ):
            return np.asarray(X)
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=self._dtype_for(X), ensure_min_samples=0)

    @staticmethod
    def _dtype_for(X: Any) -> Any:
        """Arrays of real numbers stay as they are, since they may be far larger than memory."""
        is_real = isinstance(X, np.ndarray) and X.dtype.kind in "fiu" and X.dtype.itemsize <= 8
        return None if is_real else [np.float64, np.float32]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _check_gram(X: np.ndarray, n_atoms: int | None) -> None:
    if n_atoms is not None:
        raise PyklrError("atoms are learnt from features, so n_atoms needs a kernel to compute")
    if X.shape[0] != X.shape[1] or not np.allclose(X, X.T, atol=1e-5 * np.abs(X).max()):
        raise PyklrError("a precomputed kernel is fitted on a square, symmetric Gram matrix")
