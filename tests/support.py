"""Data and checks that several test modules share."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pyklr import KLRClassifier
from pyklr.backends import native
from pyklr.chips.simulate import simulate_chips

# Each fast back end, and each instruction set that this machine runs.
ENGINES = [f"native-{name}" for name in native.available()] + ["numba"]
FAST_BACKENDS = ["native"] * bool(native.available()) + ["numba"]
# For long tests whose logic is the same on both.
NATIVE_IN_CI = [*FAST_BACKENDS[:-1], pytest.param("numba", marks=pytest.mark.thorough)]
needs_native = pytest.mark.skipif(not native.available(), reason="the C++ core was not built")


def curves(n, n_classes=4, n_features=24, seed=0, noise=0.25):
    """Each class is a noisy closed curve, as a vehicle's features are over its aspects."""
    shapes = np.random.default_rng(n_features).normal(size=(n_classes, 6, n_features))
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    angle = rng.uniform(0, 2 * np.pi, (n, 1)) * [1, 2, 3]
    X = np.einsum("nh,nhf->nf", np.hstack([np.cos(angle), np.sin(angle)]), shapes[y])
    return X + noise * rng.normal(size=X.shape), y


def simulated(n_per_class, n_classes=3, seed=0):
    chips = simulate_chips(n_per_class, n_classes, seed=seed)
    return np.array([chip.image for chip in chips]), np.array([chip.label for chip in chips])


def near_ties(oracle, X, steps):
    """Points that close in on a decision boundary from both sides."""
    labels = oracle.predict(X)
    differ = labels != labels[::-1]
    low, high, own, points = X[differ], X[::-1][differ], labels[differ], []
    for _ in range(steps):
        points.append(middle := (low + high) / 2)
        same = (oracle.predict(middle) == own)[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return np.vstack(points)


def squared_lengths(model, X_train, X):
    """‖k‖² for each row of X, without the library."""
    if model.kernel == "precomputed":
        return np.square(X).sum(axis=1)
    products = model.gamma_ * X @ X_train.T + model.coef0
    k = {
        "rbf": lambda: np.exp(-model.gamma_ * cdist(X, X_train, "sqeuclidean")),
        "linear": lambda: X @ X_train.T,
        "poly": lambda: products**model.degree,
        "sigmoid": lambda: np.tanh(products),
    }[model.kernel]()
    return np.square(k).sum(axis=1)


def assert_agrees(model, X_train, y, X):
    """A fitted model gives the reference's answers, within the documented tolerances."""
    settings = model.get_params() | {"backend": "numpy", "gamma": model.gamma_}
    oracle = KLRClassifier(**settings).fit(X_train, y)
    lengths = squared_lengths(model, X_train, X)
    error = np.abs(model.residuals(X) - oracle.residuals(X)).max(axis=1)
    assert (error <= 1e-4 * lengths + 1e-300).all(), (error / lengths).max()
    np.testing.assert_allclose(model.nmr(X), oracle.nmr(X), rtol=0, atol=1e-3)

    scores, own_scores = oracle.model_.scores(X, 1), model.model_.scores(X, 1)
    if model.rule_ == "gram":  # from −√eᵢ/‖k‖ to −eᵢ/‖k‖², where the tolerance is stated
        scores, own_scores = -(scores**2), -(own_scores**2)
    unit = {"gram": np.ones(len(X)), "feature": lengths, "ridge": np.sqrt(lengths)}[model.rule_]
    best = np.sort(scores, axis=1)
    clear = best[:, -1] - best[:, -2] > 1e-4 * unit
    labels = model.predict(X)
    np.testing.assert_array_equal(labels[clear], oracle.predict(X)[clear])
    assert (np.abs(own_scores - scores).max(axis=1) <= 1e-4 * unit + 1e-140).all()
    if model.kernel not in ("sigmoid", "precomputed"):
        same_labels, novelty = model.classify(X)
        np.testing.assert_array_equal(same_labels[clear], labels[clear])
        np.testing.assert_allclose(novelty[clear], oracle.classify(X)[1][clear], rtol=0, atol=1e-3)
