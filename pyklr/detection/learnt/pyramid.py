"""A tile at every scale, and the candidates that the prescreen finds in it."""

from typing import NamedTuple, Self

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.detection import boxes, prescreen
from pyklr.detection.search import without_zeros
from pyklr.scenes.tiles import Layout, Tile

CELLS_A_TARGET = 4.5
CONTEXT, SURROUNDINGS = 2.4, 6  # the sides of the two patches of a box, as multiples of its own
WIDE_SIDE = 18
MOST_SHIFT = 0.6  # of a box's sides, by which one stage may move it
BLOCKS = np.array([1, *(whole << octave for octave in range(8) for whole in (2, 3))])
_TILE = 1536
_GRAIN = 256  # Boxes lie on this many parts of a pixel, so that a tile's origin leaves them exact.


class Sizes(NamedTuple):
    """What to look for, in pixels. A size is the side of a square with a box's area."""

    blocks: tuple[int, ...]  # the sides of the prescreen's cells
    largest: float
    longest: float
    on_black: bool  # whether zeros are ground, such as a calm sea, and not a border

    @classmethod
    def of(cls, marks: np.ndarray, on_black: bool) -> Self:
        small, large = np.quantile(boxes.sizes(marks), [0.02, 0.99]) * [0.8, 1.2]
        first, last = (
            np.abs(np.log(BLOCKS * CELLS_A_TARGET / size)).argmin() for size in (small, large)
        )
        lengths = boxes.sides(marks).max(axis=1)
        longest = max(
            min(1.25 * lengths.max(), 2 * np.quantile(lengths, 0.99)), BLOCKS[last] * CELLS_A_TARGET
        )
        return cls(tuple(BLOCKS[first : last + 1].tolist()), float(large), float(longest), on_black)

    @property
    def levels(self) -> int:
        """How often a tile is halved."""
        return int(np.log2(max(self.blocks[-1], SURROUNDINGS * self.largest / WIDE_SIDE, 2)))

    def layout(self, naming_side: int = 0) -> Layout:
        """Its margin holds all that can bear on a candidate of the core."""
        moves = MOST_SHIFT * self.blocks[-1] * CELLS_A_TARGET
        patch = max(CONTEXT * self.longest, SURROUNDINGS * self.largest) * (0.5 + 1 / WIDE_SIDE)
        reach = moves + max(
            patch + 2 * 2**self.levels, MOST_SHIFT * self.longest + naming_side / 2 + 1
        )
        margin = max(int(reach) + 1, prescreen.REACH * self.blocks[-1])
        return Layout(max(_TILE, 2 * margin), margin, 3 * 2**self.levels)


class Pyramid:
    """Root magnitudes, halved again and again. Boxes are in the pixels of the whole scene."""

    def __init__(self, tile: Tile, sizes: Sizes, kernels: Backend) -> None:
        self.tile, self.sizes, self.kernels = tile, sizes, kernels
        self._levels = [tile.strength()]  # The kernels take this one's roots as they read it.
        for level in range(sizes.levels):
            self._levels.append(self._sifted(kernels.block_means(self._levels[-1], 2, level == 0)))

    def candidates(self, threshold: float, least_spread: float) -> tuple[np.ndarray, np.ndarray]:
        """A square around each peak of each size, and the peak's height."""
        squares, heights = [], []
        for block in self.sizes.blocks:
            level = (block & -block).bit_length() - 1
            cells, rest = self._levels[level], block >> level
            if rest > 1 or level == 0:
                cells = self._sifted(self.kernels.block_means(cells, rest, level == 0))
            core = prescreen.core_in_cells(self.tile.core, self.tile.window, block)
            peaks = prescreen.find_peaks(
                cells, core, threshold, prescreen.Spreads(least_spread), 1, self.kernels
            )
            squares.append(boxes.around(peaks.centres * block, block * CELLS_A_TARGET))
            heights.append(peaks.sigmas)
        return np.vstack(squares) + self.tile.origin, np.concatenate(heights)

    def patches(self, areas: np.ndarray, side: int) -> np.ndarray:
        """Each from the coarsest level that still has a pixel for every sample."""
        areas = np.rint(areas * _GRAIN) / _GRAIN - self.tile.origin
        levels = (
            np.log2(boxes.sides(areas).min(axis=1) / side).clip(0, self.sizes.levels).astype(int)
        )
        out = np.empty((len(areas), side, side), np.float32)
        for level in set(levels.tolist()):
            image, rows = self._levels[level], levels == level
            out[rows] = self.kernels.patches(
                image, areas[rows] / 2**level, (side, side), level == 0
            )
        return self._sifted(out)

    def _sifted(self, values: np.ndarray) -> np.ndarray:
        return values if self.sizes.on_black else without_zeros(values)
