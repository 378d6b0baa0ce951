"""The default recognizer's figures on MSTAR."""

import numpy as np
import pytest

from pyklr import Recognizer
from pyklr.chips import find_chips, read_batch
from pyklr.reproduce.damage import DAMAGED_WINDOW, Damage
from pyklr.reproduce.protocols import load_split
from tests.recognition.test_export import assert_exported_alike
from tests.ships import cut

FLOORS = {
    Damage("replaced", 0.05): 0.99,
    Damage("replaced", 0.15): 0.9,
    Damage("noise", 0): 0.975,
    Damage("noise", -5): 0.87,
    Damage("hidden", 0.2): 0.96,
    Damage("hidden", 0.4): 0.75,
    Damage("ground", 0.5): 0.98,
    Damage("ground", 2): 0.98,
    # No view is blurred or speckled. These are the exact model's figures.
    Damage("blur", 1): 0.9942,
    Damage("blur", 2): 0.9381,
    Damage("speckle", 1): 0.9958,
}


@pytest.fixture(scope="module")
def split(real_data):
    return lambda name: load_split(name, real_data / "mstar/jpeg.csv", DAMAGED_WINDOW)


@pytest.mark.thorough
def test_the_ten_class_model(real_data, split, tmp_path):
    """One test, because the fit takes most of its time."""
    (train, test), varied, steep = split("soc"), split("ten-class")[1], split("soc-steep")[1]
    model = Recognizer().fit(train.crops, train.labels, train.azimuths, spacing=0.2)
    out, accuracy = model.recognize(test.crops), model.score(test.crops, test.labels)
    assert accuracy >= 0.997
    assert model.score(varied.crops, varied.labels) >= 0.988
    assert model.score(steep.crops, steep.labels) >= 0.92
    for damage, floor in FLOORS.items():
        assert model.score(damage.done_to(test.crops), test.labels) >= floor, damage

    assert model.score(cut(test.crops, 64), test.labels) >= 0.985
    coarse = model.recognize(test.crops[:, ::2, ::2], spacing=0.4)
    assert np.mean(coarse.label == test.labels) >= 0.985
    sides = np.random.default_rng(0).integers(100, 105, (len(test.crops), 2))
    recut = [cut([crop], *own)[0] for crop, own in zip(test.crops, sides, strict=True)]
    assert model.score(recut, out.label) >= 0.999

    assert out.scores.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert model.estimate_ == pytest.approx(accuracy, abs=0.03)
    assert np.mean(np.abs((out.azimuth - test.azimuths + 180) % 360 - 180) <= 5) >= 0.975

    assert out.accepted.mean() >= max(
        np.mean(out.novelty <= model.threshold_for(0.99)) - 0.01, 0.97
    )
    variants_kept = model.recognize(varied.crops).accepted.sum() - out.accepted.sum()
    assert variants_kept >= 0.75 * (len(varied.crops) - len(test.crops))
    clutter = read_batch(find_chips([real_data / "mstar/clutter"]), model.window).crops
    assert model.recognize(clutter).accepted.mean() <= 0.01
    speckle, points = np.random.default_rng(0).rayleigh(size=(50, 88, 88)), np.zeros((50, 88, 88))
    points[np.arange(50), np.arange(20, 70), np.arange(69, 19, -1)] = 200
    assert not model.recognize(
        [*speckle, *points, *(speckle + points), np.ones((88, 88))]
    ).accepted.any()

    for keep_chips, most in ((True, 30e6), (False, 6e6)):
        model.set_params(keep_chips=keep_chips).save(tmp_path / "m.klr")
        assert (tmp_path / "m.klr").stat().st_size <= most
    assert_exported_alike(model, varied.crops, tmp_path / "m.onnx")


@pytest.mark.thorough
def test_another_depression(split):
    train, test = split("eoc-depression")
    assert Recognizer().fit(train.crops, train.labels).score(test.crops, test.labels) >= 0.975


@pytest.mark.parametrize(("count", "floor"), [(5, 0.74), (10, 0.84)])
@pytest.mark.thorough
def test_few_chips(split, count, floor):
    (train, test), figures = split("soc"), []
    members = [np.flatnonzero(train.labels == label) for label in np.unique(train.labels)]
    for random in map(np.random.default_rng, range(5)):
        rows = np.concatenate([random.permutation(each)[:count] for each in members])
        model = Recognizer().fit(train.crops[rows], train.labels[rows])
        sureness = model.predict_proba(test.crops).max(axis=1).mean()
        figures.append([model.score(test.crops, test.labels), sureness, model.estimate_])
    accuracy, *claims = np.mean(figures, axis=0)
    assert accuracy >= floor
    if count == 10:
        assert claims == pytest.approx([accuracy] * 2, abs=0.08)
