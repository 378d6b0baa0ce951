"""All chips here are simulated, unless a test takes `real_data`."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from pyklr import ChipError, ChipFeatures, KLRClassifier, PyklrError, Recognizer
from pyklr.chips import crop_chips, find_chips, read_batch
from pyklr.reproduce.protocols import load_split
from pyklr.runtime import threads
from tests.support import simulated

CHIPS, LABELS = simulated(60)
TESTS, TRUTH = simulated(50, seed=1)
SPECKLE = np.random.default_rng(0).rayleigh(size=(20, 128, 128))


@pytest.fixture(scope="module", params=[{}, {"exact": True}, {"features": "paper"}], ids=str)
def model(request):
    return Recognizer(**request.param).fit(CHIPS, LABELS)


def test_known_chips_are_accepted_and_others_are_not(model):
    known = model.recognize(TESTS)
    assert (known.label == TRUTH).mean() > 0.8
    assert known.accepted.mean() > 0.85
    blank = model.recognize(np.zeros((1, 128, 128)))
    assert (blank.novelty[0], blank.accepted[0], blank.label[0] in LABELS) == (1, False, True)
    assert not model.recognize(SPECKLE).accepted.any()
    assert model.recognize([]).label.shape == (0,)


def test_it_is_its_features_and_its_classifier(model):
    features = ChipFeatures(model.features).transform(TESTS)
    labels, novelty = model.classifier_.classify(features)
    for out in (model.recognize(list(TESTS)), pickle.loads(pickle.dumps(model)).recognize(TESTS)):
        np.testing.assert_array_equal(out.label, labels)
        np.testing.assert_allclose(out.novelty, novelty, atol=1e-5)
        np.testing.assert_array_equal(out.accepted, out.novelty <= model.threshold_)


def test_the_threshold_is_a_quantile_of_true_leave_one_out_novelty():
    chips, labels = CHIPS[::4], LABELS[::4]
    settings = {"features": "paper", "classifier": KLRClassifier(gamma=2, rule="feature")}
    novelty = [
        Recognizer(**settings)
        .fit(np.delete(chips, i, 0), np.delete(labels, i))
        .recognize(chips[[i]])
        .novelty[0]
        for i in range(len(chips))
    ]
    model = Recognizer(keep=0.8, **settings).fit(chips, labels)
    assert model.threshold_ == pytest.approx(np.sort(novelty)[35], abs=1e-6)
    assert model.threshold_for(1) == pytest.approx(max(novelty), abs=1e-6)


@pytest.mark.parametrize("n_atoms", [None, 90])
@pytest.mark.parametrize(
    "copied", [lambda chips: chips, lambda chips: np.round(chips / chips.max() * 255)]
)
def test_copies_of_the_training_chips_do_not_collapse_the_threshold(model, n_atoms, copied):
    twice = clone(model).set_params(keep=0.99)
    if n_atoms:
        twice.set_params(exact=False, classifier=twice.default_classifier(n_atoms=n_atoms))
    twice.fit([*CHIPS, *copied(CHIPS)], [*LABELS, *LABELS])
    assert twice.recognize(TESTS).accepted.mean() > 0.85
    assert not twice.recognize(SPECKLE).accepted.any()


# With a compact model, the share of serial variants that is kept moves by 2.5 points with the seed.
@pytest.mark.parametrize(
    ("settings", "protocol"),
    [({"features": "paper"}, "three-class"), ({"exact": True}, "three-class"), ({}, "rejection")],
    ids=str,
)
@pytest.mark.thorough
def test_real_chips_listed_twice_or_in_two_formats(real_data, settings, protocol):
    once = Recognizer(**settings)
    train, test = load_split(protocol, real_data / "mstar/jpeg", once.window)
    raw = read_batch(find_chips(list((real_data / "mstar/raw").glob("*/*/TRAIN"))), once.window)
    expected = once.fit(train.crops, train.labels).recognize(test.crops)
    twice = clone(once).fit([*train.crops] * 2, [*train.labels] * 2).recognize(test.crops)
    assert np.mean((twice.label == expected.label) & (twice.accepted == expected.accepted)) >= 0.98
    both = clone(once).fit([*train.crops, *raw.crops], [*train.labels, *raw.labels])
    assert both.threshold_ == pytest.approx(once.threshold_, rel=0.05)
    assert both.recognize(test.crops).accepted.mean() >= expected.accepted.mean() - 0.02


def test_a_class_of_one_chip_does_not_loosen_the_threshold(model):
    lone = clone(model).set_params(keep=1).fit([*CHIPS, SPECKLE[0] ** 4], [*LABELS, "lone"])
    assert lone.threshold_ == pytest.approx(model.threshold_for(1), rel=0.05)
    one_each = clone(model).fit(CHIPS[:2], ["a", "b"])
    assert one_each.recognize([*CHIPS[:2], SPECKLE[0] ** 4]).accepted.tolist() == [
        True,
        True,
        False,
    ]


def test_rejection_by_nmr():
    model = Recognizer("paper", reject="nmr", tau=0.05).fit(CHIPS, LABELS)
    nmr = model.classifier_.nmr(ChipFeatures("paper").transform(TESTS))
    np.testing.assert_array_equal(model.recognize(TESTS).accepted, nmr <= 0.05)
    by_share = Recognizer("paper", KLRClassifier("sigmoid"), 0.7, "nmr").fit(CHIPS, LABELS)
    assert 0.5 < by_share.recognize(TESTS).accepted.mean() < 0.9
    with pytest.raises(PyklrError, match="NMR"):
        Recognizer("paper", KLRClassifier("sigmoid")).fit(CHIPS, LABELS)


def test_calibration_keeps_its_share_through_an_update():
    model = Recognizer("paper").fit(CHIPS[::2], LABELS[::2]).calibrate(TESTS, keep=0.8)
    assert model.recognize(TESTS).accepted.sum() == 120
    assert model.partial_fit(CHIPS[1::2], LABELS[1::2]).recognize(TESTS).accepted.sum() == 120


def test_blanks_and_training_chips_never_set_the_threshold(model):
    model = copy.copy(model)
    expected = model.calibrate(TESTS[:60], keep=0.99).threshold_
    assert model.calibrate([*TESTS[:60], 0 * TESTS[0], *CHIPS[:20] * 7]).threshold_ == expected
    with pytest.raises(ChipError, match="from the training set"):
        model.calibrate(CHIPS / 255)
    model.partial_fit(TESTS[:60] / 255, TRUTH[:60])
    assert model.recognize(TESTS[60:]).accepted.mean() > 0.85


def test_shifted_copies_leave_together(model):
    chips = [*CHIPS, *np.roll(CHIPS, 1, axis=2), *np.roll(CHIPS, 2, axis=1)]
    shifted = clone(model).fit(chips, np.tile(LABELS, 3))
    assert shifted.recognize(TESTS).accepted.mean() > 0.85


def test_a_loaded_model_keeps_its_settings_and_a_lean_copy_is_not_saved(tmp_path):
    model = Recognizer("paper", KLRClassifier(gamma=2, rule="ridge")).fit(CHIPS, LABELS)
    model.save(tmp_path / "m.klr")
    with pytest.raises(PyklrError, match="save the original"):
        model.for_scoring().save(tmp_path / "m.klr")
    refitted = Recognizer.load(tmp_path / "m.klr", "numpy").fit(TESTS, TRUTH).classifier_
    assert (refitted.gamma_, refitted.rule_, refitted.backend_) == (2, "ridge", "numpy")


def test_an_update_with_a_new_class_equals_a_fresh_fit(model):
    late = (LABELS[0] == LABELS) & (np.cumsum(LABELS[0] == LABELS) <= 25)
    early = LABELS[0] != LABELS
    updated = clone(model).fit(CHIPS[early], LABELS[early])
    updated.partial_fit(CHIPS[late], LABELS[late])
    fresh = clone(model).fit(CHIPS[early | late], LABELS[early | late])
    assert updated.threshold_ == pytest.approx(fresh.threshold_, abs=1e-4)
    np.testing.assert_array_equal(updated.recognize(TESTS).label, fresh.recognize(TESTS).label)
    crop = crop_chips(CHIPS[late], model.window)[3]
    np.testing.assert_array_equal(updated.explain(crop).crops[0], crop)
    assert updated.explain(crop).labels[0] == LABELS[0]


def test_atoms_stream_and_cannot_be_updated():
    model = Recognizer("paper", KLRClassifier(gamma=5, n_atoms=90))
    crops = crop_chips(CHIPS, model.window)
    streamed = model.fit_batches((crops[i : i + 7], LABELS[i : i + 7]) for i in range(0, 180, 7))
    whole = Recognizer("paper", model.classifier).fit(CHIPS, LABELS)
    assert streamed.threshold_ == pytest.approx(whole.threshold_, abs=1e-4)
    assert streamed.trained_on(np.vstack([crops[:2], crops[:1] + 1])).tolist() == [
        True,
        True,
        False,
    ]
    with pytest.raises(PyklrError, match="fit it again"):
        streamed.partial_fit(TESTS, TRUTH)


def test_declared_pixels_and_shadow():
    def as_saved(chips):
        return 20 * np.log10(np.rot90(chips, 1, axes=(1, 2)) + 1e-12)

    model = Recognizer("paper", pixels="decibel", shadow="left").fit(as_saved(CHIPS), LABELS)
    expected = Recognizer("paper").fit(CHIPS, LABELS).recognize(TESTS).novelty
    np.testing.assert_allclose(model.recognize(as_saved(TESTS)).novelty, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Recognizer(keep=99), "keep must be"),
        (lambda: Recognizer(tau=0.1), "reject='nmr'"),
        (lambda: Recognizer(random_state=-1), "random_state must be"),
        (
            lambda: Recognizer(classifier=KLRClassifier(n_atoms=9), exact=True),
            "cannot have n_atoms",
        ),
        (lambda: Recognizer().fit(CHIPS, LABELS, [1, 2]), "180 chips need as many azimuths"),
        (lambda: Recognizer().fit(CHIPS[:2], [1, 2], ["north", 2]), "numbers of degrees"),
        (lambda: Recognizer().fit(CHIPS[:2], [1, 2], [np.inf, 2]), "finite number of degrees"),
        (lambda: Recognizer().fit(CHIPS, LABELS, groups=[1]), "180 chips need as many groups"),
        (lambda: Recognizer().set_params(lam=1), "has no setting 'lam'"),
        (lambda: Recognizer("fancy"), "features must be"),
        (lambda: Recognizer().recognize(TESTS), "no model yet"),
        (lambda: Recognizer().fit([], []), "no chips"),
        (lambda: Recognizer().fit(CHIPS, LABELS[1:]), "180 chips need as many labels"),
        (lambda: Recognizer().fit(CHIPS[:2], ["a", None]), "needs a label"),
        (lambda: Recognizer().fit(CHIPS[:2], ["a", np.nan]), "needs a label"),
        (lambda: Recognizer().fit(CHIPS[:2] * np.nan, ["a", "b"]), "NaN"),
    ],
)
def test_bad_input_is_named(action, message):
    with pytest.raises(PyklrError, match=message):
        action()


@pytest.mark.parametrize("classifier", [None, KLRClassifier(gamma=5)])
def test_the_features_limit_on_threads_holds(monkeypatch, classifier):
    monkeypatch.delattr(threads, "_pool")
    model = Recognizer(ChipFeatures("paper", n_jobs=1), classifier).fit(CHIPS, LABELS)
    assert len(model.recognize(np.tile(TESTS, (3, 1, 1))).label) == 450
