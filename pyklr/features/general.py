"""Features for targets of any size, heading and number of bands, with or without a shadow.

The crop is brought to a canvas of one size, so that all later steps are the same for every sensor.
docs/features.md gives the steps. Changing any number needs a new `version`.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.chips.limits import CHIP_SIDE, MOST_BANDS, SMALLEST_SIDE
from pyklr.errors import PyklrError
from pyklr.features import registration
from pyklr.features.base import Recipe, unit_rows
from pyklr.features.edges import Edges
from pyklr.features.sampling import MovingBlur, Pool, blur, grid, tents

CANVAS, PATCH = registration.WINDOW, 72
_TARGET, _FULL_TARGET = 32, 48  # on the canvas, where it has room to move and where it has none
_LEAST_CONTRAST = 1e-4  # A band that departs less from its ground holds only rounding.

# The patch at two scales. Fine edges are pooled widely, since single scatterers wander.
_FINE_BLUR, _COARSE_BLUR = 0.6, 1.5
_FINE = MovingBlur(PATCH, 1, CANVAS, _FINE_BLUR)
_COARSE = MovingBlur(PATCH // 2, 2, CANVAS, _COARSE_BLUR)
_FINE_CELLS = blur(grid(5, 14), grid(PATCH - 2), 7)
_COARSE_CELLS = blur(grid(8, 8.5), grid(PATCH // 2 - 2, 2), 3.4)
_BRIGHTNESS_CELLS = blur(grid(8, 9), grid(PATCH // 2, 2), 4)
_FINE_EDGES = Edges(Pool(_FINE_CELLS, _FINE_CELLS), 0.7)
_COARSE_EDGES = Edges(Pool(_COARSE_CELLS, _COARSE_CELLS), 0.55)
_BRIGHTNESS = Pool(_BRIGHTNESS_CELLS, _BRIGHTNESS_CELLS)
_LEVELS = 2  # features a band: its contrast, and its strength beside the other bands

# The weights of fine edges, coarse edges, brightness, contrast and strength.
_FOR_BOXES, _FOR_WINDOWS = (1, 0.5, 0.15, 0.8, 4.5), (0.4, 1, 0.45, 0.2, 4.5)
# Bare speckle has the edges of a faint target. But it is no more bright than dark, and has no high
# peak. One last feature rises as both measures go from their first value to their second.
_SKEWS, _EMPTINESS = (0.1, -0.15), 2
_PEAKS = 2 * np.pi * _COARSE_BLUR**2 * np.array([0.4, 0.3], np.float32)  # with the blur's gain


class GeneralRecipe(Recipe):
    """Edge directions at two scales, and brightness, in each band. The row has unit length.

    Parameters
    ----------
    window, bands : the shape of its crops
    scale : the crop's pixels to one of the canvas, down and across
    boxes : whether each chip is a box around its target, whose size the padding then shows
    follows : whether the patch moves to the target, or stays in the middle
    shadows : whether shadows fall upward, so that training views must not turn far
    """

    name = "general"
    size = 10
    version = 1
    gamma = 4.5
    lam = 0.05
    # Copies of one picture in different boxes lie this far apart, and reach each other in steps.
    copy_distance, copies_form_chains = 0.15, True
    least_kept = 0.95
    has_views = True
    most_compact_gamma = 1.8  # Its views lie far apart.
    block = 16

    def __init__(
        self,
        size: int = 10,
        window: int = CANVAS,
        bands: int = 1,
        scale: Sequence[float] = (1, 1),
        boxes: bool = False,
        follows: bool = True,
        shadows: bool = False,
    ) -> None:
        if not (
            window in range(SMALLEST_SIDE, CHIP_SIDE + 1)
            and bands in range(1, MOST_BANDS + 1)
            and all(0 < step < CHIP_SIDE for step in scale)
        ):
            raise PyklrError("the general features cannot have this window, scale or bands")
        down, across = map(float, scale)
        self.window, self.bands, self.scale = int(window), int(bands), (down, across)
        self.boxes, self.follows, self.shadows = bool(boxes), bool(follows), bool(shadows)
        a_band = _FINE_EDGES.count + _COARSE_EDGES.count + _BRIGHTNESS.count + _LEVELS
        self.n_features = self.bands * a_band + 1
        self.target_side = max(round(max(self.scale) * (_TARGET if follows else _FULL_TARGET)), 8)
        self._weights = (*(_FOR_BOXES if boxes else _FOR_WINDOWS), _EMPTINESS)
        self._to_canvas = Pool(*(tents(CANVAS, step, self.window) for step in self.scale))

    def settings(self) -> dict[str, Any]:
        names = "window", "bands", "scale", "boxes", "follows", "shadows"
        return {name: getattr(self, name) for name in names}

    def within(self, window: int) -> Self:
        if window >= self.window:
            return self
        scale = [step * window / self.window for step in self.scale]
        return type(self)(self.size, window, self.bands, scale, self.boxes, False, self.shadows)

    def describe(self) -> dict[str, Any]:
        return {"bands": self.bands, "scale": self.scale, "size_counts": self.boxes}

    def show_no_target(self, features: np.ndarray) -> np.ndarray:
        return features[:, -1] > 0

    def canvases(self, pixels: np.ndarray) -> np.ndarray:
        """Root magnitudes of (m, bands, CANVAS, CANVAS), from finite float32 crops."""
        roots = np.sqrt(pixels.clip(0, np.inf))
        return self._to_canvas.means(roots).reshape(len(pixels), self.bands, CANVAS, CANVAS)

    def on_canvas(self) -> "GeneralRecipe":
        """The recipe that makes the same features of a squared canvas as this does of its crop."""
        return GeneralRecipe(bands=self.bands, boxes=self.boxes, follows=self.follows)

    def _parts(self) -> Parts:
        return {
            **registration.PARTS,
            **self._to_canvas.parts("canvas"),
            **_FINE.parts("fine"),
            **_COARSE.parts("coarse"),
            **_FINE_EDGES.parts("fine_edges"),
            **_COARSE_EDGES.parts("coarse_edges"),
            **_BRIGHTNESS.parts("brightness_cells"),
            "follows": self.follows,
            "least_contrast": _LEAST_CONTRAST,
            "skews": np.array(_SKEWS),
            "peaks": _PEAKS,
            "weights": np.array(self._weights),
        }

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        count, roots = len(pixels), self.canvases(pixels)
        row, column = np.repeat(self._anchors(roots), self.bands, axis=1)
        # A second root lets faint wings and hulls count beside their glints.
        images = np.sqrt(roots).reshape(count, self.bands, -1)
        middle = images.shape[2] // 2
        ground = np.partition(images, middle)[..., middle]
        peak, mean = images.max(axis=2), images.mean(axis=2)
        is_lit = np.maximum(peak - ground, ground - images.min(axis=2)) > _LEAST_CONTRAST * peak
        images = (images - ground[..., None]) / np.where(is_lit, mean, np.inf)[..., None]
        images = images.reshape(-1, CANVAS, CANVAS)
        fine, coarse = (at.around(row) @ images @ at.around(column).mT for at in (_FINE, _COARSE))
        shapes = _FINE_EDGES.of(fine), _COARSE_EDGES.of(coarse), _BRIGHTNESS.means(coarse)
        parts = [unit_rows(part.reshape(count, -1)) for part in shapes]
        parts += [_over(ground, peak), _over(mean, mean.max(axis=1, keepdims=True)) - 1]
        parts.append(_emptiness(coarse.reshape(count, -1)))
        rows = np.hstack([w * part for w, part in zip(self._weights, parts, strict=True)])
        return unit_rows(rows * is_lit.any(axis=1, keepdims=True))

    def _anchors(self, roots: np.ndarray) -> np.ndarray:
        """Rows and columns. At each pixel, the band that stands out most speaks for all."""
        if not self.follows:
            return np.zeros((2, len(roots)), np.float32)
        brightest = _over(roots, roots.mean(axis=(2, 3), keepdims=True)).max(axis=1)
        return np.array(registration.locate(brightest)[:2])


def _emptiness(patches: np.ndarray) -> np.ndarray:
    cubes = patches * patches * patches
    skews = _over(cubes.sum(axis=1, keepdims=True), np.abs(cubes).sum(axis=1, keepdims=True))
    return _ramp(skews, *_SKEWS) * _ramp(patches.max(axis=1, keepdims=True), *_PEAKS)


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return ((values - start) / (end - start)).clip(0, 1)


def _over(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return values / np.where(levels > 0, levels, 1)
