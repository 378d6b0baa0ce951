"""The search of a model that was fitted on chips. Its recognizer names and discriminates.

Real ground holds roads, trees and neighbours that no training chip had. So a vehicle is cut out
with its shadow and judged on plain new ground, while the crop as it lies keeps a say.
"""

from typing import Any

import numpy as np

from pyklr.chips.convention import Convention
from pyklr.chips.crop import centre, padded
from pyklr.chips.limits import SMALLEST_SIDE
from pyklr.chips.spacing import Spacing
from pyklr.detection import bodies, boxes, prescreen
from pyklr.detection.bodies import Bodies
from pyklr.detection.found import Detections
from pyklr.detection.search import Search, cut_crops, without_zeros
from pyklr.features.robust import RobustRecipe
from pyklr.recognition.answers import Decisions
from pyklr.recognition.deciding import decide_crops, decide_features
from pyklr.recognition.recognizer import Recognizer
from pyklr.runtime.threads import split
from pyklr.scenes.tiles import Layout, Tile

_TILE = 1024
_CELLS_A_TARGET = 8
_SPREADS = prescreen.Spreads(0.002, 0.12)  # That of speckle lies far from both.
# A wall or a road in the ring can hide a vehicle. A peak of so few sigmas still passes, if a few
# cells behind it are darker by this ratio.
_WITH_SHADOW, _SHADOW_RATIO = 1.5, 0.36
_AT_ONCE = 96
_WORTH_A_SECOND_LOOK = 0.6  # of the threshold
_SAY_OF_OWN_GROUND, _LEAST_SAY = 0.2, 0.15  # A bright neighbour must not have a veto.
# Clutter that looks like a vehicle is mostly faint, or casts no shadow. Between two values of
# each measure, a score keeps from the first share to the second.
_BY_DARKNESS, _BY_CONTRAST = ((0.03, 0.13), (0.65, 1)), ((1.7, 2.2), (0.8, 1))
# Strange ground and the cut raise a known vehicle's novelty. This is the power of 1 − threshold
# that makes up for it.
_ALLOWANCE = 1.2


