"""Simulated chips, for trying pyklr without data. No claim of accuracy can rest on them.

A vehicle is a box that casts a shadow on speckled ground, with scattering centres that each
shine over a range of aspects. All vehicles share some centres, and no two chips are alike.
"""

from typing import NamedTuple

import numpy as np

from pyklr.chips.chip import Chip

_SHARED_CENTRES, _OWN_CENTRES = 8, 14
GROUND, _SHADOW, _HULL = 0.04, 0.01, 0.09  # Speckle amplitudes, about those of MSTAR.
_SPACING = (0.2, 0.2)
_RESOLUTION = 1.1  # The standard deviation of a point's image, in pixels.


class _Vehicle(NamedTuple):
    half_size: np.ndarray  # Along and across, in pixels.
    height: float
    centres: np.ndarray  # (centres, 2): along and across.
    strength: np.ndarray
    facing: np.ndarray  # The aspect at which each centre is brightest, in radians.
    focus: np.ndarray  # How quickly it fades away from there.


def simulate_chips(
    n_per_class: int, n_classes: int = 5, size: int = 128, seed: int = 0, depression: float = 17.0
) -> list[Chip]:
    """Chips of the classes SIM1, SIM2, ..., class by class, at aspects all round.

    The vehicles are the same for every seed: it moves only their aspects and the speckle.
    """
    chips = []
    for number in range(1, n_classes + 1):
        vehicle = _build_vehicle(number)
        rng = np.random.default_rng([seed, number])
        for step in range(n_per_class):
            azimuth = round(360 * (step + rng.random()) / n_per_class, 4) % 360
            image = _render(vehicle, np.radians(azimuth), np.radians(depression), size, rng)
            angles = azimuth, float(depression)
            chips.append(Chip(image, f"SIM{number}", f"S{number}", *angles, 1, _SPACING))
    return chips


def _build_vehicle(number: int) -> _Vehicle:
    rng = np.random.default_rng(number)
    draws = np.vstack(
        [np.random.default_rng(0).random((_SHARED_CENTRES, 5)), rng.random((_OWN_CENTRES, 5))]
    )
    half_size = rng.uniform([13, 6], [20, 9])
    return _Vehicle(
        half_size,
        height=rng.uniform(6, 11),
        centres=(2 * draws[:, :2] - 1) * half_size,
        strength=0.3 + 1.2 * draws[:, 2] ** 2,
        facing=2 * np.pi * draws[:, 3],
        focus=0.1 + 1.4 * draws[:, 4],
    )


def _render(
    vehicle: _Vehicle, aspect: float, depression: float, size: int, rng: np.random.Generator
) -> np.ndarray:
    axis = np.arange(size, dtype=np.float32) - (size - 1) / 2
    # Where the vehicle's two axes point, in rows and columns. The slant range shortens the rows.
    axes = np.array([[-np.cos(aspect), np.sin(aspect)], [np.sin(aspect), np.cos(aspect)]])
    axes[:, 0] *= np.cos(depression)
    rows, columns = axis[:, None], axis[None, :]
    to_hull = (np.linalg.inv(axes) / vehicle.half_size).T.astype(np.float32)
    along, across = (np.abs(a * rows + b * columns) for a, b in to_hull)
    hull = (along < 1) & (across < 1)

    # The radar looks from below, so a pixel is dark if the hull is within reach under it.
    reach = int(vehicle.height / max(np.tan(depression), 0.05))
    beneath = hull.cumsum(axis=0)
    shadow = beneath[np.minimum(np.arange(size) + reach, size - 1)] > beneath
    level = np.where(hull, _HULL, np.where(shadow, _SHADOW, GROUND)).astype(np.float32)
    field = rng.standard_normal((size, 2 * size), np.float32).view(np.complex64) * level

    count = len(vehicle.strength)
    returns = vehicle.strength * np.exp(vehicle.focus * (np.cos(aspect - vehicle.facing) - 1))
    returns = returns * rng.lognormal(0, 0.3, count) * np.exp(2j * np.pi * rng.random(count))
    places = vehicle.centres @ axes + rng.normal(0, 0.4, (count, 2))
    down, right = np.exp(-0.5 * ((axis - places.T[:, :, None]) / _RESOLUTION) ** 2)
    return np.abs(field + (down.T * returns) @ right).astype(np.float32)
