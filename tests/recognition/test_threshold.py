"""The default threshold. Chips are simulated, unless a test takes `real`."""

import io
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr import PyklrError, Recognizer
from pyklr.chips import find_chips, read_batch
from pyklr.recognition.evidence import Evidence
from pyklr.recognition.threshold import CompactRule, Rejection, ThresholdRule
from pyklr.reproduce.protocols import load_split
from tests.support import simulated

CHIPS, LABELS = simulated(60)
TESTS, TRUTH = simulated(40, 6, seed=1)
KNOWN, OTHERS = TESTS[:120], TESTS[120:]
SPECKLE = np.random.default_rng(0).rayleigh(size=(200, 128, 128)).astype("f4")


def kept(model, chips):
    return model.recognize(chips).accepted.mean()


@pytest.mark.parametrize("n_atoms", ["default", None, 120])
@pytest.mark.parametrize("label", ["SIM1", "background"])
def test_junk_in_the_training_set_does_not_switch_rejection_off(label, n_atoms):
    model = Recognizer()
    model.classifier = None if n_atoms == "default" else model.default_classifier(n_atoms=n_atoms)
    model.fit([*CHIPS, *SPECKLE[:8]], [*LABELS, *[label] * 8])
    assert kept(model, KNOWN) > 0.85
    assert kept(model, OTHERS) < 0.5
    assert kept(model, SPECKLE[100:]) == 0


def test_a_keep_that_is_given_is_honoured_whatever_it_lets_in():
    model = Recognizer(keep=0.99).fit([*CHIPS, *SPECKLE[:8]], [*LABELS, *["SIM1"] * 8])
    assert model.threshold_ == model.threshold_for(0.99)
    assert kept(model, OTHERS) == 1


def test_odd_training_chips_are_named(tmp_path):
    labels = [*LABELS, "SIM2", "SIM3"]
    labels[70] = "SIM3"
    Recognizer().fit([*CHIPS, SPECKLE[0], 0 * SPECKLE[0]], labels).save(tmp_path / "m.klr")
    suspects = set(Recognizer.load(tmp_path / "m.klr").suspects_)
    assert suspects >= {(70, "SIM2"), (180, None), (181, None)}
    assert len(suspects) <= 4
    assert Recognizer().fit(CHIPS, LABELS).suspects_ == []


def test_confusers_lower_the_threshold_and_outlast_a_save_and_an_update(tmp_path):
    model = Recognizer().fit(CHIPS[1:], LABELS[1:])
    assert kept(model, OTHERS[1::2]) > 0.15
    model.calibrate(unknown=OTHERS[::2]).save(tmp_path / "m.klr")
    grown = Recognizer.load(tmp_path / "m.klr").partial_fit(CHIPS[:1], LABELS[:1])
    for each in (model, grown):
        assert (kept(each, KNOWN) > 0.85, kept(each, OTHERS[1::2]) < 0.1) == (True, True)
        assert each.describe()["expected"]["unknown_refused"] == pytest.approx(
            1 - kept(each, OTHERS[::2])
        )


def test_with_a_keep_confusers_are_only_measured():
    model = Recognizer().fit(CHIPS, LABELS).calibrate(KNOWN, 0.9, unknown=OTHERS)
    assert model.recognize(KNOWN).accepted.sum() == 108
    assert "unknown_refused" in model.describe()["expected"]
    with pytest.raises(PyklrError, match="needs chips"):
        model.calibrate()


def test_calibration_says_when_it_lets_most_in():
    model = Recognizer().fit(CHIPS, LABELS)
    with pytest.warns(UserWarning, match=r"lets in \d+% of targets of other classes"):
        model.calibrate([*KNOWN, *SPECKLE[:10]], keep=0.99)


def test_an_update_of_a_format_1_model_takes_the_default_rule(tmp_path):
    from tests.recognition.test_model_file import rewritten

    old = Recognizer(keep=0.99, exact=True).fit(CHIPS, LABELS)
    old.save(tmp_path / "m.klr")
    rewritten(tmp_path / "m.klr", tmp_path / "1.klr", lambda header: header.update(format=1))
    Recognizer.load(tmp_path / "1.klr").save(tmp_path / "2.klr")
    for name, safe in (("m.klr", False), ("1.klr", True), ("2.klr", True)):
        model = Recognizer.load(tmp_path / name)
        assert model.threshold_ == old.threshold_
        model.partial_fit(SPECKLE[:8], ["background"] * 8)
        assert (kept(model, OTHERS) < 0.5) == safe


