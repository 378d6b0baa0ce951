"""Finds the copies of one chip: listed twice, rescaled, shifted, or saved in another format.

A chip that is left out while its copy stays in looks perfectly known, and a threshold set on such
chips would reject every new one.
"""

import hashlib
from collections.abc import Callable

import numpy as np

from pyklr.features.recipes import Recipe, make_recipe
from pyklr.runtime.threads import split, thread_map

_ROUNDING = 1e-5
_LINKS, _LONGEST_CHAIN = 12, 0.3  # from each chip, and as a share of a class
_CLEARLY = 1.000031  # No simple ratio, so that sums of whole numbers do not meet it.
_BLOCK_ENTRIES = 2**21


def digests(crops: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each crop's pixels."""
    with np.errstate(over="ignore"):
        hashes = [hashlib.sha256(crop.astype("<f4", order="C").data).digest()[:8] for crop in crops]
    return np.frombuffer(b"".join(hashes), "<u8")


def likenesses(crops: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each crop that neither its gain nor rounding changes.

    Each bit says whether one of 64 interleaved sets of pixels is clearly brighter than the next.
    """
    flat = crops.reshape(len(crops), -1)
    sums = flat[:, : flat.shape[1] // 64 * 64].reshape(len(crops), -1, 64).sum(axis=1, dtype=float)
    return np.packbits(sums > _CLEARLY * np.roll(sums, 1, axis=1), axis=1).view("<u8")[:, 0]


def compact(crops: np.ndarray) -> np.ndarray:
    """A copy in the smallest type that loses nothing."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.uint16, np.float32):
            if all(np.array_equal(part.astype(dtype), part) for part in (crops[:1], crops)):
                return crops.astype(dtype)
    return crops.astype(np.float64)


def families_of(
    recipe: Recipe, crops: np.ndarray, labels: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """A number for each crop, shared by copies."""
    return Originals(recipe, signatures(recipe, crops, n_jobs), labels).families(n_jobs)


def signatures(recipe: Recipe, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Features that a small shift leaves alone, even if the model's own are not so."""
    if not recipe.has_views:
        recipe = make_recipe("robust")
        margin = max(recipe.window - crops.shape[1], 0) // 2
        crops = np.pad(crops, [(0, 0), (margin, margin), (margin, margin)], "symmetric")
    return recipe.extract(crops, n_jobs)


class Originals:
    """The features or signatures of some labelled chips."""

    def __init__(self, recipe: Recipe, marks: np.ndarray, labels: np.ndarray) -> None:
        self.marks, self.lengths = marks, np.vecdot(marks, marks)
        _, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self._chains, self._class_sizes = recipe.copies_form_chains, sizes[numbers]
        spreads = [marks[numbers == number].var(axis=0).sum() for number in range(len(sizes))]
        self.reach = max(recipe.copy_distance * 2 * float(np.median(spreads)), _ROUNDING)

    def first_copied(self, marks: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """For each of `marks`, the first original that it is a copy of, or -1."""

        def search(distances: np.ndarray) -> np.ndarray:
            close = distances <= self.reach
            return np.where(close.any(axis=1), close.argmax(axis=1), -1)

        return self._searched(marks, search, n_jobs)

    def families(self, n_jobs: int | None) -> np.ndarray:
        """A number for each original, shared by copies. A copy of a copy counts too.

        Longer chains count only for a recipe that needs them, and only while they stay a small part
        of their class, since close aspects would join all of it.
        """
        first = self.first_copied(self.marks, n_jobs)
        first = np.where(first >= 0, first, own := np.arange(len(first)))
        if not self._chains:
            return first[first]

        def nearest(distances: np.ndarray) -> np.ndarray:
            some = np.argpartition(distances, min(_LINKS, len(own) - 1))[:, :_LINKS]
            return np.where(np.take_along_axis(distances, some, 1) <= self.reach, some, -1)

        links = np.column_stack([first, self._searched(self.marks, nearest, n_jobs)])
        chains = joined(np.nonzero(links >= 0)[0], links[links >= 0], len(own))
        is_short = np.bincount(chains)[chains] <= _LONGEST_CHAIN * self._class_sizes
        return np.where(is_short, np.unique(chains, return_index=True)[1][chains], first[first])

    def _searched(
        self, marks: np.ndarray, search: Callable[[np.ndarray], np.ndarray], n_jobs: int | None
    ) -> np.ndarray:
        def of_block(rows: slice) -> np.ndarray:
            block = np.asarray(marks[rows])
            return search(
                np.vecdot(block, block)[:, None] + self.lengths - 2 * block @ self.marks.T
            )

        blocks = split(len(marks), max(_BLOCK_ENTRIES // len(self.marks), 1))
        return np.concatenate(thread_map(of_block, blocks, n_jobs))


def joined(these: np.ndarray, those: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` things, shared by all that these links connect."""
    from scipy.sparse import coo_array, csgraph  # Scoring starts faster without SciPy.

    links = coo_array((np.ones(len(these)), (these, those)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]
