"""Chips here are simulated."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyklr.chips import crop_chips
from pyklr.chips.simulate import simulate_chips
from pyklr.features.recipes import make_recipe
from pyklr.features.views import changes
from pyklr.features.views.anatomy import Anatomy
from pyklr.features.views.aspect import azimuths_of
from pyklr.features.views.making import make_views, view_counts

RECIPE, CHIPS = make_recipe("robust"), simulate_chips(20, 2)
CROPS = crop_chips(CHIPS, RECIPE.window).astype(np.float32)
AZIMUTHS = np.array([chip.azimuth for chip in CHIPS])


def views_of(crops, class_size, seeds=None):
    seeds = np.arange(len(crops)) if seeds is None else seeds
    return make_views(RECIPE, crops, np.full(len(crops), class_size), seeds, 1)


def changed(change, crops=CROPS):
    draws = np.random.default_rng(0).random((len(crops), changes.Chance.COLUMNS))
    return change(Anatomy.of(crops), changes.Chance(draws))


def test_the_first_view_is_the_chip_and_the_others_depend_only_on_its_seed():
    before, views = CROPS.copy(), views_of(CROPS, 250)
    np.testing.assert_array_equal(CROPS, before)
    np.testing.assert_allclose(views.features[views.firsts], RECIPE.extract(CROPS), atol=1e-5)
    alone = views_of(CROPS[37:38], 250, np.array([37]))
    np.testing.assert_allclose(alone.features, views.features[views.chip == 37], atol=1e-3)
    assert len(np.unique(alone.features, axis=0)) == len(alone.features) == 20


def test_scarce_classes_get_more_views_and_vast_ones_fewer():
    assert view_counts(np.array([1, 30, 250, 100_000])).tolist() == [100, 56, 20, 4]
    assert (
        views_of(CROPS[:4], 5).is_mirrored.any(),
        views_of(CROPS[:4], 250).is_mirrored.any(),
    ) == (True, False)


@settings(max_examples=15)
@given(
    st.sampled_from([0, 1e-30, 1, 1e30]), st.integers(0, 87), st.integers(0, 87), st.floats(0, 1)
)
def test_any_crop_has_finite_views(gain, row, column, ground):
    crop = np.full((1, 88, 88), ground)
    crop[0, row, column] = 1
    assert np.isfinite(views_of(gain * crop, 5).features).all()


def test_hiding_takes_only_from_the_body():
    chips, hidden = Anatomy.of(CROPS), changed(changes.hidden)
    assert not (hidden != chips.pixels)[chips.body < 0.4].any()
    assert 0.15 < (hidden != chips.pixels)[chips.body > 0.5].mean() < 0.4


def test_a_steeper_view_has_a_shorter_shadow():
    def shadow(pixels):
        profile = pixels[:, :44, 38:50].mean(axis=(0, 2))
        return np.sum(profile < 0.75 * pixels[:, -10:].mean())

    assert shadow(changed(changes.steeper)) < 0.7 * shadow(CROPS)


@pytest.mark.parametrize(("sense", "start"), [(1, 0), (-1, 0), (1, 90), (-1, 180)])
def test_views_get_the_azimuth_of_their_own_pose_however_it_is_counted(sense, start):
    """The oracle is the azimuth of the simulated chip that a view is most like."""
    dense, views = simulate_chips(360, 1, seed=3), views_of(CROPS[:20], 20)
    nearest = (views.features @ RECIPE.extract(crop_chips(dense, 88)).T).argmax(axis=1)
    expected = start + sense * np.array([chip.azimuth for chip in dense])[nearest]
    own = start + sense * AZIMUTHS[:20]
    gaps, unposed = (
        np.abs((each - expected + 90) % 180 - 90)
        for each in (azimuths_of(views, own), own[views.chip])
    )
    for posed in (views.is_mirrored, ~views.is_mirrored & (np.abs(views.turn) > 12)):
        assert np.median(gaps[posed]) < np.median(unposed[posed]) / 2


def test_azimuths_that_the_bodies_do_not_bear_out_stay_with_unposed_views():
    views, random = views_of(CROPS, 250), np.random.default_rng(0)
    np.testing.assert_array_equal(
        np.isnan(azimuths_of(views, random.uniform(0, 360, 40))), views.turn != 0
    )
