"""Probabilities, azimuth, the estimate and scikit-learn, on simulated chips."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.validation import check_is_fitted

from pyklr import KLRClassifier, Recognizer
from pyklr.chips.simulate import simulate_chips
from pyklr.recognition.training_set import Notes
from tests.support import simulated

TRAIN, TESTS = simulate_chips(80, 3), simulate_chips(40, 3, seed=1)
KINDS = {
    "compact": Recognizer(),
    "exact": Recognizer(exact=True),
    "atoms": Recognizer(classifier=KLRClassifier(gamma=3, lam=0.01, n_atoms=150)),
}


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return clone(KINDS[request.param]).fit(TRAIN)


def gaps(angles, truth, turn=360):
    return np.abs((angles - truth + turn / 2) % turn - turn / 2)


def test_probabilities_and_the_estimate_match_the_accuracy(model):
    out, accuracy = model.recognize(TESTS), model.score(TESTS)
    np.testing.assert_array_equal(model.classes_[out.scores.argmax(axis=1)], out.label)
    np.testing.assert_allclose(out.scores.sum(axis=1), 1)
    assert out.scores.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)
    assert model.estimate_ == pytest.approx(accuracy, abs=0.08)


def test_decisions_unpack_as_four_and_survive_a_pickle(model):
    label, _, _, _ = out = pickle.loads(pickle.dumps(model.recognize(TESTS[:2])))
    assert (label.shape, out.scores.shape, out.azimuth.shape) == ((2,), (2, 3), (2,))
    assert out._replace(accepted=None).scores is out.scores


def test_azimuth_and_probabilities_outlast_a_file(model, tmp_path):
    model.save(tmp_path / "m.klr")
    loaded = Recognizer.load(tmp_path / "m.klr")
    out, expected = loaded.recognize(TESTS), model.recognize(TESTS)
    assert np.median(gaps(out.azimuth, [chip.azimuth for chip in TESTS], 180)) < 4
    assert ((out.azimuth >= 0) & (out.azimuth < 360)).all()
    np.testing.assert_allclose(out.azimuth, expected.azimuth, atol=0.01)
    np.testing.assert_allclose(out.scores, expected.scores, atol=1e-5)
    assert loaded.estimate_ == model.estimate_


def test_a_blank_has_no_azimuth_and_no_favourite(model):
    out = model.recognize(np.zeros((1, 88, 88)))
    assert np.isnan(out.azimuth[0])
    np.testing.assert_allclose(out.scores, 1 / 3)
    assert model.classes_[out.scores.argmax()] == out.label[0]


@pytest.mark.parametrize("exact", [False, True])
def test_only_classes_that_had_azimuths_get_one(exact):
    train = TRAIN[::8]
    azimuths = [chip.azimuth if chip.label == "SIM1" else None for chip in train]
    out = Recognizer(exact=exact).fit(train, azimuths=azimuths).recognize(TESTS)
    np.testing.assert_array_equal(np.isfinite(out.azimuth), out.label == "SIM1")
    assert np.isnan(Recognizer(exact=exact).fit(*simulated(3)).recognize(TESTS).azimuth).all()


@pytest.mark.parametrize("kind", KINDS)
def test_groups_are_left_out_together(kind):
    """Labels are dealt to groups at random, so only a leak can make them look learnable."""
    chips = [chip.image for chip in TRAIN]
    groups = np.array([12 * int(chip.label[-1]) + int(chip.azimuth % 180 // 15) for chip in TRAIN])
    labels = np.random.default_rng(0).permutation(48)[groups] % 4
    alone, together = (clone(KINDS[kind]).fit(chips, labels, groups=g) for g in (None, groups))
    assert alone.estimate_ > 0.6
    assert together.estimate_ < 0.45


@pytest.mark.parametrize("exact", [False, True])
def test_a_class_that_is_one_group_is_still_assessed(exact):
    chips, labels = simulated(8)
    plain, grouped = (Recognizer(exact=exact).fit(chips, labels, groups=g) for g in (None, labels))
    assert (grouped.estimate_, grouped.threshold_) == (plain.estimate_, plain.threshold_)
    assert np.isnan(Recognizer(exact=exact).fit(chips[:2], ["a", "b"]).estimate_)


def test_a_gap_is_no_group():
    groups = Notes.of(5, groups=[None, np.nan, np.datetime64("NaT"), 3.0, "nan"]).groups
    assert groups.tolist() == [b"", b"", b"", b"3", b"nan"]


def test_score_matches_labels_as_fit_does(model):
    assert model.score(TESTS, [chip.label.lower() for chip in TESTS]) == model.score(TESTS) > 0.8


def test_scikit_learn_can_drive_it():
    chips, labels = simulated(10)
    assert is_classifier(Recognizer())
    with pytest.raises(NotFittedError):
        check_is_fitted(Recognizer())
    assert not hasattr(Recognizer(), "classes_")
    assert cross_val_score(Recognizer(), chips, labels, cv=2, error_score="raise").min() > 0.4

    chips, labels = simulated(30)
    grid = {"classifier__gamma": [1e-9, 4], "classifier__lam": [1e3], "keep": [0.9]}
    search = GridSearchCV(Recognizer("paper", KLRClassifier()), grid, scoring="neg_log_loss", cv=3)
    assert search.fit(list(chips), labels).best_estimator_.classifier_.gamma_ == 4
    assert repr(Recognizer("paper", keep=0.9)) == "Recognizer(features='paper', keep=0.9)"
