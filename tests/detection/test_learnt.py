import numpy as np
import pytest

from pyklr import Detector, PyklrError, SceneError
from pyklr.detection import measures
from pyklr.scenes.marks import marked_in_memory
from pyklr.scoring.scene_evaluation import evaluate_scenes
from tests.scenery import named, sea, ship_detector, vehicle_model


def seas(seeds, **settings):
    return [*zip(*(sea(seed, **settings) for seed in seeds), strict=True)]


def test_boxes_fit_and_the_figures_of_the_fit_hold_on_new_scenes():
    figures = evaluate_scenes(ship_detector(), marked_in_memory(*seas(range(50, 60)))).summary()
    assert figures["ap50"] > 0.9
    assert figures["found_and_named"] > 0.9
    assert abs(figures["found"] - ship_detector().describe()["expected_found"]) < 0.1
    assert figures["false_alarms_per_km2"] == pytest.approx(figures["n_false_alarms"] / 120)


def test_one_large_scene_with_bands_is_enough_and_threads_do_not_matter():
    def with_bands(image):
        return np.stack([np.random.default_rng(0).rayleigh(10, image.shape), image])

    image, boxes, _ = sea(0, (500, 700), 14)
    first, second = (Detector(n_jobs=n).fit([with_bands(image)], [boxes]) for n in (1, 2))
    assert first.fingerprint == second.fingerprint
    image, boxes, _ = sea(100)
    assert named(first.detect(with_bands(image)), boxes, measures.by_overlap) == (["target"] * 4, 0)


def test_the_threshold_follows_the_stated_rate():
    """Half the ships are left unmarked, so that false alarms cannot be told from targets."""
    images, boxes, _ = seas(range(6))
    facts = [
        Detector(false_alarms=rate).fit(images, [each[:2] for each in boxes], spacing=10).describe()
        for rate in (0.03, 1)
    ]
    assert facts[0]["expected_false_alarms"] <= 0.03 < facts[1]["expected_false_alarms"] <= 1
    assert facts[0]["threshold"] > facts[1]["threshold"]
    assert facts[0]["false_alarm_unit"] == "km²"


def test_marks_that_cannot_teach():
    images, boxes, _ = seas(range(2))
    with pytest.raises(SceneError, match="needs 5 marked targets, and there are 4"):
        Detector().fit(images, [boxes[0], []])
    with pytest.raises(SceneError, match="x runs across"):
        Detector().fit(np.random.default_rng(0).rayleigh(size=(4, 300, 400)), seas(range(4))[1])
    with pytest.raises(PyklrError, match="needs no fit"):
        Detector(vehicle_model()).fit(images, boxes)
