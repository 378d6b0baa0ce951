"""Chips as they lie in memory, which the C++ core crops and checks without a copy."""

from typing import Any, NamedTuple, Self

import numpy as np

from pyklr.backends.portable import ChipPass
from pyklr.chips.chip import Chip
from pyklr.chips.convention import CORE_PIXELS, STANDARD, Convention
from pyklr.chips.limits import MOST_BANDS
from pyklr.chips.spacing import Spacing, differ
from pyklr.runtime.threads import resolve_jobs

_PLAIN_ARRAYS = (np.ndarray, np.memmap)  # Other kinds may carry a mask.


class RawChips(NamedTuple):
    images: np.ndarray | tuple[np.ndarray, ...]
    pixels: str
    turns: int

    @classmethod
    def of_crops(cls, crops: np.ndarray) -> Self:
        """Magnitudes that have passed the check on pixels."""
        return cls(crops, "checked", 0)

    @classmethod
    def of(
        cls, chips: Any, convention: Convention, spacing: Spacing | None, stated: Spacing | None
    ) -> Self | None:
        """For the arguments of `crop_chips`. None if a chip needs more than cropping."""
        if type(chips) not in _PLAIN_ARRAYS:
            if not isinstance(chips, list):
                return None
            if chips and all(isinstance(chip, Chip) for chip in chips):
                if any(differ(chip.spacing or stated, spacing) for chip in chips):
                    return None
                chips, convention, stated = [chip.image for chip in chips], STANDARD, None
            if not all(type(chip) in _PLAIN_ARRAYS for chip in chips):
                return None
            chips = tuple(chips)
        elif chips.ndim == 4 and chips.shape[3] <= MOST_BANDS:
            chips = np.moveaxis(chips, 3, 1)
        if differ(convention.turned(stated), spacing) or not getattr(chips, "size", 1):
            return None
        is_known = convention.pixels in CORE_PIXELS
        return cls(chips, convention.pixels, convention.turns) if is_known else None

    def through(self, compiled: ChipPass | None, n_jobs: int | None) -> Any:
        """The core's answers. None unless it has one for every chip: NumPy's way then says why."""
        done = compiled and compiled.run(*self, resolve_jobs(n_jobs))
        return done[0] if done and not done[1].any() else None
