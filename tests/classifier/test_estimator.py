import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pyklr import KLRClassifier, KLRClassifierCV, PyklrError
from pyklr.classifier.matrices import inverse
from pyklr.errors import TooLargeError
from pyklr.runtime import memory
from tests.support import FAST_BACKENDS, curves

X, Y = curves(400)
TESTS = curves(50, seed=1)[0]
BACKENDS = [*FAST_BACKENDS, "numpy"]


@parametrize_with_checks(
    [
        *(KLRClassifier(backend=name) for name in BACKENDS),
        KLRClassifier(rule="feature"),
        KLRClassifier(rule="ridge"),
        KLRClassifier(n_atoms=15),
        KLRClassifierCV(lams=[0.01, 1]),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_in_two_processes():
    pipeline = make_pipeline(StandardScaler(), KLRClassifier())
    search = GridSearchCV(pipeline, {"klrclassifier__gamma": [1e-7, 0.05]}, cv=2, n_jobs=2).fit(
        X, Y
    )
    assert search.best_params_ == {"klrclassifier__gamma": 0.05}
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("name", FAST_BACKENDS)
def test_a_pickle_scores_alike_without_factorizing_again(name, monkeypatch):
    model = KLRClassifier(backend=name).fit(X, Y)
    monkeypatch.delattr(inverse, "invert_in_place")
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.residuals(TESTS), model.residuals(TESTS))
    np.testing.assert_array_equal(copy.predict(TESTS), model.predict(TESTS))


@pytest.mark.parametrize(
    "names", [["z", "007", "NA", "é"], [30, -1, 7, 2**40], [3.0, 1.0, 0.0, 2.0], [True, False] * 2]
)
@pytest.mark.parametrize("dtype", [None, object])
def test_labels_of_any_type_in_any_order(names, dtype):
    labels = np.array(names, dtype)[Y]
    if dtype is object and not isinstance(names[0], str):
        labels = labels.tolist()
    assert KLRClassifier().fit(X, labels).predict(X).tolist() == list(labels)


def test_two_classes_give_one_column():
    model = KLRClassifier().fit(X, Y % 2)
    np.testing.assert_array_equal(model.decision_function(TESTS) > 0, model.predict(TESTS))


def memory_mapped(array, folder):
    np.save(folder / f"{len(array)}.npy", array)
    return np.load(folder / f"{len(array)}.npy", mmap_mode="r")


def unaligned(array, _):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "memory-mapped": memory_mapped,
    "read-only and unaligned": unaligned,
    "strided": lambda array, _: np.repeat(array, 2, axis=1)[:, ::2],
    "reversed": lambda array, _: array[::-1, ::-1].copy()[::-1, ::-1],
    "Fortran": lambda array, _: np.asfortranarray(array),
    "big-endian": lambda array, _: array.astype(">f8"),
    "big-endian integers": lambda array, _: array.astype(">i2"),
    "bytes": lambda array, _: array.astype(np.uint8),
    "half": lambda array, _: array.astype(np.float16),
    "data frame": lambda array, _: pd.DataFrame(array).add_prefix("f"),
    "lists": lambda array, _: array.tolist(),
}


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_answers(name, kernel, layout, tmp_path):
    samples, tests = np.round(X * 12 + 128).clip(0, 255), np.round(TESTS * 12 + 128).clip(0, 255)
    clean = KLRClassifier(kernel, degree=2, backend=name).fit(samples, Y)
    model = KLRClassifier(kernel, degree=2, backend=name).fit(layout(samples, tmp_path), Y)
    labels, novelty = model.classify(layout(tests, tmp_path))
    np.testing.assert_array_equal(labels, clean.predict(tests))
    np.testing.assert_allclose(novelty, clean.classify(tests)[1], atol=1e-4)


@pytest.mark.parametrize("name", BACKENDS)
def test_an_empty_batch(name):
    model, empty = KLRClassifier(backend=name).fit(X, Y), TESTS[:0]
    assert model.predict(empty).shape == model.nmr(empty).shape == (0,)
    assert model.residuals(empty).shape == model.predict_proba(empty).shape == (0, 4)
    assert model.coefficients(empty).shape == (0, 400)
    assert [part.shape for part in model.classify(empty)] == [(0,), (0,)]


