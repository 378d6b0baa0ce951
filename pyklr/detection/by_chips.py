"""The search of a model that was fitted on chips. Its recognizer names and discriminates.

Real ground holds roads, trees and neighbours that no training chip had. So a vehicle is cut out
with its shadow and judged on plain new ground, while the crop as it lies keeps a say.
"""

from typing import Any

import numpy as np

from pyklr.chips.crop import centre, padded
from pyklr.chips.spacing import Spacing
from pyklr.detection import bodies, boxes, prescreen
from pyklr.detection.bodies import Bodies
from pyklr.detection.found import Detections
from pyklr.detection.search import Search, cut_crops
from pyklr.features.robust import RobustRecipe
from pyklr.recognition.answers import Decisions
from pyklr.recognition.deciding import decide_crops, decide_features
from pyklr.recognition.recognizer import Recognizer
from pyklr.runtime.threads import split
from pyklr.scenes.scene import Scene
from pyklr.scenes.tiles import Layout, Tile

_TILE = 1024
_CELLS_A_TARGET = 8
_LEAST_SPREAD = 0.002  # far below that of speckle, so that it only keeps rounding out
_AT_ONCE = 64
_SAY_OF_OWN_GROUND = 0.2
# Most clutter that looks like a vehicle casts no shadow. Below the second darkness a score begins
# to shrink, and at the first it keeps this share.
_SHADOW_DEPTHS, _WITHOUT_SHADOW = (0.04, 0.14), 0.65
# Strange ground and the cut raise a known vehicle's novelty. This is the power of 1 − threshold
# that makes up for it.
_ALLOWANCE = 1.18
_BOX_SIDES = (0.6, 0.8, 1.05, 1.4)  # of a usual target, for a model of tight boxes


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
        self.threshold = max(1 - trained.threshold, 0) ** (_ALLOWANCE if self._cuts_out else 1)
        reach = max(trained.recipe.side / 2 + 6 * self._step, bodies.THUMBNAIL / 2 * self._step)
        margin = max(reach + 2 * self._step + 2, prescreen.REACH * self._block)
        self.layout = Layout(max(_TILE, int(8 * margin)), int(margin) + 1, self._block)

    def spacing_for(self, scene: Scene) -> Spacing | None:
        return scene.convention.turned(self.trained.spacing)

    def look(self, tile: Tile) -> Detections:
        strength = tile.strength()
        cells = self.kernels.block_means(strength, self._block, True)
        if not cells.all():
            cells[cells == 0] = np.nan  # A border that has no tag is no ground.
        core = prescreen.core_in_cells(tile.core, tile.window, self._block)
        peaks = prescreen.find_peaks(cells, core, self._sigmas, _LEAST_SPREAD, 2, self.kernels)
        places = peaks.centres * self._block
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
        found = Bodies.of(self.kernels.patches(strength, thumbnails, (bodies.THUMBNAIL,) * 2, True))
        found, places = found.take(found.is_target_like), places[found.is_target_like]
        if not len(places):
            return Detections.none(self.classes)
        side = self.trained.recipe.side if self._cuts_out else self.trained.recipe.window
        middles = places + found.shifts() * self._step
        crops = cut_crops(tile, middles, side, self.kernels)
        box = np.tile(places, 2) + found.boxes() * self._step
        if self._cuts_out:
            decided, doubt = self._on_new_ground(crops, found, tile.turns)
        elif getattr(self.trained.recipe, "boxes", False):
            decided, sides = self._in_best_box(crops)
            doubt, box = decided.reject_score, boxes.around(middles, sides[:, None])
        else:
            decided = decide_crops(self.trained, crops, 1)
            doubt = decided.reject_score
        score = 1 - np.asarray(doubt, float).clip(0, 1)
        accepted = (score >= self.threshold) & (score > 0)
        odds = decided.scores.max(axis=1)
        return Detections(box + tile.origin, decided.label, score, accepted, odds, decided.azimuth)

    def _on_new_ground(
        self, crops: np.ndarray, found: Bodies, turns: int
    ) -> tuple[Decisions, np.ndarray]:
        """The mean of the features on two grounds owes less to the speckle of either."""
        trained, (own, darkness) = self.trained, found.with_shadows(turns)
        inside = centre(*crops.shape[1:], trained.recipe.window)
        vehicles, level = np.sqrt(crops) * own, (1 - own) * found.ground[:, None, None]
        features = np.zeros((len(crops), trained.recipe.n_features), np.float32)
        for ground in (grounds := bodies.new_grounds()):
            roots = level * ground
            roots += vehicles
            features += trained.features_of(np.square(roots, out=roots)[:, *inside], 1)
        decided = decide_features(trained, features / len(grounds), 1)
        as_it_lies = decide_crops(trained, crops[:, *inside], 1).novelty
        novelty = decided.novelty + _SAY_OF_OWN_GROUND * (as_it_lies - decided.novelty)
        return decided, 1 - (1 - novelty) * np.interp(
            darkness, _SHADOW_DEPTHS, [_WITHOUT_SHADOW, 1]
        )

    def _in_best_box(self, crops: np.ndarray) -> tuple[Decisions, np.ndarray]:
        """Such a model knows a target only in a box of about its size, so several are tried."""
        window = crops.shape[-1]
        sides = np.minimum(2 * np.rint(np.multiply(_BOX_SIDES, self.target_side / 2)), window)
        cuts = (padded(crops[..., *centre(window, window, int(side))], window) for side in sides)
        every = Decisions.join([decide_crops(self.trained, cut, 1) for cut in cuts])
        best = every.reject_score.reshape(len(sides), -1).argmin(axis=0)
        rows = best * len(crops) + np.arange(len(crops))
        columns = (*every, every.scores, every.azimuth)
        return Decisions.of(*(column[rows] for column in columns)), sides[best]
