"""The marked scenes of a fit, which are read again for each pass, tile by tile."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.chips.convention import Convention
from pyklr.chips.spacing import Spacing, training_spacing
from pyklr.chips.spelling import spellings
from pyklr.detection import boxes
from pyklr.detection.learnt.pyramid import Sizes
from pyklr.detection.learnt.stage import FOLDS
from pyklr.detection.measures import Area
from pyklr.detection.search import framed
from pyklr.errors import SceneError
from pyklr.runtime.threads import resolve_jobs, thread_map
from pyklr.scenes.marks import Marked, MarkedScene
from pyklr.scenes.scene import Window, blaming
from pyklr.scenes.tiles import Frame, Layout, Tile

Result = TypeVar("Result")

_FEWEST_TARGETS, _LONGEST_SIDE = 5, 1024
_MANY_SCENES, _RUNS_A_FOLD = 20, 3
_PROBED, _PROBE_MARGIN = 4, 24
_BLACK, _OFTEN_BLACK = 0.2, 0.01  # shares of the pixels around a target, and of the targets
_PATCH_OF_GROUND = 12  # target sizes along the side of what stays in one fold


class Lesson(NamedTuple):
    """One scene's marks, in the model's pixels."""

    number: int
    marks: np.ndarray
    labels: np.ndarray
    doubtful: np.ndarray
    fold_of: Callable[[np.ndarray], np.ndarray]

    def owned_by(self, tile: Tile) -> np.ndarray:
        """The numbers of the marks whose centres lie in the tile's core."""
        (top, left, bottom, right), middles = tile.core, boxes.centres(self.marks)
        return np.flatnonzero(((middles >= [left, top]) & (middles < [right, bottom])).all(axis=1))


class Lessons:
    """Opening every scene first finds a fault before any time is spent."""

    def __init__(
        self,
        marked: Sequence[Marked],
        convention: Convention,
        stated: Spacing | None,
        kernels: Backend,
        n_jobs: int | None,
        advance: Callable[[], object] = lambda: None,
    ) -> None:
        self._marked, self._reading, self._advance = marked, (convention, stated), advance
        self.convention, self.kernels, self.n_jobs = convention, kernels, n_jobs
        facts = thread_map(self._facts, marked, n_jobs)
        opened, are_black = (
            [each for each, _ in facts],
            [flag for _, flags in facts for flag in flags],
        )
        if (count := sum(len(each.boxes) for each in opened)) < _FEWEST_TARGETS:
            raise SceneError(
                f"a detector needs {_FEWEST_TARGETS} marked targets, and there are {count}"
            )
        self.bands, spacings = opened[0].scene.bands, [each.scene.spacing for each in opened]
        self.spacing = training_spacing(spacings, spacings) if all(spacings) else None
        if any(spacings) and not all(spacings):
            name = opened[spacings.index(None)].scene.name
            warnings.warn(
                f"{name} has no spacing, so sizes and false alarms are counted in pixels for all "
                "scenes: give the spacing to count them in metres",
                stacklevel=1,
            )
        given = [label for each in opened for label in each.labels]
        self.spelt = spellings(given)
        self.classes, self.counts = np.unique(
            [self.spelt[label] for label in given], return_counts=True
        )
        scales = [
            framed(each.scene, self.spacing, self.bands, np.inf, kernels).scale for each in opened
        ]
        self.marks = np.vstack(
            [each.boxes / scale for each, scale in zip(opened, scales, strict=True)]
        )
        for each, scale in zip(opened, scales, strict=True):
            if boxes.sides(each.boxes / scale).max(initial=0) > _LONGEST_SIDE:
                raise SceneError(
                    f"{each.scene.name}: a box passes the limit of {_LONGEST_SIDE} pixels a side"
                )
        self.sizes = Sizes.of(self.marks, bool(np.mean(are_black) > _OFTEN_BLACK))
        self._patch = _PATCH_OF_GROUND * float(np.median(boxes.sizes(self.marks)))
        self.area = Area.total([Area.of(each.scene.shape, each.scene.spacing) for each in opened])

    def __len__(self) -> int:
        return len(self._marked)

    def map(
        self, work: Callable[[Lesson, Tile], Result], layout: Layout | None = None
    ) -> list[tuple[Lesson, list[Result]]]:
        """`work` on every tile of every scene. Threads share the scenes, or a few scenes' tiles."""

        def of_scene(number: int) -> tuple[Lesson, list[Result]]:
            scene, marks, labels, doubtful = self._marked[number].open(*self._reading)
            frame = Frame(scene, self.spacing, self.kernels)
            names = np.array([self.spelt[label] for label in labels], self.classes.dtype)
            lesson = Lesson(
                number, marks / frame.scale, names, doubtful / frame.scale, self._folding(number)
            )
            results = frame.map(
                lambda tile: work(lesson, tile), layout or self.sizes.layout(), self.n_jobs
            )
            self._advance()
            return lesson, results

        if len(self) < 2 * resolve_jobs(self.n_jobs):
            return [*map(of_scene, range(len(self)))]
        return thread_map(of_scene, range(len(self)), self.n_jobs)

    def _facts(self, marked: Marked) -> tuple[MarkedScene, list[bool]]:
        """With whether each of its first targets lies on ground that is plain zeros."""
        opened = marked.open(*self._reading)
        scene, are_black = opened.scene, []
        for left, top, right, bottom in opened.boxes[:_PROBED].astype(int).tolist():
            around = Window(top, left, bottom, right).grown(_PROBE_MARGIN, scene.shape)
            with blaming(scene.name):
                pixels = scene.convention.to_magnitude(scene.read(around))
            are_black.append(bool(np.mean(pixels == 0) > _BLACK))
        return opened._replace(scene=scene.without_pixels()), are_black

    def _folding(self, number: int) -> Callable[[np.ndarray], Any]:
        """Neighbours in a list often overlap, and a few scenes are often passes over one ground."""
        if len(self) >= _MANY_SCENES:
            fold = number * FOLDS * _RUNS_A_FOLD // len(self) % FOLDS
            return lambda found: np.full(len(found), fold)
        offset = number * (self.area.megapixels * 1e6 / len(self) < (3 * self._patch) ** 2)
        return lambda found: (
            (offset + (boxes.centres(found) // self._patch).astype(int) @ [1, 2]) % FOLDS
        )
