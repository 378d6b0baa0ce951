"""What every kind of search shares: the walk over a scene, and the way back to its own pixels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.chips.convention import Convention
from pyklr.chips.spacing import Spacing, describe_spacing
from pyklr.detection.found import Detections
from pyklr.errors import SceneError
from pyklr.runtime.threads import resolve_jobs
from pyklr.scenes.scene import Scene
from pyklr.scenes.tiles import Frame, Layout, Tile

_FEWEST_PIXELS = 4  # across a target, in the scene's own pixels
_TILES = (512, 2048)
_FINEST = 64  # times the model's spacing


class Search(ABC):
    """Finds a model's targets. It works in the model's pixels, and on the scene's own axes."""

    classes: np.ndarray
    bands: int
    convention: Convention
    threshold: float  # the least score that is accepted
    target_side: float  # of the largest targets
    layout: Layout
    kernels: Backend

    @abstractmethod
    def spacing_for(self, convention: Convention) -> Spacing | None:
        """The model's spacing, on the axes of a scene that is read so."""

    @abstractmethod
    def look(self, tile: Tile) -> Detections:
        """The candidates that begin in the tile's core."""

    @abstractmethod
    def thin(self, found: Detections) -> Detections:
        """One candidate for each target, the likeliest first."""

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...

    def run(
        self,
        scene: Scene,
        n_jobs: int | None,
        tile: int | None = None,
        advance: Callable[[float], object] | None = None,
    ) -> Detections:
        spacing = self.spacing_for(scene.convention)
        frame = framed(scene, spacing, self.bands, self.target_side, self.kernels)
        layout = self.layout._replace(side=tile or self._tile_for(frame, n_jobs))
        found = self.thin(Detections.join(frame.map(self.look, layout, n_jobs, advance)))
        box = (found.box * frame.scale).clip(0, scene.shape[::-1] * 2).round(2)
        return replace(found, box=box)[(box[:, 2:] > box[:, :2]).all(axis=1)]

    def _tile_for(self, frame: Frame, n_jobs: int | None) -> int:
        """A file's tiles are bounded by memory. In an array, each thread gets a few large ones."""
        side, margin, _ = self.layout
        if frame.scene.strip_rows:
            return side
        even = math.isqrt(math.prod(frame.shape) // (8 * resolve_jobs(n_jobs)))
        return min(max(even, 8 * margin, _TILES[0]), max(side, _TILES[1]))


def framed(
    scene: Scene, spacing: Spacing | None, bands: int, target_side: float, kernels: Backend
) -> Frame:
    """The scene at a model's spacing, unless the model could find nothing in it."""
    if scene.bands != bands:
        count = f"{scene.bands} band{'s' * (scene.bands > 1)}"
        raise SceneError(f"{scene.name}: the scene has {count}, but the model takes {bands}")
    frame = Frame(scene, spacing, kernels)
    is_coarse = frame.steps.min() < min(_FEWEST_PIXELS / target_side, 0.5)
    if spacing and scene.spacing and (is_coarse or frame.steps.max() > _FINEST):
        raise SceneError(
            f"{scene.name}: its pixels of {describe_spacing(scene.spacing)} are too "
            f"{'coarse' if is_coarse else 'fine'} for a model of {describe_spacing(spacing)}: "
            "check both spacings"
        )
    return frame


def cut_crops(tile: Tile, middles: np.ndarray, side: int, kernels: Backend) -> np.ndarray:
    """Crops for a recognizer around places of the tile, with the shadows upward."""
    corners = np.floor(middles - side / 2)
    squares = np.hstack([corners, corners + side])
    bands = [kernels.patches(band, squares, (side, side), False) for band in tile.pixels]
    for crops in bands:
        np.maximum(crops, 0, out=crops)
        if (has_gaps := np.isnan(crops.max(axis=(1, 2)))).any():
            crops[has_gaps] = on_ground(crops[has_gaps], quantile_of_each(crops[has_gaps], 0.5))
    return np.rot90(np.stack(bands, axis=1) if bands[1:] else bands[0], tile.turns, (-2, -1))


def without_zeros(values: np.ndarray) -> np.ndarray:
    """In place, with zeros missing. A border that has no tag is no ground."""
    if not values.all():
        values[values == 0] = np.nan
    return values


def on_ground(patches: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Each patch, in place, with its level of ground where it has no pixels."""
    np.copyto(patches, ground.reshape(-1, *[1] * (patches.ndim - 1)), where=np.isnan(patches))
    return patches


def quantile_of_each(patches: np.ndarray, share: float) -> np.ndarray:
    """Among the pixels that are there. It is zero for a patch that has none."""
    ranked = np.sort(patches.reshape(len(patches), -1))
    ranks = (share * (~np.isnan(ranked)).sum(axis=1)).astype(np.intp)
    return np.nan_to_num(ranked[np.arange(len(ranked)), ranks])
