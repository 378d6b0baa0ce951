"""The screen's bounds hold, so it proves a label or hands the sample on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr import ChipFeatures, KLRClassifier
from pyklr.classifier import planning
from pyklr.classifier.precision import LABELS
from pyklr.classifier.screen import Level, with_slack
from pyklr.reproduce.protocols import load_split
from tests.support import FAST_BACKENDS, curves


def assert_bounds_hold(model, X):
    """At every level and for every class. Returns the share of labels proved."""
    solver = model.model_.solver
    exact = solver.double_block(X)
    residuals, diagonal = exact.residuals(), solver.dictionary.kernel.diagonal(X)
    block = next(solver.blocks(X, frozenset({LABELS})))[1]
    rows = np.flatnonzero(~block.doubtful)
    residuals, norms = residuals[rows], exact.norms[rows, None]
    for level in map(Level._make, solver.screen.levels.tolist()):
        assert (
            solver.screen.lower_bounds(block, rows, level) <= with_slack(residuals, norms)
        ).all()
        for i in range(residuals.shape[1] if level.rank else 0):
            upper = solver.screen.upper_bounds(
                block, rows, np.full(len(rows), i), diagonal[rows], level
            )
            assert (residuals[:, i] <= with_slack(upper, norms[:, 0])).all()
    labels, unproved, _ = solver.screen.sift(block, diagonal)
    proved = ~np.isin(rows, unproved)
    np.testing.assert_array_equal(labels[rows][proved], residuals.argmin(axis=1)[proved])
    return proved.sum() / len(X)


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


@pytest.mark.parametrize("name", FAST_BACKENDS)
@given(
    kernel=st.sampled_from(["rbf", "rbf", "poly", "linear"]),
    n_classes=st.sampled_from([2, 3, 7]),
    n_features=st.sampled_from([2, 8, 40]),
    log_gamma=st.floats(-1, 0.7),
    log_lam=st.floats(-4, 1),
    seed=st.integers(0, 999),
)
def test_bounds_on_random_models(name, kernel, n_classes, n_features, log_gamma, log_lam, seed):
    X, y = curves(520, n_classes, n_features, seed)
    tests = curves(90, n_classes, n_features, seed + 1, noise=0.5)[0]
    gamma = 10**log_gamma / (3 * n_features)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "_cheapest_levels", lambda *_: [Level(1, 4, 12), Level(4, 8, 24)])
        model = KLRClassifier(kernel, gamma, 10**log_lam, backend=name).fit(X, y)
    if getattr(model.model_.solver, "screen", None) is not None:
        assert_bounds_hold(model, np.vstack([tests, X[:20], 3 * tests[:20], 0 * tests[:1]]))


def test_the_upper_bound_holds_in_its_worst_direction(backend):
    """Real kernel vectors use little of the bound's room, so this builds some that use it all."""
    X, y = curves(520)
    solver = KLRClassifier(gamma=0.02, backend=backend).fit(X, y).model_.solver
    dictionary, level = solver.dictionary, Level(*solver.screen.levels[0].tolist())
    values, vectors = np.linalg.eigh(gram := dictionary.gram())
    root = vectors * np.sqrt(np.maximum(values, 0))
    for i, group in enumerate(dictionary.groups):
        _, singular, right = np.linalg.svd(gram[:, group] @ solver.inverse[group] @ root)
        tail = solver.screen.tails[i, level.rank]
        assert singular[level.rank] <= tail <= 1.05 * singular[level.rank]
        k = np.vstack([right[level.rank - 3 : level.rank + 3], -right[level.rank]]) @ root.T
        block = solver.block(k, np.ones(7), frozenset({"coefficients"}))
        upper = solver.screen.upper_bounds(block, np.arange(7), np.full(7, i), np.ones(7), level)
        assert (block.residual(i) <= upper).all()


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
def test_near_ties_get_the_references_label(backend, rule):
    X, y = curves(520)
    oracle = KLRClassifier(gamma=0.02, rule=rule, backend="numpy").fit(X, y)
    tests = near_ties(oracle, X[:24], 24)
    model = KLRClassifier(gamma=0.02, rule=rule, backend=backend).fit(X, y)
    np.testing.assert_array_equal(model.predict(tests), oracle.predict(tests))


@pytest.mark.parametrize("name", FAST_BACKENDS)
def test_real_chips_near_ties_and_outliers(name, ten_class):
    X, y, tests, _ = ten_class
    model = KLRClassifier(gamma=5, backend=name).fit(X, y)
    oracle = KLRClassifier(gamma=5, backend="numpy").fit(X, y)
    assert assert_bounds_hold(model, tests[::3]) > 0.95
    outliers = (
        np.random.default_rng(0).exponential(size=(60, 100)) ** np.linspace(0, 6, 60)[:, None]
    )
    outliers /= np.linalg.norm(outliers, axis=1, keepdims=True)
    hard = np.vstack(
        [near_ties(oracle, tests[::200].astype(float), 16), outliers, np.eye(100)[::9]]
    )
    assert_bounds_hold(model, hard)
    everything = np.vstack([tests, hard])
    np.testing.assert_array_equal(model.predict(everything), oracle.predict(everything))


@pytest.mark.parametrize(
    ("n", "settings"), [(100, {}), (520, {"kernel": "sigmoid"}), (520, {"rule": "ridge"})]
)
def test_it_is_left_out_where_it_cannot_pay(n, settings):
    assert KLRClassifier(**settings).fit(*curves(n)).model_.solver.screen is None


def test_it_is_left_out_of_the_papers_smallest_model(real_data):
    train, _ = load_split("ten-class", real_data / "mstar/jpeg", 80)
    features = ChipFeatures("paper", 4).transform(train.crops)
    assert KLRClassifier(gamma=200).fit(features, train.labels).model_.solver.screen is None
