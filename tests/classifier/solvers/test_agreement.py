"""Every back end and instruction set gives the reference's answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel

from pyklr import KLRClassifier
from pyklr.classifier.matrices import operands
from pyklr.classifier.screen import planning
from pyklr.classifier.solvers import fast, passes
from pyklr.classifier.solvers.interface import LABELS
from pyklr.rules import RESIDUALS
from tests.support import FAST_BACKENDS, NATIVE_IN_CI, assert_agrees, curves, needs_native

X, Y = curves(480)
TESTS = np.vstack([curves(150, seed=1, noise=0.8)[0], X[:10], 4 * X[:20]])


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "sigmoid"])
def test_kernels_and_rules(backend, kernel, rule):
    assert_agrees(KLRClassifier(kernel, rule=rule, backend=backend).fit(X, Y), X, Y, TESTS)


def test_the_shared_example_takes_the_float32_path_and_the_screen(backend):
    solver = KLRClassifier(gamma=0.03, backend=backend).fit(X, Y).model_.solver
    assert solver.plan.precision.allows({LABELS, RESIDUALS})
    assert solver.plan.screen is not None


def test_precomputed(backend):
    gram, tests = rbf_kernel(X, gamma=0.02), rbf_kernel(TESTS, X, gamma=0.02)
    model = KLRClassifier("precomputed", backend=backend).fit(gram, Y)
    assert_agrees(model, gram, Y, tests)
    direct = KLRClassifier(gamma=0.02, backend="numpy").fit(X, Y)
    np.testing.assert_allclose(model.coefficients(tests), direct.coefficients(TESTS), atol=1e-8)


@pytest.mark.parametrize("lam", [1e-8, 1e-6, 1e-4, 1e-2, 10])
@pytest.mark.parametrize("gamma", [0.002, "scale", 200])
def test_lambda_and_gamma_with_duplicates_and_a_class_of_one(backend, lam, gamma):
    samples, labels = np.vstack([X, X[:30], X[:1] + 1]), np.hstack([Y, Y[:25], Y[25:30] ^ 1, 9])
    model = KLRClassifier(gamma=gamma, lam=lam, backend=backend).fit(samples, labels)
    assert_agrees(model, samples, labels, TESTS)


@pytest.mark.parametrize("lam", [1e-8, 1e-7, 1e-6])
def test_residuals_far_larger_than_the_kernel_vector(backend, lam):
    (samples, labels), tests = curves(127, 2, 1), curves(80, 2, 1, seed=1, noise=0.6)[0]
    model = KLRClassifier(gamma=3.3, lam=lam, backend=backend).fit(samples, labels)
    assert_agrees(model, samples, labels, tests)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_features_far_from_the_origin(backend, dtype):
    samples, tests = (X + 1e4).astype(dtype), (TESTS + 1e4).astype(dtype)
    assert_agrees(KLRClassifier(backend=backend).fit(samples, Y), samples, Y, tests)


@pytest.mark.parametrize("lam", [0.02, 1e-3, 1e-5])
def test_one_tight_cluster_far_out(backend, lam):
    rng = np.random.default_rng(0)
    samples, labels = make_blobs(700, 5, centers=4, cluster_std=2, random_state=0)
    samples = np.vstack([samples, 15 + 0.02 * rng.normal(size=(10, 5))])
    labels = np.hstack([labels, np.repeat([1, 2], 5)])
    model = KLRClassifier(gamma=0.5, lam=lam, backend=backend).fit(samples, labels)
    assert_agrees(model, samples, labels, 15 + 0.05 * rng.normal(size=(200, 5)))


@pytest.mark.parametrize("lam", [1e-3, 1e-4, 1e-6])
@pytest.mark.parametrize("label", [0, 1])
def test_one_duplicate(backend, lam, label):
    samples, labels = np.vstack([X, X[5]]), np.append(Y, Y[5] ^ label)
    model = KLRClassifier(gamma=0.3, lam=lam, backend=backend).fit(samples, labels)
    assert_agrees(model, samples, labels, X[5] + np.random.default_rng(0).normal(0, 0.1, (99, 24)))


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
@pytest.mark.parametrize("wild", [1e9, 1e12, 1e20, 3.4e38])
def test_one_wild_training_value_spoils_no_other_sample(name, wild):
    samples = np.vstack([X, X[0] + wild * np.eye(24)[1]])
    model = KLRClassifier(gamma=0.03, backend=name).fit(samples, np.append(Y, 0))
    clean = KLRClassifier(gamma=0.03, backend="numpy").fit(X, Y)
    np.testing.assert_allclose(model.residuals(TESTS), clean.residuals(TESTS), rtol=1e-6, atol=1e-9)


def test_classes_far_from_each_other(backend):
    samples, tests = X + 300 * Y[:, None], TESTS + 300 * (np.arange(len(TESTS)) % 4)[:, None]
    assert_agrees(KLRClassifier(gamma=0.02, backend=backend).fit(samples, Y), samples, Y, tests)


def test_samples_that_overflow_float32(backend):
    tests = np.vstack([TESTS[:5], TESTS[:5] * 1e3, TESTS[:5] * 1e25, TESTS[:5] * 1e60])
    model = KLRClassifier(gamma=0.03, backend=backend).fit(X, Y)
    labels, novelty = model.classify(tests)
    oracle = KLRClassifier(gamma=0.03, backend="numpy").fit(X, Y)
    np.testing.assert_array_equal(labels[:10], oracle.predict(tests[:10]))
    np.testing.assert_array_equal(novelty[5:], 1)


@pytest.mark.parametrize(("rows", "n_jobs"), [(1, 1), (7, 2), (127, 3), (128, -1), (129, 1)])
def test_any_block_size_and_thread_count(backend, monkeypatch, rows, n_jobs):
    monkeypatch.setattr(passes, "_MOST_ROWS", rows)
    model = KLRClassifier(gamma=0.03, backend=backend, n_jobs=n_jobs).fit(X, Y)
    assert_agrees(model, X, Y, TESTS)


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
def test_operands_that_are_tiled_and_never_kept(backend, monkeypatch, rule):
    monkeypatch.setattr(operands, "TILE_ENTRIES", 1000)
    model = KLRClassifier(gamma=0.03, rule=rule, backend=backend).fit(X, Y)
    assert_agrees(model, X, Y, TESTS)
    solver = model.model_.solver
    model.model_.solver = fast.FastSolver(solver.maps.without_memory(), solver.plan)
    assert_agrees(model, X, Y, TESTS)


def test_coefficients_follow_the_training_rows(backend):
    expected = np.linalg.solve(
        rbf_kernel(X, gamma=0.03) + 0.02 * np.eye(len(X)), rbf_kernel(X, TESTS, gamma=0.03)
    )
    model = KLRClassifier(gamma=0.03, backend=backend).fit(X, Y)
    np.testing.assert_allclose(model.coefficients(TESTS), expected.T, atol=1e-9)


@pytest.mark.parametrize("name", FAST_BACKENDS)
@settings(max_examples=60)
@given(
    n=st.sampled_from([9, 127, 400, 513, 700]),
    n_classes=st.sampled_from([2, 3, 9]),
    n_features=st.sampled_from([1, 3, 16, 129]),
    log_gamma=st.floats(-1, 2),
    log_lam=st.floats(-8, 1),
    rule=st.sampled_from(["gram", "gram", "feature", "ridge"]),
    seed=st.integers(0, 999),
)
def test_random_models(name, n, n_classes, n_features, log_gamma, log_lam, rule, seed):
    samples, labels = curves(n, n_classes, n_features, seed)
    tests = curves(80, n_classes, n_features, seed + 1, noise=0.6)[0]
    gamma = 10**log_gamma / (3 * n_features)
    model = KLRClassifier(gamma=gamma, lam=10**log_lam, rule=rule, backend=name)
    assert_agrees(model.fit(samples, labels), samples, labels, tests)


def test_real_chips(backend, ten_class):
    samples, labels, tests, _ = ten_class
    model = KLRClassifier(gamma=5, backend=backend).fit(samples, labels)
    assert model.model_.solver.plan.precision.allows({LABELS, RESIDUALS})
    assert_agrees(model, samples.astype(float), labels, tests[::4].astype(float))


@pytest.mark.parametrize("name", NATIVE_IN_CI)
def test_more_samples_than_a_small_model_has(name):
    samples, labels = curves(5300, 2)
    labels[np.flatnonzero(labels)[:300]] = 2  # two large classes and a small one
    model = KLRClassifier(gamma=0.03, backend=name).fit(samples, labels)
    dictionary, plan = model.model_.dictionary, model.model_.solver.plan
    assert not dictionary.is_small
    assert np.isfinite(plan.screen.tails).all()
    assert_agrees(model, samples, labels, TESTS)


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
@pytest.mark.parametrize("n_atoms", [None, 400])
@needs_native
def test_without_a_screen_the_core_decides_in_one_call(monkeypatch, rule, n_atoms):
    monkeypatch.setattr(planning, "cheapest_levels", lambda *_: [])
    settings = {"gamma": 0.03, "rule": rule, "n_atoms": n_atoms}
    model = KLRClassifier(backend="native", **settings).fit(X, Y)
    expected = KLRClassifier(backend="numpy", **settings).fit(X, Y).classify(TESTS[:150])
    monkeypatch.delattr(fast, "FastBlock")
    labels, novelty = model.classify(TESTS[:150])
    np.testing.assert_array_equal([labels, model.predict(TESTS[:150])], [expected[0]] * 2)
    np.testing.assert_allclose(novelty, expected[1], atol=1e-3)


def test_a_batch_of_several_rounds_with_doubtful_rows_in_each(backend, monkeypatch):
    monkeypatch.setattr(passes, "_ROWS_AT_ONCE", 50)
    tests = np.random.default_rng(0).permutation(np.vstack([TESTS, 30 * TESTS[:20]]))
    for rule in ("gram", "ridge"):
        assert_agrees(KLRClassifier(gamma=0.03, rule=rule, backend=backend).fit(X, Y), X, Y, tests)
