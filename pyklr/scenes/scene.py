"""A scene: pixels that are read by windows, and what its file says about them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.spacing import Spacing
from pyklr.chips.storage import cause_of
from pyklr.errors import SceneError

# From (n, 2) positions in pixel edges, x first, to longitudes and latitudes on WGS 84.
Locator = Callable[[np.ndarray], np.ndarray]


class Window(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Window":
        """With a margin, as far as an image of this shape goes."""
        bottom, right = min(self.bottom + margin, shape[0]), min(self.right + margin, shape[1])
        return Window(max(self.top - margin, 0), max(self.left - margin, 0), bottom, right)


@dataclass(frozen=True)
class Scene:
    """`read` gives a window as (bands, rows, columns), with NaN for missing pixels, on any thread.

    The pixels are as they are stored, and `convention` says what they mean. `spacing` is on the
    file's own axes.
    """

    shape: tuple[int, int]
    bands: int
    read: Callable[[Window], np.ndarray]
    name: str = "the scene"
    convention: Convention = STANDARD
    spacing: Spacing | None = None
    strip_rows: int | None = 1  # how many rows its file stores together; None if it is in memory
    locator: Callable[[], Locator] | None = None  # It may raise what keeps it from the map.

    @classmethod
    def of_image(cls, image: np.ndarray) -> "Scene":
        """From (rows, columns) or (bands, rows, columns) in memory."""
        bands = image[None] if image.ndim == 2 else image
        return cls(bands.shape[1:], len(bands), lambda at: bands[:, *at.slices], strip_rows=None)

    def with_spacing(self, spacing: Spacing | None) -> "Scene":
        """With a spacing that outranks its own, if there is one."""
        return replace(self, spacing=spacing or self.spacing)

    def without_pixels(self) -> "Scene":
        """Only its facts. A picture would hold on to all its pixels."""
        return replace(self, read=lambda _: np.empty(0), locator=None)

    def to_map(self) -> Locator:
        """The way from its pixels to longitude and latitude."""
        with blaming(self.name):
            if self.locator is None:
                raise SceneError(NOT_ON_THE_MAP)
            return self.locator()


NOT_ON_THE_MAP = "the scene has no coordinates on the Earth, which GeoJSON needs: write CSV instead"


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Decoders raise every kind of error for damaged input. This makes one sentence of any."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "is_named", False):
            raise
        cause = cause_of(error)
        is_whole = name == "the scene" and cause.startswith(name)
        named = SceneError(cause if is_whole else f"{name}: {cause}")
        named.is_named = True
        raise named from error
