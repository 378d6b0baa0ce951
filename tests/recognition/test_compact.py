"""The default model, on simulated chips."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

from pyklr import ChipError, ChipFeatures, KLRClassifier, PyklrError, Recognizer
from pyklr.classifier.compact import training
from pyklr.recognition import compact_fit
from tests.support import simulated

CHIPS, LABELS = simulated(12)
TESTS, TRUTH = simulated(40, seed=1)


@pytest.fixture(scope="module")
def model():
    return Recognizer().fit(CHIPS, LABELS)


def test_only_plain_defaults_are_compact(model):
    others = [{"exact": True}, {"features": "paper"}, {"reject": "nmr"}]
    others.append({"classifier": model.default_classifier()})
    kinds = [Recognizer(**settings).fit(CHIPS, LABELS).describe()["kind"] for settings in others]
    assert (model.describe()["kind"], kinds) == ("compact", ["exact"] * 4)


def test_views_help_with_few_chips(model):
    exact = Recognizer(exact=True).fit(CHIPS, LABELS)
    assert model.score(TESTS, TRUTH) > exact.score(TESTS, TRUTH) + 0.03


def test_one_seed_gives_one_model_in_any_order_on_any_threads(model):
    order = np.random.default_rng(0).permutation(len(CHIPS))
    grown = Recognizer(n_jobs=1).fit(CHIPS[order[:20]], LABELS[order[:20]])
    grown.partial_fit(CHIPS[order[20:]], LABELS[order[20:]])
    assert grown.fingerprint == model.fingerprint
    assert Recognizer(random_state=1).fit(CHIPS, LABELS).fingerprint != model.fingerprint


def test_gain_and_repeats_hardly_change_the_model(model):
    other = Recognizer().fit([*(CHIPS * 1e-20), *CHIPS[:9]], [*LABELS, *LABELS[:9]])
    novelty = model.recognize(TESTS).novelty
    np.testing.assert_allclose(other.recognize(TESTS).novelty, novelty, atol=0.01)


def test_every_back_end_answers_as_the_reference(model, backend, tmp_path):
    model.save(tmp_path / "m.klr")
    fast, plain = (
        Recognizer.load(tmp_path / "m.klr", name).recognize(TESTS) for name in (backend, "numpy")
    )
    np.testing.assert_array_equal(fast.label, plain.label)
    np.testing.assert_allclose(fast.novelty, plain.novelty, atol=1e-4)
    np.testing.assert_allclose(fast.scores, plain.scores, atol=1e-3)


@pytest.mark.parametrize("name", ["numba", "numpy"])
def test_every_back_end_fits_alike(model, name):
    other = Recognizer(backend=name).fit(CHIPS, LABELS)
    assert other.classifier_.backend_ == name
    np.testing.assert_allclose(
        other.recognize(TESTS).novelty, model.recognize(TESTS).novelty, atol=0.01
    )


def test_its_classifier_takes_features(model):
    features, out = ChipFeatures().transform(TESTS), model.recognize(TESTS)
    for classifier in (model.classifier_, pickle.loads(pickle.dumps(model.classifier_))):
        np.testing.assert_array_equal(classifier.predict(features), out.label)
        np.testing.assert_allclose(classifier.predict_proba(features), out.scores, atol=1e-5)
        assert classifier.coefficients(features).shape == (len(TESTS), classifier.n_atoms)
        assert classifier.nmr(features).max() <= 1 / 3
        assert classifier.predict(features[:0]).shape == (0,)
        with pytest.raises(PyklrError, match="NaN"):
            classifier.predict(features * np.nan)


def test_a_model_without_chips_scores_and_calibrates_but_cannot_grow(model, tmp_path):
    lean = Recognizer(keep_chips=False).fit(CHIPS, LABELS)
    assert lean.fingerprint == model.fingerprint
    lean.calibrate(TESTS, keep=0.5).save(tmp_path / "m.klr")
    with np.load(tmp_path / "m.klr") as members:
        assert not [name for name in members if "crops" in name or name == "names"]
    loaded = Recognizer.load(tmp_path / "m.klr")
    assert loaded.recognize(TESTS).accepted.sum() == 60
    assert loaded.describe()["threshold_from"] == "120 calibration chips"
    assert loaded.explain(TESTS[0]).crops is None
    with pytest.raises(PyklrError, match="keeps no chips"):
        loaded.partial_fit(TESTS, TRUTH)
    with pytest.raises(ChipError, match="from the training set"):
        loaded.calibrate(1.5 * CHIPS)
    assert not loaded.keep_chips


def test_a_loaded_model_is_fitted_again_as_its_settings_say(tmp_path):
    def kind(model):
        return model.fit(CHIPS, LABELS).describe()["kind"]

    Recognizer(exact=True).fit(CHIPS, LABELS).save(exact := tmp_path / "exact.klr")
    Recognizer(classifier=KLRClassifier(n_atoms=9)).fit(CHIPS, LABELS).save(atoms := tmp_path / "a")
    assert (
        kind(Recognizer.load(exact))
        == kind(Recognizer.load(atoms).set_params(exact=True))
        == "exact"
    )
    assert kind(Recognizer.load(exact).set_params(exact=False)) == "compact"
    assert kind(clone(Recognizer.load(atoms))) == "atoms"


def test_left_out_chips_score_like_new_ones_and_unlike_training_chips():
    chips, labels = simulated(40)
    model = Recognizer().fit(chips, labels)
    left_out = np.median(model.trained.evidence.known)
    new, seen = (np.median(model.recognize(each).novelty) for each in (TESTS, chips))
    assert abs(left_out - new) < (new - seen) / 2


@pytest.mark.parametrize(
    ("chips", "labels"),
    [
        (CHIPS[:1], ["a"]),
        (CHIPS[:5], ["a"] * 5),
        (CHIPS[[0, 0, 0, 0]], ["a", "a", "b", "b"]),
        (np.zeros((4, 88, 88)), ["a", "a", "b", "b"]),
        (np.ones((2, 88, 88), np.uint8), [1, 2]),
        ([*CHIPS[:3], np.zeros((88, 88))], ["a", "a", "a", "blank"]),
    ],
)
def test_degenerate_sets_give_sound_answers(chips, labels):
    out = Recognizer().fit(chips, labels).recognize([*TESTS[:3], np.zeros((88, 88))])
    assert ((out.novelty >= 0) & (out.novelty <= 1)).all()
    np.testing.assert_allclose(out.scores.sum(axis=1), 1)
    assert not out.accepted[-1]


def test_chips_beyond_the_sample_stream_into_the_weights(monkeypatch):
    monkeypatch.setattr(compact_fit, "_MOST_VIEWS", 1500)
    monkeypatch.setattr(training, "_FEWEST_ATOMS", 150)
    monkeypatch.setattr(training, "_ATOMS_A_CLASS", 50)
    chips, labels = simulated(250)
    wrong = np.arange(5, 750, 50)
    labels[wrong] = np.where(labels[wrong] == "SIM1", "SIM2", "SIM1")
    added, add = [], training.Training.add
    monkeypatch.setattr(
        training.Training, "add", lambda *all: added.append(len(all[1])) or add(*all)
    )
    model = Recognizer(keep_chips=False).fit(chips, labels)
    assert added[0] <= 1500 < sum(added) == 750 * 20
    assert np.isin(wrong, [chip for chip, _ in model.suspects_]).mean() > 0.7
    assert model.score(TESTS, TRUTH) > 0.9
