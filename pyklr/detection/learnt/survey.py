"""The first pass of a fit: a prescreen that keeps nearly all targets with few candidates."""

from typing import NamedTuple

import numpy as np

from pyklr.detection import boxes
from pyklr.detection.learnt.description import describe
from pyklr.detection.learnt.lessons import Lesson, Lessons
from pyklr.detection.learnt.pyramid import Pyramid
from pyklr.detection.learnt.search import Gate
from pyklr.errors import SceneError
from pyklr.scenes.tiles import Tile

# A floor under the ring's spread asks for a least ratio to the ground, which keeps speckle out.
_LEAST_SPREADS = (0.03, 0.18)
_HEIGHTS = np.geomspace(0.5, 8, 81)  # the thresholds that are tried
_LOST, _ROOM = 0.03, 0.9  # The threshold is this much of the height that so few targets fall below.
_OFF_CENTRE = 0.35
_FLATNESS, _FLAT_TARGETS = 0.4, 0.005

NOTHING_MARKED = (
    "the marked boxes cannot be told from the rest of their scenes: check that x runs across, "
    "y runs down, and both count pixels from the top left corner"
)


class Survey(NamedTuple):
    gate: Gate
    n_candidates: int


def survey(lessons: Lessons) -> Survey:
    def of_tile(lesson: Lesson, tile: Tile) -> tuple[np.ndarray, ...]:
        pyramid = Pyramid(tile, lessons.sizes, lessons.kernels)
        found = [pyramid.candidates(_HEIGHTS[0], spread) for spread in _LEAST_SPREADS]
        counts = [
            len(heights) - np.searchsorted(np.sort(heights), _HEIGHTS) for _, heights in found
        ]
        best = [_best_heights(lesson.marks, *each) for each in found]
        own = lesson.marks[lesson.owned_by(tile)]
        return (
            np.array(counts),
            np.array(best),
            describe(pyramid, own).flatness if len(own) else own[:, 0],
        )

    results = [[*zip(*tiles, strict=True)] for _, tiles in lessons.map(of_tile)]
    counts = np.sum([each for tiles, _, _ in results for each in tiles], axis=0)
    heights = np.hstack([np.max(tiles, axis=0) for _, tiles, _ in results])
    if (heights > 0).mean(axis=1).max() < 0.25:
        raise SceneError(NOTHING_MARKED)
    wanted = _ROOM * np.quantile(heights, _LOST, axis=1, method="lower")
    places = np.maximum(np.searchsorted(_HEIGHTS, wanted, "right") - 1, 0)
    kept = (heights > _HEIGHTS[places, None]).mean(axis=1)
    costs = np.where(kept < kept.max() - _LOST, np.inf, counts[range(len(places)), places])
    best = int(costs.argmin())
    flatness = np.concatenate([each for _, _, tiles in results for each in tiles])
    most_flat = max(_FLATNESS, float(np.quantile(flatness, 1 - _FLAT_TARGETS)) + 0.1)
    gate = Gate(float(_HEIGHTS[places[best]]), _LEAST_SPREADS[best], most_flat)
    return Survey(gate, int(costs[best]))


def _best_heights(marks: np.ndarray, squares: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For each mark, the highest candidate of about its place and size."""
    order = np.argsort(across := boxes.centres(squares)[:, 0])
    across, middles, sizes, heights = (
        across[order],
        boxes.centres(squares)[order],
        boxes.sizes(squares)[order],
        heights[order],
    )
    best = np.zeros(len(marks))
    for row, (middle, sides, size) in enumerate(
        zip(boxes.centres(marks), boxes.sides(marks), boxes.sizes(marks), strict=True)
    ):
        reach = np.maximum(_OFF_CENTRE * np.maximum(sides, size), 1.5)
        near = slice(*np.searchsorted(across, middle[0] + [-reach[0], reach[0]]))
        fits = (np.abs(middles[near, 1] - middle[1]) < reach[1]) & (
            np.abs(np.log2(sizes[near] / max(size, 3))) < 1
        )
        best[row] = heights[near][fits].max(initial=0)
    return best
