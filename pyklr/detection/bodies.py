"""The bright body around a peak: where it lies, and which pixels around it are its own.

It is found on a thumbnail, in which a usual target is 16 pixels long.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyklr.detection.search import on_ground, quantile_of_each
from pyklr.features.sampling import bell, blur, grid

THUMBNAIL, TARGET, REACH = 56, 16, 20  # No body reaches farther from its peak.
_INNER = 44  # what a vehicle's crop covers of the thumbnail

_AXIS = grid(THUMBNAIL)
_PLACES = np.stack([*np.meshgrid(_AXIS, _AXIS), np.ones((THUMBNAIL,) * 2, "f4")], -1).reshape(-1, 3)
_SMOOTH = blur(_AXIS, _AXIS, 1.2)
_WITHIN_REACH = np.hypot(_AXIS[:, None], _AXIS) < REACH
_REACHED = slice(THUMBNAIL // 2 - REACH, THUMBNAIL // 2 + REACH)
_SEED = slice(THUMBNAIL // 2 - 2, THUMBNAIL // 2 + 2)
_GROUND = slice((THUMBNAIL - _INNER) // 2, (THUMBNAIL + _INNER) // 2, 2)
_IN_ONE_PLANE = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])

# The first is a multiple of the ground's root magnitude, and the second a share of the peak's.
_LEAST_PEAK, _MOST_OF_PEAK = 1.25, 0.9
_MOST_FLAT = 0.25  # A body with more of its pixels at one value is a saturated area.
_SHORTEST_SHADOW, _LONGEST_SHADOW = 10, 16
_ENLARGE = blur(grid(2 * _INNER, 0.5), grid(_INNER), 0.72)
_TINY = np.float32(1e-20)
_GRAIN = 1.1  # The speckle of new ground is blurred by this many pixels, as that of MSTAR is.


class Outline(NamedTuple):
    """A body is brighter than both these, and its parts may be twice `link` pixels apart."""

    over_ground: float
    of_peak: float
    link: int


SOLID, SCATTERED = Outline(1.4, 0.35, 1), Outline(1.15, 0.15, 2)


class Bodies(NamedTuple):
    """One entry a thumbnail. Positions are x and y, in its pixels from its middle."""

    mask: np.ndarray
    smooth: np.ndarray
    ground: np.ndarray
    contrast: np.ndarray  # the peak over the ground
    is_target_like: np.ndarray

    @classmethod
    def of(cls, roots: np.ndarray, outline: Outline) -> Self:
        """From root magnitudes with NaN for missing ones. A border of zeros is no ground."""
        from scipy import ndimage

        near = roots[:, _GROUND, _GROUND]
        lit = on_ground(roots, quantile_of_each(np.where(near > 0, near, np.nan), 0.5))
        smooth = _SMOOTH @ lit @ _SMOOTH.T
        ground = quantile_of_each(np.where(near > 0, smooth[:, _GROUND, _GROUND], np.nan), 0.5)
        seeds = smooth[:, _SEED, _SEED].reshape(len(roots), -1)
        peak, (row, column) = (
            seeds.max(axis=1),
            np.add(np.divmod(seeds.argmax(axis=1), 4), _SEED.start),
        )
        least = np.clip(outline.over_ground * ground, outline.of_peak * peak, _MOST_OF_PEAK * peak)
        is_bright = (smooth >= least[:, None, None]) & _WITHIN_REACH
        linked = is_bright
        for _ in range(outline.link):
            linked = _grown(linked)
        parts, used = np.zeros(linked.shape, np.int32), (slice(None), _REACHED, _REACHED)
        parts[used] = ndimage.label(linked[used], _IN_ONE_PLANE)[0]
        mask = is_bright & (parts == parts[np.arange(len(roots)), row, column][:, None, None])
        top = np.where(mask, lit, 0).max(axis=(1, 2), keepdims=True)
        is_sound = _areas(mask & (lit >= (1 - 1e-5) * top)) < np.maximum(
            _MOST_FLAT * _areas(mask), 2
        )
        contrast = peak / np.maximum(ground, 1e-6 * peak + _TINY)
        return cls(mask, smooth, ground, contrast, is_sound & (contrast > _LEAST_PEAK))

    def take(self, rows: np.ndarray) -> "Bodies":
        return Bodies(*(part[rows] for part in self))

    def shifts(self) -> np.ndarray:
        """To each body's centroid, in whole pixels, as far as its crop stays in the thumbnail."""
        moments = self.mask.reshape(len(self.mask), -1).astype(np.float32) @ _PLACES  # exact sums
        centroids = moments[:, :2] / moments[:, 2:]
        return np.rint(centroids).clip(-_GROUND.start, _GROUND.start).astype(np.intp)

    def boxes(self) -> np.ndarray:
        profiles = np.stack([self.mask.any(axis=1), self.mask.any(axis=2)], axis=1)
        edges = profiles.argmax(axis=2), THUMBNAIL - profiles[..., ::-1].argmax(axis=2)
        return np.hstack(edges) - THUMBNAIL / 2

    def with_shadows(self, turns: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each vehicle's upright crop is its own, from 0 to 1, and how dark its shadow is.

        The second is the mean share by which the ground just behind the body falls short.
        """
        left, top = (self.shifts() + _GROUND.start).T
        body, levels = (
            np.rot90(
                sliding_window_view(each, (_INNER, _INNER), (1, 2))[np.arange(len(top)), top, left],
                turns,
                (1, 2),
            )
            for each in (self.mask, self.smooth)
        )
        levels = levels / np.maximum(self.ground, _TINY)[:, None, None]
        near = _grown(body)
        just_behind = _drawn_up(body, _SHORTEST_SHADOW) & ~near
        darkness = (np.maximum(1 - levels, 0) * just_behind).sum(axis=(1, 2))
        body = _grown(near, corners=False)
        own = body | (_drawn_up(body, _LONGEST_SHADOW) & (levels < SOLID.over_ground))
        feathered = _ENLARGE @ own.astype(np.float32) @ _ENLARGE.T
        return feathered, darkness / np.maximum(_areas(just_behind), 1)


@cache
def new_grounds() -> np.ndarray:
    """Two crops of simulated speckle, as root magnitudes with a mean of 1."""
    axis = grid(2 * _INNER)
    weights = bell(axis[:, None] - grid(2 * _INNER + 12), _GRAIN)
    noise = np.random.default_rng(0).standard_normal((2, 2, *[weights.shape[1]] * 2), np.float32)
    roots = np.sqrt(np.hypot(*(weights @ noise @ weights.T)))
    return roots / roots.mean(axis=(1, 2), keepdims=True)


def _areas(masks: np.ndarray) -> np.ndarray:
    """Summing bits by the word is many times quicker than by the pixel."""
    return np.bitwise_count(
        np.ascontiguousarray(masks).reshape(len(masks), -1).view(np.uint64)
    ).sum(axis=1)


def _drawn_up(mask: np.ndarray, rows: int) -> np.ndarray:
    """With so many rows above each of its pixels."""
    drawn, done = mask.copy(), 0
    while step := min(done + 1, rows - done):
        drawn[:, :-step] |= drawn[:, step:]
        done += step
    return drawn


def _grown(mask: np.ndarray, corners: bool = True) -> np.ndarray:
    """By one pixel on every side."""
    tall = mask.copy()
    tall[:, 1:] |= mask[:, :-1]
    tall[:, :-1] |= mask[:, 1:]
    grown, source = tall.copy(), tall if corners else mask
    grown[:, :, 1:] |= source[:, :, :-1]
    grown[:, :, :-1] |= source[:, :, 1:]
    return grown
