"""Updates equal a fresh fit, and atoms follow their formula."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from pyklr import KLRClassifier, PyklrError, backends
from pyklr.backends import portable
from pyklr.classifier.matrices import inverse
from pyklr.classifier.screen import planning
from pyklr.classifier.screen.bounds import Level, with_slack
from pyklr.classifier.solvers.passes import Way
from pyklr.classifier.solvers.plan import Plan
from tests.support import (
    FAST_BACKENDS,
    NATIVE_IN_CI,
    assert_agrees,
    curves,
    near_ties,
    squared_lengths,
)

X, Y = curves(560, n_classes=5)
TESTS, TRUTH = curves(120, n_classes=5, seed=1, noise=0.7)


def test_an_update_neither_factorizes_nor_loses_the_screen(backend, monkeypatch):
    order = np.argsort(Y == 2, kind="stable")[:500]
    samples, labels = X[order], np.array(["b", "c", "a-new-and-longer-name", "d", "e"])[Y[order]]
    model = KLRClassifier(gamma=0.02, backend=backend).fit(samples[:420], labels[:420].astype("U1"))
    monkeypatch.delattr(inverse, "invert_in_place")
    for start in range(420, 500, 20):
        model.partial_fit(samples[start : start + 20], labels[start : start + 20])
    assert_agrees(model, samples, labels, TESTS)
    assert model.model_.solver.plan.screen is not None
    fresh = KLRClassifier(gamma=0.02, backend="numpy").fit(samples, labels)
    np.testing.assert_allclose(model.coefficients(TESTS), fresh.coefficients(TESTS), atol=1e-9)


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
@given(
    kernel=st.sampled_from(["rbf", "rbf", "poly", "linear", "sigmoid"]),
    log_lam=st.floats(-8, 1),
    sizes=st.lists(st.integers(1, 30), min_size=1, max_size=4),
    seed=st.integers(0, 999),
)
def test_any_series_of_updates_equals_a_fresh_fit(name, kernel, log_lam, sizes, seed):
    rows = np.random.default_rng(seed).integers(200, size=100 + sum(sizes))  # with repeats
    model = KLRClassifier(kernel, lam=10**log_lam, backend=name)
    for part in np.split(rows, np.cumsum([100, *sizes[:-1]])):
        model.partial_fit(X[part], Y[part])
    assert_agrees(model, X[rows], Y[rows], TESTS)


@pytest.mark.parametrize("name", NATIVE_IN_CI)
@given(
    kernel=st.sampled_from(["rbf", "rbf", "rbf", "poly"]),
    log_gamma=st.floats(-2.3, -1),
    log_lam=st.floats(-3, 0),
    sizes=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    kind=st.sampled_from(["new", "copies", "mislabelled copies", "far out"]),
    seed=st.integers(0, 999),
)
def test_a_few_new_samples_correct_the_old_answers(
    name, kernel, log_gamma, log_lam, sizes, kind, seed
):
    added, labels = curves(sum(sizes), 5, seed=seed + 2)
    if "copies" in kind:
        added, labels = X[: sum(sizes)], (Y[: sum(sizes)] + (kind != "copies")) % 5
    added = added * (3 if kind == "far out" else 1)
    settings = {"kernel": kernel, "gamma": 10**log_gamma, "lam": 10**log_lam, "rule": "gram"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "cheapest_levels", lambda *_: [Level(1, 4, 12), Level(4, 8, 24)])
        model = KLRClassifier(backend=name, **settings).fit(X, Y)
    for part in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        model.partial_fit(added[part], labels[part])
    samples, labels = np.vstack([X, added]), np.hstack([Y, labels])
    oracle = KLRClassifier(backend="numpy", **settings).fit(samples, labels)
    tests = np.vstack([TESTS, added + 0.05, (added + X[-len(added) :]) / 2, 5 * TESTS[:9]])
    least = np.sort(oracle.residuals(tests), axis=1)
    clear = least[:, 1] - least[:, 0] > 1e-4 * squared_lengths(oracle, samples, tests)
    given_labels, novelty = model.classify(tests[clear])
    np.testing.assert_array_equal(
        [given_labels, model.predict(tests[clear])], [oracle.predict(tests[clear])] * 2
    )
    np.testing.assert_allclose(novelty, oracle.classify(tests[clear])[1], atol=1e-3)


def test_labels_after_a_small_update_need_no_new_inverse_and_no_new_plan(backend, monkeypatch):
    model = KLRClassifier(gamma=0.02, backend=backend).fit(X[:540], Y[:540])
    oracle = KLRClassifier(gamma=0.02, backend="numpy").fit(X, Y)
    tests = np.vstack([TESTS, near_ties(oracle, X[:24], 24)])
    with monkeypatch.context() as patch:
        patch.setattr(type(backends.load(backend)), "extend", None)
        patch.delattr(Plan, "make")
        model.partial_fit(X[540:550], Y[540:550]).partial_fit(X[550:], Y[550:])
        for rows in (slice(-3, None), slice(None)):
            np.testing.assert_array_equal(model.predict(tests[rows]), oracle.predict(tests[rows]))
    assert_agrees(pickle.loads(pickle.dumps(model)), X, Y, TESTS)
    assert_agrees(model, X, Y, TESTS)


def test_the_widened_bounds_hold(backend):
    labels = np.where(np.arange(len(Y)) < 540, Y, (Y + 1) % 5)  # These move the answers most.
    model = KLRClassifier(gamma=0.02, backend=backend).fit(X[:540], labels[:540])
    screen = model.model_.solver.plan.screen
    model.partial_fit(X[540:], labels[540:]).predict(TESTS)
    solver, tests = model.model_.solver, np.vstack([TESTS, X[540:]])
    vectors, ones = solver.vectors.packed(np.dtype(float)).scaled(tests), np.ones(len(tests))
    sieve = solver.block_of(vectors, ones, None, Way.PACKED, 1).sieve(screen)
    oracle = KLRClassifier(gamma=0.02, backend="numpy").fit(X, labels)
    residuals, rows = oracle.residuals(tests) / vectors.scale[:, None] ** 2, np.arange(len(tests))
    for level in map(Level._make, screen.levels.tolist()):
        lower = sieve.lower_bounds(vectors, rows, level)
        assert (lower <= with_slack(residuals, vectors.norms[:, None])).all()
        for i in range(5):
            upper = sieve.upper_bounds(vectors, rows, np.full(len(rows), i), ones, level)
            assert (residuals[:, i] <= with_slack(upper, vectors.norms)).all()


def test_a_failed_update_changes_nothing():
    model = KLRClassifier().fit(X, Y)
    before = model.residuals(TESTS)
    with pytest.raises(ValueError, match="string and number"):
        model.partial_fit(X[:2], ["a", "b"])
    np.testing.assert_array_equal(model.residuals(TESTS), before)


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
def test_atoms_are_fitted_on_every_sample(name, monkeypatch, tmp_path):
    monkeypatch.setattr(portable, "_BLOCK_ROWS", 129)
    np.save(tmp_path / "X.npy", X)
    model = KLRClassifier(gamma=0.02, n_atoms=83, backend=name)
    dictionary = model.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), Y).model_.dictionary
    assert (len(dictionary), model.rule_) == (83, "ridge")
    K, gram = (
        rbf_kernel(X, dictionary.samples, gamma=0.02),
        rbf_kernel(dictionary.samples, gamma=0.02),
    )
    weights = np.linalg.solve(K.T @ K + 0.02 * gram, K.T @ np.eye(5)[Y])
    expected = rbf_kernel(TESTS, dictionary.samples, gamma=0.02) @ weights
    np.testing.assert_allclose(model.decision_function(TESTS), expected, atol=1e-5)
    assert model.score(TESTS, TRUTH) > 0.95

    over_atoms = KLRClassifier(gamma=0.02, backend="numpy").fit(
        dictionary.samples, dictionary.labels
    )
    np.testing.assert_allclose(model.residuals(TESTS), over_atoms.residuals(TESTS), rtol=1e-6)
    assert model.classify(TESTS)[1].mean() < model.classify(3 * TESTS)[1].min()


def test_every_class_gets_an_atom():
    labels = np.where(np.arange(len(Y)) == 0, 9, Y)
    assert KLRClassifier(n_atoms=6).fit(X, labels).model_.dictionary.counts.tolist() == [1] * 6
    assert len(KLRClassifier(n_atoms=10**6).fit(X, labels).model_.dictionary) == len(X)
    with pytest.raises(PyklrError, match="each of the 6 classes"):
        KLRClassifier(n_atoms=5).fit(X, labels)


def test_atoms_that_reach_nothing_or_are_asked_to_grow():
    with pytest.raises(PyklrError, match="lower gamma"):
        KLRClassifier(gamma=200, n_atoms=20).fit(X, Y)
    with pytest.raises(PyklrError, match="cannot grow"):
        KLRClassifier(n_atoms=20).fit(X, Y).set_params(n_atoms=None).partial_fit(X[:2], Y[:2])


@pytest.mark.thorough
def test_a_thousand_atoms_are_within_a_point_of_the_exact_fit(ten_class):
    samples, labels, tests, truth = ten_class
    exact = KLRClassifier(gamma=5).fit(samples, labels)
    # One seed's k-means moves the accuracy by up to a third of a point, and so can mere rounding.
    small = [KLRClassifier(gamma=5, n_atoms=1000, random_state=seed) for seed in range(5)]
    scores = [each.fit(samples, labels).score(tests, truth) for each in small]
    assert np.mean(scores) >= exact.score(tests, truth) - 0.01
