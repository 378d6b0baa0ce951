"""The core's kernels for scenes against NumPy's, and NumPy's against plain loops."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyklr import backends
from pyklr.backends.imaging import Windows
from pyklr.features.texture import Texture

NUMPY = backends.load("numpy")
with_fixture = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def images(draw):
    """A view of a wider array, with holes, infinities and negative pixels."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    rows, columns = draw(st.integers(1, 50)), draw(st.integers(1, 70))
    image = random.rayleigh(size=(rows, columns + 3)).astype(np.float32)[:, 2:-1]
    for value in draw(
        st.lists(st.sampled_from([np.nan, np.inf, -np.inf, -0.1, -9999]), max_size=3)
    ):
        image[random.integers(rows) :, random.integers(columns) :][:4, :6] = value
    return image


@with_fixture
@given(images(), st.integers(1, 9), st.booleans())
def test_block_means(backend, image, side, roots):
    got, expected = (k.block_means(image, side, roots) for k in (backends.load(backend), NUMPY))
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


@with_fixture
@given(images(), st.sampled_from([(1, 1, 3), (3, 5, 9), (3, 11, 19)]), st.sampled_from([0.05, 0.2]))
def test_contrast(backend, image, sides, least_spread):
    windows = Windows(*sides, 4, least_spread, 0.25)
    got, expected = (k.contrast(image, windows) for k in (backends.load(backend), NUMPY))
    np.testing.assert_allclose(got[0], expected[0], rtol=1e-5, atol=1e-6)
    np.testing.assert_allclose(got[1], expected[1], rtol=1e-3, atol=1e-3)


@with_fixture
@given(
    images(), st.integers(0, 99), st.tuples(st.integers(1, 33), st.integers(1, 33)), st.booleans()
)
def test_patches(backend, image, seed, shape, roots):
    random = np.random.default_rng(seed)
    corners = random.integers(-80, 280, (6, 2)) / 4
    boxes = np.hstack([corners, corners + random.integers(1, 300, (6, 2)) / 4])
    plain_crops = np.hstack([corners // 8, corners // 8 + shape[::-1]])
    boxes = np.vstack([boxes, plain_crops, [0, 0, *shape[::-1]]])
    got, expected = (k.patches(image, boxes, shape, roots) for k in (backends.load(backend), NUMPY))
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


def test_texture(backend):
    texture, patches = Texture(18, 3, 6), np.random.default_rng(0).random((5, 18, 18), np.float32)
    for got, expected in zip(
        texture.of(patches, backends.load(backend)), texture.of(patches, NUMPY), strict=True
    ):
        np.testing.assert_allclose(got, expected, rtol=1e-4)


def test_the_definitions_say_what_plain_loops_do():
    image = np.random.default_rng(0).rayleigh(size=(30, 31)).astype(np.float32)
    image[0, 0] = np.nan
    cells = NUMPY.block_means(image, 4, True)
    assert cells[0, 0] == pytest.approx(np.nanmean(np.sqrt(image[:4, :4])))
    assert cells[-1, -1] == pytest.approx(np.sqrt(image[28:, 28:]).mean())

    image[14:17, 14:17] += 3
    means, sigmas = NUMPY.contrast(image, Windows(3, 5, 9, 4, 0, 1))
    ring = [
        means[15 + i, 15 + j] for i in range(-4, 5) for j in range(-4, 5) if max(abs(i), abs(j)) > 2
    ]
    assert means[15, 15] == pytest.approx(image[14:17, 14:17].mean())
    assert sigmas[15, 15] == pytest.approx((means[15, 15] - np.mean(ring)) / np.std(ring), 1e-4)

    cut = NUMPY.patches(image, np.array([[25.0, 3, 35, 8]]), (5, 10), False)[0]
    np.testing.assert_array_equal(cut[:, :6], image[3:8, 25:])
    assert np.isnan(cut[:, 6:]).all()
    ramp = np.tile(np.arange(40, dtype=np.float32) + 0.5, (9, 1))
    halved = NUMPY.patches(ramp, np.array([[10.0, 2, 30, 6]]), (2, 10), False)[0]
    np.testing.assert_allclose(halved[0], np.arange(11, 30, 2))
