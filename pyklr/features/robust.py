"""Features that survive a chip being off centre, another depression angle and another serial.

docs/features.md gives the steps. Changing any number needs a new `version`.
"""

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.features import registration
from pyklr.features.base import Recipe, unit_rows
from pyklr.features.edges import Edges
from pyklr.features.registration import WINDOW, locate
from pyklr.features.sampling import MovingBlur, Pool, blur, grid

_GLINT = 2.1  # root magnitudes are capped at this many times the body's
_LEAST_CONTRAST = 1e-4  # a chip whose peak stands less above its clutter holds only rounding

# The patch: the target and its shadow, blurred, at half resolution.
_HEIGHT, _WIDTH, _STEP = 36, 28, 2
_TOWARDS_SHADOW = 12
_PATCH_ROWS = MovingBlur(_HEIGHT, _STEP, WINDOW, sigma=1.75)
_PATCH_COLUMNS = MovingBlur(_WIDTH, _STEP, WINDOW, sigma=2.2)
_ROWS, _COLUMNS = grid(_HEIGHT, _STEP), grid(_WIDTH, _STEP)

_RANGE_WEIGHT = 0.7  # edges across range move with the depression angle, so they count for less
_EDGE_POWER = 0.41
_BRIGHTNESS_WEIGHT = 0.6

_EDGE_CELLS = Pool(blur(grid(10, 5.65), _ROWS[1:-1], 2), blur(grid(7, 7), _COLUMNS[1:-1], 2.4))
_EDGES = Edges(_EDGE_CELLS, _EDGE_POWER, _RANGE_WEIGHT)
# Brightness leaves out the far part of the shadow, which shortens as the depression angle grows.
_BRIGHTNESS_CELLS = Pool(blur(grid(8, 5, 16), _ROWS, 2.9), blur(grid(9, 6.8), _COLUMNS, 1.2))


class RobustRecipe(Recipe):
    """Edge directions and brightness in a patch that follows the target, at unit length."""

    name = "robust"
    size = 10
    version = 1
    window = WINDOW
    n_features = _EDGES.count + _BRIGHTNESS_CELLS.count
    gamma = 4.5
    lam = 0.01
    # These features match the next aspect of a collection more closely than any new chip does.
    neighbours = (1, 2)
    has_views = True
    block = 32

    def _parts(self) -> Parts:
        return {
            **registration.PARTS,
            **_PATCH_ROWS.parts("patch_rows"),
            **_PATCH_COLUMNS.parts("patch_columns"),
            **_EDGES.parts("edges"),
            **_BRIGHTNESS_CELLS.parts("brightness_cells"),
            "glint": _GLINT,
            "least_contrast": _LEAST_CONTRAST,
            "towards_shadow": _TOWARDS_SHADOW,
            "brightness_weight": _BRIGHTNESS_WEIGHT,
        }

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        patches = _patches(pixels)
        edges = unit_rows(_EDGES.of(patches))
        brightness = unit_rows(_BRIGHTNESS_CELLS.means(patches))
        return unit_rows(np.concatenate([edges, _BRIGHTNESS_WEIGHT * brightness], axis=1))


def _patches(pixels: np.ndarray) -> np.ndarray:
    """Root magnitude around each target, with the clutter at 0 and no trace of gain."""
    images = pixels.clip(0, np.inf)  # with two bounds, clip is faster than maximum or minimum
    np.sqrt(images, out=images)
    targets = locate(images)
    images.clip(0, _GLINT * targets.body[:, None, None], out=images)
    images -= targets.clutter[:, None, None]
    rows = _PATCH_ROWS.around(targets.row - _TOWARDS_SHADOW)
    patches = rows @ images @ _PATCH_COLUMNS.around(targets.column).mT
    contrast = targets.peak - targets.clutter
    patches /= np.where(contrast > _LEAST_CONTRAST * targets.peak, contrast, np.inf)[:, None, None]
    return patches
