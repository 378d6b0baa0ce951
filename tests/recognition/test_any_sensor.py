"""Chips of other sizes and bands. They are simulated, unless a test takes `real_data`."""

from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold

from pyklr import ChipError, ChipFeatures, KLRClassifier, Recognizer, read_chip
from pyklr.chips import crop_chips, describe_chips, find_chips
from pyklr.reproduce.protocols import load_split
from tests.recognition.test_export import assert_exported_alike
from tests.ships import cut, ships
from tests.support import simulated

BOXES, TESTS = ships(20), ships(25, seed=1)


@pytest.fixture(scope="module")
def model():
    return Recognizer().fit(*BOXES)


def in_bands(chips, labels, seed=0):
    """Each chip in either band in turn, with speckle like its ground in the other."""
    level = np.median(chips, axis=(1, 2), keepdims=True) / np.sqrt(2 * np.log(2))
    speckle = np.float32(level * np.random.default_rng(seed).rayleigh(size=chips.shape))
    pairs = np.stack([chips, speckle], axis=1)
    return np.vstack([pairs, pairs[:, ::-1]]), [f"{n} {band}" for band in "ab" for n in labels]


def two_bands(chips, labels):
    rows = np.isin(labels, ["BMP2", "T72"])
    return in_bands(chips[rows], labels[rows])


def enlarged(chips, labels):
    return [np.asarray(Image.fromarray(c).resize((320, 320))) for c in np.uint8(chips)], labels


def test_before_a_fit_the_default_answers_for_the_robust_features():
    default, robust = Recognizer(), Recognizer("robust")
    assert (default.features, default.window, default.bands) == ("auto", 88, 1)
    assert default.default_classifier().get_params() == robust.default_classifier().get_params()


def test_tight_boxes_at_any_heading(model):
    out = model.recognize(TESTS[0])
    assert np.mean(out.label == TESTS[1]) >= 0.95
    assert out.accepted.mean() >= 0.85
    assert model.describe()["size_counts"]
    sea = np.random.default_rng(0).rayleigh(size=(20, 40, 40))
    assert not model.recognize([*sea, np.ones((30, 30))]).accepted.any()


def test_a_shadow_that_falls_another_way_does_not_hide_its_target():
    def darkly(chips):
        return np.round(chips[:, ::-1] / 0.04)  # Coarse grey levels deepen the shadow.

    (chips, labels), (tests, truth) = simulated(30), simulated(20, seed=1)
    model = Recognizer().fit(darkly(chips), labels)
    assert not model.recipe.show_no_target(
        ChipFeatures(model.recipe).transform(darkly(tests))
    ).any()
    assert model.score(darkly(tests), truth) >= 0.9


def test_a_background_class_of_bare_speckle_is_learnt():
    sea = list(np.random.default_rng(0).rayleigh(size=(40, 64, 64)))
    chips, labels = ships(5, side=64, zoom=0.6)
    out = Recognizer().fit([*chips, *sea[:20]], [*labels, *["sea"] * 20]).recognize(sea[20:])
    assert set(out.label) == {"sea"}


def test_small_targets_that_wander_in_large_chips():
    model = Recognizer().fit(*ships(20, side=128, zoom=0.6))
    chips, labels = ships(25, seed=1, side=128, zoom=0.6)
    assert model.score([np.roll(chip, (5, -4), (0, 1)) for chip in chips], labels) >= 0.9


def test_a_general_model_saves_grows_and_exports(model, tmp_path):
    model.save(tmp_path / "m.klr")
    loaded = Recognizer.load(tmp_path / "m.klr")
    assert (loaded.describe(), loaded.fingerprint) == (model.describe(), model.fingerprint)
    assert_array_equal(loaded.recognize(TESTS[0]).novelty, model.recognize(TESTS[0]).novelty)
    assert loaded.explain(TESTS[0][0]).crops.shape[1:] == (model.window,) * 2
    assert_exported_alike(model, crop_chips(TESTS[0], model.window), tmp_path / "m.onnx")
    loaded.partial_fit(ships(3, 2, zoom=2)[0][:3], ["carrier"] * 3)
    assert (loaded.window, loaded.classes_[0]) == (model.window, "carrier")
    assert not loaded.fit(*simulated(2)).recipe.boxes


