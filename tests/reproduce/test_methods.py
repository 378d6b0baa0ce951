"""The methods that scikit-learn supplies, as they are set up here, on worked examples."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.neighbors import KNeighborsClassifier

from pyklr.reproduce.methods import methods_for
from pyklr.reproduce.protocols import PROTOCOLS
from pyklr.reproduce.tuning import choose

RNG = np.random.default_rng(0)
X, TEST = RNG.normal(size=(2, 60, 4)) * [4, 3, 1, 0.5]
Y = (X[:, 0] + 4 * X[:, 2] > 0).astype(int)


def estimator(name, protocol="three-class", **settings):
    *_, method = methods_for(PROTOCOLS[protocol], name, "numpy", 1)
    return method.estimator.set_params(**settings)


def nearest(train, test, power=2):
    return Y[cdist(test, train, "minkowski", p=power).argmin(axis=1)]


def test_svm_finds_the_widest_margin():
    model = estimator("svm", C=100).fit([[0, 0], [-3, 1], [2, 2], [5, 3]], [0, 0, 1, 1])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [0.5, 0.5, -1], atol=1e-3)


def test_ksvm_on_two_points_uses_the_gamma_of_the_paper():
    model = estimator("ksvm", C=100).fit([[0], [0.5]], [0, 1])
    expected = (np.exp(-5 * 0.1**2) - np.exp(-5 * 0.4**2)) / (1 - np.exp(-5 * 0.5**2))
    assert model.decision_function([[0.4]])[0] == pytest.approx(expected, abs=1e-3)


def test_knn_has_three_distances():
    methods = list(methods_for(PROTOCOLS["four-class-cv"], "knn", "numpy", 1))
    assert [method.variant for method in methods] == ["euclidean", "manhattan", "minkowski"]
    for method, power in zip(methods, (2, 1, 3), strict=True):
        model = method.estimator.set_params(n_neighbors=1).fit(X, Y)
        np.testing.assert_array_equal(model.predict(TEST), nearest(X, TEST, power))


def test_bayes_multiplies_one_gaussian_a_feature():
    joint = np.column_stack(
        [
            np.mean(c == Y) * norm.pdf(TEST, X[c == Y].mean(0), X[c == Y].std(0)).prod(axis=1)
            for c in (0, 1)
        ]
    )
    probabilities = estimator("bayes").fit(X, Y).predict_proba(TEST)
    np.testing.assert_allclose(probabilities, joint / joint.sum(axis=1, keepdims=True), atol=1e-6)


def test_adaboost_reweights_as_worked_by_hand():
    # Three stumps err on 3 of 10, then on weights of 3/14, then of 2/11, and together on none.
    points, labels = np.arange(10)[:, None], [1, 1, 1, 0, 0, 0, 1, 1, 1, 0]
    model = estimator("adaboost", n_estimators=3, estimator__max_depth=1).fit(points, labels)
    np.testing.assert_allclose(model.estimator_errors_, [3 / 10, 3 / 14, 2 / 11])
    assert model.score(points, labels) == 1


def test_pca_is_the_nearest_neighbour_along_the_leading_axes():
    axes = np.linalg.svd(X - X.mean(axis=0))[2][:2].T
    model = estimator("pca", pca__n_components=2, knn__n_neighbors=1).fit(X, Y)
    np.testing.assert_array_equal(model.predict(TEST), nearest(X @ axes, TEST @ axes))


def test_lda_is_the_nearest_neighbour_along_fishers_axis():
    means = np.stack([X[c == Y].mean(axis=0) for c in (0, 1)])
    axis = np.linalg.solve(np.cov((X - means[Y]).T), means[1] - means[0])[:, None]
    model = estimator("lda", pca__n_components=4, knn__n_neighbors=1).fit(X, Y)
    np.testing.assert_array_equal(model.predict(TEST), nearest(X @ axis, TEST @ axis))


def test_settings_are_judged_on_samples_that_were_not_fitted():
    # One neighbour is perfect on its own training samples, and worse on others, given this noise.
    points = np.arange(300.0)[:, None]
    labels = (points[:, 0] >= 150) ^ (np.arange(300) % 5 == 0)
    grid = {"n_neighbors": (1, 15)}
    assert choose(KNeighborsClassifier(), grid, points, labels, 2) == {"n_neighbors": 15}


def test_the_first_of_equal_settings_wins():
    points, labels = np.repeat([[0], [9]], 30, axis=0), np.repeat([0, 1], 30)
    grid = {"n_neighbors": (9, 5, 1)}
    assert choose(KNeighborsClassifier(), grid, points, labels, 2) == {"n_neighbors": 9}
