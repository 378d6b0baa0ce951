"""The changes that make a view. Each takes crops, their anatomy and a source of chance."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyklr.backends.native import Native, available
from pyklr.backends.portable import Backend
from pyklr.features.registration import WINDOW
from pyklr.features.views.anatomy import AXIS, MARGIN, Anatomy

_AREA, _BANK = WINDOW**2, 2**16
_MIDDLE = (WINDOW - 1) / 2
_DEPRESSION = np.radians(17)  # Training chips are taken to have been seen from about here.
_SHADOW_REACH = 1.4  # Beyond this many standard deviations of the body, only shadow lies.
_LAYOVER = 3  # These pixels beyond the far edge still hold the top of the vehicle.

# What lies outside the crop is taken from its margins, which are ground.
_OUTSIDE = np.arange(-WINDOW, 2 * WINDOW)
_IS_INSIDE, _IN_MARGIN = (_OUTSIDE >= 0) & (_OUTSIDE < WINDOW), -_OUTSIDE % MARGIN
_ROWS = np.where(_IS_INSIDE, _OUTSIDE, WINDOW - 1 - _IN_MARGIN) * WINDOW
_COLUMNS = np.where(_OUTSIDE < 0, _IN_MARGIN, _ROWS // WINDOW)


class Chance:
    """Hands out the columns of uniform `draws`, which have a row for each view."""

    COLUMNS = 6

    def __init__(self, draws: np.ndarray) -> None:
        self._columns = iter(draws.T.astype(np.float32))

    def between(self, low: float, high: float) -> np.ndarray:
        return low + (high - low) * next(self._columns)

    def field(self, name: str) -> np.ndarray:
        """An image for each view, of "normal" or "uniform" values or of "places" in the ground."""
        starts = self.between(0, _BANK - _AREA).astype(np.intp)
        return _banks()[name][starts].reshape(-1, WINDOW, WINDOW)


Change = Callable[[Anatomy, Chance], np.ndarray]


def unchanged(chips: Anatomy, chance: Chance) -> np.ndarray:
    return chips.pixels


def glinting(chips: Anatomy, chance: Chance) -> np.ndarray:
    """A side that faces the radar squarely flashes, and outshines the rest of the vehicle."""
    lit = _sloped(chips, chance.between(-0.12, 0))
    level = _each(1.5 * chips.ground.mean(axis=1)) + np.float32(1e-4)
    return lit * np.maximum(lit / level, 1) ** _each(chance.between(0, 0.6))


def shaded(chips: Anatomy, chance: Chance) -> np.ndarray:
    """With the ground to one side in the shadow of trees."""
    angle = _each(chance.between(0, 2 * np.pi))
    beyond = np.cos(angle) * AXIS[:, None] + (np.sin(angle) * AXIS - _each(chance.between(0, 25)))
    darkness = (beyond / 4).clip(0, 1) * _each(chance.between(0.5, 0.9))
    return chips.pixels * (1 - darkness * (1 - chips.body))


def noisy(chips: Anatomy, chance: Chance) -> np.ndarray:
    """With the receiver's complex noise."""
    power = np.square(chips.pixels).mean(axis=(1, 2)) / 10 ** (chance.between(-4, 4) / 10)
    size = _each(np.sqrt(power / 2))
    real, imaginary = chips.pixels + size * chance.field("normal"), size * chance.field("normal")
    return np.sqrt(real * real + imaginary * imaginary)


def corrupted(chips: Anatomy, chance: Chance) -> np.ndarray:
    """With some pixels at any value, as interference leaves them."""
    struck = chance.field("uniform") < _each(chance.between(0.02, 0.17))
    return np.where(struck, chance.field("uniform"), chips.pixels)


def hidden(chips: Anatomy, chance: Chance) -> np.ndarray:
    """With ground in place of one side of the vehicle."""
    angle = chance.between(0, 2 * np.pi)
    cos, sin = way = np.array([np.cos(angle), np.sin(angle)])
    deviation = np.sqrt(np.abs(np.einsum("im,mij,jm->m", way, chips.spread, way)))
    edge = cos * chips.row + sin * chips.column - deviation * chance.between(0.15, 1.3)
    covered = _each(cos) * AXIS[:, None] < _each(edge) - _each(sin) * AXIS
    ground = _gathered(chips.ground, chance.field("places"))
    return np.where(covered & (chips.body > 0.4), ground, chips.pixels)


def steeper(chips: Anatomy, chance: Chance) -> np.ndarray:
    """From higher up: a shorter shadow and range scale, more of the top, and brighter ground."""
    depression = _DEPRESSION + np.radians(5 + 26 * chance.between(0, 1) ** 1.5)
    shortening = np.sin(depression) / np.sin(_DEPRESSION)
    scale = (np.cos(_DEPRESSION) / np.cos(depression)) ** chance.between(0, 1)
    pixels = _sloped(chips, chance.between(0, 0.05))
    gain = _each(shortening ** chance.between(-0.1, 0.6))
    pixels *= gain + (1 - gain) * chips.body
    rows = _each(chips.row) + (AXIS[:, None] - _each(chips.row)) * _each(scale)
    beyond = np.maximum(chips.far_edge[:, None] - _LAYOVER - rows, 0)
    return _sampled(pixels, rows - beyond * _each(np.maximum(shortening / scale - 1, 0)), AXIS)


def posed(
    pixels: np.ndarray, chips: Anatomy, turns: np.ndarray, stretches: np.ndarray
) -> np.ndarray:
    """The vehicle turned by some radians and scaled in range. Its shadow still falls upward."""
    cos, sin = _each(np.cos(turns)), _each(np.sin(turns))
    down = (AXIS[:, None] - _each(chips.row)) * _each(stretches)
    across = AXIS - _each(chips.column)
    on_body = np.maximum(down, -_SHADOW_REACH * np.sqrt(_each(np.abs(chips.spread[:, 0, 0]))))
    rows = _each(chips.row) + down + (cos - 1) * on_body - sin * across
    return _sampled(pixels, rows, _each(chips.column) + sin * on_body + cos * across)


def _sloped(chips: Anatomy, slope: np.ndarray) -> np.ndarray:
    """With the body brighter by this share for each pixel away from the radar."""
    away = (_each(chips.row) - AXIS[:, None]).clip(-15, 15)
    return chips.pixels * (1 + chips.body * np.expm1(_each(slope) * away))


def nearest(
    pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray, *places: np.ndarray
) -> np.ndarray:
    """The nearest pixels. Interpolation would smooth the speckle, and so mark the view as made.

    The two `places` are those of the rows and the columns, from a crop before to a crop after.
    """
    kernels = Native() if available() else Backend()  # The two agree to the bit.
    return kernels.warp(pixels, rows, columns, WINDOW + _MIDDLE + 0.5, (places[0], places[1]))


def _sampled(pixels: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return nearest(pixels, rows, columns, _ROWS, _COLUMNS)


def _gathered(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each chip's values at its own flat places."""
    return values.take(places + np.arange(0, values.size, values[0].size)[:, None, None])


def _each(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)[:, None, None]


@cache
def _banks() -> dict[str, np.ndarray]:
    """Random images are stretches of these, which is far quicker than drawing each."""
    random = np.random.default_rng(0)
    banks: dict[str, np.ndarray] = {
        "normal": random.standard_normal(_BANK, np.float32),
        "uniform": random.random(_BANK, np.float32),
        "places": random.integers(2 * MARGIN * WINDOW, size=_BANK),
    }
    return {name: sliding_window_view(bank, _AREA) for name, bank in banks.items()}
