"""What holds for both kinds of detector, on simulated scenes."""

import json
import pickle
from copy import copy
from pathlib import Path

import numpy as np
import pytest

from pyklr import Detector, ModelError, PyklrError, Recognizer, SceneError
from tests.recognition.test_model_file import rewritten
from tests.scenery import (
    assert_same,
    field,
    named,
    sea,
    ship_detector,
    vehicle_model,
    write_geotiff,
)

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=["chips", "marks"])
def case(request):
    """A detector, its spacing, and a new scene with its boxes and labels."""
    if request.param == "chips":
        return Detector(vehicle_model()), 0.2, *field()
    return copy(ship_detector()), 10, *sea(100)


def test_every_target_is_found_and_named_and_nothing_else(case):
    detector, _, image, boxes, labels = case
    found = detector.detect(image)
    assert named(found, boxes) == (labels, 0)
    assert (np.diff(found.score) <= 0).all()
    assert 0 <= found.score.min() <= found.score.max() <= 1
    np.testing.assert_array_equal(found.accepted, found.score >= detector.threshold_)


@pytest.mark.parametrize(("tile", "n_jobs", "ratio"), [(64, 1, 1), (150, 2, 1), (100, 2, 0.71)])
def test_no_result_depends_on_tiles_threads_or_the_file(case, tmp_path, tile, n_jobs, ratio):
    detector, spacing, image, *_ = case
    image = np.roll(image, (37, 61), (0, 1))
    image[100:130, 200:260] = np.nan
    expected = detector.detect(image, spacing * ratio)
    assert len(expected) > 2
    path = write_geotiff(
        tmp_path / "a.tif", image, spacing * ratio, tiled=True, blockxsize=64, blockysize=64
    )
    assert_same(detector.set_params(tile=tile, n_jobs=n_jobs).detect(path), expected)


@pytest.mark.parametrize("loader", ["numpy", "auto"])
def test_every_back_end_agrees(case, tmp_path, loader, monkeypatch):
    detector, _, image, *_ = case
    detector.save(tmp_path / "m.klr")
    expected = detector.detect(image)
    monkeypatch.setenv("PYKLR_SIMD", "baseline")
    found = pickle.loads(pickle.dumps(Detector.load(tmp_path / "m.klr", loader))).detect(image)
    found, expected = found[found.accepted], expected[expected.accepted]
    assert found.label.tolist() == expected.label.tolist()
    np.testing.assert_allclose(found.score, expected.score, atol=2e-3)
    np.testing.assert_allclose(found.box, expected.box, atol=0.1)


@pytest.mark.parametrize(
    ("pixels", "change"),
    [
        ("magnitude", lambda image: image * 1e-9),
        ("magnitude", lambda image: image * np.complex64(3e7j)),
        ("power", np.square),
        ("quarter-power", np.sqrt),
        ("decibel", lambda image: 20 * np.log10(image)),
    ],
)
def test_gain_and_the_meaning_of_pixels_change_nothing(case, pixels, change):
    detector, _, image, boxes, labels = case
    assert named(detector.set_params(pixels=pixels).detect(change(image)), boxes) == (labels, 0)


def test_a_scene_is_brought_to_the_models_spacing_and_shadow(case):
    detector, spacing, image, boxes, labels = case
    turned = np.rot90(image.repeat(3, axis=0))
    found = detector.set_params(shadow="left").detect(turned, (spacing, spacing / 3))
    xmin, ymin, xmax, ymax = boxes.T
    own = np.column_stack([3 * ymin, len(turned) - xmax, 3 * ymax, len(turned) - xmin])
    assert named(found, own) == (labels, 0)


@pytest.mark.parametrize("value", [0, np.nan, np.inf, -9999, 255])
def test_borders_gaps_and_saturated_areas_are_no_targets(case, value):
    detector = case[0]
    image = np.random.default_rng(0).rayleigh(20, (500, 700))
    rows, columns = np.indices(image.shape)
    image[(columns + rows / 3 < 150) | (rows < 30) | (np.hypot(rows - 400, columns - 600) < 14)] = (
        value
    )
    for number, (height, width) in enumerate([(18, 34), (36, 20), (8, 50), (90, 100)]):
        image[120 + number // 2 * 200 :, 230 + number % 2 * 170 :][:height, :width] = value
    for scene in (image, np.full((90, 90), value), np.full((16, 16), value)):
        assert not detector.detect(scene).accepted.any()


def test_targets_beside_a_border_and_at_the_edge_are_found(case):
    detector, _, image, boxes, labels = case
    left, bottom = int(boxes[:, 0].min()) - 4, int(boxes[:, 3].max()) + 4
    image = image[:bottom].copy()
    image[:, :left] = 0
    assert named(detector.detect(image), boxes) == (labels, 0)


def test_scenes_that_a_model_cannot_search(case):
    detector, spacing, image, *_ = case
    with pytest.raises(SceneError, match="has 2 bands, but the model takes 1"):
        detector.detect(np.stack([image, image[::-1]]))
    with pytest.raises(SceneError, match="too coarse"):
        detector.detect(image, 50 * spacing)


@pytest.mark.parametrize(
    "settings",
    [
        {"tile": 3},
        {"false_alarms": -1},
        {"pixels": "grey"},
        {"prescreen_rate": 2},
        {"recognizer": "a.klr"},
    ],
)
def test_bad_settings(settings):
    with pytest.raises(PyklrError, match=next(iter(settings))):
        Detector(**settings)


def test_a_detector_without_a_model_says_how_to_get_one():
    with pytest.raises(PyklrError, match=r"Detector\.load"):
        Detector().detect(np.ones((50, 50)))


def test_a_saved_detector_is_the_same_and_takes_no_chips(tmp_path):
    ship_detector().save(tmp_path / "m.klr")
    loaded, image = Detector.load(tmp_path / "m.klr"), sea(100)[0]
    assert_same(loaded.detect(image), ship_detector().detect(image))
    assert (loaded.describe(), loaded.fingerprint) == (
        ship_detector().describe(),
        ship_detector().fingerprint,
    )
    with pytest.raises(ModelError, match=r"m\.klr: this is a detector.*pyklr detect"):
        Recognizer.load(tmp_path / "m.klr")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade pyklr"),
        ({"gammas": []}, "damaged"),
        ({"threshold": "high"}, "damaged"),
        ({"sizes": {"blocks": [5], "largest": 9, "longest": 9, "on_black": False}}, "damaged"),
        ({"sizes": {"blocks": [2], "largest": 1e9, "longest": 9, "on_black": False}}, "damaged"),
    ],
)
def test_a_damaged_detector_is_refused(tmp_path, change, cause):
    path = rewritten(
        RELEASED / "2-detector.klr",
        tmp_path / "m.klr",
        lambda header: header["detector"].update(change),
    )
    with pytest.raises(ModelError, match=cause):
        Detector.load(path)


def test_a_released_detector_gives_its_recorded_answers():
    found = Detector.load(RELEASED / "2-detector.klr").detect(RELEASED / "sea.png")
    recorded = json.loads((RELEASED / "2-detector.json").read_text("utf-8"))
    np.testing.assert_allclose(found.box[found.accepted], recorded["box"], atol=0.1)
    np.testing.assert_allclose(found.score[found.accepted], recorded["score"], atol=2e-3)
