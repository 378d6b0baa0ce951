"""The one check on pixels, through every way in. All chips here are simulated."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr import Chip, ChipError, ChipFeatures, ChipsError, Recognizer, read_chip
from pyklr.chips import Convention, crop_chips, find_chips, read_batch
from pyklr.chips.pixels import need_care
from tests.support import simulated

CHIPS, LABELS = simulated(8)
DECIBELS = 20 * np.log10(CHIPS / np.median(CHIPS))


@pytest.fixture(scope="module")
def models():
    return {
        "magnitude": Recognizer().fit(CHIPS, LABELS),
        "power": Recognizer(pixels="power").fit(CHIPS**2, LABELS),
        "decibel": Recognizer(pixels="decibel").fit(DECIBELS, LABELS),
    }


def through_a_file(model, chips):
    np.save("s.npy", chips)
    if error := read_batch(find_chips("s.npy"), model.window, model.convention).errors[0]:
        raise ChipError(error)


def through_read_chip(model, chips):
    np.save("a.npy", chips[0])
    read_chip("a.npy", model.convention.pixels)


WAYS_IN = {
    "file": through_a_file,
    "read_chip": through_read_chip,
    "fit": lambda model, chips: Recognizer(pixels=model.convention.pixels).fit(chips, LABELS),
    "partial_fit": lambda model, chips: model.partial_fit(chips, LABELS),
    "recognize": lambda model, chips: model.recognize(chips),
    "recognize a list": lambda model, chips: model.recognize(list(chips)),
    "calibrate": lambda model, chips: model.calibrate(chips),
    "calibrate unknown": lambda model, chips: model.calibrate(unknown=chips),
    "explain": lambda model, chips: model.explain(chips[0]),
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("declared", ["magnitude", "power"])
@pytest.mark.parametrize("ground", [-30, 0, 10])
def test_undeclared_decibels_are_refused(models, way, declared, ground):
    with pytest.raises(ChipError, match="set pixels to decibel"):
        WAYS_IN[way](models[declared], DECIBELS + ground)


def test_the_transformer_and_chip_objects_share_the_check(models):
    with pytest.raises(ChipError, match="set pixels to decibel"):
        ChipFeatures().transform(DECIBELS - 30)
    with pytest.raises(ChipError, match="set pixels to decibel"):
        models["decibel"].recognize([Chip(DECIBELS[0] - 30)])


STRETCHED = np.clip((DECIBELS - DECIBELS.max()) / 64 + 1, 0, 1)


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize(
    "grey",
    [
        (255 * STRETCHED).astype("u1"),
        255 * STRETCHED,
        STRETCHED,
        (65535 * STRETCHED).astype("u2"),
        (255 * CHIPS / CHIPS.max(axis=(1, 2), keepdims=True)).astype("u1"),
    ],
    ids=["8 bits", "floats", "0 to 1", "16 bits", "linear"],
)
def test_grey_levels_declared_as_decibels_are_refused(models, way, grey):
    with pytest.raises(ChipError, match="like grey levels"):
        WAYS_IN[way](models["decibel"], grey)


@pytest.mark.parametrize("ground", [-60, 0, 60, 130])
@pytest.mark.parametrize("rounded", [False, True])
def test_true_decibels_pass_at_any_gain(models, ground, rounded):
    chips = (DECIBELS + ground).round().astype("i2") if rounded else DECIBELS + ground
    assert models["decibel"].recognize(chips).label.tolist() == LABELS.tolist()


@pytest.mark.parametrize("gain", [1, 100, 10_000])
def test_magnitudes_with_some_negative_pixels_pass(gain):
    noisy = gain * (CHIPS + np.random.default_rng(0).normal(0, 0.01, CHIPS.shape))
    assert (noisy < 0).any(axis=(1, 2)).all()
    np.testing.assert_array_equal(crop_chips(noisy, 88), noisy[:, 20:108, 20:108])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nothing_outside_the_crop_fails_a_chip(value):
    framed = np.pad(CHIPS[:2, 20:108, 20:108], [(0, 0), (40, 40), (40, 40)], constant_values=value)
    np.save("s.npy", framed)
    for crops in (
        crop_chips(framed, 88),
        read_batch(find_chips("s.npy"), 88).crops,
        crop_chips([read_chip(f"s.npy[{i}]") for i in range(2)], 88),
    ):
        np.testing.assert_array_equal(crops, crop_chips(CHIPS[:2], 88))


@pytest.mark.parametrize("pixels", ["magnitude", "power", "decibel"])
def test_missing_pixels_count_as_ground(models, pixels):
    chips = {"magnitude": CHIPS, "power": CHIPS**2, "decibel": DECIBELS}[pixels]
    masked = np.ma.masked_array(chips.copy(), np.zeros(chips.shape, bool))
    masked[:, :, :36] = np.ma.masked
    out = models[pixels].recognize(masked)
    assert (out.label.tolist(), out.accepted.all()) == (LABELS.tolist(), True)
    np.save("s.npy", masked.filled(np.nan))
    from_file = read_batch(find_chips("s.npy"), 88, Convention(pixels)).crops
    np.testing.assert_allclose(from_file, crop_chips(list(masked), 88, Convention(pixels)), 1e-6)


def test_one_error_names_every_bad_chip(models):
    chips = list(CHIPS)
    chips[2] = chips[11] = chips[20] = np.full((128, 128), np.nan)
    chips[5], chips[7] = DECIBELS[5] - 30, CHIPS[7, :15]
    with pytest.raises(ChipsError) as raised:
        models["magnitude"].recognize(chips)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert list(error.causes) == [2, 5, 7, 11, 20]
        assert str(error).startswith("5 of 24 chips cannot be used: chip 2: 100% of the pixels")
        for words in ("likewise chips 11, 20", "chip 5: most pixels", "chip 7 is 15×128"):
            assert words in str(error)


@given(
    st.sampled_from(["f2", "<f4", ">f4", "f8", "g"]),
    st.floats(width=16).filter(lambda value: value or not np.signbit(value)),
)
def test_the_quick_pass_finds_what_a_plain_one_does(dtype, value):
    crops = np.ones((3, 5, 8), dtype)[:, :, ::2]
    crops[1, 2, 3] = value
    assert need_care(crops).tolist() == [False, not 0 <= value < np.inf, False]


@pytest.mark.parametrize("unit", [100, 1 / 8.686, 1 / 20])
def test_a_logarithm_in_any_unit_is_no_magnitude(models, unit):
    with pytest.raises(ChipsError) as raised:
        models["magnitude"].recognize(DECIBELS * unit)
    assert len(raised.value.causes) == len(DECIBELS)
