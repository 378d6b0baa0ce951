"""What holds for every recipe."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyklr import ChipError, PyklrError
from pyklr.chips.crop import crop_chips
from pyklr.features.recipes import make_recipe

ROUNDING = 1e-5

# A model file records its recipe's version. Features that differ from these need a new version.
PINNED = {
    ("paper", 1): [0.79694, 0.50159, -0.27351, -1.27228, -0.24052],
    ("general", 1): [-0.0275, -0.90131, -0.21555, -1.23125, 0.62263],
    ("robust", 1): [0.86845, 0.23477, 0.74893, 0.09811, -0.11794],
}


def features(recipe, chips, n_jobs=1):
    return recipe.extract(crop_chips(chips, recipe.window), n_jobs)


def test_a_version_keeps_its_features(recipe, drawn_chip):
    row = features(recipe, [drawn_chip])[0]
    projections = np.cos(np.outer([1, 2, 3, 5, 8], np.arange(len(row)) ** 2)) @ row
    assert_allclose(projections, PINNED[recipe.name, recipe.version], atol=1e-4)


def test_features_are_float32_rows_of_unit_length(recipe, chips):
    rows = features(recipe, chips)
    assert (rows.shape, rows.dtype) == ((len(chips), recipe.n_features), np.float32)
    assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=ROUNDING)


@pytest.mark.parametrize(("dtype", "reach"), [(np.float32, 30), (np.float64, 300)])
@given(exponents=st.lists(st.floats(-1, 1), min_size=3, max_size=3))
def test_gain_changes_nothing(recipe, chips, dtype, reach, exponents):
    gains = 10 ** (reach * np.array(exponents))[:, None, None]
    scaled = (chips[:3] * gains).astype(dtype)
    assert_allclose(features(recipe, scaled), features(recipe, chips[:3]), atol=ROUNDING)


@given(rows=st.integers(88, 200), columns=st.integers(88, 200))
def test_chip_size_and_surroundings_change_nothing(recipe, chips, rows, columns):
    crop = crop_chips(chips[:1], recipe.window)[0]
    spare = np.array([rows, columns]) - recipe.window
    chip = np.pad(crop, np.c_[spare // 2, spare - spare // 2], constant_values=1e3)
    assert_array_equal(features(recipe, [chip]), features(recipe, chips[:1]))


@given(
    picks=st.lists(st.integers(0, 39), min_size=1, max_size=70),
    block=st.integers(2, 40),
    n_jobs=st.sampled_from([1, 2, -1]),
)
def test_batch_block_and_threads_change_nothing(recipe, chips, picks, block, n_jobs):
    other = make_recipe(recipe.name)
    other.block = block
    expected = features(recipe, chips)[picks]
    assert_allclose(features(other, chips[picks], n_jobs), expected, atol=ROUNDING)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i2", "i4", "u8", "f2", ">f4", "f8", "g"])
@pytest.mark.parametrize("order", "CF")
def test_any_type_and_layout_reads_alike(recipe, chips, dtype, order):
    whole = np.round(chips[:5] * (255 / chips[:5].max()))
    stored = whole.astype(dtype, order=order)
    assert_allclose(features(recipe, stored), features(recipe, whole), atol=ROUNDING)


def test_the_largest_integers_do_not_overflow(recipe, chips):
    huge = (chips[:2].astype(float) * (2.0**63 / float(chips.max()))).astype(np.uint64)
    assert_allclose(features(recipe, huge), features(recipe, chips[:2]), atol=ROUNDING)


def test_contiguous_crops_are_not_written_to(recipe, chips):
    crops = crop_chips(chips, recipe.window).copy()
    recipe.extract(crops)
    assert_array_equal(crops, crop_chips(chips, recipe.window))


def test_a_blank_chip_is_a_row_of_zeros_and_leaves_its_neighbours_alone(recipe, chips):
    rows = features(recipe, [chips[0], np.zeros((128, 128), np.float32), chips[1]])
    assert not rows[1].any()
    assert_allclose(rows[::2], features(recipe, chips[:2]), atol=ROUNDING)


@pytest.mark.filterwarnings("error")
@given(
    ground=st.sampled_from([0, 1e-40, 1, -1, 3e38]),
    points=st.lists(
        st.tuples(st.integers(0, 87), st.integers(0, 87), st.floats(-1e300, 1e300)), max_size=4
    ),
)
def test_odd_chips_give_finite_features(recipe, ground, points):
    chip = np.full((88, 88), float(ground))
    for row, column, value in points:
        chip[row, column] = value
    length = np.linalg.norm(recipe.extract(chip[None, : recipe.window, : recipe.window]))
    assert length == 0 or length == pytest.approx(1, abs=ROUNDING)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_pixel_names_its_crop(recipe, chips, value):
    damaged = crop_chips(chips, recipe.window).copy()
    damaged[37, 44, 44] = value
    with pytest.raises(ChipError, match="chip 37 has pixels that are NaN or infinite"):
        recipe.extract(damaged, n_jobs=2)


def test_no_chips_give_no_rows(recipe):
    assert features(recipe, []).shape == (0, recipe.n_features)


def test_anything_but_real_crops_is_refused(recipe, chips):
    crops = crop_chips(chips, recipe.window)
    for wrong in (chips, crops[0], crops.astype(complex)):
        with pytest.raises(ChipError, match="need real crops of shape"):
            recipe.extract(wrong)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(PyklrError, match="'general' or 'paper', not 'hog'"):
        make_recipe("hog")


def test_extraction_imports_nothing_heavy():
    script = (
        "import sys, numpy; from pyklr.features.recipes import make_recipe;"
        "make_recipe().extract(numpy.ones((40, 88, 88)));"
        "print({'scipy', 'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
