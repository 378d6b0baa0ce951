"""The screen's bounds hold, so it proves a label or hands the sample on."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pyklr import ChipFeatures, KLRClassifier
from pyklr.backends.products import F32, F64, Scaled
from pyklr.classifier.screen import planning
from pyklr.classifier.screen.bounds import Level, Sieve, with_slack
from pyklr.classifier.solvers.block import FastBlock
from pyklr.classifier.solvers.doubts import Doubts
from pyklr.classifier.solvers.fast import FastSolver
from pyklr.classifier.solvers.interface import LABELS
from pyklr.reproduce.protocols import load_split
from tests.support import FAST_BACKENDS, NATIVE_IN_CI, curves, near_ties


def assert_bounds_hold(model, X):
    """At every level and for every class. Returns the share of labels proved."""
    maps, plan = model.model_.solver.maps, model.model_.solver.plan
    sieve, diagonal = Sieve(plan.screen, maps), maps.dictionary.kernel.diagonal(X)
    exact = FastBlock(maps, maps.vectors.packed(F64).scaled(X), diagonal)
    vectors, rows = exact.vectors, np.arange(len(X))
    if LABELS in plan.precision.errors:
        vectors = maps.vectors.packed(F32).scaled(X)
        errors = plan.precision.errors_at(maps.vectors, vectors.squared_radii, {LABELS})
        rows = np.flatnonzero(~Doubts(vectors.norms, errors).rows)
    residuals, norms = exact.residuals()[rows], exact.norms[rows, None]
    for level in map(Level._make, plan.screen.levels.tolist()):
        assert (sieve.lower_bounds(vectors, rows, level) <= with_slack(residuals, norms)).all()
        for i in range(residuals.shape[1] if level.rank else 0):
            upper = sieve.upper_bounds(vectors, rows, np.full(len(rows), i), diagonal[rows], level)
            assert (residuals[:, i] <= with_slack(upper, norms[:, 0])).all()
    labels, unproved, _ = sieve.sift(vectors, diagonal)
    proved = ~np.isin(rows, unproved)
    np.testing.assert_array_equal(labels[rows][proved], residuals.argmin(axis=1)[proved])
    return proved.sum() / len(X)


@pytest.mark.parametrize("name", NATIVE_IN_CI)
@given(
    kernel=st.sampled_from(["rbf", "rbf", "poly", "linear"]),
    n_classes=st.sampled_from([2, 3, 7]),
    n_features=st.sampled_from([2, 8, 40]),
    log_gamma=st.floats(-1, 0.7),
    log_lam=st.floats(-4, 1),
    seed=st.integers(0, 999),
    sketched=st.booleans(),
)
def test_bounds_on_random_models(
    name, kernel, n_classes, n_features, log_gamma, log_lam, seed, sketched
):
    X, y = curves(520, n_classes, n_features, seed)
    tests = curves(90, n_classes, n_features, seed + 1, noise=0.5)[0]
    gamma = 10**log_gamma / (3 * n_features)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "cheapest_levels", lambda *_: [Level(1, 4, 12), Level(4, 8, 24)])
        patch.setattr(planning, "_LARGEST_EIGENPROBLEM", 0 if sketched else 1000)
        model = KLRClassifier(kernel, gamma, 10**log_lam, "gram", name).fit(X, y)
    assume(isinstance(model.model_.solver, FastSolver))  # The system may be too ill-conditioned.
    assert_bounds_hold(model, np.vstack([tests, X[:20], 3 * tests[:20], 0 * tests[:1]]))


@pytest.mark.parametrize(("largest_exact", "looseness"), [(1000, 1.05), (0, 2)])
def test_the_upper_bound_holds_in_its_worst_direction(
    backend, monkeypatch, largest_exact, looseness
):
    """Real kernel vectors use little of the bound's room, so this builds some that use it all."""
    monkeypatch.setattr(planning, "_LARGEST_EIGENPROBLEM", largest_exact)
    X, y = curves(520)
    solver = KLRClassifier(gamma=0.02, backend=backend).fit(X, y).model_.solver
    dictionary, level = solver.dictionary, Level(*solver.plan.screen.levels[0].tolist())
    values, vectors = np.linalg.eigh(gram := dictionary.gram())
    root = vectors * np.sqrt(np.maximum(values, 0))
    for i, group in enumerate(dictionary.groups):
        _, singular, right = np.linalg.svd(gram[:, group] @ solver.inverse[group] @ root)
        tail = solver.plan.screen.tails[i, level.rank]
        assert singular[level.rank] <= tail <= looseness * singular[level.rank]
        k = np.vstack([right[level.rank - 3 : level.rank + 3], -right[level.rank]]) @ root.T
        block = FastBlock(solver.maps, Scaled.of(k, np.ones(7)), np.ones(7))
        sieve = Sieve(solver.plan.screen, solver.maps)
        upper = sieve.upper_bounds(block.vectors, np.arange(7), np.full(7, i), np.ones(7), level)
        assert (block.residual(i) <= upper).all()


@pytest.mark.parametrize(("n", "n_classes"), [(520, 4), (2200, 2)])
def test_a_screen_is_built_and_spares_most_samples_the_solve(backend, monkeypatch, n, n_classes):
    model = KLRClassifier(gamma=0.02, backend=backend).fit(*curves(n, n_classes))
    tests, solved, alpha = curves(300, n_classes, seed=1)[0], [], FastBlock.alpha
    assert assert_bounds_hold(model, tests) > 0.9
    monkeypatch.setattr(FastBlock, "alpha", lambda *given: solved.extend(given[2]) or alpha(*given))
    model.predict(np.vstack([tests, (tests[:9] + tests[9:18]) / 2]))
    assert 0 < len(solved) < 0.2 * len(tests)


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
def test_near_ties_get_the_references_label(backend, rule):
    X, y = curves(520)
    oracle = KLRClassifier(gamma=0.02, rule=rule, backend="numpy").fit(X, y)
    tests = near_ties(oracle, X[:24], 24)
    model = KLRClassifier(gamma=0.02, rule=rule, backend=backend).fit(X, y)
    np.testing.assert_array_equal(model.predict(tests), oracle.predict(tests))


@pytest.mark.parametrize("name", FAST_BACKENDS)
@pytest.mark.thorough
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
    assert KLRClassifier(**settings).fit(*curves(n)).model_.solver.plan.screen is None


def test_it_is_left_out_of_the_papers_smallest_model(real_data):
    train, _ = load_split("ten-class", real_data / "mstar/jpeg", 80)
    features = ChipFeatures("paper", 4).transform(train.crops)
    assert KLRClassifier(gamma=200).fit(features, train.labels).model_.solver.plan.screen is None
