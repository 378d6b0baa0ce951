"""The core's way from chips to features and decisions, against NumPy's."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyklr import Chip, ChipsError, Recognizer
from pyklr.backends import native
from pyklr.chips.convention import CORE_PIXELS, SHADOWS, STANDARD, Convention
from pyklr.chips.crop import crop_chips, crop_each, padded
from pyklr.chips.raw import RawChips
from pyklr.chips.simulate import simulate_chips
from pyklr.features.base import as_float32
from pyklr.features.general import GeneralRecipe
from pyklr.features.recipes import make_recipe
from pyklr.features.registration import locate
from pyklr.features.robust import RobustRecipe
from pyklr.recognition import deciding
from pyklr.reproduce.protocols import load_split
from tests.awkward import FEATURE_TOLERANCE, as_declared, assert_same_decisions, extremes, unusable
from tests.ships import cut
from tests.support import needs_native, simulated

pytestmark = needs_native
CHIPS = simulated(12, seed=1)[0]
TYPES = ["u1", "<u2", ">u2", "<i2", ">i2", "<f4", ">f4", "<f8", ">f8", "<c8", ">c8", "<c16", ">c16"]
RECIPES = [make_recipe("robust"), *(make_recipe("paper", size) for size in (1, 5, 10, 20, 80))]
RECIPES += [make_recipe("general"), RobustRecipe(window=60)]


@pytest.fixture(params=native.available(), autouse=True, scope="module")
def _each_instruction_set(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYKLR_SIMD", request.param)
        yield


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.klr"
    Recognizer().fit(simulate_chips(9, 3, seed=0)).save(path)
    return path


@pytest.fixture
def model(saved):
    return Recognizer.load(saved, "native")


def in_core(recipe, chips, convention=STANDARD):
    """Features and the mask of bad chips, with no way back to NumPy."""
    return recipe.compiled("native").run(*RawChips.of(chips, convention, None, None), 2)


def robust_tolerances(crops, sharpness=1):
    """Two subtractions magnify rounding: of the clutter, and of the squared row in the spread."""
    found = locate(np.sqrt(as_float32(crops, 0).clip(0)))
    faintness = found.peak / np.maximum(found.peak - found.clutter, 1e-30)
    shift = 2 * np.finfo("f4").eps * found.row**2
    return FEATURE_TOLERANCE * np.maximum(faintness, 1) + sharpness * shift


def assert_same_features(recipe, chips, convention=STANDARD):
    crops, causes = crop_each(chips, recipe.window, convention, bands=recipe.bands)
    features, faulty = in_core(recipe, chips, convention)
    assert np.flatnonzero(faulty).tolist() == list(causes)
    expected = recipe.extract(crops, backend="numpy")
    assert_array_equal(features.any(axis=1), expected.any(axis=1))
    tolerances = FEATURE_TOLERANCE
    if recipe.name == "robust":
        tolerances = robust_tolerances(padded(crops, 88))
    elif recipe.name == "general":  # Its finest blur is a third as wide, so a shift counts thrice.
        canvases = np.square(recipe.canvases(as_float32(crops, 0))).max(axis=1)
        tolerances = robust_tolerances(canvases, sharpness=3 * recipe.follows)
    assert (np.linalg.norm(features - expected, axis=1) < tolerances).all()


def only_in_core(model, chips):
    return deciding.decide_raw(model.trained, RawChips.of(chips, model.convention, None, None), 2)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda each: f"{each.name}-{each.size}")
def test_features_of_ordinary_and_unusable_chips(recipe):
    assert_same_features(recipe, [*CHIPS, *unusable(CHIPS[0]).values()])


@pytest.mark.parametrize("name", extremes(CHIPS[0]))
def test_features_of_extreme_chips(name):
    for recipe in (*RECIPES[:2], *RECIPES[-2:]):
        assert_same_features(recipe, [extremes(CHIPS[0])[name]])


@pytest.mark.parametrize("gain", [1e-310, 1e-200, 1e-42, 1e40, 1e300])
@pytest.mark.parametrize("phase", [1, 0.6 + 0.8j])
def test_gains_beyond_float32(gain, phase):
    assert_same_features(RECIPES[0], np.float64(CHIPS[:3]) / CHIPS.max() * gain * phase)


@given(
    st.sampled_from(TYPES),
    st.tuples(st.integers(88, 128), st.integers(88, 128)),
    st.tuples(*[st.sampled_from([1, -1, 2, -3])] * 3),
    st.permutations(range(3)),
    st.integers(0, 7),
    st.sampled_from(SHADOWS),
)
def test_any_type_size_stride_and_alignment(dtype, shape, steps, order, offset, shadow):
    values = CHIPS[:3, : shape[0], : shape[1]] * (255 / CHIPS.max())
    sides = np.multiply(values.shape, np.abs(steps))[order]
    memory = np.zeros(sides.prod() * np.dtype(dtype).itemsize + offset, np.uint8)[offset:]
    chips = memory.view(dtype).reshape(sides).transpose(np.argsort(order))
    chips = chips[*(slice(None, None, step) for step in steps)]
    chips[:] = values * np.exp(1j * values) if "c" in dtype else values
    assert_same_features(RECIPES[0], chips, Convention(shadow=shadow))


@given(
    st.sampled_from([RECIPES[0], RECIPES[3], RECIPES[-1]]),
    st.tuples(st.integers(14, 100), st.integers(14, 100)),
    st.sampled_from(["u1", "f4"]),
    st.sampled_from(SHADOWS),
)
def test_small_and_ragged_chips(recipe, shape, dtype, shadow):
    chips = np.array(cut(CHIPS[:3] * (255 / CHIPS.max()), *shape), dtype)
    assert_same_features(recipe, chips, Convention(shadow=shadow))


@given(
    st.integers(8, 80),
    st.integers(1, 4),
    st.tuples(st.floats(0.7, 1.3), st.floats(0.7, 1.3)),
    st.tuples(st.booleans(), st.booleans()),
    st.tuples(st.integers(16, 128), st.integers(16, 128)),
    st.sampled_from([1, 0, 1e-3, np.nan]),
    st.sampled_from([1, 1e-30, 1e30]),
)
def test_general_features_of_any_window_and_bands(half, bands, stretch, kind, shape, weak, gain):
    recipe = GeneralRecipe(10, 2 * half, bands, np.multiply(stretch, half / 44), *kind)
    chips = np.array(cut(CHIPS[: 3 * bands], *shape)).reshape(3, bands, *shape) * gain
    chips[0, -1] *= weak
    chips[1, 0, :2] = np.nan
    for held in (chips, list(chips), np.moveaxis(chips, 1, 3).copy()):
        assert_same_features(recipe, held)


@pytest.mark.parametrize("turns", range(4))
def test_what_lies_beside_the_general_patch_does_not_count(turns):
    chip = np.random.default_rng(0).rayleigh(size=(88, 88))
    chip[40:48, 85:] *= 30
    assert_same_features(GeneralRecipe(follows=False), [np.rot90(chip, turns)])


def test_the_core_refuses_other_bands_and_grey_stored_as_rgb():
    chips = [CHIPS[:3], CHIPS[:2], CHIPS[0], CHIPS[[0, 0, 0]], CHIPS[[0, 0, 1]]]
    assert in_core(GeneralRecipe(bands=3), chips)[1].tolist() == [False, True, True, True, False]


@given(
    st.sampled_from(CORE_PIXELS),
    st.sampled_from(CORE_PIXELS),
    st.floats(-60, 60),
    st.sampled_from([1, 255 / 60, 1 / 200]),
    st.sampled_from([0, 0.2, 0.7]),
    st.sampled_from([np.nan, -np.inf, 0]),
)
def test_the_check_on_pixels_refuses_the_same_chips(held, declared, shift, gain, share, gap):
    chips = as_declared(CHIPS[:4], held, "up")
    chips = gain * (chips + np.float32(shift) * (1 if held == "decibel" else chips.mean() / 50))
    chips[np.random.default_rng(0).random(chips.shape) < share] = gap
    causes = crop_each(chips, 88, Convention(declared))[1]
    assert np.flatnonzero(in_core(RECIPES[0], chips, Convention(declared))[1]).tolist() == [*causes]
    if held == declared:
        assert_same_features(RECIPES[0], chips, Convention(declared))


@pytest.mark.parametrize("fallback", ["numpy", "numba"])
def test_decisions(model, saved, fallback):
    chips = [*CHIPS, *extremes(CHIPS[0]).values(), CHIPS[1, 5:100, 7:126]]
    expected = Recognizer.load(saved, fallback).recognize(chips)
    assert 0 < expected.accepted.mean() < 1
    assert_same_decisions(only_in_core(model, chips), expected, model.threshold_)


@pytest.mark.parametrize("shadow", SHADOWS)
@pytest.mark.parametrize("pixels", CORE_PIXELS)
def test_every_convention(model, saved, pixels, shadow):
    chips = as_declared(CHIPS[:, 1:, :-4], pixels, shadow)
    expected = Recognizer.load(saved, "numpy").set_params(pixels=pixels, shadow=shadow)
    found = only_in_core(model.set_params(pixels=pixels, shadow=shadow), chips)
    assert found.accepted.mean() > 0.5
    assert_same_decisions(found, expected.recognize(chips), model.threshold_)


def test_a_chips_answer_does_not_depend_on_its_batch_or_threads(model):
    whole = model.recognize(CHIPS)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(model.recognize, CHIPS[:, None]))
    for other in (
        type(whole).join(alone),
        model.recognize([Chip(chip) for chip in CHIPS]),
        model.recognize_crops(crop_chips(CHIPS, 88)),
        pickle.loads(pickle.dumps(model)).set_params(n_jobs=1).recognize(list(CHIPS)),
    ):
        for name in ("label", "accepted", "novelty", "scores", "azimuth"):
            assert_array_equal(getattr(other, name), getattr(whole, name))


@pytest.mark.parametrize("dtype", ["?", "i4", "u8", "f2", "g"])
def test_types_that_the_core_does_not_read(model, dtype):
    chips = (CHIPS * (255 / CHIPS.max())).astype("u1").astype(dtype)
    assert_array_equal(model.recognize(chips).novelty, model.recognize(np.float32(chips)).novelty)


def test_masked_pixels_are_missing(model):
    masked = np.ma.masked_greater(CHIPS[:3], np.quantile(CHIPS, 0.99))
    expected = model.recognize(masked.filled(np.nan)).novelty
    for chips in (masked, list(masked)):
        np.testing.assert_allclose(model.recognize(chips).novelty, expected, atol=1e-5)


def test_bad_chips_are_named_across_blocks(model, monkeypatch):
    monkeypatch.setattr(deciding, "_BLOCK", 5)
    chips, bad = CHIPS.copy(), unusable(CHIPS[0])
    chips[[2, 11, 35]] = list(bad.values())
    with pytest.raises(ChipsError) as caught:
        model.recognize(chips)
    assert (list(caught.value.causes), caught.value.total) == ([2, 11, 35], 36)
    assert all(word in cause for word, cause in zip(bad, caught.value.causes.values(), strict=True))


def test_a_batch_is_not_copied(model):
    chips = np.broadcast_to(CHIPS[0].astype(">c8"), (1000, 128, 128))
    model.recognize(chips[:1])
    tracemalloc.start()
    model.recognize(chips)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(chips)


def test_a_changed_recipe_is_not_replaced_by_the_cores():
    class Negated(RobustRecipe):
        def _features(self, pixels):
            return -super()._features(pixels)

    crops = crop_chips(CHIPS, 88)
    assert_array_equal(Negated().extract(crops), -RECIPES[0].extract(crops, backend="numpy"))


def test_real_chips(real_data, saved):
    chips = load_split("soc", real_data / "mstar/jpeg", 128)[1].crops[::4]
    for recipe in RECIPES[0], RECIPES[3]:
        assert_same_features(recipe, chips)
