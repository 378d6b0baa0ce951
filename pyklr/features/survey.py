"""What a sample of the training chips says of their sizes and their targets."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyklr.chips.bands import count_bands
from pyklr.features.sampling import blur, grid
from pyklr.runtime.lazy import cached_property

_MOST_CHIPS, _FEWEST_A_CLASS = 160, 5
_GRID, _BLUR = 64, 1.3  # Targets are sought on this many cells a side, blurred by so many.
_FINE_STEP, _SHARP = 2, 3  # pixels a cell, and cells in a target's radius
# A target's outline stands this many times above the ground, and at this share of the peak.
_OVER_GROUND, _OF_PEAK = 1.35, 0.45
_LEAST_FOUND = 0.3  # With a target in no more of its chips, a class counts as having none.
_VARYING = (
    0.03  # A class's chips vary in size if they usually differ from its median by this share.
)
_ABOVE, _LIGHTEST_SHADE = np.linspace(1.2, 3.6, 7), 0.95  # in radii, and of the ground


def sample_of(labels: Sequence[Any], key: Callable[[int], int]) -> list[int]:
    """Some chips of each class. Their keys decide which, so that their order does not."""
    classes: dict[Any, list[int]] = {}
    for row, label in enumerate(labels):
        classes.setdefault(label, []).append(row)
    each = max(_MOST_CHIPS // max(len(classes), 1), _FEWEST_A_CLASS)
    return [row for rows in classes.values() for row in sorted(rows, key=key)[:each]]


def box_of(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (m, bands, rows, columns): where each chip begins and ends, inside any flat padding.

    Both have a row for each chip, and a column for each axis. A flat image is all chip.
    """
    varies = [
        (images != images[..., :1]).any(axis=(1, 3)),
        (images != images[..., :1, :]).any(axis=(1, 2)),
    ]
    starts = np.column_stack([each.argmax(axis=1) for each in varies])
    return starts, images.shape[2:] - np.column_stack([v[:, ::-1].argmax(axis=1) for v in varies])


class Target(NamedTuple):
    radius: float  # the usual distance of its bright parts from their middle, in pixels
    above: np.ndarray  # the brightness where a shadow would lie, against the ground all round


class Survey:
    """Lengths are in pixels. `aspect` is a pixel's height on the ground over its width."""

    def __init__(self, chips: Sequence[np.ndarray], labels: Sequence[Any], aspect: float) -> None:
        self.bands = Counter(map(count_bands, chips)).most_common(1)[0][0]
        self.aspect = aspect
        usable = [row for row, chip in enumerate(chips) if count_bands(chip) == self.bands]
        self._chips = [_trimmed(chips[row]) for row in usable]
        self._shapes = np.array([chip.shape[1:] for chip in self._chips])
        numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
        own = np.array([numbers[labels[row]] for row in usable])
        self._classes = [own == number for number in np.unique(own)]

    @cached_property
    def room(self) -> np.ndarray:
        """The rows and columns that most chips of every class cover."""
        shapes = (self._shapes[rows] for rows in self._classes)
        return np.min([np.quantile(own, 0.2, axis=0, method="higher") for own in shapes], axis=0)

    @cached_property
    def largest(self) -> int:
        """The side that holds nearly every chip."""
        return int(np.quantile(self._shapes.max(axis=1), 0.98, method="nearest"))

    @cached_property
    def sizes_vary(self) -> bool:
        """Whether they do so within the classes, and not only from one class to another."""
        sizes = [np.log(self._shapes[rows]) for rows in self._classes]
        gaps = np.vstack([np.abs(own - np.median(own, axis=0)) for own in sizes])
        return bool(np.median(gaps.max(axis=1)) > _VARYING)

    def radius(self, share: float) -> float:
        """The radius that this share of the classes' targets stay within. NaN if none has any."""
        radii = [np.quantile([target.radius for target in own], share) for own in self._targets]
        return float(np.quantile(radii, share, method="lower")) if radii else np.nan

    @cached_property
    def has_shadows(self) -> bool:
        """Whether half of the classes do. The others may be backgrounds."""
        shades = [np.median([t.above for t in own], axis=0).min() for own in self._targets]
        return bool(shades and np.quantile(shades, 0.5, method="lower") < _LIGHTEST_SHADE)

    @cached_property
    def _targets(self) -> list[list[Target]]:
        """Those of each class that has any."""
        reach = self._shapes.max(axis=0) if self.sizes_vary else self.room
        found = [_sharpest(chip, reach, self.aspect) for chip in self._chips]
        classes = [[found[row] for row in np.flatnonzero(rows)] for rows in self._classes]
        own = [[target for target in each if target] for each in classes]
        return [a for a, b in zip(own, classes, strict=True) if len(a) > _LEAST_FOUND * len(b)]


def _trimmed(chip: np.ndarray) -> np.ndarray:
    bands = chip.reshape(-1, *chip.shape[-2:])
    (top, left), (bottom, right) = (ends[0] for ends in box_of(bands[None]))
    return bands[:, top:bottom, left:right]


def _sharpest(chip: np.ndarray, reach: np.ndarray, aspect: float) -> Target | None:
    """A small target in a large chip is lost in the blur, so the search closes in on the middle."""
    reach = np.minimum(chip.shape[1:], reach)
    target, step = _target(chip, reach, aspect), (reach * (aspect, 1)).max() / _GRID
    if step > _FINE_STEP and (target is None or target.radius < _SHARP * step):
        return _sharpest(chip, reach / 2, aspect) or target
    return target


def _target(chip: np.ndarray, reach: np.ndarray, aspect: float) -> Target | None:
    """In the central `reach` of a chip, measured in the widths of a pixel."""
    roots = np.sqrt(np.maximum(chip, 0) / max(float(chip.max()), 1e-300), dtype=float).astype(
        np.float32
    )
    height, width = reach * (aspect, 1)
    step = max(height, width, _GRID) / _GRID
    rows, columns = (grid(max(int(side / step), 1), step) for side in (height, width))
    down = blur(rows, grid(chip.shape[1], aspect), _BLUR * step)
    bands = down @ roots @ blur(columns, grid(chip.shape[2]), _BLUR * step).T
    ground = np.median(bands, axis=(1, 2))
    # The band in which the target stands out most.
    best = (bands.max(axis=(1, 2)) / np.maximum(ground, 1e-20)).argmax()
    smooth, ground = bands[best], ground[best]
    outline = smooth > max(_OVER_GROUND * ground, _OF_PEAK * smooth.max())
    if not outline.any():
        return None
    # Medians, since a tree or a second target in a corner must not count.
    middle = np.median(places := np.argwhere(outline), axis=0)
    radius = float(np.median(np.hypot(*(places - middle).T)) + 0.5)
    strip = np.abs(np.arange(len(columns)) - middle[1]) <= radius / 2 + 0.5
    profile = smooth[:, strip].mean(axis=1) / max(ground, 1e-20)
    above = np.interp(middle[0] - radius * _ABOVE, np.arange(len(rows)), profile)
    return Target(step * radius, above)
