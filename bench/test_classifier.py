"""`KLRClassifier` on `ten-class` at 10×10."""

from itertools import cycle

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from bench.contenders import OWN, PEERS, multiply_adds, unfitted
from pyklr import KLRClassifierCV

KLR = ["reference", *OWN]


def contenders(*names):
    """CI runs the reference and the core."""
    return [pytest.param(n, marks=[pytest.mark.ci] * (n in ("reference", "native"))) for n in names]


def test_matrix_product_peak(timed):
    matrix = np.random.default_rng(0).random((3072, 3072), np.float32)
    other, out = matrix.copy(), matrix.copy()
    timed("peak", "sgemm", lambda: np.matmul(matrix, other, out=out), multiply_adds=3072**3)


@pytest.mark.parametrize(
    ("method", "contender"),
    [
        *(
            pytest.param(method, *each.values, marks=each.marks)
            for method in ("predict", "classify", "nmr", "residuals")
            for each in contenders(*KLR)
        ),
        *(("predict", name) for name in ["native, one thread", *PEERS]),
        ("residuals", "native, one thread"),
        ("residuals", "numba, one thread"),
    ],
)
def test_batch(timed, ten_class, method, contender):
    X, y, tests, truth, gamma = ten_class
    model = unfitted(contender, gamma).fit(X, y)
    timed(method, contender, lambda: getattr(model, method)(tests))
    timed.note(accuracy=np.mean(model.predict(tests) == truth))
    if contender in OWN:
        timed.note(multiply_adds=multiply_adds(model, method, tests))


@pytest.mark.parametrize("contender", contenders(*KLR, *PEERS))
def test_ridge_rule(timed, ten_class, contender):
    X, y, tests, truth, gamma = ten_class
    model = unfitted(contender, gamma, rule="ridge").fit(X, y)
    labels = timed('predict, rule="ridge"', contender, lambda: model.predict(tests))
    timed.note(accuracy=np.mean(labels == truth))


@pytest.mark.parametrize("contender", contenders(*KLR, *PEERS))
def test_one_chip(timed, ten_class, contender):
    X, y, tests, _, gamma = ten_class
    model = unfitted(contender, gamma).fit(X, y)
    chips = cycle(np.random.default_rng(0).permutation(tests)[:, None])
    timed("predict, one chip", contender, lambda: model.predict(next(chips)), rounds=500)


@pytest.mark.parametrize("contender", contenders(*KLR, *PEERS))
def test_fit_then_predict(timed, ten_class, contender):
    X, y, tests, truth, gamma = ten_class
    model = unfitted(contender, gamma)
    labels = timed("fit, then predict", contender, lambda: model.fit(X, y).predict(tests))
    timed.note(accuracy=np.mean(labels == truth))


@pytest.mark.parametrize("then_predict", [False, True])
@pytest.mark.parametrize("contender", ["fresh fit", "native"])
def test_adding_30_chips(timed, ten_class, contender, then_predict):
    X, y, tests, _, gamma = ten_class
    new = np.random.default_rng(0).permutation(len(X)) < 30

    def add(model):
        model.fit(X, y) if contender == "fresh fit" else model.partial_fit(X[new], y[new])
        return model.predict(tests) if then_predict else None

    case = "add 30 chips" + ", then predict" * then_predict
    timed(case, contender, add, lambda: ((unfitted("native", gamma).fit(X[~new], y[~new]),), {}))


@pytest.mark.slow
@pytest.mark.parametrize("contender", ["GridSearchCV", "native"])
def test_tuning(timed, ten_class, contender):
    X, y, tests, truth, gamma = ten_class
    gammas, lams = list(gamma * np.geomspace(0.25, 4, 5)), list(np.geomspace(1e-3, 1, 10))
    search = KLRClassifierCV(gammas, lams)
    if contender == "GridSearchCV":
        search = GridSearchCV(unfitted("reference", gamma), {"gamma": gammas, "lam": lams}, cv=5)
    timed(
        "tune a 5×10 grid",
        contender,
        lambda: search.fit(X, y),
        rounds=3 if contender == "native" else 1,
    )
    timed.note(accuracy=search.score(tests, truth))
