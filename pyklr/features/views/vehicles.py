"""Which views a chip of a vehicle like MSTAR's gets."""

from typing import NamedTuple

import numpy as np

from pyklr.chips.crop import centre, padded
from pyklr.classifier.compact.scarcity import by_class_size
from pyklr.features.base import Recipe
from pyklr.features.registration import WINDOW
from pyklr.features.views import changes
from pyklr.features.views.anatomy import Anatomy
from pyklr.features.views.changes import Chance, Change
from pyklr.runtime.threads import split


class Kind(NamedTuple):
    change: Change
    turn: float = 0  # the most degrees by which it is also turned
    stretch: float = 0  # and the most share by which it is scaled in range


_AS_IT_IS = Kind(changes.unchanged)
_NEARBY, _TURNED = Kind(changes.unchanged, 8, 0.08), Kind(changes.unchanged, 20, 0.12)
_GLINTING, _STEEPER = Kind(changes.glinting, 8), Kind(changes.steeper)
_NOISY, _CORRUPTED, _HIDDEN = map(Kind, (changes.noisy, changes.corrupted, changes.hidden))
# The views of a chip of a plentiful class, besides the chip itself.
_USUAL = (
    *(_STEEPER, _NOISY, _TURNED, _HIDDEN, _CORRUPTED),
    *(_STEEPER, _NOISY, _TURNED, _HIDDEN, _GLINTING),
    *(Kind(changes.steeper, 8), _NOISY, _TURNED, _HIDDEN, _CORRUPTED, _NEARBY),
    *(Kind(changes.shaded), _CORRUPTED, Kind(changes.shaded, 8)),
)
# A scarce class leaves gaps between its aspects, which these further views fill.
_FURTHER = (Kind(changes.unchanged, 28), Kind(changes.unchanged, 28), Kind(changes.glinting, 18))
# By class size. Mirrored and far-turned views would blur a plentiful class's fine detail.
_MIRRORED_SHARE = (0.5, 0.5, 0)
_LEAST_TURN, _TURN_FACTOR = (18, 12, 0), (1.4, 1, 1)

_KINDS = (_AS_IT_IS, *dict.fromkeys(_USUAL + _FURTHER))


def fill_views(
    recipe: Recipe,
    crops: np.ndarray,
    counts: np.ndarray,
    class_sizes: np.ndarray,
    seeds: np.ndarray,
    backend: str,
    features: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Write the features of each crop's views, and return the other fields of `Views`."""
    plans = [*map(_plan, counts.tolist(), seeds.tolist())]
    kinds, draws = map(np.concatenate, zip(*plans, strict=True))
    chip, anatomy = np.repeat(np.arange(len(crops)), counts), Anatomy.of(padded(crops, WINDOW))

    sizes, is_changed = class_sizes[chip], kinds > 0
    most_turn, most_stretch = np.array([kind[1:] for kind in _KINDS])[kinds].T
    most_turn = np.maximum(most_turn, by_class_size(sizes, *_LEAST_TURN) * is_changed)
    turn = most_turn * by_class_size(sizes, *_TURN_FACTOR) * (2 * draws[:, 0] - 1)
    stretch = 1 + most_stretch * (2 * draws[:, 1] - 1)
    is_mirrored = draws[:, 2] < by_class_size(sizes, *_MIRRORED_SHARE) * is_changed

    inside = centre(WINDOW, WINDOW, recipe.window)
    features[kinds == 0] = recipe.extract(crops, 1, backend)
    for number, kind in enumerate(_KINDS[1:], 1):
        of_kind = np.flatnonzero(kinds == number)
        for part in split(len(of_kind), recipe.block):
            chips = anatomy.take(chip[rows := of_kind[part]])
            pixels = kind.change(chips, Chance(draws[rows, 3:]))
            if turn[rows].any():
                pixels = changes.posed(pixels, chips, np.radians(turn[rows]), stretch[rows])
            pixels[is_mirrored[rows]] = pixels[is_mirrored[rows], :, ::-1]
            features[rows] = recipe.extract(pixels[:, *inside], 1, backend)
    is_steep = np.array([kind.change is changes.steeper for kind in _KINDS])[kinds]
    return is_steep, is_mirrored, turn, anatomy.axis[chip]


def _plan(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each of one chip's views, and the draws that settle it."""
    random = np.random.default_rng(seed)
    # Where a chip gets only some of the usual kinds, chips start at different places among them.
    start = int(random.integers(len(_USUAL)))
    kinds = [_AS_IT_IS, *_USUAL[start:], *_USUAL[:start], *_FURTHER * count][:count]
    return np.array([*map(_KINDS.index, kinds)]), random.random((count, 3 + Chance.COLUMNS))
