"""Each method as an estimator, with the values to try for what its study leaves open.

Every list of values starts with the simplest model, which wins a tie.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pyklr import baselines
from pyklr.classifier.estimator import KLRClassifier
from pyklr.features.recipes import make_recipe
from pyklr.recognition.recognizer import Recognizer
from pyklr.reproduce.protocols import IMAGE_METHODS, Protocol
from pyklr.reproduce.published import SIZES
from pyklr.reproduce.result import OF_THE_DEFAULT

Grid = dict[str, Sequence[Any]]

_LAMBDAS = (0.3, 0.1, 0.03, 0.01, 0.003)
_NEIGHBOURS = (9, 5, 3, 1)
_COMPONENTS = (10, 20, 40, 80, 160, 320)
_FREQUENCIES = (6, 8, 12, 16, 24)
_ALIGNED_GAMMAS = (0.25, 0.5, 1, 2, 4, 8)
_DISTANCES = {"euclidean": 2, "manhattan": 1, "minkowski": 3}


@dataclass(frozen=True)
class Method:
    """An unfitted estimator and what it is given: a recipe's name, "pixels" or "aligned"."""

    name: str
    features: str
    size: int | None
    estimator: Any
    grid: Grid = field(default_factory=dict)
    variant: str | None = None

    @property
    def needs_azimuth(self) -> bool:
        """Whether it cannot be trained on chips of unknown azimuth."""
        return self.name == "tm" or self.features == "aligned"

    @property
    def is_default(self) -> bool:
        """Whether it is the default recognizer."""
        return self.features in OF_THE_DEFAULT

    def fit_params(self, azimuths: np.ndarray) -> dict[str, Any]:
        """What its `fit` takes beside samples and labels."""
        if self.is_default:
            return {"azimuths": azimuths}
        return {"azimuth": azimuths} if self.name == "tm" else {}


def methods_for(protocol: Protocol, name: str, backend: str, n_jobs: int) -> Iterator[Method]:
    """The forms in which a method runs on a protocol."""
    if protocol.aircraft:
        if name == "klr":
            yield Method(name, "general", None, Recognizer(backend=backend, n_jobs=n_jobs))
        return
    if name in IMAGE_METHODS:
        if not protocol.resplit:
            yield Method(name, "pixels", None, *_on_pixels(name, protocol.n_train))
        return
    for size in [None] if protocol.resplit else SIZES:
        features = "paper" if size else "aligned"
        if name == "knn":
            for distance, power in _DISTANCES.items():
                knn = KNeighborsClassifier(p=power)
                yield Method(name, features, size, knn, {"n_neighbors": _NEIGHBOURS}, distance)
            continue
        estimator, grid = _on_vectors(name, backend, n_jobs)
        if size:  # The paper fixes γ for every kernel method, and λ for KLR.
            recipe = make_recipe("paper", size)
            fixed = {"gamma": recipe.gamma, **({"lam": recipe.lam} if name == "klr" else {})}
            estimator.set_params(**{key: fixed[key] for key in fixed if key in grid})
            grid = {key: values for key, values in grid.items() if key not in fixed}
        yield Method(name, features, size, estimator, grid)
    if name == "klr" and not protocol.resplit:
        yield Method(name, "robust", None, Recognizer(backend=backend, n_jobs=n_jobs))


def _on_vectors(name: str, backend: str, n_jobs: int) -> tuple[Any, Grid]:
    gamma: Grid = {"gamma": _ALIGNED_GAMMAS}
    methods: dict[str, tuple[Any, Grid]] = {
        "klr": (
            KLRClassifier(backend=backend, n_jobs=n_jobs),
            {**gamma, "lam": (1, 0.1, 0.01)},
        ),
        "sr": (baselines.SRClassifier(n_jobs=n_jobs), {"lam": (*_LAMBDAS, 0.001)}),
        "ksr": (baselines.KSRClassifier(n_jobs=n_jobs), {**gamma, "lam": _LAMBDAS}),
        "ksrp": (baselines.KSRPClassifier(n_jobs=n_jobs), {**gamma, "lam": _LAMBDAS}),
        "ksrdr": (
            baselines.KSRDRClassifier(n_jobs=n_jobs),
            {**gamma, "lam": _LAMBDAS[1:], "share": (0.25, 0.5)},
        ),
        "svm": (SVC(kernel="linear"), {"C": (1, 3, 10, 30, 100, 300, 1000)}),
        "ksvm": (SVC(), {**gamma, "C": (1, 10, 100, 1000)}),
        "c45": (baselines.C45Classifier(), {}),
        "cart": (baselines.CARTClassifier(), {}),
        "bayes": (GaussianNB(), {}),
        "adaboost": (
            AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=100, random_state=0),
            {"estimator__max_depth": (3, 6, 9)},
        ),
    }
    return methods[name]


def _on_pixels(name: str, n_train: int) -> tuple[Any, Grid]:
    if name == "tm":
        grid: Grid = {"mask": (0.1, 0.2, 0.4), "power": (1, 0.5), "reach": (0, 1, 2)}
        return baselines.TemplateClassifier(), grid
    pca = ("pca", PCA(random_state=0))
    components: Grid = {"pca__n_components": [n for n in _COMPONENTS if n <= n_train / 2]}
    features: dict[str, tuple[list[tuple[str, Any]], Grid]] = {
        "pca": ([pca], components),
        # With more pixels than chips the scatter matrix is singular, so PCA comes first.
        "lda": ([pca, ("lda", LinearDiscriminantAnalysis())], components),
        "dct": ([("dct", baselines.DCTFeatures())], {"dct__frequencies": _FREQUENCIES}),
        "ft": ([("ft", baselines.FourierFeatures())], {"ft__frequencies": _FREQUENCIES}),
    }
    steps, grid = features[name]
    pipeline = Pipeline([*steps, ("knn", KNeighborsClassifier())])
    return pipeline, {**grid, "knn__n_neighbors": _NEIGHBOURS}
