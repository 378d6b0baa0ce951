"""Views that assume nothing of the target's build: it is moved, scaled, turned and mirrored."""

import numpy as np

from pyklr.classifier.compact.scarcity import by_class_size
from pyklr.features.general import CANVAS, GeneralRecipe
from pyklr.features.views.anatomy import AXIS, Anatomy
from pyklr.features.views.changes import nearest
from pyklr.runtime.threads import split

# These go by class size.
_TURN = (30, 18, 10)  # degrees
_MIRRORED_SHARE, _ANY_HEADING_SHARE = (0.5, 0.5, 0), (0.7, 0.6, 0.5)
_TURN_WITHOUT_SHADOW = 25
_SHIFT, _STRETCH, _CONTRAST = 7, 0.12, 0.2  # pixels of the canvas, and two logarithms
_DRAWS = 8

# What lies outside the canvas mirrors what lies inside, which is mostly ground.
_PLACES = np.pad(np.arange(CANVAS), CANVAS, "symmetric")


def fill_views(
    recipe: GeneralRecipe,
    crops: np.ndarray,
    counts: np.ndarray,
    class_sizes: np.ndarray,
    seeds: np.ndarray,
    backend: str,
    features: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Write the features of each crop's views, and return the other fields of `Views`."""
    chip = np.repeat(np.arange(len(crops)), counts)
    sizes, is_changed = class_sizes[chip], np.diff(chip, prepend=-1) == 0
    each = zip(seeds.tolist(), counts.tolist(), strict=True)
    draws = np.vstack([np.random.default_rng(s).random((n, _DRAWS), np.float32) for s, n in each])
    heading, mirror, *signed = (draws[:, 0], draws[:, 1], *(2 * draws[:, 2:].T - 1))
    turn, contrast, stretch, shift = signed[0], signed[1], signed[2:4], signed[4:]

    # A shadow would turn with its target, and so fall where no shadow does.
    is_free = heading < by_class_size(sizes, *_ANY_HEADING_SHARE) * (not recipe.shadows)
    most_turn = by_class_size(sizes, *_TURN) if recipe.shadows else _TURN_WITHOUT_SHADOW
    turn = turn * np.where(is_free, 180, most_turn) * is_changed
    is_mirrored = mirror < np.where(is_free, 0.5, by_class_size(sizes, *_MIRRORED_SHARE))
    is_mirrored &= is_changed

    canvases, twin = recipe.canvases(crops), recipe.on_canvas()
    canvases /= np.maximum(canvases.max(axis=(1, 2, 3), keepdims=True), np.float32(1e-30))
    features[~is_changed] = recipe.extract(crops, 1, backend)
    changed = np.flatnonzero(is_changed)
    for part in split(len(changed), recipe.block):
        rows = changed[part]
        down, across = (np.exp(_STRETCH * own[rows, None, None]) for own in stretch)
        down, across = down * AXIS[:, None], across * AXIS
        across[is_mirrored[rows]] *= -1
        angle = np.radians(turn[rows, None, None], dtype=np.float32)
        cos, sin = np.cos(angle), np.sin(angle)
        top, left = (_SHIFT * own[rows, None, None] for own in shift)
        places = (top + cos * down) - sin * across, (left + sin * down) + cos * across
        bands = canvases[chip[rows]].swapaxes(0, 1)
        moved = np.stack([nearest(band, *places, _PLACES * CANVAS, _PLACES) for band in bands], 1)
        # Each band keeps its mean, so that the bands keep their proportions.
        level = moved.mean(axis=(2, 3), keepdims=True) + np.float32(1e-12)
        power = 2 * np.exp(_CONTRAST * contrast[rows, None, None, None])
        pixels = (moved / level) ** power * level**2
        features[rows] = twin.extract(pixels if recipe.bands > 1 else pixels[:, 0], 1, backend)
    axis = Anatomy.of(np.square(canvases).sum(axis=1)).axis[chip]
    return np.zeros(len(chip), bool), is_mirrored, turn, axis
