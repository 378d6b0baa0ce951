"""Finding the target in a crop, to a fraction of a pixel.

The outline of the bright returns fixes the position. Their strengths do not, because they swing
with aspect; nor does the shadow, whose length depends on the depression angle.
"""

from typing import NamedTuple

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.features.sampling import Pool, bell, blur, grid

WINDOW = 88

_COARSE = grid(44, 2)
_BLUR = blur(_COARSE, grid(WINDOW), 2.5)
_SMOOTH = Pool(_BLUR, _BLUR)

# The clutter level is that of lit ground. A median would fall in the shadow of any nearby trees.
_CLUTTER_RANK = int(0.8 * _SMOOTH.count)
# Between these multiples of the reference, a point goes from ground to target.
_OUTLINE = (1.26, 1.45)
# The reference is the clutter level, raised a little by the peak so that sidelobes stay out.
_CLUTTER_SHARE, _PEAK_SHARE = 0.81, 0.063
# The anchor lies this many standard deviations from the centroid towards the radar. The near side
# of a vehicle is always lit, while its far side fades into shadow.
_TOWARDS_RADAR = 0.35
_LEAST_REFERENCE, _LEAST_OUTLINE = 1e-20, 1e-9  # Nothing is divided by zero, even in a blank.

_ROWS, _COLUMNS = (axis.ravel() for axis in np.meshgrid(_COARSE, _COARSE, indexing="ij"))
_CENTRAL = bell(np.hypot(_ROWS, _COLUMNS), 40)  # bright clutter at the edge counts for less
_MOMENTS = np.stack([_CENTRAL, _CENTRAL * _ROWS, _CENTRAL * _COLUMNS, _CENTRAL * _ROWS**2], axis=1)

PARTS: Parts = {
    **_SMOOTH.parts("smooth"),
    "clutter_rank": _CLUTTER_RANK,
    "outline_from": _OUTLINE[0],
    "outline_to": _OUTLINE[1],
    "clutter_share": _CLUTTER_SHARE,
    "peak_share": _PEAK_SHARE,
    "towards_radar": _TOWARDS_RADAR,
    "least_reference": _LEAST_REFERENCE,
    "least_outline": _LEAST_OUTLINE,
    "moments": _MOMENTS,
}


class Targets(NamedTuple):
    """For each chip: the anchor, in pixels from the middle, and three levels of brightness."""

    row: np.ndarray
    column: np.ndarray
    clutter: np.ndarray
    body: np.ndarray
    peak: np.ndarray


def locate(images: np.ndarray) -> Targets:
    """The target in each of (m, WINDOW, WINDOW) root magnitudes; the middle if none stands out."""
    smooth = _SMOOTH.means(images)
    ranked = np.partition(smooth, _CLUTTER_RANK)
    clutter, peak = ranked[:, _CLUTTER_RANK], ranked[:, _CLUTTER_RANK:].max(axis=1)

    reference = np.maximum(_CLUTTER_SHARE * clutter + _PEAK_SHARE * peak, _LEAST_REFERENCE)
    outline = smooth / reference[:, None] - _OUTLINE[0]
    outline.clip(_LEAST_OUTLINE, _OUTLINE[1] - _OUTLINE[0], out=outline)
    moments = outline @ _MOMENTS
    area = moments[:, 0]
    row, column, row_squared = moments[:, 1:].T / area
    spread = np.sqrt(np.maximum(row_squared - row * row, 0))
    body = (outline * smooth) @ _CENTRAL / area
    return Targets(row + _TOWARDS_RADAR * spread, column, clutter, body, peak)
