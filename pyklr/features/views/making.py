"""Which views each training chip gets, and their features."""

from typing import NamedTuple

import numpy as np

from pyklr.classifier.compact.scarcity import by_class_size
from pyklr.features.base import Recipe, as_float32
from pyklr.features.views import changes
from pyklr.features.views.anatomy import Anatomy
from pyklr.features.views.changes import Chance, Change
from pyklr.runtime.threads import split, thread_map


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
_FURTHER_VIEWS, _MIRRORED_SHARE = (80, 36, 0), (0.5, 0.5, 0)
_LEAST_TURN, _TURN_FACTOR = (18, 12, 0), (1.4, 1, 1)
_MOST_VIEWS_A_CLASS, _FEWEST_VIEWS = 6000, 4

_KINDS = (_AS_IT_IS, *dict.fromkeys(_USUAL + _FURTHER))
_CHIPS_AT_ONCE = 32


class Views(NamedTuple):
    """One entry a view. Those of a chip lie together, and its first is the chip itself."""

    features: np.ndarray
    chip: np.ndarray
    is_steep: np.ndarray
    is_mirrored: np.ndarray  # in cross-range, after the turn
    turn: np.ndarray  # in degrees, against the sense of `axis`
    axis: np.ndarray  # the chip's own, as `Anatomy.axis` gives it

    @property
    def is_first(self) -> np.ndarray:
        return np.diff(self.chip, prepend=-1) > 0

    @property
    def firsts(self) -> np.ndarray:
        return np.flatnonzero(self.is_first)

    @property
    def like(self) -> np.ndarray:
        """The row of each view's chip. A mirrored view has its own: vehicles are not symmetric."""
        return np.where(self.is_mirrored, np.arange(len(self.chip)), self.firsts[self.chip])


def view_counts(class_sizes: np.ndarray) -> np.ndarray:
    """How many views a chip gets, itself included, in a class of this many chips."""
    wanted = 1 + len(_USUAL) + by_class_size(class_sizes, *_FURTHER_VIEWS).astype(np.intp)
    return np.minimum(wanted, np.maximum(_MOST_VIEWS_A_CLASS // class_sizes, _FEWEST_VIEWS))


def make_views(
    recipe: Recipe,
    crops: np.ndarray,
    class_sizes: np.ndarray,
    seeds: np.ndarray,
    n_jobs: int | None,
    backend: str = "auto",
) -> Views:
    """The views of some crops. Each crop's depend only on it, its class's size and its seed."""

    starts = np.cumsum([0, *view_counts(class_sizes)])
    features = np.empty((starts[-1], recipe.n_features), np.float32)

    def of_block(chips: slice) -> Views:
        pixels, out = (
            as_float32(crops[chips], chips.start),
            features[starts[chips.start] : starts[chips.stop]],
        )
        views = _views(recipe, pixels, class_sizes[chips], seeds[chips], backend, out)
        return views._replace(chip=views.chip + chips.start)

    _, *facts = zip(*thread_map(of_block, split(len(crops), _CHIPS_AT_ONCE), n_jobs), strict=True)
    return Views(features, *map(np.concatenate, facts))


def _views(
    recipe: Recipe,
    crops: np.ndarray,
    class_sizes: np.ndarray,
    seeds: np.ndarray,
    backend: str,
    features: np.ndarray,
) -> Views:
    counts = view_counts(class_sizes)
    plans = [*map(_plan, counts.tolist(), seeds.tolist())]
    kinds, draws = map(np.concatenate, zip(*plans, strict=True))
    chip, anatomy = np.repeat(np.arange(len(crops)), counts), Anatomy.of(crops)

    sizes, is_changed = class_sizes[chip], kinds > 0
    most_turn, most_stretch = np.array([kind[1:] for kind in _KINDS])[kinds].T
    most_turn = np.maximum(most_turn, by_class_size(sizes, *_LEAST_TURN) * is_changed)
    turn = most_turn * by_class_size(sizes, *_TURN_FACTOR) * (2 * draws[:, 0] - 1)
    stretch = 1 + most_stretch * (2 * draws[:, 1] - 1)
    is_mirrored = draws[:, 2] < by_class_size(sizes, *_MIRRORED_SHARE) * is_changed

    features[kinds == 0] = recipe.extract(crops, 1, backend)
    for number, kind in enumerate(_KINDS[1:], 1):
        of_kind = np.flatnonzero(kinds == number)
        for part in split(len(of_kind), recipe.block):
            chips = anatomy.take(chip[rows := of_kind[part]])
            pixels = kind.change(chips, Chance(draws[rows, 3:]))
            if turn[rows].any():
                pixels = changes.posed(pixels, chips, np.radians(turn[rows]), stretch[rows])
            pixels[is_mirrored[rows]] = pixels[is_mirrored[rows], :, ::-1]
            features[rows] = recipe.extract(pixels, 1, backend)
    is_steep = np.array([kind.change is changes.steeper for kind in _KINDS])[kinds]
    return Views(features, chip, is_steep, is_mirrored, turn, anatomy.axis[chip])


def _plan(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The kind of each of one chip's views, and the draws that settle it."""
    random = np.random.default_rng(seed)
    # Where a chip gets only some of the usual kinds, chips start at different places among them.
    start = int(random.integers(len(_USUAL)))
    kinds = [_AS_IT_IS, *_USUAL[start:], *_USUAL[:start], *_FURTHER * count][:count]
    return np.array([*map(_KINDS.index, kinds)]), random.random((count, 3 + Chance.COLUMNS))
