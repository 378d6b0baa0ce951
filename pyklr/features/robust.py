"""Features that survive a chip being off centre, another depression angle and another serial.

docs/features.md says how the numbers were chosen. Changing one needs a new `version`.
"""

import numpy as np

from pyklr.features.base import Recipe, unit_rows
from pyklr.features.registration import WINDOW, locate
from pyklr.features.sampling import MovingBlur, blur, grid

_GLINT = 2.25  # root magnitudes are capped at this many times the body's
_LEAST_CONTRAST = 1e-4  # a chip whose peak stands less above its clutter holds only rounding

# The patch: the target and the foot of its shadow, blurred, at half resolution.
_HEIGHT, _WIDTH, _STEP = 32, 28, 2
_TOWARDS_SHADOW = 8
_PATCH_ROWS = MovingBlur(_HEIGHT, _STEP, WINDOW, sigma=1.8)
_PATCH_COLUMNS = MovingBlur(_WIDTH, _STEP, WINDOW, sigma=1.65)
_ROWS, _COLUMNS = grid(_HEIGHT, _STEP), grid(_WIDTH, _STEP)

# A gradient feeds the directions whose cosine with it is above the cut: one or two of the eight.
_ANGLES = np.arange(8) * np.pi / 4
_CUT = 0.8
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.full(8, -_CUT)]).astype("f4")
_RANGE_WEIGHT = 0.72  # edges across range move with the depression angle, so they count for less
_EDGE_POWER = 0.43
_BRIGHTNESS_WEIGHT = 0.54


class _Pool:
    """Gaussian means over a grid of cells, without the corners, which hold only clutter."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray) -> None:
        self._rows = rows
        self._columns = np.ascontiguousarray(columns.T)
        down, across = (grid(len(cells), 2 / len(cells)) for cells in (rows, columns))
        self._kept = np.flatnonzero(np.hypot(down[:, None], across) < 1.07)
        self.cells = len(self._kept)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """(m, ..., height, width) to (m, features)."""
        height, width = images.shape[-2:]
        narrow = (images.reshape(-1, width) @ self._columns).reshape(
            -1, height, self._columns.shape[1]
        )
        pooled = (self._rows @ narrow).reshape(len(narrow), -1)
        return pooled.take(self._kept, axis=1).reshape(len(images), -1)


_EDGE_POOL = _Pool(blur(grid(9, 5.2), _ROWS[1:-1], 2.5), blur(grid(7, 6.2), _COLUMNS[1:-1], 2.6))
_BRIGHTNESS_POOL = _Pool(blur(grid(12, 4.2, 5), _ROWS, 2), blur(grid(9, 6), _COLUMNS, 1.7))


class RobustRecipe(Recipe):
    """Edge directions and brightness in a patch that follows the target, at unit length."""

    name = "robust"
    size = 10
    version = 1
    window = WINDOW
    n_features = len(_DIRECTIONS) * _EDGE_POOL.cells + _BRIGHTNESS_POOL.cells
    gamma = 4.5
    lam = 0.01
    block = 16

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        patches = _patches(pixels)
        edges = unit_rows(_EDGE_POOL(_edge_energy(patches)) ** _EDGE_POWER)
        brightness = unit_rows(_BRIGHTNESS_POOL(patches))
        return unit_rows(np.concatenate([edges, _BRIGHTNESS_WEIGHT * brightness], axis=1))


def _patches(pixels: np.ndarray) -> np.ndarray:
    """Root magnitude around each target, with the clutter at 0 and the peak near a fixed level."""
    images = np.maximum(pixels, 0)
    np.sqrt(images, out=images)
    targets = locate(images)
    np.minimum(images, _GLINT * targets.body[:, None, None], out=images)
    images -= targets.clutter[:, None, None]
    rows = _PATCH_ROWS.around(targets.row - _TOWARDS_SHADOW)
    patches = rows @ images @ _PATCH_COLUMNS.around(targets.column).mT
    contrast = targets.peak - targets.clutter
    patches /= np.where(contrast > _LEAST_CONTRAST * targets.peak, contrast, np.inf)[:, None, None]
    return patches


def _edge_energy(patches: np.ndarray) -> np.ndarray:
    """(m, directions, height - 2, width - 2): the squared gradient, shared among directions."""
    gradients = np.empty((len(patches), 3, _HEIGHT - 2, _WIDTH - 2), np.float32)
    down, across, length = gradients.swapaxes(0, 1)
    np.subtract(patches[:, 2:, 1:-1], patches[:, :-2, 1:-1], out=down)
    np.subtract(patches[:, 1:-1, 2:], patches[:, 1:-1, :-2], out=across)
    down *= _RANGE_WEIGHT
    np.sqrt(down * down + across * across, out=length)
    energy = _DIRECTIONS @ gradients.reshape(len(patches), 3, -1)
    np.maximum(energy, 0, out=energy)
    energy *= energy
    return energy.reshape(len(patches), -1, *down.shape[1:])