@pytest.mark.parametrize("name", BACKENDS)
def test_bad_input_is_named(name):
    with pytest.raises(NotFittedError):
        KLRClassifier().predict(X)
    model = KLRClassifier(backend=name).fit(X, Y)
    with pytest.raises(PyklrError, match="NaN or infinity"):
        model.predict(np.vstack([X, X[:1] * np.nan]))
    with pytest.raises(ValueError, match="expecting 24 features"):
        model.predict(X[:, :5])
    with pytest.raises(PyklrError, match="overflows"):
        KLRClassifier("poly", backend=name).fit(X, Y).predict(X * 1e150)
    with pytest.raises(PyklrError, match="overflows"):
        KLRClassifier("poly", gamma=1, backend=name).fit(X * 1e150, Y)
    with pytest.raises(PyklrError, match="square, symmetric"):
        KLRClassifier("precomputed", backend=name).fit(X[:24], Y[:24])


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
def test_a_singular_system_names_lambda(name, kernel):
    with pytest.raises(PyklrError, match="singular with λ = 0"):
        KLRClassifier(kernel, lam=0, backend=name).fit(np.vstack([X[:50]] * 2), np.tile(Y[:50], 2))


@pytest.mark.parametrize("name", BACKENDS)
def test_novelty_without_a_feature_space_points_to_nmr(name):
    for model, samples in (("sigmoid", X), ("precomputed", X @ X.T)):
        with pytest.raises(PyklrError, match="NMR"):
            KLRClassifier(model, backend=name).fit(samples, Y).classify(samples)


@pytest.mark.parametrize("name", BACKENDS)
def test_a_sample_of_length_zero_is_novel(name):
    model = KLRClassifier("linear", backend=name).fit(X, Y)
    assert model.classify(np.zeros((1, 24)))[1] == 1
    assert model.nmr(np.zeros((1, 24))) == 0.25


def test_a_fit_that_memory_cannot_hold_is_refused_and_names_atoms(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 10**9)
    with pytest.raises(TooLargeError, match=r"300,000 samples needs .* 1\.0 GB is free.*n_atoms"):
        KLRClassifier().fit(np.zeros((300_000, 1)), np.arange(300_000) % 2)


def opposite_clusters(n_classes=2):
    X, y = make_blobs(600, 5, centers=n_classes, random_state=3)
    return X - X.mean(axis=0), y


@pytest.mark.parametrize("estimator", [KLRClassifier, KLRClassifierCV])
@pytest.mark.parametrize(
    "settings", [{"kernel": "linear"}, {"kernel": "poly", "coef0": 0}, {"kernel": "precomputed"}]
)
def test_auto_avoids_a_rule_that_cannot_tell_x_from_minus_x(estimator, settings):
    X, y = opposite_clusters()
    X = X @ X[:300].T if settings["kernel"] == "precomputed" else X
    assert (
        KLRClassifier(rule="gram", **settings).fit(X[:300], y[:300]).score(X[300:], y[300:]) < 0.7
    )
    model = estimator(**settings).fit(X[:300], y[:300])
    assert (model.rule_, model.score(X[300:], y[300:])) == ("ridge", 1)
    assert getattr(model, "best_score_", 1) == 1


def test_auto_keeps_the_papers_rule_where_it_works_and_looks_again_after_an_update():
    X, y = opposite_clusters()
    assert KLRClassifier("poly").fit(X, y).rule_ == "gram"
    model = KLRClassifier("linear").fit(X[y == 0], y[y == 0])
    assert (model.rule_, model.partial_fit(X[y == 1], y[y == 1]).rule_) == ("gram", "ridge")


def test_one_row_of_a_packed_record_array(backend):
    records = np.zeros(3, [("x", "f8", X.shape[1]), ("flag", "u1")])
    records["x"], model = X[:3], KLRClassifier(backend=backend).fit(X, Y)
    np.testing.assert_array_equal(model.nmr(records["x"][:1]), model.nmr(X[:1]))


def test_a_kernel_that_saturates_still_refuses_infinity(backend):
    model = KLRClassifier("sigmoid", 0.01, backend=backend).fit(X, Y)
    with pytest.raises(PyklrError, match="NaN or infinity"):
        model.predict(np.where(np.arange(X.shape[1]) == 0, np.inf, X[:1]))


def test_a_batch_of_integers_is_never_converted_whole(backend):
    samples = np.random.default_rng(0).integers(0, 255, (50, 1024), np.uint8)
    model = KLRClassifier("linear", rule="ridge", backend=backend).fit(samples, np.arange(50) % 2)
    batch = np.broadcast_to(samples[0], (40_000, 1024))
    tracemalloc.start()
    model.classify(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * batch.size / 2
