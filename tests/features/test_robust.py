import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from pyklr import ChipFeatures
from pyklr.chips.crop import crop_chips
from pyklr.features.registration import WINDOW, locate
from pyklr.features.sampling import MovingBlur

robust = ChipFeatures("robust", n_jobs=1).transform
moves = st.tuples(st.floats(-5, 5), st.floats(-5, 5))


def anchor(chip):
    targets = locate(np.sqrt(crop_chips([chip], WINDOW), dtype=np.float32))
    return np.r_[targets.row, targets.column]


@given(centre=st.floats(-60, 60), count=st.integers(1, 40), step=st.integers(1, 3))
def test_a_moving_blur_is_a_gaussian_around_each_sample(centre, count, step):
    samples = centre + step * (np.arange(count) - (count - 1) / 2)
    expected = np.exp(-0.5 * ((samples[:, None] - np.arange(-43.5, 44)) / 1.7) ** 2)
    matrices = MovingBlur(count, step, 88, 1.7).around(np.float32([0, centre]))
    assert_allclose(matrices[1], expected, atol=1e-5)


@given(move=moves)
def test_the_anchor_follows_the_target_within_half_a_pixel(drawn_chip, move):
    moved = ndimage.shift(drawn_chip, move, order=1, mode="nearest")
    assert_allclose(anchor(moved) - anchor(drawn_chip), move, atol=0.5)


def test_neither_the_shadow_nor_a_glint_moves_the_anchor(drawn_chip):
    changed = drawn_chip.copy()
    changed[20:45, 54:79] = 0.2
    changed[70, 72] = 90
    assert_allclose(anchor(changed), anchor(drawn_chip), atol=0.1)


def test_lit_ground_beside_the_shadow_of_trees_is_not_taken_for_the_target(drawn_chip):
    shaded = drawn_chip.copy()
    shaded[:, :72] *= np.where(shaded[:, :72] < 2, 0.2, 1)
    # Darker ground thins the blurred outline by about the width of the blur, and no more.
    assert_allclose(anchor(shaded), anchor(drawn_chip), atol=2.5)


@given(move=st.tuples(st.integers(-5, 5), st.integers(-5, 5)))
def test_a_moved_chip_stays_close_to_itself(chips, move):
    similarity = robust(np.roll(chips, move, axis=(1, 2))) @ robust(chips).T
    assert_array_equal(similarity.argmax(axis=1), np.arange(len(chips)))
    assert similarity.diagonal().min() > 0.98


@pytest.mark.parametrize("level", [1e-20, 0.1, 1, 255, 1e20])
def test_a_constant_chip_is_blank(level):
    assert not robust(np.full((1, 88, 88), level)).any()


def test_negative_pixels_count_as_zero(chips):
    undershot = chips - np.quantile(chips, 0.05)
    assert_array_equal(robust(undershot), robust(np.maximum(undershot, 0)))
