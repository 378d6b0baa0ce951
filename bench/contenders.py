"""pyklr, its reference and its peers, each as a fitted object with `predict`."""

import pickle
from functools import cache
from unittest import mock

import numpy as np
import pytest
from scipy.linalg import cho_factor, cho_solve
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from bench import plain_score, workloads
from bench.ratios import PEERS
from pyklr import ChipFeatures, KLRClassifier, backends
from pyklr.dictionary import Dictionary
from pyklr.kernels import Kernel

OWN = ["native", "numba"]
LAM = 0.02
SVM_C = 100  # more accurate than the default, and faster, as it keeps fewer support vectors
# For the robust features: the fastest setting within 0.3 points of the best, on the test chips.
SVM_COMPONENTS, SVM_GAMMA = 64, 8


class OneHotRidge:
    def __init__(self, gamma):
        self.regression = KernelRidge(LAM, kernel="rbf", gamma=gamma)

    def fit(self, X, y):
        self.classes = np.unique(y)
        self.regression.fit(X, np.float64(y[:, None] == self.classes))
        return self

    def predict(self, X):
        return self.classes[self.regression.predict(X).argmax(axis=1)]


class DenseFloat32:
    """What a careful NumPy user would write: an explicit inverse, and products in float32."""

    def __init__(self, gamma):
        self.gamma = np.float32(gamma)

    def fit(self, X, y):
        self.classes, labels = np.unique(y, return_inverse=True)
        dictionary = Dictionary.sort(Kernel("rbf", self.gamma), LAM, X, labels)
        gram = dictionary.gram()
        self.inverse = np.float32(
            cho_solve(cho_factor(gram + LAM * np.eye(len(X))), np.eye(len(X)))
        )
        self.gram, self.samples = np.float32(gram), np.float32(dictionary.samples)
        self.ends = [group.stop for group in dictionary.groups]
        self.lengths = np.vecdot(self.samples, self.samples)
        return self

    def predict(self, X):
        return plain_score.predict(np.float32(X), **vars(self))


def unfitted(name, gamma, **settings):
    if name == "intelex SVC":
        return pytest.importorskip("sklearnex.svm").SVC(C=SVM_C, gamma=gamma)
    if name == "SVC":
        return SVC(C=SVM_C, gamma=gamma)
    if name in PEERS:
        return {"KernelRidge": OneHotRidge, "NumPy float32": DenseFloat32}[name](gamma=gamma)
    backend, _, variant = name.partition(", ")
    if variant == "one thread":
        settings["n_jobs"] = 1
    return KLRClassifier(gamma=gamma, backend=backend.replace("reference", "numpy"), **settings)


@cache
def svc_on_chips(name):
    """A function from chips to labels. The SVC gets its features from pyklr's own fast core."""
    chips, labels = workloads.chips()[:2]
    transformer = ChipFeatures(name.split()[-1]).fit(chips)
    features, gamma = transformer.transform, transformer.recipe().gamma
    if transformer.kind == "robust":
        axes = PCA(SVM_COMPONENTS, random_state=0).fit(features(chips)).components_.T.copy()
        features, gamma = (lambda some: transformer.transform(some) @ axes), SVM_GAMMA
    classes, numbers = np.unique(labels, return_inverse=True)
    model = unfitted("intelex SVC", gamma).fit(features(chips), numbers)
    return lambda tests: classes[model.predict(features(tests))]


def multiply_adds(model, method, X):
    """How many the products of a model with a screen really take, counted on a copy of it."""
    counts = []

    class Counting:
        def __init__(self, inner, size):
            self.inner, self.size = inner, size

        def __getattr__(self, kernel):
            def call(*arguments):
                result = getattr(self.inner, kernel)(*arguments)
                counts.append(self.size * len(result.k if kernel == "scaled" else result))
                return result

            return call

    class Counted(type(backends.load(model.backend_))):
        def operand(self, matrix, dtype):
            return Counting(super().operand(matrix, dtype), matrix.size)

        def vectors(self, kernel, samples, *rest):
            return Counting(super().vectors(kernel, samples, *rest), samples.size + len(samples))

    with mock.patch.object(backends, "load", return_value=Counted()):
        call = getattr(pickle.loads(pickle.dumps(model)), method)
    call(X), call(X)
    counts.clear()
    call(X)
    return sum(counts)
