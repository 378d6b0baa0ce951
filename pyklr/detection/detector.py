"""Scenes in; boxes, labels and the decision to accept out."""

import math
import os
from collections.abc import Callable, Sequence
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from pyklr import backends
from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.spacing import Spacing, as_spacing
from pyklr.detection.by_chips import ChipSearch
from pyklr.detection.found import Detections
from pyklr.detection.learnt import model_file as detector_file
from pyklr.detection.learnt.search import LearntSearch
from pyklr.detection.search import Search
from pyklr.errors import NoModelError, PyklrError
from pyklr.recognition import archive, model_file
from pyklr.recognition.parameters import Parameters
from pyklr.recognition.recognizer import Recognizer
from pyklr.runtime.threads import check_jobs
from pyklr.scenes import Scene, open_scene
from pyklr.scenes.marks import Marked, marked_in_memory

_SMALLEST_TILE = 32


class Detector(Parameters):
    """Finds and names the targets of whole scenes.

    A scene is a path, or an array of (rows, columns) or (bands, rows, columns).

    Parameters
    ----------
    recognizer : Recognizer, optional
        A fitted recognizer, whose targets to look for. Without one, `fit` learns them.
    false_alarms : float, optional
        For `fit`, how many to allow in a km², or in a megapixel where scenes have no spacing.
        None allows at most one in a megapixel.
    pixels, shadow : str, optional
        As for `Recognizer`. None takes what the model recorded.
    prescreen_rate : float
        With a recognizer, the share of plain speckle that the prescreen lets through.
    tile : int, optional
        The side of a tile in the model's pixels. It changes time and memory, and no result.
    backend : str
        As for `KLRClassifier`. A `recognizer` has its own.
    n_jobs : int
        The number of threads. -1 uses every core.
    random_state : int
        It seeds `fit`.

    Examples
    --------
    >>> from pyklr.chips.simulate import simulate_chips
    >>> from pyklr.scenes.simulate import simulate_scene
    >>> detector = Detector(Recognizer().fit(simulate_chips(24, n_classes=2)))
    >>> scene = simulate_scene(simulate_chips(1, n_classes=2, seed=1), shape=(320, 480))
    >>> found = detector.detect(scene.image)
    >>> sorted(found.label[found.accepted].tolist())
    ['SIM1', 'SIM2']
    """

    def __init__(
        self,
        recognizer: Recognizer | None = None,
        *,
        false_alarms: float | None = None,
        pixels: str | None = None,
        shadow: str | None = None,
        prescreen_rate: float = 1e-4,
        tile: int | None = None,
        backend: str = "auto",
        n_jobs: int | None = -1,
        random_state: int = 0,
    ) -> None:
        self.recognizer, self.false_alarms = recognizer, false_alarms
        self.pixels, self.shadow, self.prescreen_rate = pixels, shadow, prescreen_rate
        self.tile, self.backend, self.n_jobs, self.random_state = (
            tile,
            backend,
            n_jobs,
            random_state,
        )
        self._learnt: LearntSearch | None = None
        self._check_settings()

    def _check_settings(self) -> None:
        self._declared(STANDARD)
        backends.resolve(self.backend)
        check_jobs(self.n_jobs)
        alarms, rate, tile, seed = (
            self.false_alarms,
            self.prescreen_rate,
            self.tile,
            self.random_state,
        )
        for name, holds, wanted in (
            ("recognizer", isinstance(self.recognizer, Recognizer | None), "a Recognizer or None"),
            ("false_alarms", alarms is None or _is_within(alarms, 0, math.inf), "a number from 0"),
            ("prescreen_rate", _is_within(rate, 1e-12, 0.1), "from 1e-12 up to 0.1"),
            (
                "tile",
                tile is None or _is_within(tile, _SMALLEST_TILE, 2**31),
                f"at least {_SMALLEST_TILE}",
            ),
            ("random_state", isinstance(seed, Integral) and seed >= 0, "a whole number from 0"),
        ):
            if not holds:
                raise PyklrError(f"{name} must be {wanted}, not {getattr(self, name)!r:.80}")

    def _declared(self, recorded: Convention) -> Convention:
        return Convention(self.pixels or recorded.pixels, self.shadow or recorded.shadow)

    @property
    def search(self) -> Search:
        if self.recognizer is not None:
            return ChipSearch(self.recognizer, self.prescreen_rate)
        if self._learnt is None:
            raise NoModelError(
                "this Detector has no model: give it a Recognizer, call fit, or use Detector.load"
            )
        return self._learnt

    @property
    def convention(self) -> Convention:
        """How it reads pictures and arrays."""
        return self._declared(self.search.convention)

    @property
    def classes_(self) -> np.ndarray:
        """The (classes,) labels, in sorted order."""
        return self.search.classes

    @property
    def threshold_(self) -> float:
        """A candidate is accepted when its score is at least this."""
        return self.search.threshold

    @property
    def spacing_(self) -> Spacing | None:
        """The spacing that scenes are brought to, if it is known."""
        return self.describe()["spacing"]

    @property
    def fingerprint(self) -> str:
        """Equal for detectors that make the same decisions for the same reasons."""
        if self.recognizer is not None:
            return f"{self.recognizer.fingerprint} {self.prescreen_rate}"
        header, arrays = self._contents()
        return archive.digest(header, arrays.values())

    def fit(self, scenes: Any, boxes: Any, labels: Any = None, spacing: Any = None) -> Self:
        """Learn from scenes in which every target is marked.

        Parameters
        ----------
        scenes : list
            Arrays or paths.
        boxes : list of (targets, 4) arrays
            For each scene, xmin, ymin, xmax and ymax, as pixel edges with x across.
        labels : list of lists, optional
            For each scene, the class of each box. Without it, all have the class "target".
        spacing : float or tuple, optional
            Metres a pixel, or (rows, columns), for scenes that state none.
        """
        return self.fit_marked(marked_in_memory(scenes, boxes, labels), spacing)

    def fit_marked(
        self,
        marked: Sequence[Marked],
        spacing: Any = None,
        advance: Callable[[], object] = lambda: None,
    ) -> Self:
        """As `fit`, from what `read_marks` gives. `advance` hears of each scene of each pass."""
        from pyklr.detection.learnt.lessons import Lessons  # Detecting needs none of this.
        from pyklr.detection.learnt.training import learn

        self._check_settings()
        if self.recognizer is not None:
            raise PyklrError("a Detector with a Recognizer needs no fit: fit one that has none")
        reading = self._declared(STANDARD), as_spacing(spacing)
        lessons = Lessons(marked, *reading, backends.load(self.backend), self.n_jobs, advance)
        self._learnt = learn(lessons, self.false_alarms, int(self.random_state), self.backend)
        return self

    def detect(self, scene: Any, spacing: Any = None) -> Detections:
        """Search one scene.

        Parameters
        ----------
        scene : array or path
            A large file is read by windows.
        spacing : float or tuple, optional
            As in `fit`. The scene is brought to the model's spacing.

        Returns
        -------
        Detections
            Every candidate, the likeliest first. `accepted` marks the targets.

        Raises
        ------
        SceneError
            If the scene cannot be read, or does not suit the model.
        """
        return self.detect_in(open_scene(scene, self.convention, as_spacing(spacing)))

    def detect_in(
        self, scene: Scene, advance: Callable[[float], object] | None = None
    ) -> Detections:
        """As `detect`, in an open scene. `advance` hears of each share of it that is done."""
        self._check_settings()
        is_limited = self.n_jobs != -1 or self.recognizer is None
        n_jobs = self.n_jobs if is_limited else getattr(self.recognizer, "n_jobs", -1)
        return self.search.run(scene, n_jobs, self.tile, advance)

    def describe(self) -> dict[str, Any]:
        """What the model is and what it was trained on, as plain values."""
        return self.search.describe()

    def for_scoring(self) -> Self:
        """A copy to send to other processes, without any training chips."""
        lean = copy(self)
        lean.recognizer = self.recognizer and self.recognizer.for_scoring()
        return lean

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file: with a recognizer, that recognizer's."""
        if self.recognizer is not None:
            self.recognizer.save(path)
        else:
            archive.write(path, *self._contents())

    def _contents(self) -> tuple[archive.Header, archive.Arrays]:
        search = self.search
        assert isinstance(search, LearntSearch)
        return detector_file.contents(search)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], backend: str = "auto", n_jobs: int | None = -1
    ) -> Self:
        """Open a model of chips or of marked scenes. It runs no code from the file."""
        detector = cls(backend=backend, n_jobs=n_jobs)

        def parse(header: archive.Header, arrays: archive.Arrays) -> None:
            if "detector" in header:
                detector._learnt = detector_file.parse(header, arrays, backend, n_jobs)
            else:
                parts = model_file.parse(header, arrays, backend, n_jobs)
                detector.recognizer = Recognizer.of_trained(*parts, backend, n_jobs)

        archive.read(path, parse)
        return detector


def _is_within(value: Any, least: float, end: float) -> bool:
    return isinstance(value, Real) and least <= float(value) < end
