"""What every recipe shares: checking crops, and working through them block by block."""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Self

import numpy as np

from pyklr import backends
from pyklr.backends import native
from pyklr.backends.portable import ChipPass, Parts
from pyklr.chips.bands import crop_shape
from pyklr.chips.crop import padded
from pyklr.chips.limits import SMALLEST_SIDE
from pyklr.chips.pixels import CHECK_PARTS
from pyklr.chips.raw import RawChips
from pyklr.errors import ChipError, PyklrError
from pyklr.runtime.threads import split, thread_map

# Chips whose sum of squares is in this range leave float32 room to spare in every recipe.
_SAFE_ENERGIES = (1e-16, 1e24)


class Recipe(ABC):
    """A fixed way to turn centre crops into features, with the γ and λ that suit them.

    Its steps take crops of `side` pixels. Where its `window` is narrower, the rest is ground, so
    that classes which were cut at different sizes all look alike there.
    """

    name: str
    size: int
    version: int  # goes up whenever the features change, because model files record it
    window: int
    bands = 1
    target_side = 32  # pixels of the crop that a usual target fills
    n_features: int
    gamma: float
    lam: float
    neighbours: tuple[int, ...] = (0,)  # how many leave with a chip when it sets the threshold
    # Copies of one chip are nearer than this share of the mean squared distance within a class.
    # Among MSTAR's chips, nearly all raw and JPEG copies are, and different chips are not.
    copy_distance, copies_form_chains = 0.06, False
    # Where classes overlap, or scrambling a chip changes its features little, the threshold's caps
    # would refuse many known chips. They leave at least this share.
    least_kept = 0.0
    has_views = False  # whether a compact model can learn from changed copies of its crops
    most_compact_gamma = np.inf
    block: int  # chips worked on at once, so that their temporaries stay in cache

    def __init__(self, size: int = 10, window: int | None = None) -> None:
        """A recipe that has only one size ignores `size`."""
        if window is not None and window != self.side:
            if window not in range(SMALLEST_SIDE, self.side + 1, 2):
                raise PyklrError(f"the {self.name} features cannot have a window of {window!r}")
            self.window = window

    @property
    def side(self) -> int:
        return getattr(type(self), "window", self.window)

    def settings(self) -> dict[str, Any]:
        """The arguments that make this recipe again, as plain values."""
        return {"size": self.size} | ({"window": self.window} if self.window != self.side else {})

    def within(self, window: int) -> Self:
        """The same recipe, on no more than this window."""
        return self if window >= self.window else type(self)(self.size, window)

    def describe(self) -> dict[str, Any]:
        """What else a user should know of it, besides its name and window."""
        return {}

    def show_no_target(self, features: np.ndarray) -> np.ndarray:
        """Which rows are those of bare ground, as far as the features say so outright."""
        return np.zeros(len(features), bool)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings().items())
        return f"{type(self).__name__}({settings})"

    def extract(
        self, crops: np.ndarray, n_jobs: int | None = -1, backend: str = "auto"
    ) -> np.ndarray:
        """Features of m crops: (m, n_features) float32, with zeros for a blank crop."""
        crops, compiled = self.require_crops(crops), self.compiled(backend)
        if (out := RawChips.of_crops(crops).through(compiled, n_jobs)) is not None:
            return out
        out = np.empty((len(crops), self.n_features), np.float32)

        def fill(rows: slice) -> None:
            pixels = as_float32(crops[rows], rows.start)
            features = RawChips.of_crops(pixels).through(compiled, 1)
            out[rows] = self._features(padded(pixels, self.side)) if features is None else features

        thread_map(fill, split(len(crops), self.block, n_jobs, self.block // 2), n_jobs)
        return out

    def require_crops(self, crops: np.ndarray) -> np.ndarray:
        crops = np.asarray(crops)
        shape = crop_shape(self.window, self.bands)
        if crops.shape[1:] != shape or crops.dtype.kind not in "buif":
            raise ChipError(
                f"the {self.name} features need real crops of shape (chips, {str(shape)[1:]}, "
                f"not {crops.dtype} of shape {crops.shape}"
            )
        return crops

    @property
    def is_in_core(self) -> bool:
        """Whether the C++ core has this recipe. A subclass may have changed any step of it."""
        return "_parts" in vars(type(self))

    def parts(self) -> Parts:
        """All that the core needs to crop chips and to make these features."""
        crop = {"window": self.window, "bands": self.bands, "smallest_side": SMALLEST_SIDE}
        return {"recipe": self.name, "side": self.side, **crop, **CHECK_PARTS, **self._parts()}

    def compiled(self, backend: str) -> ChipPass | None:
        """The core's way from chips to features, if this back end has one."""
        if not self.is_in_core or backends.resolve(backend) != "native":
            return None
        return _compiled(type(self), native.instruction_set(), **self.settings())

    def _parts(self) -> Parts:
        return {}

    @abstractmethod
    def _features(self, pixels: np.ndarray) -> np.ndarray:
        """Features of one block of finite float32 crops, which it must not change."""


@lru_cache(64)
def _compiled(kind: type[Recipe], instruction_set: str, **settings: Any) -> ChipPass:
    return native.Native().features(kind(**settings).parts())


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at unit length. A row of zeros stays so."""
    lengths = np.sqrt(np.vecdot(rows, rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1)


def as_float32(crops: np.ndarray, first: int) -> np.ndarray:
    """Contiguous float32 pixels. A chip whose gain would overflow or underflow is rescaled."""
    pixels = np.ascontiguousarray(crops, np.promote_types(crops.dtype, np.float32))
    if crops.dtype.kind == "f" or crops.dtype.itemsize > 2:
        flat = pixels.reshape(len(pixels), -1)
        with np.errstate(all="ignore"):
            energies = np.vecdot(flat, flat)
        if not (_SAFE_ENERGIES[0] < energies.min() and energies.max() < _SAFE_ENERGIES[1]):
            peaks = np.abs(flat).max(axis=1)
            if not (finite := np.isfinite(peaks)).all():
                index = first + finite.argmin()
                raise ChipError(f"chip {index} has pixels that are NaN or infinite")
            pixels = (flat / np.where(peaks > 0, peaks, 1)[:, None]).reshape(pixels.shape)
    return pixels.astype(np.float32, copy=False)
