"""Each sparse classifier against its own equations, solved by scikit-learn's lasso."""

import numpy as np
import pytest
from scipy.linalg import cholesky, solve_triangular
from sklearn.datasets import make_blobs
from sklearn.linear_model import Lasso
from sklearn.metrics.pairwise import rbf_kernel

from pyklr.baselines import KSRClassifier, KSRDRClassifier, KSRPClassifier, SRClassifier
from pyklr.errors import PyklrError

GAMMA, LAM = 0.1, 0.02
POINTS, CODES = make_blobs(50, n_features=6, centers=3, center_box=(-2, 2), random_state=0)
TRAIN, TEST, LABELS = POINTS[:40], POINTS[40:], np.array(["c", "a", "b"])[CODES[:40]]
GRAM, K = rbf_kernel(TRAIN, gamma=GAMMA), rbf_kernel(TEST, TRAIN, gamma=GAMMA)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def assert_codes(model, atoms, signals, unexplained=0):
    solver = Lasso(LAM / (2 * atoms.shape[1]), fit_intercept=False, tol=1e-13, max_iter=10**6)
    alpha = solver.fit(atoms.T, signals.T).coef_
    residuals = np.column_stack(
        [((signals - alpha * (c == LABELS) @ atoms) ** 2).sum(axis=1) + unexplained for c in "abc"]
    )
    model.fit(TRAIN, LABELS)
    np.testing.assert_allclose(model.coefficients(TEST), alpha, atol=1e-6)
    np.testing.assert_allclose(model.residuals(TEST), residuals, atol=1e-6)
    assert list(model.predict(TEST)) == ["abc"[i] for i in residuals.argmin(axis=1)]


def test_sr_codes_over_unit_samples():
    assert_codes(SRClassifier(lam=LAM), unit(TRAIN), unit(TEST))


def test_ksr_codes_in_feature_space():
    atoms = cholesky(GRAM, lower=True)
    signals = solve_triangular(atoms, K.T, lower=True).T
    outside_span = 1 - (signals**2).sum(axis=1)
    assert_codes(KSRClassifier(gamma=GAMMA, lam=LAM), atoms, signals, outside_span)


def test_ksrp_codes_kernel_vectors_over_the_gram_matrix():
    assert_codes(KSRPClassifier(gamma=GAMMA, lam=LAM), GRAM, K)


def test_ksrdr_codes_after_kernel_pca():
    centring = np.eye(40) - 1 / 40
    values, vectors = np.linalg.eigh(centring @ GRAM @ centring)
    axes = vectors[:, -10:] / np.sqrt(values[-10:])
    model = KSRDRClassifier(gamma=GAMMA, lam=LAM, share=0.25)
    assert_codes(model, unit(GRAM @ axes), unit(K @ axes))


@pytest.mark.parametrize("estimator", [KSRClassifier, KSRPClassifier])
def test_sample_too_far_for_lambda_still_gets_the_nearest_class(estimator):
    model = estimator(gamma=1, lam=0.1).fit([[0], [1], [10], [11]], ["a", "a", "b", "b"])
    assert list(model.predict([[-3], [14]])) == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SRClassifier(lam=0), "lam must be positive"),
        (KSRClassifier(kernel="sigmoid"), "positive semi-definite"),
        (KSRDRClassifier(share=20), "share must be"),
    ],
)
def test_bad_settings_are_named(model, cause):
    with pytest.raises(PyklrError, match=cause):
        model.fit(TRAIN, LABELS)