@pytest.mark.filterwarnings("ignore:the threshold")
def test_a_calibrated_format_1_model_gets_the_floor_of_its_training_chips(tmp_path):
    from tests.recognition.test_model_file import rewritten

    def as_format_1(header):
        header.update(format=1)
        del header["uncalibrated"]

    model = Recognizer(exact=True).fit(CHIPS, LABELS)
    floor = model.threshold_
    model.calibrate(KNOWN).save(tmp_path / "m.klr")
    np.save(empty := io.BytesIO(), np.empty(0))
    lacking = {"scrambled_scores": empty.getvalue()}
    old = Recognizer.load(rewritten(tmp_path / "m.klr", tmp_path / "1.klr", as_format_1, **lacking))
    assert old.calibrate(KNOWN).trained.uncalibrated == pytest.approx(floor)


def test_leaving_a_class_out_equals_a_fit_without_it():
    settings = {
        "features": "paper",
        "classifier": Recognizer("paper").default_classifier(rule="feature"),
    }
    whole = Recognizer(**settings).fit(CHIPS, LABELS)
    expected = Recognizer(**settings).fit(CHIPS[60:], LABELS[60:]).recognize(CHIPS[:60]).novelty
    features = whole.recipe.extract(whole._crops(CHIPS[:60]))
    novelty = whole.trained.model.without_class("novelty", features, 0)
    np.testing.assert_allclose(novelty, expected, atol=1e-6)


SCORES = st.lists(st.floats(0, 1), max_size=30).map(np.array)


@given(SCORES.filter(len), SCORES, SCORES, SCORES, st.booleans())
def test_any_evidence_gives_a_threshold_within_the_known_scores(
    known, others, scrambled, unknown, compact
):
    evidence = Evidence(known, known, others, scrambled, unknown)
    threshold = (CompactRule if compact else ThresholdRule)(evidence, 3).threshold(
        Rejection("novelty")
    )
    assert known.min() - 1e-9 <= threshold <= known.max()


@pytest.fixture(scope="module")
def real(real_data):
    return three_classes(real_data)


def three_classes(real_data):
    train = load_split("three-class", real_data / "mstar/jpeg", 88)[0]
    test = load_split("soc", real_data / "mstar/jpeg", 88)[1]
    clutter = read_batch(find_chips(real_data / "mstar/clutter"), 88).crops
    return SimpleNamespace(X=train.crops, y=train.labels, test=test, clutter=clutter)


def drawn(real, rng, count, classes=("BMP2", "BTR70", "T72")):
    members = [np.flatnonzero(real.y == name) for name in classes]
    rows = np.concatenate([rng.permutation(each)[:count] for each in members])
    return real.X[rows], real.y[rows]


def mislabelled_clutter(real, rng, clutter):
    return [*real.X, *clutter[:14]], [*real.y, *rng.choice(real.y, 14)]


def a_class_of_clutter(real, rng, clutter):
    return [*real.X, *clutter[:20]], [*real.y, *["background"] * 20]


def twins(real, rng, clutter):
    return real.X, np.char.add(real.y, rng.choice([" a", " b"], len(real.y)))


def shares_after(real, train, draws=5, **settings):
    """Known chips kept, other vehicles refused, and then clutter and speckle kept."""
    figures = []
    for rng in map(np.random.default_rng, range(draws)):
        clutter = rng.permutation(real.clutter)
        model = Recognizer(**settings).fit(*train(real, rng, clutter))
        known = np.isin(real.test.labels, [name.split()[0] for name in model.classes_])
        accepted = model.recognize(real.test.crops).accepted
        junk = kept(model, clutter[20:]), kept(model, SPECKLE)
        figures.append([accepted[known].mean(), 1 - accepted[~known].mean(), *junk])
    return np.mean(figures, axis=0)


# How each training set is made, and the least shares of known chips kept and of others refused.
UNTIDY = {
    "14 clutter chips as vehicles": (mislabelled_clutter, 0.95, 0.85),
    "a class of clutter": (a_class_of_clutter, 0.95, 0.85),
    "30 a class": (lambda real, rng, _: drawn(real, rng, 30), 0.88, 0.65),
    "10 a class": (lambda real, rng, _: drawn(real, rng, 10), 0.65, 0.65),
    "the T72 alone": (lambda real, rng, _: drawn(real, rng, None, ["T72"]), 0.95, 0.85),
    "30 of the T72": (lambda real, rng, _: drawn(real, rng, 30, ["T72"]), 0.8, 0.65),
    "each class split in two": (twins, 0.95, 0.85),
}
both_kinds = pytest.mark.parametrize("exact", [False, True], ids=["compact", "exact"])


