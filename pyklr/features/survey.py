"""What a sample of the training chips says of their sizes and their targets."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyklr.chips.bands import count_bands
from pyklr.features.sampling import blur, grid
from pyklr.runtime.lazy import cached_property

_MOST_CHIPS, _FEWEST_A_CLASS, _STRAYS = 160, 5, 2
_GRID, _BLUR = 64, 1.3  # Targets are sought on this many cells a side, blurred by so many.
_FINE_STEP, _SHARP = 2, 3  # pixels a cell, and cells in a target's radius
# A target's outline stands this many times above the ground, and at this share of the peak.
_OVER_GROUND, _OF_PEAK = 1.35, 0.45
_OF_CONTRAST = 0.15  # Its faint parts reach this share of the way from the ground to the peak.
_LEAST_FOUND = 0.3  # With a target in no more of its chips, a class counts as having none.
_VARYING = 0.03  # Sizes vary in a class if they usually differ from its median by this share.
_LEAST_GROWTH, _WIDELY = 0.75, 1.8  # In boxes, targets grow as at least this power of the sides.
ACROSS = 4.2  # a target's width, in radii
_ABOVE, _LIGHTEST_SHADE = np.linspace(1.2, 3.6, 7), 0.95  # in radii, and of the ground


def sample_of(labels: Sequence[Any], key: Callable[[int], int]) -> list[int]:
    """Some chips of each class. Their keys decide which, so that their order does not."""
    classes: dict[Any, list[int]] = {}
    for row, label in enumerate(labels):
        classes.setdefault(label, []).append(row)
    each = max(_MOST_CHIPS // max(len(classes), 1), _FEWEST_A_CLASS)
    return [row for rows in classes.values() for row in sorted(rows, key=key)[:each]]


class Target(NamedTuple):
    radius: float  # the usual distance of its bright parts from their middle, in pixels
    spread: float  # the same with its faint parts, which glints do not sway
    above: np.ndarray  # the brightness where a shadow would lie, against the ground all round


class Survey:
    """Lengths are in pixels. `aspect` is a pixel's height on the ground over its width."""

    def __init__(self, chips: Sequence[np.ndarray], labels: Sequence[Any], aspect: float) -> None:
        self.bands = Counter(map(count_bands, chips)).most_common(1)[0][0]
        self.aspect = aspect
        usable = [row for row, chip in enumerate(chips) if count_bands(chip) == self.bands]
        self._chips = [_trimmed(chips[row], aspect) for row in usable]
        self._shapes = np.array([chip.shape[1:] for chip in self._chips])
        members: dict[Any, list[int]] = {}
        for place, row in enumerate(usable):
            members.setdefault(labels[row], []).append(place)
        # A stray chip in a folder of its own must not set the window for all.
        ample = {label: rows for label, rows in members.items() if len(rows) > _STRAYS}
        self._names, self._classes = zip(*(ample or members).items(), strict=True)

    @cached_property
    def _covered(self) -> np.ndarray:
        """For each class, the rows and the columns that most of its chips cover."""
        shapes = (self._shapes[rows] for rows in self._classes)
        return np.array([np.quantile(own, 0.2, axis=0, method="higher") for own in shapes])

    @cached_property
    def room(self) -> int:
        """The widest window in which no class has more padding than another."""
        least = self._covered.min(axis=0)
        differs = self._covered.max(axis=0) > least
        return int(least[differs].min() if differs.any() else least.max())

    @property
    def smallest_class(self) -> Any:
        """The class that limits the `room`, or None if the others would allow no more."""
        sides = self._covered.min(axis=1)
        return self._names[sides.argmin()] if sides.max() > (1 + _VARYING) * sides.min() else None

    @cached_property
    def largest(self) -> int:
        """The side that holds nearly every chip."""
        return int(np.quantile(self._shapes.max(axis=1), 0.98, method="nearest"))

    @cached_property
    def are_boxes(self) -> bool:
        """Whether each chip was cut to fit its own target, so that its size describes that target.

        Where the smallest chips would hold the largest targets, no target called for a larger one.
        And classes of one size each were merely cut so, unless their targets differ just as widely.
        """
        if not ACROSS * self.radius(0.9) > 1.2 * self._covered.min():
            return False
        if self._sizes_vary and self._sizes_overlap:
            return True
        pairs = zip(self._found, self._shapes.max(axis=1), strict=True)
        spreads, sides = np.log([(target.spread, side) for target, side in pairs if target]).T
        sides -= sides.mean()
        if spreads @ sides <= _LEAST_GROWTH * (sides @ sides) + 1e-9:
            return False
        return self._sizes_vary or bool(np.ptp(np.quantile(spreads, [0.1, 0.9])) > np.log(_WIDELY))

    @cached_property
    def _sizes_vary(self) -> bool:
        """Whether they do so within the classes, and not only from one class to another."""
        sizes = [np.log(self._shapes[rows]) for rows in self._classes]
        gaps = np.vstack([np.abs(own - np.median(own, axis=0)) for own in sizes])
        return bool(np.median(gaps.max(axis=1)) > _VARYING)

    @cached_property
    def _sizes_overlap(self) -> bool:
        """Whether they differ less between the classes than within them, and so betray little."""
        sides = [np.log(self._shapes[rows].max(axis=1)) for rows in self._classes]
        return bool(np.var([*map(np.mean, sides)]) < np.mean([*map(np.var, sides)]))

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
        classes = [[self._found[row] for row in rows] for rows in self._classes]
        own = [[target for target in each if target] for each in classes]
        return [a for a, b in zip(own, classes, strict=True) if len(a) > _LEAST_FOUND * len(b)]

    @cached_property
    def _found(self) -> list[Target | None]:
        return [_sharpest(chip, np.array(chip.shape[1:]), self.aspect) for chip in self._chips]