class ChipSearch(Search):
    def __init__(self, recognizer: Recognizer, prescreen_rate: float) -> None:
        self.trained = trained = recognizer.trained
        self.classes, self.bands, self.convention = (
            trained.classes,
            trained.recipe.bands,
            recognizer.convention,
        )
        self.kernels, self.target_side = trained.model.kernels, trained.recipe.target_side
        self._sigmas = prescreen.sigmas_for(prescreen_rate)
        self._block = max(round(self.target_side / _CELLS_A_TARGET), 1)
        self._step = max(round(self.target_side / bodies.TARGET * 4), 1) / 4  # of a thumbnail
        self._cuts_out = (
            type(trained.recipe) is RobustRecipe and trained.rejection.score == "novelty"
        )
        self._of_boxes = getattr(trained.recipe, "boxes", False)
        self.threshold = max(1 - trained.threshold, 0) ** (_ALLOWANCE if self._cuts_out else 1)
        reach = max(
            trained.recipe.side / 2 + bodies.REACH * self._step, bodies.THUMBNAIL / 2 * self._step
        )
        margin = max(reach + 2 * self._step + 2, prescreen.REACH * self._block)
        self.layout = Layout(max(_TILE, int(8 * margin)), int(margin) + 1, self._block)

    def spacing_for(self, convention: Convention) -> Spacing | None:
        return convention.turned(self.trained.spacing)

    def look(self, tile: Tile) -> Detections:
        strength = tile.strength()
        cells = without_zeros(self.kernels.block_means(strength, self._block, True))
        core = prescreen.core_in_cells(tile.core, tile.window, self._block)
        least = min(self._sigmas, _WITH_SHADOW) if self._cuts_out else self._sigmas
        peaks = prescreen.find_peaks(cells, core, least, _SPREADS, 2, self.kernels)
        passes = peaks.sigmas > self._sigmas
        if self._cuts_out:
            passes |= _cast_shadows(cells, peaks, tile.turns)
        places = peaks.centres[passes] * self._block
        found = [
            self._examine(tile, strength, places[rows]) for rows in split(len(places), _AT_ONCE)
        ]
        return Detections.join([Detections.none(self.classes), *found])

    def thin(self, found: Detections) -> Detections:
        return found.without_overlaps(least_side=self.target_side)

    def describe(self) -> dict[str, Any]:
        return self.trained.describe() | vars(self.convention)

    def _examine(self, tile: Tile, strength: np.ndarray, places: np.ndarray) -> Detections:
        thumbnails = boxes.around(places, bodies.THUMBNAIL * self._step)
        roots = self.kernels.patches(strength, thumbnails, (bodies.THUMBNAIL,) * 2, True)
        found = Bodies.of(roots, bodies.SCATTERED if self._of_boxes else bodies.SOLID)
        found, places = found.take(found.is_target_like), places[found.is_target_like]
        if not len(places):
            return Detections.none(self.classes)
        middles, recipe = places + found.shifts() * self._step, self.trained.recipe
        box = np.tile(places, 2) + found.boxes() * self._step
        if self._cuts_out:
            crops = cut_crops(tile, middles, recipe.side, self.kernels)
            decided, score = self._on_new_ground(crops, found, tile.turns)
        else:
            crops = (
                self._in_boxes(tile, box)
                if self._of_boxes
                else cut_crops(tile, middles, recipe.window, self.kernels)
            )
            decided = decide_crops(self.trained, crops, 1)
            score = 1 - decided.reject_score.astype(float).clip(0, 1)
        accepted = (score >= self.threshold) & (score > 0)
        odds = decided.scores.max(axis=1)
        return Detections(box + tile.origin, decided.label, score, accepted, odds, decided.azimuth)

    def _on_new_ground(
        self, crops: np.ndarray, found: Bodies, turns: int
    ) -> tuple[Decisions, np.ndarray]:
        """With the scores. The mean features of two grounds owe less to either's speckle."""
        trained, (own, darkness) = self.trained, found.with_shadows(turns)
        inside = centre(*crops.shape[1:], trained.recipe.window)
        vehicles, level = np.sqrt(crops) * own, (1 - own) * found.ground[:, None, None]

        def features_on(ground: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
            roots = level[rows] * ground
            roots += vehicles[rows]
            return trained.features_of(np.square(roots, out=roots)[:, *inside], 1)

        first, second = bodies.new_grounds()
        features = features_on(first, slice(None))
        decided = decide_features(trained, features, 1)
        likeness = np.interp(darkness, *_BY_DARKNESS) * np.interp(found.contrast, *_BY_CONTRAST)
        scores = (1 - decided.novelty) * likeness
        if len(rows := np.flatnonzero(scores > _WORTH_A_SECOND_LOOK * self.threshold)):
            again = decide_features(trained, (features[rows] + features_on(second, rows)) / 2, 1)
            as_it_lies = 1 - decide_crops(trained, crops[rows][:, *inside], 1).novelty
            own_say = np.maximum(as_it_lies, _LEAST_SAY) ** _SAY_OF_OWN_GROUND
            blend = own_say * (1 - again.novelty) ** (1 - _SAY_OF_OWN_GROUND)
            # What the recognizer accepts as it lies stays accepted.
            allowance = max(1 - trained.threshold, 0) ** (_ALLOWANCE - 1)
            scores[rows] = np.maximum(blend * likeness[rows], allowance * as_it_lies)
            for name in ("label", "scores", "azimuth"):
                getattr(decided, name)[rows] = getattr(again, name)
        return decided, scores

    def _in_boxes(self, tile: Tile, tight: np.ndarray) -> np.ndarray:
        """Crops for a model of tight boxes, whose size the padding shows."""
        window, crops = self.trained.recipe.window, []
        shapes = (
            (boxes.sides(tight)[:, ::-1] + 2 * self._step).clip(SMALLEST_SIDE, window).astype(int)
        )
        for crop, shape in zip(
            cut_crops(tile, boxes.centres(tight), window, self.kernels), shapes, strict=True
        ):
            rows, columns = shape[::-1] if tile.turns % 2 else shape
            top, left = (window - rows) // 2, (window - columns) // 2
            crops.append(padded(crop[..., top : top + rows, left : left + columns], window))
        return np.stack(crops)


def _cast_shadows(cells: np.ndarray, peaks: prescreen.Peaks, turns: int) -> np.ndarray:
    away = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)][turns])  # x and y, as in `SHADOWS`
    behind = np.arange(2, 9)[:, None, None] * away + np.arange(-1, 2)[:, None] * away[::-1]
    places = (peaks.centres[:, None, None] + behind).clip(0, np.subtract(cells.shape[::-1], 1))
    rows = cells[places[..., 1].astype(int), places[..., 0].astype(int)].sum(axis=2)
    darkest = np.fmin.reduce(rows[:, 1:] + rows[:, :-1], axis=1) / 6
    return darkest < _SHADOW_RATIO * peaks.means
