"""A walk over a scene in overlapping tiles, at a model's spacing and in bounded memory.

A file is read in strips, each of them once. Those that a row of tiles needs are read side by side,
and then the tiles are worked on side by side.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.chips.spacing import Spacing, differ
from pyklr.runtime.threads import resolve_jobs, split, thread_map
from pyklr.scenes.scene import Scene, Window, blaming

Result = TypeVar("Result")

_STRIP_ROWS = 128
_HELD_PIXELS = 32e6  # A scene whose row of tiles has more is walked in panels, side by side.
_GRAIN = 4096  # Steps are whole multiples of its inverse, so that every position is exact.


class Tile(NamedTuple):
    """(bands, rows, columns) float32 magnitudes that fill a `window`. It answers for its `core`."""

    pixels: np.ndarray
    window: Window
    core: Window
    turns: int  # the anticlockwise quarter turns that bring its shadows upward

    @property
    def origin(self) -> np.ndarray:
        """What a box of the tile's own has to gain to be one of the whole scene."""
        return np.array([self.window.left, self.window.top] * 2, float)

    def strength(self) -> np.ndarray:
        """One image, of the bands' root mean square."""
        return self.pixels[0] if len(self.pixels) == 1 else np.hypot.reduce(self.pixels)


class Layout(NamedTuple):
    """Cores have about this `side`, and tiles a `margin` more. Both start on whole `unit`s."""

    side: int
    margin: int = 0
    unit: int = 1


class Frame:
    """A scene as if it had another spacing, on its own axes. With None it keeps its pixels."""

    def __init__(self, scene: Scene, spacing: Spacing | None, kernels: Backend) -> None:
        self.scene, self._kernels, self.steps = scene, kernels, np.ones(2)
        if scene.spacing and spacing and differ(scene.spacing, spacing):
            self.steps = np.ceil(np.divide(spacing, scene.spacing) * _GRAIN) / _GRAIN
        self.shape = tuple(max(int(length), 1) for length in scene.shape / self.steps)

    @property
    def scale(self) -> np.ndarray:
        """What a box of the frame is multiplied by to be one of the scene's own pixels."""
        return np.tile(self.steps[::-1], 2)

    def map(
        self,
        work: Callable[[Tile], Result],
        layout: Layout,
        n_jobs: int | None,
        advance: Callable[[float], object] | None = None,
    ) -> list[Result]:
        """`work` on every tile. `advance` hears of each share of the scene that is done."""
        margin, results = _multiple(layout.margin, layout.unit), []
        for panel in self._panels(layout):
            strips = _Strips(self.scene, self._stored(_around(panel).grown(margin, self.shape)))

            def on_tile(core: Window, strips: _Strips = strips) -> Result:
                window = core.grown(margin, self.shape)
                pixels = self._magnitudes(
                    strips.cut(stored := self._stored(window)), stored, window
                )
                return work(Tile(pixels, window, core, self.scene.convention.turns))

            for cores in self._rows_at_once(panel, n_jobs):
                strips.hold(self._stored(_around(cores).grown(margin, self.shape)), n_jobs)
                results += thread_map(on_tile, cores, n_jobs)
                if advance:
                    advance(math.prod(_around(cores).shape) / math.prod(self.shape))
        return results

    def _panels(self, layout: Layout) -> Iterator[list[Window]]:
        side = layout.side / max(self.steps.max() / 2, 1)  # A finer scene must still fit in memory.
        rows, columns = (_even_parts(length, side, layout.unit) for length in self.shape)
        a_tile = (side + 2 * layout.margin) * side * self.steps.prod() * self.scene.bands
        most = max(int(_HELD_PIXELS / a_tile), 1)
        for part in split(len(columns), most):
            yield [Window(r.start, c.start, r.stop, c.stop) for r in rows for c in columns[part]]

    def _rows_at_once(self, cores: list[Window], n_jobs: int | None) -> Iterator[list[Window]]:
        """Enough whole rows of tiles to keep the threads busy."""
        across = sum(core.top == 0 for core in cores)
        a_thread = 2 if self.scene.strip_rows else 32
        count = _multiple(a_thread * resolve_jobs(n_jobs), across)
        return (cores[first : first + count] for first in range(0, len(cores), count))

    def _stored(self, window: Window) -> Window:
        if (self.steps == 1).all():
            return window
        edges = np.multiply(window, np.tile(self.steps, 2)).astype(int).tolist()
        return Window(*edges).grown(math.ceil(self.steps.max()) + 2, self.scene.shape)

    def _magnitudes(self, pixels: np.ndarray, stored: Window, window: Window) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            pixels = self.scene.convention.to_magnitude(pixels).astype(np.float32, copy=False)
        if pixels.strides[2] != pixels.itemsize or not pixels.flags.aligned:
            pixels = pixels.copy()
        if (self.steps == 1).all():
            return pixels
        box = self.scale * np.take(window, [1, 0, 3, 2]) - np.take(stored, [1, 0, 1, 0])
        bands = [self._kernels.patches(band, box[None], window.shape, False) for band in pixels]
        return np.concatenate(bands)


class _Strips:
    """The rows of one panel that are needed just now, as they are stored."""

    def __init__(self, scene: Scene, panel: Window) -> None:
        self._scene, self._panel = scene, panel
        self._height = scene.strip_rows and _multiple(_STRIP_ROWS, scene.strip_rows)
        self._held: dict[int, np.ndarray] = {}

    def hold(self, window: Window, n_jobs: int | None) -> None:
        tops = self._tops(window)
        self._held = {top: strip for top, strip in self._held.items() if top in tops}
        new = [top for top in tops if top not in self._held]
        self._held |= dict(zip(new, thread_map(self._read, new, n_jobs), strict=True))

    def cut(self, window: Window) -> np.ndarray:
        if not self._height:
            return self._scene.read(window)
        columns = slice(window.left - self._panel.left, window.right - self._panel.left)
        parts = [
            self._held[top][:, max(window.top - top, 0) : window.bottom - top, columns]
            for top in self._tops(window)
        ]
        return np.concatenate(parts, axis=1)

    def _tops(self, window: Window) -> range:
        height = self._height
        return range(window.top // height * height, window.bottom, height) if height else range(0)

    def _read(self, top: int) -> np.ndarray:
        bottom = min(top + (self._height or 0), self._scene.shape[0])
        with blaming(self._scene.name):
            return self._scene.read(self._panel._replace(top=top, bottom=bottom))


def _even_parts(length: int, side: float, unit: int) -> list[range]:
    step = _multiple(length / max(round(length / side), 1), unit)
    return [range(start, min(start + step, length)) for start in range(0, length, step)]


def _multiple(least: float, unit: int) -> int:
    return math.ceil(least / unit) * unit


def _around(cores: list[Window]) -> Window:
    return Window(cores[0].top, cores[0].left, cores[-1].bottom, cores[-1].right)