@both_kinds
@pytest.mark.parametrize(("train", "least_kept", "least_refused"), UNTIDY.values(), ids=UNTIDY)
@pytest.mark.thorough
def test_real_training_sets(real, exact, train, least_kept, least_refused):
    shares = shares_after(real, train, exact=exact)
    assert (shares[:2] >= [least_kept, least_refused]).all(), shares
    assert (shares[2:] <= 0.01).all(), shares


@both_kinds
@pytest.mark.parametrize("protocol", ["three-class", "five-class", "eoc-depression"])
@pytest.mark.thorough
def test_clean_full_sets_keep_what_the_plain_quantile_would(real_data, exact, protocol):
    train, test = load_split(protocol, real_data / "mstar/jpeg", 88)
    model = Recognizer(exact=exact).fit(train.crops, train.labels)
    out = model.recognize(test.crops)
    assert out.accepted.mean() >= np.mean(out.novelty <= model.threshold_for(0.99)) - 0.01


@both_kinds
@pytest.mark.thorough
def test_real_mislabelled_chips_and_clutter_are_named(real, exact):
    labels = real.y.copy()
    labels[[5, 105]] = "T72"
    model = Recognizer(exact=exact).fit([*real.X, *real.clutter[:14]], [*labels, *["T72"] * 14])
    assert model.suspects_ == [(5, "BMP2"), (105, "BMP2"), *((698 + i, None) for i in range(14))]


@both_kinds
@pytest.mark.thorough
def test_calibrating_on_steep_chips(real_data, real, exact):
    train, steep = load_split("eoc-depression", real_data / "mstar/jpeg", 88)
    model = Recognizer(exact=exact).fit(train.crops, train.labels)
    bulldozers, before = real.test.crops[real.test.labels == "D7"], kept(model, steep.crops)
    with warnings.catch_warnings(action="error"):
        model.calibrate(steep.crops)
    assert kept(model, steep.crops) > before + 0.1
    assert kept(model, bulldozers) < 0.5
    with pytest.warns(UserWarning, match="lets in"):
        model.calibrate(steep.crops, keep=0.99)
    assert kept(model, bulldozers) > 0.9


@pytest.mark.parametrize("count", [5, 10, 30])
def test_a_background_class_that_outnumbers_the_targets_hardly_moves_the_threshold(real, count):
    for rng in map(np.random.default_rng, range(3)):
        chips, labels = drawn(real, rng, count)
        alone = Recognizer(exact=True).fit(chips, labels)
        beside = Recognizer(exact=True).fit(
            [*chips, *real.clutter[:100]], [*labels, *["ground"] * 100]
        )
        assert kept(beside, real.test.crops) == pytest.approx(kept(alone, real.test.crops), abs=0.1)


@pytest.mark.parametrize("count", [10, 30])
@pytest.mark.thorough
def test_a_compact_model_with_a_large_background_class_still_refuses_other_vehicles(real, count):
    chips, labels = drawn(real, np.random.default_rng(0), count)
    alone = Recognizer().fit(chips, labels)
    model = Recognizer().fit([*chips, *real.clutter[:100]], [*labels, *["ground"] * 100])
    known = np.isin(real.test.labels, labels)
    assert kept(model, real.test.crops[known]) > max(
        kept(alone, real.test.crops[known]) - 0.1, 0.65
    )
    assert kept(model, real.test.crops[~known]) < 0.5
    clutter = model.recognize(real.clutter[100:])
    assert set(clutter.label[clutter.accepted]) <= {"ground"}


def test_calibrating_on_junk_does_not_switch_rejection_off():
    with pytest.warns(UserWarning, match="refuses 100% of known chips.*share to keep"):
        model = Recognizer().fit(CHIPS, LABELS).calibrate(SPECKLE[:50])
    assert kept(model, SPECKLE[50:]) == 0
    assert model.describe()["expected"]["other_targets_refused"] > 0.5


def test_with_nmr_sound_chips_are_no_suspects():
    model = Recognizer(reject="nmr").fit([*CHIPS, SPECKLE[0]], [*LABELS, "SIM2"])
    assert model.suspects_ == [(180, None)]
