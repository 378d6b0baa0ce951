import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LassoLars

from pyklr.baselines.lasso import lasso
from pyklr.kernels import Kernel

pytestmark = pytest.mark.filterwarnings("error")


def assert_optimal(gram, targets, lam):
    alpha = lasso(gram, targets, lam)
    pull = targets - alpha @ gram
    slack = 1e-8 * np.abs(targets).max()
    assert np.abs(pull).max() <= lam / 2 + slack
    np.testing.assert_allclose(pull[alpha != 0], lam / 2 * np.sign(alpha[alpha != 0]), atol=slack)


@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([1, 2, 63, 64, 65, 200]),
    features=st.integers(1, 40),
    lam=st.sampled_from([1e-6, 1e-3, 0.1, 10]),
    offset=st.sampled_from([0, 5]),
    space=st.sampled_from(["linear", "rbf", "rbf squared"]),
)
def test_optimality_conditions_hold(seed, n, features, lam, offset, space):
    X = np.random.default_rng(seed).normal(offset, size=(n + 5, features))
    kernel = Kernel(space.split()[0], gamma=0.5 / features)
    gram, targets = kernel.matrix(X[:n], X[:n]), kernel.matrix(X[n:], X[:n])
    if space == "rbf squared":
        gram, targets = gram @ gram, targets @ gram
    assert_optimal(gram, targets, lam)


@given(seed=st.integers(0, 10**6), lam=st.sampled_from([1e-4, 0.5, 2]))
def test_optimal_with_ties_copies_and_blank_atoms(seed, lam):
    rng = np.random.default_rng(seed)
    atoms = rng.integers(-1, 2, (30, 4)).astype(float)
    atoms = np.vstack([atoms, atoms, -atoms, np.zeros((1, 4))])
    assert_optimal(atoms @ atoms.T, rng.integers(-3, 4, (20, 4)) @ atoms.T, lam)


def test_orthogonal_atoms_give_soft_thresholding():
    alpha = lasso(np.eye(3), np.array([[3, -2, 0.4], [3, -2, 0.4], [0, 0, 0]]), np.array([1, 5, 1]))
    np.testing.assert_allclose(alpha, [[2.5, -1.5, 0], [0.5, 0, 0], [0, 0, 0]])


def test_agrees_with_least_angle_regression():
    rng = np.random.default_rng(0)
    atoms, signals = rng.normal(size=(120, 30)), rng.normal(size=(70, 30))
    lars = LassoLars(alpha=0.2 / (2 * 30), fit_intercept=False).fit(atoms.T, signals.T)
    alpha = lasso(atoms @ atoms.T, signals @ atoms.T, 0.2, n_jobs=2)
    np.testing.assert_allclose(alpha, lars.coef_, atol=1e-8)
