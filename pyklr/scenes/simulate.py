"""A simulated scene, for trying pyklr without data. No claim of accuracy can rest on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyklr.chips.chip import Chip
from pyklr.chips.simulate import GROUND

_PLOT = 160  # Each vehicle or tree has a square of this side to itself.
_VEHICLE_SIDE = 36


class Simulated(NamedTuple):
    """Float32 magnitudes at 0.2 m with the shadows upward, and a box and a label a vehicle."""

    image: np.ndarray
    boxes: np.ndarray
    labels: list[str]


def simulate_scene(
    vehicles: Sequence[Chip], shape: tuple[int, int] = (800, 1280), seed: int = 0
) -> Simulated:
    """Simulated chips, as many as there is room for, among trees on fields with a road."""
    random = np.random.default_rng(seed)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    speckle = random.rayleigh(GROUND, shape).astype(np.float32)
    image = speckle.copy()
    plots = _PLOT * np.argwhere(np.ones([length // _PLOT for length in shape]))
    plots = random.permutation(plots) + _PLOT // 2 + random.integers(-12, 13, plots.shape)
    boxes, labels = [], []
    for chip, (row, column) in zip(vehicles, plots, strict=False):
        top, left = row - len(chip.image) // 2, column - chip.image.shape[1] // 2
        image[top:, left:][: len(chip.image), : chip.image.shape[1]] = chip.image
        boxes.append(np.array([column, row] * 2) + np.array([-1, -1, 1, 1]) * _VEHICLE_SIDE / 2)
        labels.append(str(chip.label))
    for row, column in plots[len(boxes) :: 2]:
        radius = random.uniform(10, 26)
        across = (columns - column) ** 2
        image[across + ((rows - row + 1.4 * radius) / 1.6) ** 2 < radius**2] *= 0.25
        crown = across + (rows - row) ** 2 < radius**2
        image[crown] = speckle[crown] * random.uniform(2, 3.5)
    image[(rows - 2 * _PLOT - 12 * np.sin(columns / 170)) ** 2 < 100] *= 0.45
    image *= (1 + 0.25 * np.sin(rows / 130 + np.cos(columns / 210))).astype(np.float32)
    return Simulated(image, np.reshape(boxes, (-1, 4)), labels)
