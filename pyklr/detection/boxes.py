"""Boxes, as rows of xmin, ymin, xmax and ymax."""

from collections.abc import Iterator

import numpy as np

_OVERLAP, _COVER = 0.3, 0.7  # Boxes that share more of their union, or of the lesser, are rivals.
_ALIKE, _AT_ONCE = 0.5, 4096
_FEW = 400  # So many boxes are paired in less time than importing a tree takes.


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def sizes(boxes: np.ndarray) -> np.ndarray:
    """The side of the square that has each box's area."""
    return np.sqrt(sides(boxes).prod(axis=-1))


def around(centres: np.ndarray, sides: np.ndarray | float) -> np.ndarray:
    return np.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def shared_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The two broadcast against each other."""
    lows, highs = (
        np.maximum(first[..., :2], second[..., :2]),
        np.minimum(first[..., 2:], second[..., 2:]),
    )
    return np.maximum(highs - lows, 0).prod(axis=-1)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union. The two broadcast against each other."""
    shared = shared_area(first, second)
    return shared / (sides(first).prod(axis=-1) + sides(second).prod(axis=-1) - shared)


def mostly_within(boxes: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Which boxes lie for half or more in one of the areas."""
    shared = shared_area(boxes[:, None], areas).max(axis=1, initial=0)
    return 2 * shared >= sides(boxes).prod(axis=1)


def suppress(boxes: np.ndarray) -> np.ndarray:
    """Given boxes from best to worst, the number of the one that stands for each.

    A box stands for itself unless a better one that does so is its rival.
    """
    leaders = list(range(len(boxes)))
    pairs = np.vstack([each[_are_rivals(*boxes[each.T])] for each in _near_pairs(boxes)])
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    for winner, loser in zip(pairs[:, 0].copy().data, pairs[:, 1].copy().data, strict=True):
        if leaders[winner] == winner and leaders[loser] == loser:
            leaders[loser] = winner
    return np.array(leaders, np.intp)


def voted(boxes: np.ndarray, scores: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Each leader's box moves to the mean of those that it stands for and that are much like it."""
    weights = (overlaps(boxes, boxes[leaders]) > _ALIKE) * np.maximum(scores, 1e-3) ** 2
    totals = np.zeros((len(boxes), 5))
    np.add.at(totals, leaders, np.column_stack([boxes * weights[:, None], weights]))
    return np.divide(totals[:, :4], totals[:, 4:], boxes.copy(), where=totals[:, 4:] > 0)


def _are_rivals(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    least = np.minimum(sizes(first), sizes(second)) ** 2
    return (overlaps(first, second) > _OVERLAP) | (shared_area(first, second) > _COVER * least)


def _near_pairs(boxes: np.ndarray) -> Iterator[np.ndarray]:
    """At least every pair that touches, with the lower number first, some at a time."""
    if len(boxes) <= _FEW:
        yield np.column_stack(np.triu_indices(len(boxes), 1))
        return
    from scipy.spatial import KDTree

    # Of two that touch, the longer has the other's centre within its own length.
    tree, lengths = KDTree(middles := centres(boxes)), sides(boxes).max(axis=1)
    for rows in np.array_split(np.arange(len(boxes)), len(boxes) // _AT_ONCE + 1):
        near = tree.query_ball_point(middles[rows], lengths[rows], p=np.inf)
        own, others = rows.repeat([*map(len, near)]), np.concatenate(near)
        yield np.sort(np.column_stack([own, others])[own != others], axis=1)
