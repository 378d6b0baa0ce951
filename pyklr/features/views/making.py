"""How many views each training chip gets, and their features."""

from typing import NamedTuple

import numpy as np

from pyklr.classifier.compact.scarcity import by_class_size
from pyklr.features.base import Recipe, as_float32
from pyklr.features.general import GeneralRecipe
from pyklr.features.views import any_target, vehicles
from pyklr.runtime.threads import split, thread_map

_USUAL_VIEWS, _FURTHER_VIEWS = 20, (80, 36, 0)  # A scarce class has gaps between its aspects.
_MOST_VIEWS_A_CLASS, _FEWEST_VIEWS = 6000, 4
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
    wanted = _USUAL_VIEWS + by_class_size(class_sizes, *_FURTHER_VIEWS).astype(np.intp)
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
    counts = view_counts(class_sizes)
    starts = np.cumsum([0, *counts])
    features = np.empty((starts[-1], recipe.n_features), np.float32)

    def of_block(chips: slice) -> tuple[np.ndarray, ...]:
        given = as_float32(crops[chips], chips.start), counts[chips], class_sizes[chips]
        out = features[starts[chips.start] : starts[chips.stop]]
        if isinstance(recipe, GeneralRecipe):
            return any_target.fill_views(recipe, *given, seeds[chips], backend, out)
        return vehicles.fill_views(recipe, *given, seeds[chips], backend, out)

    facts = zip(*thread_map(of_block, split(len(crops), _CHIPS_AT_ONCE), n_jobs), strict=True)
    return Views(features, np.repeat(np.arange(len(crops)), counts), *map(np.concatenate, facts))
