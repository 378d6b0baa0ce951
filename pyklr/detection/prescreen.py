"""The CFAR prescreen: cheap, and generous to anything that is brighter than its surroundings.

It works on cells, which are block means of root magnitudes. Those are close to normal under any
speckle, so a two-parameter test holds its rate without knowing the number of looks.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pyklr.backends.imaging import Windows
from pyklr.backends.portable import Backend
from pyklr.scenes.scene import Window

TARGET, GUARD, OUTER = 3, 11, 19
_RING = OUTER**2 - GUARD**2
_FEWEST_IN_RING = 8
_INDEPENDENT = 0.9  # Most products are oversampled, so that neighbouring cells correlate a little.
REACH = OUTER // 2 + TARGET // 2 + 2  # the cells on each side that decide whether one is a peak


class Spreads(NamedTuple):
    """The bounds on the ring's spread, as shares of the tested cell's own mean.

    The first asks for a least ratio to the ground. The second keeps a bright neighbour in the ring
    from hiding a target whose ratio is high.
    """

    least: float
    most: float = 1


class Peaks(NamedTuple):
    centres: np.ndarray  # x and y, in cells
    sigmas: np.ndarray
    means: np.ndarray


def sigmas_for(rate: float) -> float:
    """The threshold that this share of the cells of plain speckle passes.

    It is Student's, since the ring only estimates the spread, from means that overlap.
    """
    correlations = 1 - np.abs(np.arange(1 - TARGET, TARGET)) / TARGET
    freedom, error = _INDEPENDENT * _RING / (correlations @ correlations) ** 2, TARGET**2 / _RING
    z = -NormalDist().inv_cdf(rate)
    student = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return float(student * np.sqrt((1 + error) / (1 - error)))


def contrast(cells: np.ndarray, spreads: Spreads, kernels: Backend) -> tuple[np.ndarray, ...]:
    """Each cell's target mean, and its height above the ring in the ring's standard deviations."""
    return kernels.contrast(cells, Windows(TARGET, GUARD, OUTER, _FEWEST_IN_RING, *spreads))


def find_peaks(
    cells: np.ndarray,
    core: Window,
    threshold: float,
    spreads: Spreads,
    radius: int,
    kernels: Backend,
) -> Peaks:
    """The cells of the core that pass, clustered: each is the brightest within the radius.

    Unlike connected components, such clusters are the same wherever a tile ends.
    """
    window = core.grown(REACH, cells.shape)
    means, sigmas = contrast(cells[window.slices], spreads, kernels)
    top, left = core.top - window.top, core.left - window.left
    passes = sigmas[top : top + core.shape[0], left : left + core.shape[1]] > threshold
    rows, columns = np.divmod(np.flatnonzero(passes), core.shape[1])
    padded = np.pad(means, radius, constant_values=-np.inf)
    places, width = (
        (rows + top + radius) * padded.shape[1] + columns + left + radius,
        padded.shape[1],
    )
    own = padded.take(places)
    for down in sorted(range(-radius, radius + 1), key=abs):
        steps = down * width + np.arange(-radius, radius + 1)
        others = padded.take(places + steps[:, None])
        # Of equal cells, the first in reading order is the peak.
        stays = ~((others > own) | ((others == own) & (steps < 0)[:, None])).any(axis=0)
        places, own = places[stays], own[stays]
    rows, columns = np.subtract(np.divmod(places, width), radius)
    middles = np.column_stack([columns + window.left, rows + window.top]) + 0.5
    return Peaks(middles, sigmas[rows, columns], own)


def core_in_cells(core: Window, window: Window, block: int) -> Window:
    """The cells of a tile that it answers for."""
    edges = np.subtract(core, window[:2] * 2)
    return Window(*(-(-edges // block)).tolist())
