"""Which recipe a training set gets. The chips are simulated, unless a test takes `real_data`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from pyklr import ChipError, ChipFeatures, read_chip
from pyklr.chips import describe_chips, find_chips
from pyklr.features.choice import choose_for_arrays
from pyklr.features.recipes import make_recipe
from tests.ships import cut, ships
from tests.support import simulated

CHIPS, LABELS = simulated(5)


def chosen(chips, labels=LABELS, asked="auto", **reading):
    return choose_for_arrays(asked, chips, list(labels), **reading)


@pytest.mark.parametrize(
    ("chips", "name", "words"),
    [
        (CHIPS, "robust", "vehicles"),
        (1e-30 * np.float64(CHIPS), "robust", "vehicles"),
        (1e200 * np.float64(CHIPS), "robust", "vehicles"),
        (np.pad(CHIPS, [(0, 0), (200, 200), (200, 200)]), "robust", "vehicles"),
        (np.random.default_rng(0).rayleigh(size=CHIPS.shape), "robust", "no target"),
        (np.zeros_like(CHIPS), "robust", "no target"),
        (CHIPS[:, ::-1], "general", "no shadow"),
        (CHIPS[:, ::2, ::2], "general", "smaller"),
        (ndimage.zoom(CHIPS, (1, 2.5, 2.5), order=0), "general", "larger"),
        (cut(CHIPS, 40), "general", "small"),
        (np.stack([CHIPS, CHIPS[::-1]], axis=1), "general", "2 bands"),
    ],
)
def test_auto_says_what_it_chose_and_why(chips, name, words):
    recipe, reason = chosen(chips)
    assert recipe.name == name
    assert words in reason


@pytest.mark.parametrize("zoom", [0.5, 1, 3])
def test_the_window_follows_the_targets_size_and_not_the_chips(zoom):
    windows = [chosen(*ships(5, side=side, zoom=zoom)).recipe.window for side in (480, 600)]
    assert 60 * zoom < min(windows) <= max(windows) < 170 * zoom


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(5, 30))
def test_tight_boxes_are_known_also_when_they_come_padded(seed, count):
    chips, labels = ships(count, seed)
    recipe = chosen(chips, labels).recipe
    assert recipe.boxes
    assert np.mean([max(chip.shape) <= recipe.window for chip in chips]) > 0.9
    padded = [np.pad(c, [(50 - n // 2, 50 - (n + 1) // 2) for n in c.shape]) for c in chips]
    assert chosen(padded, labels).recipe.boxes


@pytest.mark.parametrize("asked", ["auto", *map(make_recipe, ["robust", "general", "paper"])])
@given(sides=st.lists(st.integers(16, 128), min_size=3, max_size=3))
def test_no_window_reaches_beyond_a_class_that_was_cut_at_its_own_size(asked, sides):
    chips = [cut([chip], sides[number // 5])[0] for number, chip in enumerate(CHIPS)]
    assert chosen(chips, asked=asked).recipe.window <= min(sides)


@pytest.mark.parametrize("count", [5, 40])
def test_nor_where_those_cuts_vary_a_little_and_the_smaller_ones_clip_the_target(count):
    tankers, rng = ships(2 * count, side=128)[0][2 * count : 4 * count], np.random.default_rng(0)
    sides = np.repeat([1, 2], count)[:, None] * rng.integers(42, 55, (2 * count, 2))
    chips = [cut([chip], *own)[0] for chip, own in zip(tankers, sides, strict=True)]
    recipe, reason = chosen(chips, "a" * count + "b" * count)
    assert (recipe.boxes, recipe.window < 55) == (False, True)
    assert "would tell a by the size of its chips" in reason


def hulls(lengths, side=None, sea=1):
    """Upright ships, in tight boxes or amid a wide sea."""
    rng, chips = np.random.default_rng(0), []
    for length in np.repeat(lengths, 5):
        margins = [((side - n) // 2,) * 2 if side else (5, 5) for n in (length, 8)]
        level = np.pad(np.full((length, 8), 8), margins, constant_values=sea)
        chips.append(level * rng.rayleigh(size=level.shape))
    return chips


def test_boxes_of_one_size_a_class_count_if_their_targets_differ_as_widely():
    assert chosen(hulls([40, 70, 110])).recipe.boxes


def test_neither_a_masked_sea_nor_a_narrow_side_that_all_share_narrows_the_window():
    assert chosen(hulls([20, 50, 90], 128, sea=0)).recipe.window >= 90
    assert chosen(cut(hulls([20, 50, 90], 128), 128, 20)).recipe.window >= 90


def test_a_stray_chip_in_a_class_of_its_own_does_not_narrow_the_window():
    assert chosen([*CHIPS, CHIPS[0, :20, :20]], [*LABELS, "stray"]).recipe.window == 88


def test_chips_that_were_cut_loosely_at_random_are_no_boxes():
    rng = np.random.default_rng(0)
    chips = [cut([chip], *rng.integers(60, 128, 2))[0] for chip in CHIPS]
    recipe = chosen(chips).recipe
    assert (recipe.name, recipe.window < 88) == ("robust", True)


def test_one_small_or_bad_chip_does_not_narrow_the_window():
    chips = [CHIPS[0, 50:70, 50:70], np.full((128, 128), np.nan), "junk", *CHIPS[3:]]
    assert chosen(chips).recipe.window == 88


def test_a_large_background_class_does_not_outvote_the_vehicles():
    blotches = ndimage.zoom(np.random.default_rng(0).random((60, 8, 8)) ** 4, (1, 16, 16), order=1)
    assert chosen(blotches, "a" * 60).recipe.name == "general"
    assert chosen([*CHIPS[:5], *blotches], "v" * 5 + "a" * 60).recipe.name == "robust"


def test_the_order_of_the_chips_does_not_count():
    chips, labels = ships(90)
    order = np.random.default_rng(0).permutation(len(chips))
    shuffled = chosen([chips[row] for row in order], labels[order])
    assert repr(shuffled) == repr(chosen(chips, labels))


def test_only_the_general_features_take_bands():
    with pytest.raises(ChipError, match="robust features take one band, and these chips have 2"):
        chosen(np.stack([CHIPS, CHIPS[::-1]], axis=1), asked=make_recipe("robust"))


def test_the_transformer_keeps_what_it_chose():
    chips, labels = ships(5)
    transformer = ChipFeatures("auto").fit(iter(chips), labels)
    assert transformer.recipe().boxes
    again = ChipFeatures(transformer.recipe()).transform(chips)
    np.testing.assert_array_equal(transformer.transform(chips), again)


def test_five_chips_of_any_real_vehicle_at_any_depression_get_the_robust_features(real_data):
    rng, series = np.random.default_rng(0), {}
    facts = describe_chips(find_chips(real_data / "mstar/jpeg.csv"))
    for name, *key in zip(facts.names, facts.labels, facts.depressions, strict=True):
        series.setdefault(tuple(key), []).append(name)
    for key, names in series.items():
        for _ in range(3):
            recipe = chosen([*map(read_chip, rng.choice(names, 5))], "aaaaa").recipe
            assert (recipe.name, recipe.window) == ("robust", 88), key
