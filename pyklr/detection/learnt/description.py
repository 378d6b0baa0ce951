"""The features of a box: the texture of its contents and of its surroundings, and its size.

They do not depend on the scene's gain. A model file names their `VERSION`.
"""

from typing import NamedTuple

import numpy as np

from pyklr.detection import boxes
from pyklr.detection.learnt.pyramid import CONTEXT, SURROUNDINGS, WIDE_SIDE, Pyramid
from pyklr.detection.search import on_ground, quantile_of_each
from pyklr.features.texture import Texture

VERSION = 1
_NEAR, _WIDE = Texture(32, 6, 12), Texture(WIDE_SIDE, 3, 6)
_MIDDLE = slice(8, 24)  # of the near patch: a little more than the box
_MOST_MISSING = 0.75
_BRIGHTEST = 1.5  # times the middle's peak, in root magnitude
_NEAR_WEIGHTS, _WIDE_WEIGHTS = (1, 0.25), (0.6, 0.3)  # of edges and of brightness
_SIZE_WEIGHT, _STRENGTH_WEIGHT = 0.15, 0.3
_TINY = np.float32(1e-6)
N_FEATURES = sum(each.edges.count + each.brightness.count for each in (_NEAR, _WIDE)) + 3

# The bits of a mirroring say: left to right, top to bottom, and then across the diagonal.
MIRRORINGS = 8


class Described(NamedTuple):
    features: np.ndarray
    flatness: np.ndarray  # the share of the box's bright pixels that are at its very peak


def describe(
    pyramid: Pyramid, found: np.ndarray, mirrorings: np.ndarray | None = None
) -> Described:
    middles, sides = boxes.centres(found), boxes.sides(found)
    sizes = np.minimum(boxes.sizes(found), pyramid.sizes.largest)[:, None]
    near = pyramid.patches(boxes.around(middles, CONTEXT * sides), _NEAR.side)
    wide = pyramid.patches(boxes.around(middles, SURROUNDINGS * sizes), _WIDE.side)
    ground = quantile_of_each(wide, 0.25)
    is_mostly_missing = np.isnan(near[:, _MIDDLE, _MIDDLE]).mean(axis=(1, 2)) > _MOST_MISSING
    near, wide = on_ground(near, ground), on_ground(wide, ground)
    middle = near[:, _MIDDLE, _MIDDLE]
    peak = np.maximum(middle.max(axis=(1, 2), keepdims=True), np.float32(1e-20))
    levels = (1 - 1e-5) * peak, (peak + ground[:, None, None]) / 2
    at_peak, bright = (np.count_nonzero(middle >= level, axis=(1, 2)) for level in levels)
    flatness = np.where(is_mostly_missing, 1, at_peak / np.maximum(bright, 1))
    if mirrorings is not None:
        near, wide = _mirrored(near, mirrorings), _mirrored(wide, mirrorings)
        sides = np.where(mirrorings[:, None] & 4, sides[:, ::-1], sides)
    parts, strengths = [], []
    for texture, patches, weights in (_NEAR, near, _NEAR_WEIGHTS), (_WIDE, wide, _WIDE_WEIGHTS):
        np.minimum(patches, _BRIGHTEST * peak, out=patches)
        patches /= peak
        edges, brightness = texture.of(np.square(patches, out=patches), pyramid.kernels)
        strengths.append(np.sqrt(np.square(edges).sum(axis=1, keepdims=True)) + _TINY)
        parts += [edges * (weights[0] / strengths[-1]), weights[1] * brightness]
    parts += [_SIZE_WEIGHT * np.log2(sides), _STRENGTH_WEIGHT * np.log(strengths[0])]
    return Described(np.hstack(parts, dtype=np.float32), flatness)


def mirrored_moves(moves: np.ndarray, mirrorings: np.ndarray) -> np.ndarray:
    """The moves of boxes, as they look in the mirrored patches."""
    moves = moves.copy()
    moves[:, :2] *= np.where(mirrorings[:, None] & [1, 2], -1, 1)
    return np.where(mirrorings[:, None] & 4, moves[:, [1, 0, 3, 2]], moves)


def _mirrored(patches: np.ndarray, mirrorings: np.ndarray) -> np.ndarray:
    for number in range(1, MIRRORINGS):
        own = patches[mirrorings == number, :: -1 if number & 2 else 1, :: -1 if number & 1 else 1]
        patches[mirrorings == number] = own.mT if number & 4 else own
    return patches
