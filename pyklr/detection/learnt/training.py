"""Learns a detector from marked scenes, in one pass over them for each thing that it learns."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyklr.detection import boxes, measures
from pyklr.detection.found import Detections
from pyklr.detection.learnt.examples import COURSES, Copies, Course, examples_in
from pyklr.detection.learnt.lessons import Lesson, Lessons
from pyklr.detection.learnt.pyramid import Pyramid
from pyklr.detection.learnt.search import LEAST_SCORE, LearntSearch
from pyklr.detection.learnt.stage import Examples, Stage, fit_stage
from pyklr.detection.learnt.survey import NOTHING_MARKED, survey
from pyklr.detection.search import cut_crops
from pyklr.errors import SceneError
from pyklr.recognition.recognizer import Recognizer
from pyklr.recognition.trained import Trained
from pyklr.scenes.tiles import Layout, Tile

# These bound the examples of a stage, and so the fit's memory.
_MOST_ELSEWHERE, _MOST_TARGETS, _FEWEST_SHAKEN = 90_000, 3000, 800
_SURVIVING = 0.25  # about this share of the candidates passes the first stage
_SAFE_SCORE = 0.35  # Unless a rate is stated, a box must look this much like a target.
_FEWEST_FOUND = 0.2  # Marks of which fewer are found again must be wrong.
_NAMING_SIDES, _MOST_NAMED = (32, 512), 600


def n_passes(n_classes: int) -> int:
    return 2 + len(COURSES) + (n_classes > 1)


def learn(lessons: Lessons, false_alarms: float | None, seed: int, backend: str) -> LearntSearch:
    gate, n_candidates = survey(lessons)
    facts = lessons.classes, lessons.bands, lessons.convention, lessons.spacing
    search = LearntSearch(lessons.sizes, gate, [], *facts, lessons.kernels)
    n_targets = len(lessons.marks)
    share = min(_MOST_TARGETS / n_targets, 1)
    for course, expected in zip(COURSES, (n_candidates, _SURVIVING * n_candidates), strict=True):
        elsewhere = min(_MOST_ELSEWHERE / max(expected, 1), 1 if course.squares else 2)
        copies = Copies(2 * share, elsewhere, max(4 * share, _FEWEST_SHAKEN / n_targets))
        search.stages.append(_learn_stage(search, lessons, course, copies, seed))
    threshold, expected_figures = _cross_validate(search, lessons, false_alarms)
    small, large = np.quantile(boxes.sides(lessons.marks).max(axis=1), [0, 1]).round(1).tolist()
    return replace(
        search,
        stages=[stage.finished() for stage in search.stages],
        namer=_learn_names(lessons, seed, backend) if len(lessons.classes) > 1 else None,
        threshold=threshold,
        training={
            "scenes": len(lessons),
            "classes": dict(
                zip(map(str, lessons.classes.tolist()), lessons.counts.tolist(), strict=True)
            ),
            "target_lengths": [small, large],
            **expected_figures,
        },
    )


def _learn_stage(
    search: LearntSearch, lessons: Lessons, course: Course, copies: Copies, seed: int
) -> Stage:
    """From the boxes that the stages before give when they have not seen a box's own fold."""

    def of_tile(lesson: Lesson, tile: Tile) -> Examples:
        pyramid = Pyramid(tile, lessons.sizes, lessons.kernels)
        found = replace(search, fold_of=lesson.fold_of).survivors(pyramid)[0]
        random = np.random.default_rng([seed, len(search.stages), lesson.number, *tile.core])
        return examples_in(pyramid, lesson, found, course, copies, random)

    parts = (each for _, tiles in lessons.map(of_tile) for each in tiles)
    examples = Examples(*map(np.concatenate, zip(*parts, strict=True)))
    return fit_stage(examples, np.random.default_rng(seed), lessons.kernels, lessons.n_jobs)


def _cross_validate(
    search: LearntSearch, lessons: Lessons, false_alarms: float | None
) -> tuple[float, dict[str, Any]]:
    """The threshold, and what it does on ground that the weights have not seen."""
    hits, false = [], []
    looks = lessons.map(lambda lesson, tile: replace(search, fold_of=lesson.fold_of).look(tile))
    for lesson, tiles in looks:
        found = search.thin(Detections.join(tiles))
        is_hit = measures.match(found.box, lesson.marks, measures.by_centre) >= 0
        hits.append(found.score[is_hit])
        false.append(found.score[~is_hit & ~boxes.mostly_within(found.box, lesson.doubtful)])
    area, ranked = lessons.area, np.sort(np.concatenate(false))[::-1]
    allowed = int(area.megapixels if false_alarms is None else false_alarms * area.in_units)
    least = _SAFE_SCORE if false_alarms is None else LEAST_SCORE
    bar, scores = ranked[allowed:].max(initial=least), np.concatenate(hits)
    as_many_false = ranked[len(lessons.marks) :].max(initial=_SAFE_SCORE)
    if np.sum(scores > as_many_false) < _FEWEST_FOUND * len(lessons.marks):
        raise SceneError(NOTHING_MARKED)
    if false_alarms is None:  # Those below the weakest target found would be let in for nothing.
        bar = ranked[ranked < scores[scores > bar].min(initial=1)].max(initial=bar)
    threshold = float(np.nextafter(bar, 1))
    return threshold, {
        "expected_found": float(np.sum(scores >= threshold) / len(lessons.marks)),
        "expected_false_alarms": float(np.sum(ranked >= threshold) / area.in_units),
        "false_alarm_unit": area.unit,
    }


def _learn_names(lessons: Lessons, seed: int, backend: str) -> Trained:
    """A recognizer, from a chip around each mark."""
    usual, long = np.quantile(boxes.sides(lessons.marks).max(axis=1), [0.5, 0.95])
    side = int(np.clip(max(3 * usual, 1.5 * long), *_NAMING_SIDES)) // 2 * 2
    shares = dict(zip(lessons.classes.tolist(), _MOST_NAMED / lessons.counts, strict=True))

    def of_tile(lesson: Lesson, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        own = lesson.owned_by(tile)
        draws = np.random.default_rng([seed, lesson.number, *tile.core]).random(len(own))
        own = own[draws < [shares[label] for label in lesson.labels[own].tolist()]]
        middles = boxes.centres(lesson.marks[own]) - tile.origin[:2]
        return cut_crops(tile, middles, side, lessons.kernels), lesson.labels[own]

    parts = (each for _, tiles in lessons.map(of_tile, Layout(2048, side)) for each in tiles)
    chips, labels = map(np.concatenate, zip(*parts, strict=True))
    namer = Recognizer(keep_chips=False, backend=backend, n_jobs=lessons.n_jobs, random_state=seed)
    return namer.fit(chips, labels).trained
