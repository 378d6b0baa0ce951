"""Closed-form leave-one-out against really leaving samples out."""

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from pyklr import KLRClassifier, KLRClassifierCV, PyklrError
from tests.support import FAST_BACKENDS, curves

X, Y = curves(60, 3, 4, noise=0.8)
X, Y = np.vstack([X, X[:12], X[:3]]), np.hstack([Y, Y[:12], Y[:3]])
FAMILIES = np.hstack([np.arange(60), np.arange(12), np.arange(3)])


def refitted(row, **settings):
    others = FAMILIES[row] != FAMILIES
    return KLRClassifier(backend="numpy", **settings).fit(X[others], Y[others])


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
def test_tuning_counts_what_refitting_would(rule):
    gammas, lams = [0.01, 0.2, 8, 200], [1e-3, 1]
    model = KLRClassifierCV(gammas, lams, rule=rule).fit(X, Y)
    expected = [
        [
            np.mean(
                [
                    refitted(i, gamma=g, lam=lam, rule=rule).predict(X[[i]]) == Y[i]
                    for i in range(60)
                ]
            )
            for lam in lams
        ]
        for g in gammas
    ]
    np.testing.assert_allclose(model.loo_accuracy_, expected)
    chosen = expected[gammas.index(model.gamma_)][lams.index(model.lam_)]
    assert chosen == model.best_score_ == np.max(expected)
    plain = KLRClassifier(gamma=model.gamma_, lam=model.lam_, rule=rule).fit(X, Y)
    np.testing.assert_array_equal(model.residuals(X), plain.residuals(X))


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
def test_left_out_novelty_is_that_of_a_refit(name):
    model = KLRClassifier(gamma=0.2, rule="ridge", backend=name).fit(X, Y).model_
    dictionary = model.dictionary
    novelty = model.left_out("novelty", dictionary.positions, FAMILIES[dictionary.order], 1)
    expected = [refitted(i, gamma=0.2, rule="ridge").classify(X[[i]])[1][0] for i in range(len(X))]
    np.testing.assert_allclose(novelty, expected, atol=1e-9)


def test_tuning_skips_singular_pairs_and_refuses_bad_grids():
    model = KLRClassifierCV([0.2], [1e-300, 0.1]).fit(X, Y)
    assert np.isnan(model.loo_accuracy_[0, 0])
    assert model.lam_ == 0.1
    with pytest.raises(PyklrError, match="gammas must be"):
        KLRClassifierCV([-1]).fit(X, Y)


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
@pytest.mark.parametrize("copies", [1, 2])
def test_probabilities_are_calibrated(rule, copies):
    (samples, labels), (tests, truth) = curves(600, 4, 6, noise=1), curves(4000, 4, 6, 1, noise=1)
    model = KLRClassifierCV([0.05, 0.2], [0.1, 1], rule=rule)
    model.fit(np.tile(samples, (copies, 1)), np.tile(labels, copies))
    probabilities = model.predict_proba(tests)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(tests))
    right = probabilities.argmax(axis=1) == truth
    assert 0.6 < right.mean() < 0.95
    observed, claimed = calibration_curve(right, probabilities.max(axis=1), strategy="quantile")
    assert np.abs(observed - claimed).mean() < 0.04


@pytest.mark.parametrize("rule", ["gram", "feature", "ridge"])
def test_the_largest_probability_is_the_label_even_far_from_every_class(rule):
    model = KLRClassifier(gamma=200, rule=rule).fit(X, Y)
    np.testing.assert_array_equal(model.predict_proba(X + 1).argmax(axis=1), model.predict(X + 1))


def test_the_nearest_families_of_the_class_can_leave_too():
    model = KLRClassifier(gamma=0.2, rule="ridge").fit(X, Y).model_
    rows, families = model.dictionary.positions, FAMILIES[model.dictionary.order]
    for i, novelty in enumerate(model.left_out("novelty", rows[:60], families, 1, neighbours=2)):
        distances = np.where(Y[:60] == Y[i], np.linalg.norm(X[:60] - X[i], axis=1), np.inf)
        others = ~np.isin(FAMILIES, np.argsort(distances)[:3])
        refit = KLRClassifier(gamma=0.2, rule="ridge").fit(X[others], Y[others])
        assert novelty == pytest.approx(refit.classify(X[[i]])[1][0], abs=1e-9)
