"""Pixel spacing and `Chip` objects. Chips are simulated, unless a test takes `real_data`."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pyklr import Chip, ChipError, PyklrError, Recognizer, read_chip
from pyklr.chips import Selection, crop_chips, find_chips
from pyklr.chips.simulate import simulate_chips
from pyklr.chips.spacing import MSTAR_SPACING
from pyklr.scoring import Scores, score_paths

TRAIN, TESTS = simulate_chips(40, 3), simulate_chips(10, 3, seed=1)
TRUTH = [chip.label for chip in TESTS]


def at(spacing, chips):
    zoom = 0.2 / np.broadcast_to(spacing, 2)
    images = [ndimage.zoom(c.image, zoom, order=1, grid_mode=True, mode="nearest") for c in chips]
    spacing = tuple(np.broadcast_to(spacing, 2).tolist())
    return [
        replace(c, image=image, spacing=spacing) for c, image in zip(chips, images, strict=True)
    ]


def all_right(out):
    return out.label.tolist() == TRUTH and out.accepted.mean() > 0.9


@pytest.fixture(scope="module")
def model():
    return Recognizer().fit(TRAIN)


@pytest.mark.parametrize("spacing", [0.1, 0.28, (0.15, 0.3)])
def test_chips_are_brought_to_the_models_spacing(model, spacing):
    chips = at(spacing, TESTS)
    assert all_right(model.recognize(chips))
    assert all_right(model.recognize(np.array([chip.image for chip in chips]), spacing=spacing))
    assert model.explain(chips[12]).label == "SIM2"


def test_within_five_per_cent_or_unstated_nothing_is_resampled(model):
    expected = model.recognize([chip.image for chip in TESTS]).novelty
    for spacing in (None, (0.209, 0.191), (0.2, 0.212)):
        novelty = model.recognize([replace(chip, spacing=spacing) for chip in TESTS]).novelty
        assert np.array_equal(novelty, expected) == (spacing != (0.2, 0.212))


def test_a_model_without_a_spacing_resamples_nothing(tmp_path):
    model = Recognizer().fit([chip.image for chip in TRAIN], [chip.label for chip in TRAIN])
    coarse = at(0.28, TESTS)
    assert model.partial_fit(at(0.28, TRAIN[:1])).spacing_ is None
    as_they_are = model.recognize([chip.image for chip in coarse]).novelty
    np.testing.assert_array_equal(model.recognize(coarse).novelty, as_they_are)
    fingerprint = model.fingerprint
    model.record_spacing(0.2).save(tmp_path / "m.klr")
    assert model.fingerprint != fingerprint
    assert all_right(Recognizer.load(tmp_path / "m.klr").recognize(coarse))


def test_training_chips_of_mixed_spacings_are_brought_to_one():
    model = Recognizer().fit([*TRAIN[:80], *at(0.14, TRAIN[80:])])
    assert model.spacing_ == (0.2, 0.2)
    assert all_right(model.recognize(TESTS))
    grown = Recognizer().fit(TRAIN[:80]).partial_fit(at(0.14, TRAIN[80:]))
    assert grown.recognize(TESTS).novelty == pytest.approx(model.recognize(TESTS).novelty, abs=1e-3)
    assert Recognizer().fit(TRAIN, spacing=0.15).spacing_ == (0.15, 0.15)


# A compact fit clusters its views, and so magnifies the rounding of the decibels.
@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-4), (False, 1e-2)])
def test_a_chip_object_is_not_turned_or_converted_again(exact, tolerance):
    def as_saved(chips):
        return [20 * np.log10(np.rot90(chip.image)) for chip in chips]

    declared = Recognizer(pixels="decibel", shadow="left", exact=exact)
    declared.fit(as_saved(TRAIN), [chip.label for chip in TRAIN], spacing=0.2)
    plain, novelty = Recognizer(exact=exact).fit(TRAIN), declared.recognize(TESTS).novelty
    assert novelty == pytest.approx(plain.recognize(TESTS).novelty, abs=tolerance)
    assert declared.recognize(as_saved(TESTS)).novelty == pytest.approx(novelty, abs=1e-4)
    assert all_right(declared.recognize(as_saved(at((0.15, 0.3), TESTS)), spacing=(0.3, 0.15)))
    assert declared.calibrate(TESTS, 0.5).recognize(TESTS).accepted.sum() in (15, 16)


def test_a_chip_that_covers_less_than_the_window_is_padded(model):
    chips = [chip.image[56:-56, 56:-56] for chip in at(0.1, TESTS)]
    assert model.recognize(chips, spacing=0.1).label.tolist() == TRUTH


def test_each_array_may_have_its_own_spacing(model):
    chips = [*at(0.1, TESTS[:10]), *TESTS[10:20], *at((0.15, 0.3), TESTS[20:])]
    images, spacings = [chip.image for chip in chips], np.array([chip.spacing for chip in chips])
    spacings[10:20] = np.nan
    expected = model.recognize(chips).novelty
    np.testing.assert_array_equal(model.recognize(images, spacings).novelty, expected)
    assert model.recognize(images[:20], spacings[:20, 0]).novelty == pytest.approx(expected[:20])
    mixed = [*TRAIN[:80], *at(0.14, TRAIN[80:])]
    facts = [[getattr(chip, name) for chip in mixed] for name in ("image", "label", "spacing")]
    fitted = Recognizer().fit(*facts[:2], spacing=facts[2])
    assert fitted.spacing_ == (0.2, 0.2)
    assert all_right(fitted.recognize(TESTS))


def test_spacings_that_cannot_be_meant(model):
    with pytest.raises(PyklrError, match="two spacings for two chips"):
        model.recognize([chip.image for chip in TESTS[:2]], [0.1, 0.2])
    with pytest.raises(ChipError, match="next to nothing is left of it"):
        model.recognize([TESTS[0].image], 0.002)


def test_a_model_of_oblong_pixels():
    model = Recognizer().fit(at((0.4, 0.2), TRAIN))
    assert (model.spacing_, model.recipe.name) == ((0.4, 0.2), "general")
    assert model.recipe.scale[1] == pytest.approx(2 * model.recipe.scale[0], rel=1e-3)
    assert model.score(TESTS) > 0.9
    assert model.score([chip.image for chip in at((0.4, 0.2), TESTS)], TRUTH) > 0.9


@pytest.mark.parametrize("spacing", [0, -1, np.nan, "fine", (1, 2, 3)])
def test_a_spacing_that_is_none(model, spacing):
    with pytest.raises(PyklrError, match="spacing must be"):
        model.recognize(TESTS, spacing=spacing)


@given(st.floats(0.3, 3), st.floats(0.3, 3), st.integers(60, 70), st.integers(60, 70))
def test_resampling_keeps_the_centre_and_the_scale(down, across, rows, columns):
    def ramp(rows, columns, down, across):
        y, x = np.ogrid[:rows, :columns]
        return 1000 + down * (y - (rows - 1) / 2) + 2 * across * (x - (columns - 1) / 2)

    if max(abs(down - 1), abs(across - 1)) > 0.05:
        chip = Chip(ramp(rows, columns, down, across), spacing=(down, across))
        crop = crop_chips([chip], 16, spacing=(1, 1))[0]
        np.testing.assert_allclose(crop[5:-5, 5:-5], ramp(6, 6, 1, 1), atol=0.5)


def test_every_saved_form_of_a_real_chip(real_data):
    wanted = Selection(depression=17, serial=["9563", "C71", "132"])
    model = Recognizer().fit(map(read_chip, find_chips(real_data / "mstar/jpeg", wanted).names))
    assert model.spacing_ == MSTAR_SPACING
    saved = real_data / "formats/saved"
    paths = [path for path in sorted(saved.iterdir()) if path.suffix not in (".nitf", ".npy")]
    chips = [*map(read_chip, paths), read_chip(saved / "decibel.npy", "decibel")]
    out, scores = model.recognize(chips), Scores.join(score_paths(model, paths))
    assert (out.label.tolist(), out.accepted.all()) == (["T72"] * 12, True)
    assert scores.novelty == pytest.approx(out.novelty[:-1], abs=1e-4)
    plain = read_chip(saved / "plain.tif").image
    for name in ("big-endian-lzw", "complex-lzw", "float64-predictor", "lerc", "zstd"):
        np.testing.assert_allclose(read_chip(saved / f"{name}.tif").image, plain, atol=1)
