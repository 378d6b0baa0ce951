"""A detector's results on marked scenes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyklr.chips.spacing import Spacing
from pyklr.chips.spelling import spellings
from pyklr.detection import boxes, measures
from pyklr.detection.detector import Detector
from pyklr.detection.found import Detections
from pyklr.detection.measures import Area, Fit
from pyklr.errors import SceneError
from pyklr.runtime.lazy import cached_property
from pyklr.scenes.marks import Marked, MarkedScene
from pyklr.scoring.evaluation import Share
from pyklr.scoring.scene_stream import map_scenes


class Judged(NamedTuple):
    """One scene. `taken` holds the mark that each candidate found, or -1."""

    source: Marked
    name: str
    marks: np.ndarray
    labels: np.ndarray  # of the marks, as the model spells them
    doubtful: np.ndarray
    found: Detections
    taken: np.ndarray
    area: Area

    def counted(self, found: Detections, taken: np.ndarray) -> np.ndarray:
        """All candidates but those that find nothing and lie on a doubtful mark."""
        return (taken >= 0) | ~boxes.mostly_within(found.box, self.doubtful)

    @property
    def is_false(self) -> np.ndarray:
        return (self.taken < 0) & self.counted(self.found, self.taken)

    def of_marks(self, column: np.ndarray, otherwise: Any) -> np.ndarray:
        """For each mark, the entry of the candidate that found it."""
        values = np.full(len(self.marks), otherwise, object if column.dtype.kind != "f" else float)
        values[self.taken[self.taken >= 0]] = column[self.taken >= 0]
        return values


@dataclass(frozen=True)
class SceneEvaluation:
    scenes: list[Judged]
    classes: list[Any]
    threshold: float
    errors: list[str]

    @cached_property
    def area(self) -> Area:
        return Area.total([scene.area for scene in self.scenes])

    @cached_property
    def truth(self) -> np.ndarray:
        """The label of every mark."""
        return np.concatenate([scene.labels for scene in self.scenes])

    @cached_property
    def mark_scores(self) -> np.ndarray:
        """The score that each mark was found with, or -1."""
        return np.concatenate([s.of_marks(s.found.score, -1) for s in self.scenes])

    @cached_property
    def given(self) -> np.ndarray:
        """The label that each mark's candidate got."""
        return np.concatenate([s.of_marks(s.found.label, None) for s in self.scenes])

    @cached_property
    def false_scores(self) -> np.ndarray:
        """Those of the candidates that found no mark, from the highest."""
        return np.sort(np.concatenate([s.found.score[s.is_false] for s in self.scenes]))[::-1]

    @property
    def n_false_alarms(self) -> int:
        return int(np.sum(self.false_scores >= self.threshold))

    def shares(self, label: Any = None) -> dict[str, Share]:
        """Of all marks, or of those with one label."""
        among = np.ones(len(self.truth), bool) if label is None else self.truth == label
        is_found, is_known = (
            self.mark_scores >= self.threshold,
            np.array([each in self.classes for each in self.truth], bool),
        )
        return {
            "found": Share.of(is_found, among),
            "found_and_named": Share.of(is_found & (self.given == self.truth), among & is_known),
        }

    def found_at(self, rate: float) -> float | None:
        """The share that a threshold with this many false alarms a unit of area would find."""
        bar = self.false_scores[int(rate * self.area.in_units) :].max(initial=0)
        return float(np.mean(self.mark_scores > bar)) if len(self.truth) else None

    def ap50(self, label: Any = None) -> float | None:
        """Whatever the labels, or for the marks and candidates that have one label."""
        scores, hits, count = [], [], 0
        for scene in self.scenes:
            found, marks = scene.found, scene.marks
            if label is not None:
                found, marks = (
                    found[found.label.astype(object) == label],
                    marks[scene.labels == label],
                )
            taken = measures.match(found.box, marks, measures.by_overlap)
            scores.append(found.score[counted := scene.counted(found, taken)])
            hits.append(taken[counted] >= 0)
            count += len(marks)
        if not count:
            return None
        return measures.average_precision(np.concatenate(scores), np.concatenate(hits), count)

    def labels(self) -> list[Any]:
        return sorted(set(self.truth.tolist()), key=str)

    def summary(self) -> dict[str, Any]:
        """Plain values, as `pyklr evaluate --json` prints them."""

        def figures(label: Any = None) -> dict[str, Any]:
            shares = self.shares(label)
            own: dict[str, Any] = {"n_targets": shares["found"].total}
            for name, share in shares.items():
                own |= {name: share.value, f"{name}_interval": share.interval}
            return own | {"ap50": self.ap50(label) if label in (None, *self.classes) else None}

        (megapixels, km2), alarms = self.area, self.n_false_alarms
        return {
            "n_scenes": len(self.scenes),
            **figures(),
            "n_false_alarms": alarms,
            "false_alarms_per_km2": None if np.isnan(km2) else alarms / km2,
            "false_alarms_per_megapixel": alarms / megapixels,
            "found_at_one_false_alarm": self.found_at(1),
            "threshold": self.threshold,
            "by_label": {str(label): figures(label) for label in self.labels()},
            "n_failed": len(self.errors),
            "errors": self.errors,
        }


def evaluate_scenes(
    detector: Detector,
    marked: Sequence[Marked],
    spacing: Spacing | None = None,
    fit: Fit = measures.by_centre,
    advance: Callable[[float], object] | None = None,
) -> SceneEvaluation:
    """`spacing` is that of scenes which state none, and `fit` says which box finds which mark."""
    classes, convention = detector.classes_.tolist(), detector.convention
    spelt = spellings((mark.label for each in marked for mark in each.marks), classes)

    def open_one(source: Marked) -> tuple[Any, ...]:
        return *source.open(convention, spacing), source

    def judge(opened: tuple[Any, ...], advance: Any) -> Judged:
        scene, marks, labels, doubtful = MarkedScene(*opened[:-1])
        found = detector.detect_in(scene, advance)
        names = np.fromiter((spelt[label] for label in labels), object, len(labels))
        own = scene.spacing or scene.convention.turned(detector.spacing_)
        area, taken = Area.of(scene.shape, own), measures.match(found.box, marks, fit)
        return Judged(opened[-1], scene.name, marks, names, doubtful, found, taken, area)

    results = [*map_scenes(open_one, judge, marked, detector.n_jobs, advance)]
    errors = [str(each) for each in results if isinstance(each, SceneError)]
    scenes = [each for each in results if isinstance(each, Judged)]
    return SceneEvaluation(scenes, classes, detector.threshold_, errors)
