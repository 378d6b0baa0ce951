"""The search of a detector that was fitted on marked scenes.

Each stage scores a box and moves it onto its target. The first takes the prescreen's squares, and
the second looks again at what is left, through the boxes of the first.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.chips.convention import Convention
from pyklr.chips.spacing import Spacing
from pyklr.detection import boxes
from pyklr.detection.found import Detections
from pyklr.detection.learnt.description import describe
from pyklr.detection.learnt.pyramid import Pyramid, Sizes
from pyklr.detection.learnt.stage import Stage, moved
from pyklr.detection.search import Search, cut_crops
from pyklr.recognition.deciding import decide_crops
from pyklr.recognition.trained import Trained
from pyklr.runtime.threads import split
from pyklr.scenes.tiles import Layout, Tile

LEAST_SCORE = 0.08  # A box below this is dropped at once.
_AT_ONCE = 192


class Gate(NamedTuple):
    """The prescreen's settings, and the flatness above which a box is a saturated area."""

    sigmas: float
    least_spread: float
    most_flat: float = 1


@dataclass(eq=False)
class LearntSearch(Search):
    sizes: Sizes
    gate: Gate
    stages: list[Stage]
    classes: np.ndarray
    bands: int
    convention: Convention
    spacing: Spacing | None
    kernels: Backend
    namer: Trained | None = None  # the recognizer of a detector with several classes
    threshold: float = 0
    training: dict[str, Any] = field(default_factory=dict)  # what it learnt from, and how well
    fold_of: Callable[[np.ndarray], np.ndarray] | None = None  # only while it is cross-validated

    @property
    def target_side(self) -> float:  # type: ignore[override]
        return self.sizes.largest

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self.sizes.layout(self.namer.recipe.window if self.namer else 0)

    def spacing_for(self, convention: Convention) -> Spacing | None:
        return self.spacing

    def survivors(self, pyramid: Pyramid) -> tuple[np.ndarray, np.ndarray]:
        """The boxes that pass the prescreen and every stage so far, and their scores."""
        found, scores = pyramid.candidates(self.gate.sigmas, self.gate.least_spread)
        for stage in self.stages:
            outputs = [
                self._judged(stage, pyramid, found[rows]) for rows in split(len(found), _AT_ONCE)
            ]
            if not outputs:
                break
            scores, moves = np.hsplit(np.vstack(outputs), [1])
            passes = scores[:, 0] > LEAST_SCORE
            found, scores = moved(found, moves, self.sizes.longest)[passes], scores[passes, 0]
        return found, scores.astype(float)

    def look(self, tile: Tile) -> Detections:
        found, votes = self.survivors(Pyramid(tile, self.sizes, self.kernels))
        scores, count = squashed(votes), len(votes)
        unnamed = self.classes[:1].repeat(count), scores, scores >= self.threshold
        detections = Detections(found, *unnamed, np.ones(count), np.full(count, np.nan))
        if self.namer is None or not count:
            return detections
        named = [self._named(self.namer, tile, detections[rows]) for rows in split(count, _AT_ONCE)]
        return Detections.join(named)

    def thin(self, found: Detections) -> Detections:
        return found.without_overlaps(vote=True)

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "detector",
            "bands": self.bands,
            "spacing": self.spacing,
            "atoms": [len(stage.atoms) for stage in self.stages],
            **self.training,
            "threshold": self.threshold,
            **vars(self.convention),
        }

    def _judged(self, stage: Stage, pyramid: Pyramid, found: np.ndarray) -> np.ndarray:
        features, flatness = describe(pyramid, found)
        outputs = stage.judge(features, self.fold_of(found) if self.fold_of else None)
        if stage is not self.stages[0]:  # A square may lie within a target that is saturated.
            outputs[flatness > self.gate.most_flat, 0] = 0
        return outputs

    def _named(self, namer: Trained, tile: Tile, found: Detections) -> Detections:
        middles = boxes.centres(found.box) - tile.origin[:2]
        decided = decide_crops(
            namer, cut_crops(tile, middles, namer.recipe.window, self.kernels), 1
        )
        return replace(found, label=decided.label, probability=decided.scores.max(axis=1))


def squashed(votes: Any) -> Any:
    """A ridge score may pass 1. Above 0.8 it is bent towards 1, so that the order is kept."""
    return np.minimum(votes, 0.8) + 0.2 * np.tanh(np.maximum(votes - 0.8, 0) / 0.2)
