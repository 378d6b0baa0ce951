import numpy as np
import pytest

from pyklr import Detector, Recognizer
from pyklr.chips.simulate import simulate_chips
from pyklr.detection import boxes as geometry
from tests.scenery import field, named, vehicle_model
from tests.ships import ships


def test_a_vehicle_is_named_beside_a_bright_wall_and_a_neighbour():
    first, second = simulate_chips(1, 2, seed=3)
    image = np.random.default_rng(0).rayleigh(0.04, (200, 260))
    image[40:168, 30:158] = first.image
    image[40:168, 122:174] = second.image[:, 38:90]
    image[:, 58:64] *= 8
    boxes = geometry.around(np.array([[94.0, 104], [148, 104]]), 30)
    assert named(Detector(vehicle_model()).detect(image), boxes) == (["SIM1", "SIM2"], 0)


def test_azimuths_come_with_the_boxes():
    image, boxes, _ = field()
    found = Detector(vehicle_model()).detect(image)
    nearest = geometry.overlaps(boxes[:, None], found.box).argmax(axis=1)
    errors = found.azimuth[nearest] - [chip.azimuth for chip in simulate_chips(2, 3, seed=1)]
    assert np.median(np.abs((errors + 180) % 360 - 180)) < 6


@pytest.mark.parametrize("side", [None, 96], ids=["tight boxes", "windows"])
def test_a_model_of_the_general_features_finds_its_ships(side):
    chips, labels = ships(12, side=side)
    recognizer = Recognizer().fit(chips, labels)
    image, boxes = np.random.default_rng(0).rayleigh(size=(400, 700)), []
    new, truth = ships(2, seed=1, side=side)
    for number, chip in enumerate(new):
        top, left = 50 + number // 4 * 180, 40 + number % 4 * 160
        image[top:, left:][: len(chip), : chip.shape[1]] = chip
        boxes.append([left, top, left + chip.shape[1], top + len(chip)])
    given, false_alarms = named(Detector(recognizer).detect(image), np.array(boxes, float))
    assert np.sum(given == truth) >= 6
    assert false_alarms == 0
