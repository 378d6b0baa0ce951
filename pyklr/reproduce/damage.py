"""Simulated damage to test chips. It shares no code with the views that a model trains on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from pyklr.chips.crop import centre

DAMAGED_WINDOW = 104  # The crop whose peak, mean power and ground the damage is measured by.
_BODY_WINDOW = 60

Random = np.random.Generator


def body_of(chip: np.ndarray) -> np.ndarray:
    """A mask of the vehicle's bright returns."""
    smooth = ndimage.gaussian_filter(np.sqrt(chip, dtype=float), 2.5)
    body, middle = np.zeros(chip.shape, bool), centre(*chip.shape, _BODY_WINDOW)
    least = max(1.4 * np.percentile(smooth, 60), 0.45 * smooth.max())
    body[middle] = smooth[middle] > least
    return ndimage.binary_dilation(body)


def _replaced(chip: np.ndarray, share: float, random: Random) -> np.ndarray:
    struck = random.random(chip.shape) < share
    return np.where(struck, random.uniform(0, chip.max(), chip.shape), chip)


def _noise(chip: np.ndarray, decibels: float, random: Random) -> np.ndarray:
    power = np.mean(chip**2) / 10 ** (decibels / 10)
    real, imaginary = random.normal(0, np.sqrt(power / 2), (2, *chip.shape))
    return np.hypot(chip + real, imaginary)


def _hidden(chip: np.ndarray, share: float, random: Random) -> np.ndarray:
    body, angle = body_of(chip), random.uniform(0, 2 * np.pi)
    rows, columns = np.nonzero(body)
    along = np.cos(angle) * rows + np.sin(angle) * columns
    covered = np.flatnonzero(body)[np.argsort(along)[: round(share * len(along))]]
    damaged = chip.copy()
    damaged.flat[covered] = random.choice(chip[~body], len(covered))
    return damaged


def _ground(chip: np.ndarray, gain: float, random: Random) -> np.ndarray:
    inside = ndimage.gaussian_filter(body_of(chip).astype(float), 1)
    return chip * (inside + gain * (1 - inside))


def _blur(chip: np.ndarray, sigma: float, random: Random) -> np.ndarray:
    return ndimage.gaussian_filter(chip, sigma)


def _speckle(chip: np.ndarray, looks: float, random: Random) -> np.ndarray:
    return chip * np.sqrt(random.gamma(looks, 1 / looks, chip.shape))


class Kind(NamedTuple):
    """How one chip is damaged, and how tables word the amount."""

    harm: Callable[[np.ndarray, float, Random], np.ndarray]
    wording: str


KINDS = {
    "replaced": Kind(_replaced, "{:g}"),
    "noise": Kind(_noise, "{:g} dB"),
    "hidden": Kind(_hidden, "{:g}"),
    "ground": Kind(_ground, "× {:g}"),
    "blur": Kind(_blur, "σ {:g}"),
    "speckle": Kind(_speckle, "{:g}-look"),
}


class Damage(NamedTuple):
    """One of `KINDS`, and its share, decibels, gain, σ in pixels or number of looks."""

    kind: str
    amount: float

    def __str__(self) -> str:
        return f"{self.kind} {KINDS[self.kind].wording.format(self.amount)}"

    def done_to(self, crops: np.ndarray) -> np.ndarray:
        """Damaged copies of (chips, rows, columns) magnitudes. They are the same on every run."""
        random, harm = np.random.default_rng(0), KINDS[self.kind].harm
        damaged = (harm(crop.astype(float), self.amount, random) for crop in crops)
        return np.fromiter(damaged, (np.float32, crops.shape[1:]), len(crops))
