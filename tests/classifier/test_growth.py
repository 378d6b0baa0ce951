"""Updates equal a fresh fit, and atoms follow their formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel

from pyklr import KLRClassifier, PyklrError
from pyklr.classifier import atoms, inverse
from tests.support import FAST_BACKENDS, assert_agrees, curves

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
    assert model.model_.solver.screen is not None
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


def test_a_failed_update_changes_nothing():
    model = KLRClassifier().fit(X, Y)
    before = model.residuals(TESTS)
    with pytest.raises(ValueError, match="string and number"):
        model.partial_fit(X[:2], ["a", "b"])
    np.testing.assert_array_equal(model.residuals(TESTS), before)


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
def test_atoms_are_fitted_on_every_sample(name, monkeypatch, tmp_path):
    monkeypatch.setattr(atoms, "_BLOCK_ROWS", 129)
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


def test_a_thousand_atoms_are_within_a_point_of_the_exact_fit(ten_class):
    samples, labels, tests, truth = ten_class
    exact, small = (KLRClassifier(gamma=5, n_atoms=m).fit(samples, labels) for m in (None, 1000))
    assert small.score(tests, truth) >= exact.score(tests, truth) - 0.01
