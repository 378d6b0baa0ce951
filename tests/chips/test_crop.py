import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr import ChipError, PyklrError
from pyklr.chips import Convention, crop_chips


@given(st.integers(1, 9), st.integers(0, 5), st.integers(0, 5))
def test_crop_starts_at_half_the_margin_rounded_down(window, more_rows, more_columns):
    image = np.random.default_rng(0).random((window + more_rows, window + more_columns))
    expected = image[more_rows // 2 :, more_columns // 2 :][:window, :window]
    np.testing.assert_array_equal(crop_chips([image], window)[0], expected)
    np.testing.assert_array_equal(crop_chips(image[None], window)[0], expected)


@given(st.integers(16, 60), st.integers(16, 60), st.sampled_from(["u1", "f4", ">f8"]))
def test_a_small_chip_lies_amid_its_median(rows, columns, dtype):
    image = (255 * np.random.default_rng(0).random((rows, columns))).astype(dtype)
    (crop,) = crop_chips([image], 40)
    # Where a chip is cut from a larger one, the two crops agree on the pixels that they share.
    (whole,) = crop_chips([np.pad(np.float64(image), 40, constant_values=1000)], 40)
    inside = whole < 1000
    np.testing.assert_array_equal(crop[inside], whole[inside])
    assert (crop[~inside] == np.quantile(whole[inside], 0.5, method="higher")).all()
    np.testing.assert_array_equal(crop_chips(image[None], 40)[0], crop)


def test_fifteen_pixels_are_too_few():
    with pytest.raises(ChipError, match=r"chip 0 is 15×200 pixels, smaller than .*16×16"):
        crop_chips([np.ones((15, 200))], 88)


def test_a_standard_stack_is_not_copied(grey):
    assert np.shares_memory(crop_chips(grey[None], 8), grey)


@pytest.mark.parametrize(
    ("shadow", "place"), [("up", (0, 1)), ("down", (2, 1)), ("left", (1, 0)), ("right", (1, 2))]
)
def test_the_shadow_ends_up_at_the_top(shadow, place):
    image = np.ones((3, 3))
    image[place] = 0
    assert Convention(shadow=shadow).to_standard(image)[0, 1] == 0


@pytest.mark.parametrize(("shadow", "turns"), [("left", 1), ("down", 2), ("right", 3)])
def test_a_turned_chip_gives_the_same_crop(grey, shadow, turns):
    turned = crop_chips([np.rot90(grey, turns)], 16, Convention(shadow=shadow))
    np.testing.assert_array_equal(turned, crop_chips([grey], 16))


@pytest.mark.parametrize(
    ("pixels", "values", "expected"),
    [
        ("power", [4, 9, -1], [2, 3, 0]),
        ("decibel", [20, -20, -np.inf], [10, 0.1, 0]),
        ("decibel", [3 + 4j], [5]),
    ],
)
def test_pixels_become_magnitude(pixels, values, expected):
    array = np.array([values])
    np.testing.assert_allclose(Convention(pixels).to_standard(array), [expected])
    np.testing.assert_array_equal(array, [values])


def test_no_chips_give_no_crops():
    assert crop_chips([], 4).shape == (0, 4, 4)


@pytest.mark.parametrize(
    ("chips", "cause"),
    [
        (np.ones((8, 8)), r"pass one chip as \[chip\]"),
        ("chip.png", "3-D array, a 4-D array with bands or a list"),
        ([np.ones((8, 8)), np.ones((8, 3))], "chip 1 is 8×3 pixels, smaller than the least"),
        ([np.ones(8)], "chip 0 must be a 2-D array"),
        ([[[1, 2], [3]]], "different lengths"),
        (np.full((1, 8, 8), "a"), "must hold numbers"),
    ],
)
def test_wrong_input_is_named(chips, cause):
    with pytest.raises(ChipError, match=cause):
        crop_chips(chips, 4)


def test_an_unknown_convention_lists_the_choices():
    with pytest.raises(PyklrError, match="magnitude, power, decibel, quarter-power, not 'dB'"):
        Convention("dB")