def _trimmed(chip: np.ndarray, aspect: float) -> np.ndarray:
    """(bands, rows, columns) without flat padding. Ground that is masked out is no padding."""
    whole = chip.reshape(-1, *chip.shape[-2:])
    rows = np.flatnonzero((whole != whole[:, :, :1]).any(axis=(0, 2)))
    columns = np.flatnonzero((whole != whole[:, :1]).any(axis=(0, 1)))
    if not (len(rows) and len(columns)):
        return whole
    inside = whole[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if inside.shape == whole.shape:
        return whole
    is_silhouette = np.sum(inside[0, [0, 0, -1, -1], [0, -1, 0, -1]] == whole[0, 0, 0]) > 2
    within, around = (_sharpest(each, np.array(each.shape[1:]), aspect) for each in (inside, whole))
    return whole if is_silhouette or (around and not within) else inside


def _sharpest(chip: np.ndarray, reach: np.ndarray, aspect: float) -> Target | None:
    """A small target in a large chip is lost in the blur, so the search closes in on the middle."""
    target, step = _target(chip, reach, aspect), (reach * (aspect, 1)).max() / _GRID
    if step > _FINE_STEP and (target is None or target.radius < _SHARP * step):
        return _sharpest(chip, reach / 2, aspect) or target
    return target


def _target(chip: np.ndarray, reach: np.ndarray, aspect: float) -> Target | None:
    """In the central `reach` of a chip, measured in the widths of a pixel."""
    roots = np.sqrt(chip.clip(0) / np.float64(max(float(chip.max()), 1e-300))).astype(np.float32)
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
    middle, radius = _middle_and_radius(outline)
    # A target that fills its box lifts the median, but not the rim.
    rim = min(ground, np.median(np.concatenate([*smooth[[0, -1]], *smooth.T[[0, -1]]])))
    whole = smooth > max(_OVER_GROUND * rim, rim + _OF_CONTRAST * (smooth.max() - rim))
    strip = np.abs(np.arange(len(columns)) - middle[1]) <= radius / 2 + 0.5
    profile = smooth[:, strip].mean(axis=1) / max(ground, 1e-20)
    above = np.interp(middle[0] - radius * _ABOVE, np.arange(len(rows)), profile)
    return Target(step * radius, step * _middle_and_radius(whole)[1], above)


def _middle_and_radius(outline: np.ndarray) -> tuple[np.ndarray, float]:
    """By medians, since a tree or a second target in a corner must not count."""
    middle = np.median(places := np.argwhere(outline), axis=0)
    return middle, float(np.median(np.hypot(*(places - middle).T)) + 0.5)
