"""The oracle against the paper's equations written out one sample at a time."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels

from pyklr import KLRClassifier
from tests.support import curves


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "sigmoid"])
def test_equations_12_to_14(kernel):
    (X, y), (tests, _) = curves(40), curves(9, seed=1)
    model = KLRClassifier(kernel, gamma=0.01, lam=0.3, rule="gram", backend="numpy").fit(X, y)
    settings = {"metric": kernel, "filter_params": True, "gamma": 0.01}
    gram = pairwise_kernels(X, **settings)
    for row, sample in enumerate(tests[:, None]):
        k = pairwise_kernels(sample, X, **settings)[0]
        alpha = np.linalg.solve(gram + 0.3 * np.eye(40), k)
        parts = [np.where(y == label, alpha, 0) for label in range(4)]
        residuals = np.array([np.sum((k - gram @ part) ** 2) for part in parts])
        np.testing.assert_allclose(model.coefficients(tests)[row], alpha, atol=1e-9)
        np.testing.assert_allclose(model.residuals(tests)[row], residuals, rtol=1e-8)
        assert model.nmr(tests)[row] == pytest.approx(residuals.min() / residuals.sum())
        assert model.predict(tests)[row] == residuals.argmin()
        if kernel != "sigmoid":
            own = pairwise_kernels(sample, **settings)[0, 0]
            in_feature_space = np.array([own - 2 * k @ part + part @ gram @ part for part in parts])
            novelty = in_feature_space[residuals.argmin()] / own
            assert model.classify(tests)[1][row] == pytest.approx(novelty)
            by_feature = KLRClassifier(kernel, 0.01, 0.3, "feature", "numpy").fit(X, y)
            np.testing.assert_allclose(
                by_feature.decision_function(sample)[0], own - in_feature_space
            )


def test_the_ridge_rule_is_kernel_ridge_regression():
    (X, y), (tests, _) = curves(60), curves(20, seed=1)
    model = KLRClassifier(gamma=0.02, rule="ridge", backend="numpy").fit(X, y)
    expected = KernelRidge(0.02, kernel="rbf", gamma=0.02).fit(X, np.eye(4)[y]).predict(tests)
    np.testing.assert_allclose(model.decision_function(tests), expected, atol=1e-10)


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
def test_labels_survive_where_the_kernel_vector_underflows(rule):
    X, y = np.array([[0.0], [0.1], [5.0], [5.1]]), np.array(["a", "a", "b", "b"])
    model = KLRClassifier(gamma=200, rule=rule, backend="numpy").fit(X, y)
    labels, novelty = model.classify([[-9.0], [20.0]])
    assert labels.tolist() == ["a", "b"]
    assert novelty.tolist() == [1, 1]
    assert np.sign(model.decision_function([[-9.0], [20.0]])).tolist() == [-1, 1]
