import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from pyklr import KLRClassifier, PyklrError
from pyklr.classifier.angles import decode, encode
from tests.support import curves

(X, Y), TESTS = curves(400), curves(200, seed=1)[0]


@pytest.mark.parametrize("n_atoms", [None, 60])
def test_components_are_those_of_pca(backend, n_atoms):
    settings = {"gamma": 0.05, "n_atoms": n_atoms}
    pca, own = PCA(10).fit(X), KLRClassifier(n_components=10, backend=backend, **settings).fit(X, Y)
    oracle = KLRClassifier(backend="numpy", **settings)
    # Atoms depend on the signs of the axes, through the order in which k-means meets the samples.
    signs = np.sign(np.vecdot(own.model_.projection.axes.T, pca.components_))
    labels, novelty = oracle.fit(signs * pca.transform(X), Y).classify(signs * pca.transform(TESTS))
    for model in (own, pickle.loads(pickle.dumps(own))):
        assert model.n_features_in_ == X.shape[1]
        np.testing.assert_array_equal(model.predict(np.asfortranarray(TESTS)), labels)
        np.testing.assert_allclose(model.classify(TESTS)[1], novelty, atol=1e-3)


def test_an_update_keeps_the_projection():
    model = KLRClassifier(n_components=10).fit(X[Y > 0], Y[Y > 0]).partial_fit(X[Y == 0], Y[Y == 0])
    assert model.score(X, Y) > 0.98


def test_a_long_batch_is_projected_in_pieces():
    model = KLRClassifier(n_components=5).fit(X[:60], Y[:60])
    np.testing.assert_array_equal(
        model.predict(np.tile(TESTS, (100, 1))), np.tile(model.predict(TESTS), 100)
    )


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: KLRClassifier(n_components=25).fit(X, Y), "at most the 24 features"),
        (lambda: KLRClassifier(n_components=0).fit(X, Y), "n_components must be"),
        (lambda: KLRClassifier("precomputed", n_components=2).fit(X @ X.T, Y), "needs a kernel"),
        (lambda: KLRClassifier(n_components=2).fit(X, Y).predict(X * np.nan), "NaN"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(PyklrError, match=message):
        action()


@given(st.floats(-720, 720), st.floats(-60, 60), st.floats(1e-3, 1e3))
def test_higher_multiples_mend_a_rough_first_one(degrees, error, scale):
    waves = encode(np.array([degrees]))
    waves[:, :2] = encode(np.array([degrees + error]))[:, :2]
    (angle,) = decode(scale * waves)
    assert 0 <= angle < 360
    assert abs((angle - degrees + 180) % 360 - 180) < 1e-6
