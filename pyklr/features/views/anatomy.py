"""Where the vehicle and the open ground lie in a crop."""

from typing import NamedTuple, Self

import numpy as np

from pyklr.features.registration import WINDOW
from pyklr.features.sampling import blur, grid

AXIS = grid(WINDOW)
MARGIN = 12  # These rows on the radar's side hold neither vehicle nor shadow.

_SMOOTH, _FEATHER, _ALONG_EDGE = (blur(AXIS, AXIS, sigma) for sigma in (2.5, 1, 3))
_CENTRAL = (np.abs(AXIS) < 30)[:, None] & (np.abs(AXIS) < 30)
# The body stands this many times above the usual level, and at this share of the peak.
_OVER_GROUND, _OF_PEAK = 1.3, 0.42
_TINY = np.float32(1e-7)


class Anatomy(NamedTuple):
    """One entry a chip. Positions are in pixels from the middle."""

    pixels: np.ndarray  # magnitudes, with a peak of 1
    body: np.ndarray  # 1 on the vehicle and 0 on the ground, with a soft edge
    ground: np.ndarray  # magnitudes from beside and before the vehicle, in one row
    far_edge: np.ndarray  # for each column, the row at which the shadow begins
    row: np.ndarray
    column: np.ndarray
    spread: np.ndarray  # the body's 2×2 covariance

    @classmethod
    def of(cls, crops: np.ndarray) -> Self:
        """From finite float32 crops."""
        pixels = crops.clip(0, np.inf)
        pixels /= np.maximum(pixels.max(axis=(1, 2), keepdims=True), np.float32(1e-30))
        smooth = _SMOOTH @ np.sqrt(pixels) @ _SMOOTH.T
        usual = np.quantile(smooth[:, ::2, ::2], 0.6, axis=(1, 2), method="lower")
        least = np.maximum(_OVER_GROUND * usual, _OF_PEAK * smooth.max(axis=(1, 2)))
        outline = (smooth > least[:, None, None]) & _CENTRAL
        body = _FEATHER @ outline.astype(np.float32) @ _FEATHER.T

        weights = body + _TINY
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        down, across = weights.sum(axis=2), weights.sum(axis=1)
        row, column = down @ AXIS, across @ AXIS
        skew = weights @ AXIS @ AXIS - row * column
        spread = np.array([[down @ AXIS**2 - row**2, skew], [skew, across @ AXIS**2 - column**2]])

        is_lit = outline.any(axis=1).astype(np.float32)
        tops = (is_lit * AXIS[outline.argmax(axis=1)]) @ _ALONG_EDGE.T + _TINY * row[:, None]
        far_edge = tops / (is_lit @ _ALONG_EDGE.T + _TINY)
        strips = pixels[:, -MARGIN:], pixels[:, :, : MARGIN // 2], pixels[:, :, -MARGIN // 2 :]
        ground = np.hstack([strip.reshape(len(pixels), -1) for strip in strips])
        return cls(pixels, body, ground, far_edge, row, column, spread.transpose(2, 0, 1))

    def take(self, chips: np.ndarray) -> "Anatomy":
        return Anatomy(*(part[chips] for part in self))

    @property
    def axis(self) -> np.ndarray:
        """The body's long axis, as a complex number at twice its angle from the range direction.

        Its length runs from 0 for a round body to 1 for a line.
        """
        (down, skew), (_, across) = self.spread.transpose(1, 2, 0)
        return (down - across + 2j * skew) / (down + across)
