"""Recognize what your own detector finds, batch by batch. The scenes here are simulated."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.ndimage import uniform_filter

from pyklr import Recognizer
from pyklr.chips.simulate import simulate_chips

BATCH = 256


def detect(scene: np.ndarray, size: int) -> np.ndarray:
    """Stands for your detector: it cuts a chip around the brightest patch, only roughly centred."""
    brightness = uniform_filter(scene, 21)
    row, column = np.unravel_index(brightness.argmax(), scene.shape)
    top, left = np.clip([row - size // 2, column - size // 2], 0, np.subtract(scene.shape, size))
    return scene[top : top + size, left : left + size]


def detections(size: int) -> Iterator[tuple[str | None, np.ndarray]]:
    """What is really there, and the detector's chip. The last scenes hold only speckle."""
    for vehicle in simulate_chips(n_per_class=20, n_classes=3, size=160, seed=1):
        yield vehicle.label, detect(vehicle.image, size)
    for scene in np.random.default_rng(0).rayleigh(size=(20, 160, 160)):
        yield None, detect(scene, size)


training = simulate_chips(n_per_class=90, n_classes=3)
recognizer = Recognizer().fit(training)

stream, right = detections(recognizer.window), []
while batch := list(islice(stream, BATCH)):
    truths, chips = zip(*batch, strict=True)
    out = recognizer.recognize(chips)
    for truth, label, accepted in zip(truths, out.label, out.accepted, strict=True):
        right.append(truth == (label if accepted else None))
print(f"Right on simulated chips: {np.mean(right):.0%}")
