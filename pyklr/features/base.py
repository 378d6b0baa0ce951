"""What every recipe shares: checking crops, and working through them block by block."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from pyklr import backends
from pyklr.backends import native
from pyklr.backends.portable import ChipPass, Parts
from pyklr.chips.pixels import CHECK_PARTS
from pyklr.chips.raw import RawChips
from pyklr.errors import ChipError
from pyklr.runtime.threads import split, thread_map

# Chips whose sum of squares is in this range leave float32 room to spare in every recipe.
_SAFE_ENERGIES = (1e-16, 1e24)


class Recipe(ABC):
    """A fixed way to turn centre crops into features, with the γ and λ that suit them."""

    name: str
    size: int
    version: int  # goes up whenever the features change, because model files record it
    window: int
    n_features: int
    gamma: float
    lam: float
    neighbours: tuple[int, ...] = (0,)  # how many leave with a chip when it sets the threshold
    has_views = False  # whether a compact model can learn from changed copies of its crops
    block: int  # chips worked on at once, so that their temporaries stay in cache

    def __init__(self, size: int = 10) -> None:  # noqa: B027
        """A recipe that has only one size ignores this."""

    def extract(
        self, crops: np.ndarray, n_jobs: int | None = -1, backend: str = "auto"
    ) -> np.ndarray:
        """Features of (m, window, window) crops: (m, n_features) float32, zeros if blank."""
        crops, compiled = self.require_crops(crops), self.compiled(backend)
        if (out := RawChips.of_crops(crops).through(compiled, n_jobs)) is not None:
            return out
        out = np.empty((len(crops), self.n_features), np.float32)

        def fill(rows: slice) -> None:
            pixels = as_float32(crops[rows], rows.start)
            features = RawChips.of_crops(pixels).through(compiled, 1)
            out[rows] = self._features(pixels) if features is None else features

        thread_map(fill, split(len(crops), self.block, n_jobs, self.block // 2), n_jobs)
        return out

    def require_crops(self, crops: np.ndarray) -> np.ndarray:
        crops = np.asarray(crops)
        if crops.shape[1:] != (self.window, self.window) or crops.dtype.kind not in "buif":
            raise ChipError(
                f"the {self.name} features need real crops of shape (chips, {self.window}, "
                f"{self.window}), not {crops.dtype} of shape {crops.shape}"
            )
        return crops

    @property
    def is_in_core(self) -> bool:
        """Whether the C++ core has this recipe. A subclass may have changed any step of it."""
        return "_parts" in vars(type(self))

    def parts(self) -> Parts:
        """All that the core needs to crop chips and to make these features."""
        return {"recipe": self.name, "window": self.window, **CHECK_PARTS, **self._parts()}

    def compiled(self, backend: str) -> ChipPass | None:
        """The core's way from chips to features, if this back end has one."""
        if not self.is_in_core or backends.resolve(backend) != "native":
            return None
        return _compiled(type(self), self.size, native.instruction_set())

    def _parts(self) -> Parts:
        return {}

    @abstractmethod
    def _features(self, pixels: np.ndarray) -> np.ndarray:
        """Features of one block of finite float32 crops, which it must not change."""


@cache
def _compiled(kind: type[Recipe], size: int, instruction_set: str) -> ChipPass:
    return native.Native().features(kind(size).parts())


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
            pixels = pixels / np.where(peaks > 0, peaks, 1)[:, None, None]
    return pixels.astype(np.float32, copy=False)
