"""Finds the copies of one chip: listed twice, rescaled, shifted, or saved in another format.

A chip that is left out while its copy stays in looks perfectly known, and a threshold set on such
chips would reject every new one.
"""

import hashlib

import numpy as np

from pyklr.features.recipes import make_recipe
from pyklr.runtime.threads import split, thread_map

# Of the mean squared distance within a class. Among MSTAR's training chips, nearly all raw and JPEG
# copies of one chip are closer than this, and different chips are further.
_COPY_DISTANCE = 0.06
_ROUNDING = 1e-5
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


def families_of(crops: np.ndarray, labels: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """A number for each crop, shared by copies."""
    return Originals(signatures(crops, n_jobs), labels).families(n_jobs)


def signatures(crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Features that follow the target, whatever features the model itself uses."""
    recipe = make_recipe("robust")
    if margin := (recipe.window - crops.shape[1]) // 2:
        crops = np.pad(crops, [(0, 0), (margin, margin), (margin, margin)], "symmetric")
    return recipe.extract(crops, n_jobs)


class Originals:
    """The features or signatures of some labelled chips."""

    def __init__(self, marks: np.ndarray, labels: np.ndarray) -> None:
        self.marks, self.lengths = marks, np.vecdot(marks, marks)
        spreads = [marks[labels == label].var(axis=0).sum() for label in np.unique(labels)]
        self.reach = max(_COPY_DISTANCE * 2 * float(np.median(spreads)), _ROUNDING)

    def first_copied(self, marks: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """For each of `marks`, the first original that it is a copy of, or -1."""

        def search(rows: slice) -> np.ndarray:
            block = np.asarray(marks[rows])
            distances = np.vecdot(block, block)[:, None] + self.lengths - 2 * block @ self.marks.T
            close = distances <= self.reach
            return np.where(close.any(axis=1), close.argmax(axis=1), -1)

        blocks = split(len(marks), max(_BLOCK_ENTRIES // len(self.marks), 1))
        return np.concatenate(thread_map(search, blocks, n_jobs))

    def families(self, n_jobs: int | None) -> np.ndarray:
        """A number for each original, shared by copies.

        A copy of a copy counts too. Longer chains do not, or close aspects would join a class.
        """
        first = self.first_copied(self.marks, n_jobs)
        first = np.where(first >= 0, first, np.arange(len(first)))
        return first[first]
