"""A new rule or kernel takes one entry in one table, as the manual says."""

import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pyklr import KLRClassifier, KLRClassifierCV, PyklrError, Recognizer, kernels, rules
from pyklr.recognition.export import export_onnx
from tests.support import FAST_BACKENDS, curves, simulated

X, Y = curves(480)
TESTS = curves(100, seed=1, noise=1.5)[0]


@pytest.fixture(autouse=True)
def _additions(monkeypatch):
    def blend(block):
        return block.ridge_scores() - block.residuals() / block.norms[:, None]

    def cauchy(kernel, xy, xx, yy):
        return 1 / (1 + kernel.gamma * (xx + yy - 2 * xy))

    monkeypatch.setitem(rules.RULES, "blend", rules.Rule(blend))
    monkeypatch.setitem(kernels.FORMS, "cauchy", kernels.Form(cauchy, lambda _: True))


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
def test_both_work_on_every_back_end(name):
    gram, k = (1 / (1 + 0.1 * cdist(each, X, "sqeuclidean")) for each in (X, TESTS))
    alpha = np.linalg.solve(gram + 0.02 * np.eye(len(X)), k.T).T
    parts = [alpha * (i == Y) for i in range(4)]
    residuals = np.array([np.square(k - part @ gram).sum(axis=1) for part in parts])
    scores = (np.sum(parts, axis=2) - residuals / np.square(k).sum(axis=1)).T

    model = KLRClassifier("cauchy", 0.1, rule="blend", backend=name).fit(X[:470], Y[:470])
    model = pickle.loads(pickle.dumps(model.partial_fit(X[470:], Y[470:])))
    np.testing.assert_allclose(model.decision_function(TESTS), scores, atol=1e-9)
    np.testing.assert_array_equal(model.classify(TESTS)[0], scores.argmax(axis=1))
    by_gram = KLRClassifier("cauchy", 0.1, rule="gram", backend=name).fit(X, Y)
    np.testing.assert_array_equal(by_gram.predict(TESTS), residuals.argmin(axis=0))
    assert KLRClassifier("cauchy", 0.1, n_atoms=100, backend=name).fit(X, Y).score(X, Y) > 0.95


def test_both_are_tuned_and_saved_but_not_exported(tmp_path):
    chips, labels = simulated(20)
    tuned = KLRClassifierCV([1, 4], [0.01, 1], kernel="cauchy", rule="blend")
    Recognizer(classifier=tuned).fit(chips, labels).save(tmp_path / "m.klr")
    loaded = Recognizer.load(tmp_path / "m.klr")
    np.testing.assert_array_equal(loaded.recognize(chips).label, labels)
    with pytest.raises(PyklrError, match="does not cover the blend rule"):
        export_onnx(loaded, tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "setting",
    [
        {"kernel": "laplace"},
        {"kernel": len},
        {"rule": None},
        {"backend": "gpu"},
        {"gamma": 0},
        {"gamma": "wide"},
        {"gamma": np.nan},
        {"lam": -1},
        {"lam": "0.1"},
        {"degree": 2.5},
        {"coef0": np.inf},
        {"n_atoms": 0},
        {"n_jobs": 1.5},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(PyklrError, match=f"{next(iter(setting))} must be"):
        KLRClassifier(**setting).fit(X, Y)
