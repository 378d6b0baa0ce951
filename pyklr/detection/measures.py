"""How well detections agree with marks. Each target takes at most one detection."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyklr.chips.spacing import Spacing
from pyklr.detection import boxes

LEAST_OVERLAP = 0.5
# From (n, 1, 4) detections and (m, 4) marks to how well each pair fits. It counts from 0 up.
Fit = Callable[[np.ndarray, np.ndarray], np.ndarray]


def by_overlap(found: np.ndarray, marks: np.ndarray) -> np.ndarray:
    return boxes.overlaps(found, marks) - LEAST_OVERLAP


def by_centre(found: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """A detection fits a mark that holds its centre."""
    offsets = np.abs(boxes.centres(found) - boxes.centres(marks)) / boxes.sides(marks)
    return np.where(offsets.max(axis=-1) <= 0.5, boxes.overlaps(found, marks), -1)


def within(pixels: float) -> Fit:
    """A detection fits a mark whose centre is at most so far from its own."""
    return lambda found, marks: (
        pixels - np.linalg.norm(boxes.centres(found) - boxes.centres(marks), axis=-1)
    )


def match(found: np.ndarray, marks: np.ndarray, fit: Fit) -> np.ndarray:
    """For boxes from best to worst, the mark that each takes, or -1 for a false alarm."""
    taken, is_free = np.full(len(found), -1), np.ones(len(marks), bool)
    step = 2**20 // max(len(marks), 1) + 1  # It bounds the memory.
    for first in range(0, len(found) if len(marks) else 0, step):
        fits = fit(found[first : first + step, None], marks)
        for row in np.flatnonzero(fits.max(axis=1) >= 0):
            best = np.where(is_free, fits[row], -1).argmax()
            if is_free[best] and fits[row, best] >= 0:
                taken[first + row], is_free[best] = best, False
    return taken


def average_precision(scores: np.ndarray, is_hit: np.ndarray, n_targets: int) -> float:
    """The area under the curve of precision against the share found, as VOC measures it."""
    hits = is_hit[np.lexsort((is_hit, -scores))]  # A tie does not favour the hit.
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / n_targets)


class Area(NamedTuple):
    """`km2` is NaN if a scene has no spacing."""

    megapixels: float = 0
    km2: float = 0

    @classmethod
    def of(cls, shape: tuple[int, int], spacing: Spacing | None) -> "Area":
        pixels = shape[0] * shape[1]
        return cls(pixels / 1e6, pixels * float(np.prod(spacing or np.nan)) / 1e6)

    @classmethod
    def total(cls, areas: list["Area"]) -> "Area":
        return cls(*map(sum, zip(*areas, strict=True)))

    @property
    def unit(self) -> str:
        return "megapixel" if np.isnan(self.km2) else "km²"

    @property
    def in_units(self) -> float:
        return self.megapixels if np.isnan(self.km2) else self.km2
