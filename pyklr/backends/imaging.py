"""The kernels that search a scene, as NumPy defines them.

Images are 2-D float32, and a pixel is missing if it is not finite, or as far below zero as a fill
value is. With `roots`, a kernel works on the pixels' square roots, and takes a negative for zero.
"""

from typing import NamedTuple

import numpy as np

_LOWEST_PIXEL = -100


class Windows(NamedTuple):
    """The odd sides, in cells, of the three squares of a CFAR test around a cell.

    The background is the ring between `guard` and `outer`. It counts only if that many of its cells
    are there, and its spread is held between the two shares of the cell's own mean.
    """

    target: int
    guard: int
    outer: int
    fewest_in_ring: int
    least_spread: float
    most_spread: float


class Imaging:
    def block_means(self, image: np.ndarray, side: int, roots: bool) -> np.ndarray:
        """The mean of what is there of each square block. Those at the far edges may be smaller."""
        values = _values(image, roots)
        is_there = ~np.isnan(values)
        totals = np.stack([np.where(is_there, values, 0), is_there])
        for axis in (0, 1):
            starts = np.arange(0, image.shape[axis], side)
            totals = np.add.reduceat(totals, starts, axis + 1, np.float64)
        with np.errstate(invalid="ignore"):
            return np.divide(*totals).astype(np.float32)

    def contrast(self, cells: np.ndarray, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each target window, and by how many spreads it exceeds those of its ring.

        The second is zero where the mean is no higher, or the ring is too thin.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            count, total, _ = _moments(_values(cells, False), windows.target)
            means = (total / count).astype(np.float32)
            count, total, squares = _moments(means, windows.outer) - _moments(means, windows.guard)
            usual = total / count
            variance = np.maximum(squares / count - usual**2, (windows.least_spread * means) ** 2)
            variance = np.minimum(variance, (windows.most_spread * means) ** 2)
            sigmas = (means - usual) / np.sqrt(variance)
        counts = (count >= windows.fewest_in_ring) & (means > usual)
        return means, np.where(counts, sigmas, 0).astype(np.float32)

    def patches(
        self, image: np.ndarray, boxes: np.ndarray, shape: tuple[int, int], roots: bool
    ) -> np.ndarray:
        """Each (xmin, ymin, xmax, ymax) resampled to a shape, by tents at least a pixel wide.

        A sample is NaN if it lies outside the image, or if its tent covers a missing pixel.
        """
        out = np.empty((len(boxes), *shape), np.float32)
        for patch, box in zip(out, boxes, strict=True):
            (rows, down), (columns, across) = (
                _tents(box[1 - axis], box[3 - axis], shape[axis], image.shape[axis])
                for axis in (0, 1)
            )
            top, left = rows.min(), columns.min()
            part = _values(image[top : rows.max() + 1, left : columns.max() + 1], roots)
            low = np.einsum("itc,it->ic", part[rows - top], down)
            patch[:] = np.einsum("rit,it->ri", low[:, columns - left], across)
        return out


def _values(image: np.ndarray, roots: bool) -> np.ndarray:
    values = np.where((image > _LOWEST_PIXEL) & (image < np.inf), image, np.float32("nan"))
    return np.sqrt(values.clip(0, np.inf)) if roots else values


def _moments(values: np.ndarray, side: int) -> np.ndarray:
    """How many values there are in the square around each, their sum, and that of their squares."""
    from scipy.ndimage import correlate1d

    is_there = ~np.isnan(values)
    values = np.where(is_there, values, 0).astype(np.float64)
    totals = np.stack([is_there, values, values * values])
    for axis in (1, 2):
        totals = correlate1d(totals, np.ones(side), axis, mode="constant")
    return totals


def _tents(start: float, end: float, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that each sample mixes, and their weights."""
    origin, step = np.floor(start), (end - start) / count
    reach, at = max(step, 1), (start - origin + (np.arange(count) + 0.5) * step - 0.5)[:, None]
    taps = np.floor(at - reach) + np.arange(1, np.ceil(2 * reach) + 1)
    weights = (
        np.maximum(reach - np.abs(taps - at), 0) * (taps + origin >= 0) * (taps + origin < length)
    )
    is_inside = (at + 0.5 >= -origin) & (at + 0.5 < length - origin)
    weights /= np.where(is_inside, weights.sum(axis=1, keepdims=True), np.nan)
    taps = np.where(weights > 0, taps, np.floor(at + 0.5)) + origin
    return taps.clip(0, length - 1).astype(np.intp), weights.astype(np.float32)
