"""What a stage learns from: the boxes that reach it, and shaken copies of the marks."""

from typing import NamedTuple

import numpy as np

from pyklr.detection import boxes
from pyklr.detection.learnt.description import MIRRORINGS, N_FEATURES, describe, mirrored_moves
from pyklr.detection.learnt.lessons import Lesson
from pyklr.detection.learnt.pyramid import Pyramid
from pyklr.detection.learnt.stage import Examples, moves_to
from pyklr.runtime.threads import split

_ON_TARGET = 0.25  # Boxes that overlap a mark by more are rare, and so are counted apart.
_SHAKEN_CENTRE, _SHAKEN_SIZE = 0.12, 0.27
_AT_ONCE = 256


class Course(NamedTuple):
    """A box's score rises from 0 to 1 between two `overlaps`. From `near` on, it has a move."""

    overlaps: tuple[float, float]
    near: float
    squares: bool


COURSES = (Course((0.1, 0.4), 0.22, True), Course((0.3, 0.7), 0.3, False))


class Copies(NamedTuple):
    """How many examples come, on average, of a box on a target, of another box, and of a mark."""

    on_target: float
    elsewhere: float
    shaken: float


def examples_in(
    pyramid: Pyramid,
    lesson: Lesson,
    found: np.ndarray,
    course: Course,
    copies: Copies,
    random: np.random.Generator,
) -> Examples:
    def repeated(given: np.ndarray, times: np.ndarray | float) -> np.ndarray:
        return given.repeat((times + random.random(len(given))).astype(np.intp), axis=0)

    found = found[~boxes.mostly_within(found, lesson.doubtful)]
    is_on_target = _nearest(found, lesson.marks)[1] > _ON_TARGET
    marks = repeated(lesson.marks[lesson.owned_by(pyramid.tile)], copies.shaken)
    sides = boxes.sizes(marks)[:, None] if course.squares else boxes.sides(marks)
    middles = boxes.centres(marks) + random.normal(
        0, _SHAKEN_CENTRE, (len(marks), 2)
    ) * boxes.sides(marks)
    sides = np.minimum(
        sides * random.lognormal(0, _SHAKEN_SIZE, sides.shape), pyramid.sizes.longest
    )
    found = repeated(found, np.where(is_on_target, copies.on_target, copies.elsewhere))
    found = np.vstack([found, boxes.around(middles, sides)])

    (marks, overlaps), mirrorings = (
        _nearest(found, lesson.marks),
        random.integers(MIRRORINGS, size=len(found)),
    )
    features = np.empty((len(found), N_FEATURES), np.float32)
    for rows in split(len(found), _AT_ONCE):
        features[rows] = describe(pyramid, found[rows], mirrorings[rows]).features
    scores, is_near = np.interp(overlaps, course.overlaps, [0, 1]), overlaps > course.near
    outputs = np.column_stack([scores, mirrored_moves(moves_to(found, marks), mirrorings)])
    # All the boxes of one target share its fold.
    folds = lesson.fold_of(np.where(is_near[:, None], marks, found))
    return Examples(features, outputs, is_near, folds)


def _nearest(found: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mark that each box overlaps most, and by how much. With no marks, the box and zero."""
    best, most = found.copy(), np.zeros(len(found))
    for rows in split(len(found) if len(marks) else 0, 2**20 // max(len(marks), 1) + 1):
        overlaps = boxes.overlaps(found[rows, None], marks)
        best[rows], most[rows] = marks[overlaps.argmax(axis=1)], overlaps.max(axis=1)
    return best, most
