"""KLR as a scikit-learn classifier."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from pyklr.classifier.base import ResidualClassifier
from pyklr.classifier.compact.model import CompactModel
from pyklr.classifier.fitting import Fit, extend_model, fit_model
from pyklr.classifier.model import Model
from pyklr.classifier.probabilities import fit_temperature, probabilities
from pyklr.classifier.settings import Settings


def _is_exact(estimator: "KLRClassifier") -> bool:
    if estimator.n_atoms is not None:
        raise AttributeError("this needs an exact fit, which keeps every sample: unset n_atoms")
    return True


def _has_probabilities(estimator: "KLRClassifier") -> bool:
    """A compact model brings its own temperature."""
    return isinstance(getattr(estimator, "model_", None), CompactModel) or _is_exact(estimator)


def _can_grow(estimator: "KLRClassifier") -> bool:
    return _is_exact(estimator) and estimator.kernel != "precomputed"


class KLRClassifier(ResidualClassifier):
    """Kernel Linear Representation (Dong, Wang, Kuang and Zhang, 2014), for any table of features.

    Each method's `X` is a (samples, features) array, and `y` holds the (samples,) labels.

    Parameters
    ----------
    kernel : str
        "rbf", "poly", "linear", "sigmoid" or "precomputed".
    gamma : float or str
        A positive number, "scale" or "auto", as in scikit-learn's `SVC`.
    lam : float
        The regularizer λ of the paper's Eq. 12.
    rule : str
        "gram" (Eq. 13), "feature" (the residual in feature space) or "ridge" (the largest sum of
        coefficients). "auto" is "ridge" with atoms or where "gram" cannot work, and else "gram".
    backend : str
        "native", "numba", "numpy" (the reference), or "auto" for the first that is installed.
    n_jobs : int
        The number of threads. -1 uses every core.
    degree : int
        The degree of the polynomial kernel.
    coef0 : float
        The constant of the polynomial and sigmoid kernels.
    n_atoms : int, optional
        The size of a dictionary to learn from a large set. None fits exactly.
    random_state : int
        It seeds the learning of atoms.
    n_components : int, optional
        The number of principal components that the kernel works on.

    Attributes
    ----------
    classes_ : (classes,) array
        The labels, in sorted order.
    gamma_, lam_, rule_, backend_
        The settings in use.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [3, 3], [3, 4]], ["near", "near", "far", "far"]
    >>> labels, novelty = KLRClassifier().fit(X, y).classify([[0, 0.5], [30, 30]])
    >>> str(labels[0]), novelty.round(1).tolist()
    ('near', [0.0, 1.0])
    """

    n_components: int | None = None  # Pickles of 0.1.0 lack it.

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
        n_components: int | None = None,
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
        self.n_components = n_components

    @staticmethod
    def of_model(model: Model, classes: np.ndarray, n_jobs: int | None) -> "KLRClassifier":
        """A fitted classifier that wraps a model."""
        dictionary, kernel = model.dictionary, model.dictionary.kernel
        settings = kernel.name, kernel.gamma, dictionary.lam, model.rule, model.requested_backend
        n_atoms = len(dictionary) if dictionary.has_atoms else None
        classifier = KLRClassifier(*settings, n_jobs, kernel.degree, kernel.coef0, n_atoms)
        classifier.n_components = dictionary.samples.shape[1] if model.projection else None
        return classifier._keep(Fit(model, classes))

    def settings(self) -> Settings:
        """The parameters, checked, as `fit_model` takes them."""
        names = [each.name for each in fields(Settings) if hasattr(self, each.name)]
        return Settings(**{name: getattr(self, name) for name in names})

    def fit(self, X: Any, y: Any) -> Self:
        """Build the Gram matrix, factorize it, and prepare to score."""
        settings = self.settings()
        self.__dict__.pop("model_", None)
        return self._keep(fit_model(settings, *validate_data(self, X, y, dtype=self._dtype_for(X))))

    def _keep(self, fit: Fit) -> Self:
        self.model_, self.classes_, dictionary = fit.model, fit.classes, fit.model.dictionary
        self.gamma_, self.lam_ = dictionary.kernel.gamma, dictionary.lam
        self.n_features_in_, self.rule_ = fit.model.n_features, fit.model.rule
        if fit.search:
            _, self.gammas_, self.lams_, self.loo_accuracy_, self.best_score_ = fit.search
        return self

    @available_if(_can_grow)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add samples, or whole classes, by updating the factorization. γ and λ stay as they are.

        `classes` is there for scikit-learn's sake: a class is known once it has a sample.
        """
        if not hasattr(self, "model_"):
            return self.fit(X, y)
        X, y = validate_data(self, X, y, reset=False, dtype=self._dtype_for(X))
        return self._keep(extend_model(self.model_, self.classes_, X, y, self.rule, self.n_jobs))

    @property
    def backend_(self) -> str:
        return self.model_.backend

    def predict(self, X: Any) -> np.ndarray:
        """The (samples,) likeliest classes, by the rule."""
        X = self._samples(X)
        return self.model_.predict(X, self.classes_, self.n_jobs)

    def classify(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Labels and novelty in one pass.

        Returns
        -------
        labels : (samples,) array
            As from `predict`.
        novelty : (samples,) array
            The label's residual in feature space, over κ(y,y). It is near 0 for a sample like those
            of its class, and about 1 for one unlike any training sample.
        """
        X = self._samples(X)
        return self.model_.classify(X, self.classes_, self.n_jobs)

    def coefficients(self, X: Any) -> np.ndarray:
        """The α of Eq. 12, as (samples, training rows in the order given) or (samples, atoms)."""
        X = self._samples(X)
        return self.model_.coefficients(X, self.n_jobs)

    def residuals(self, X: Any) -> np.ndarray:
        """The (samples, classes) residuals of Eq. 13, under every rule."""
        X = self._samples(X)
        return self.model_.residuals(X, self.n_jobs)

    def nmr(self, X: Any) -> np.ndarray:
        """The (samples,) normalized minimum residuals (Eq. 14). Larger is less like any class."""
        X = self._samples(X)
        return self.model_.nmr(X, self.n_jobs)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The (samples, classes) probabilities, calibrated by leave-one-out on first use."""
        scores = self._class_scores(X)
        if self.model_.temperature is None:
            self.model_.temperature = fit_temperature(self.model_, self.n_jobs)
        return probabilities(scores, self.model_.temperature, scores.argmax(axis=1))

    def _class_scores(self, X: Any) -> np.ndarray:
        X = self._samples(X)
        return self.model_.scores(X, self.n_jobs)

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