def test_a_new_fit_chooses_anew_and_crops_keep_the_choice(model):
    again = clone(model).fit(*ships(2))
    window = again.window
    assert again.fit_batches([(crop_chips(BOXES[0][::9], window), BOXES[1][::9])]).window == window
    assert again.fit(*simulated(2)).recipe.name == "robust"


@pytest.mark.parametrize(
    "settings", [{"exact": True}, {"classifier": KLRClassifier(gamma=2, n_atoms=120)}]
)
def test_other_kinds_of_model_take_bands(settings):
    model = Recognizer(**settings).fit(*in_bands(*simulated(60, 2)))
    chips, labels = in_bands(*simulated(10, 2, seed=1), seed=1)
    assert model.calibrate(chips).score(chips, labels) >= 0.9


@pytest.mark.parametrize("features", ["auto", "general", "paper"])
@pytest.mark.parametrize("sides", [(36, 50, 70), (60, 72, 128)])
def test_the_size_at_which_a_class_was_cut_does_not_count(features, sides):
    chips, labels = simulated(5)
    model = Recognizer(features).fit(
        [cut([chip], sides[row // 5])[0] for row, chip in enumerate(chips)], labels
    )
    tests = simulated(4, seed=1)[0]
    for side in sides:
        assert_allclose(model.recognize(cut(tests, side)).scores, model.recognize(tests).scores)


@pytest.mark.parametrize("settings", [{}, {"exact": True}, {"features": "general"}])
def test_nor_does_the_size_of_a_class_that_is_added_later(settings):
    (chips, labels), tests = simulated(5), simulated(4, seed=1)[0]
    model = Recognizer(**settings).fit(chips[:10], labels[:10]).calibrate(tests[:8])
    window = model.window
    assert model.partial_fit(cut(chips[:1], 40), labels[:1]).window == window
    assert model.partial_fit(cut(chips[10:], 60), labels[10:]).window == 60
    assert_allclose(model.recognize(cut(tests, 60)).scores, model.recognize(tests).scores)
    assert model.score(chips, labels) == 1


def test_a_small_chip_is_padded_as_missing_pixels_are():
    model, tests = Recognizer().fit(*simulated(5)), simulated(4, seed=1)[0]
    gaps = np.full_like(tests, np.nan)
    gaps[:, 30:98, 31:97] = small = tests[:, 30:98, 31:97]
    assert_allclose(model.recognize(small).novelty, model.recognize(gaps).novelty, atol=1e-3)
    assert len(model.recognize(cut(tests, 16, 128)).label) == len(tests)


@pytest.mark.parametrize("count", [2, 3])
def test_classes_that_differ_only_in_the_strength_of_one_band(count):
    def polarised(seed):
        chips = np.array(ships(10, seed, side=72)[0])
        noise = np.random.default_rng(seed).uniform(0.5, 1.5, (len(chips), count, 72, 72))
        bands, is_weak = chips[:, None] * noise, np.arange(len(chips)) % 2
        bands[:, -1] *= np.where(is_weak, 0.1, 0.2)[:, None, None]
        return np.float32(bands), is_weak

    assert Recognizer().fit(*polarised(0)).score(*polarised(1)) >= 0.95


def test_a_model_refuses_another_number_of_bands(model):
    chips, labels = in_bands(*simulated(2, 2))
    with pytest.raises(ChipError, match="has 2 bands, but the model takes 1"):
        model.recognize(chips)
    dual = Recognizer().fit(list(chips), labels)
    for wrong in (chips[:, 0], chips[0], chips[:, [0, 1, 1]], [chips[0], chips[1, 0]]):
        with pytest.raises(ChipError, match="but the model takes 2"):
            dual.recognize(wrong)
    with pytest.raises(ChipError, match="chip 3 has 1 band, but the model takes 2"):
        Recognizer().fit([*chips[:3], chips[3, 0]], labels[:4])
    with pytest.raises(ChipError, match="set pixels to decibel"):
        Recognizer().fit(20 * np.log10(chips), labels)
    features = ChipFeatures(dual.recipe).transform(np.moveaxis(chips, 1, 3))
    assert_array_equal(dual.classifier_.predict(features), dual.predict(chips))


@pytest.mark.thorough
def test_real_aircraft_of_unseen_groups(real_data):
    facts = describe_chips(find_chips(real_data / "aircraft.csv"))
    chips = np.fromiter((read_chip(name).image for name in facts.names), object)
    labels, figures = np.array(facts.labels), []
    thirds = StratifiedGroupKFold(3, shuffle=True, random_state=0)
    for train, test in thirds.split(chips, labels, facts.groups):
        out = (model := Recognizer().fit(chips[train], labels[train])).recognize(chips[test])
        figures.append([np.mean(out.label == labels[test]), model.estimate_, out.accepted.mean()])
    accuracy, estimate, kept = np.mean(figures, axis=0)
    assert accuracy >= 0.65
    assert estimate == pytest.approx(accuracy, abs=0.1)
    assert kept >= 0.8
    for side in (40, 80, 160):
        speckle = np.random.default_rng(0).rayleigh(size=(100, side, side))
        assert model.recognize(speckle).accepted.mean() <= 0.05


@pytest.mark.thorough
def test_real_vehicles_cut_small_enlarged_and_in_two_bands(real_data):
    """Every second training chip serves, and every third test chip, to save time."""
    train, test = load_split("soc", real_data / "mstar/jpeg.csv", 128)
    sets = (train.crops[::2], train.labels[::2]), (test.crops[::3], test.labels[::3])

    def small(chips, labels):
        return cut(chips, 64), labels

    for change, name, floor in (
        (small, "robust", 0.985),
        (enlarged, "general", 0.97),
        (two_bands, "general", 0.95),
    ):
        model = Recognizer().fit(*change(*sets[0]))
        assert model.recipe.name == name
        assert model.score(*change(*sets[1])) >= floor, change


@pytest.mark.filterwarnings("ignore:the threshold lets in")
def test_calibrating_on_real_aircraft_keeps_them(real_data, tmp_path):
    facts = describe_chips(find_chips(real_data / "aircraft.csv"))
    chips = np.fromiter((read_chip(name).image for name in facts.names), object)
    labels, groups = np.array(facts.labels), np.unique(facts.groups, return_inverse=True)[1]
    train, recent, test = (np.flatnonzero(groups % 3 == part)[::2] for part in range(3))
    model = Recognizer().fit(chips[train], labels[train], groups=groups[train])
    before = model.recognize(chips[test]).accepted.mean()
    for _ in range(2):
        model.calibrate(chips[recent]).save(tmp_path / "m.klr")
        model = Recognizer.load(tmp_path / "m.klr")
        assert model.recognize(chips[test]).accepted.mean() >= before - 0.03


@pytest.mark.filterwarnings("ignore:the threshold")
def test_calibrating_mends_a_model_of_few_different_aircraft_and_speckle_does_not(real_data):
    facts = describe_chips(find_chips(real_data / "aircraft.csv"))
    chips = np.fromiter((read_chip(name).image for name in facts.names), object)
    large = np.array([min(chip.shape) >= 88 for chip in chips])
    chips, labels = chips[large], np.array(facts.labels)[large]
    groups = np.unique(np.array(facts.groups)[large], return_inverse=True)[1]
    train, recent, test = (groups % 3 == part for part in range(3))
    model = Recognizer().fit(chips[train], labels[train])
    speckle = np.random.default_rng(0).rayleigh(size=(80, 100, 100))
    assert copy(model).calibrate(speckle).threshold_ < model.recognize(speckle).novelty.min()
    before = model.recognize(chips[test]).accepted.mean()
    assert model.calibrate(chips[recent]).recognize(chips[test]).accepted.mean() > before + 0.2


@pytest.mark.parametrize("exact", [False, True])
def test_one_picture_under_two_labels_is_named(exact):
    chips, labels = BOXES
    first, last, n = labels[0], labels[-1], len(chips)
    model = Recognizer(exact=exact).fit([*chips, *[chips[0]] * 3], [*labels, first, last, last])
    assert {(0, last), (n, last), (n + 1, first), (n + 2, first)} <= set(model.suspects_)
