"""Pixel spacing: the metres from one row to the next, and from one column to the next."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyklr.errors import PyklrError

Spacing = tuple[float, float]

MSTAR_SPACING: Spacing = (0.202148, 0.203125)
_TOLERANCE = 0.05
_SIDE = re.compile(r"\s*([\d.,e+-]+)\s*(?:(c?m)(?:eters?|etres?)?)?\s*")
_METRES_IN = {"m": 1, "cm": 0.01}
SPACING_AS_TEXT = "the metres a pixel, such as 0.2, or rows by columns, such as 0.2x0.3"


def as_spacing(given: Any) -> Spacing | None:
    """The spacing that a user gives as one number or as (rows, columns)."""
    if given is None:
        return None
    try:
        spacing = stated_spacing(*np.broadcast_to(np.asarray(given, float), 2))
    except (TypeError, ValueError):
        spacing = None
    if spacing is None:
        raise PyklrError(
            f"spacing must be the metres a pixel, as a number above 0 or (rows, columns), "
            f"or one of these for each chip, not {given!r:.80}"
        )
    return spacing


def spacing_of_each(given: Any, count: int) -> list[Spacing | None] | None:
    """Where a user gives each chip its own, with NaN for a gap. A tuple of two is one pair."""
    try:
        metres = np.asarray(given, float)
    except (TypeError, ValueError):
        return None
    if metres.shape[:1] != (count,) or (metres.shape == (2,) and isinstance(given, tuple)):
        return None
    if metres.shape == (2,) and metres[0] != metres[1]:
        raise PyklrError(
            "two spacings for two chips may be (rows, columns) or one for each: "
            "give a tuple for the first, and a pair for each chip for the second"
        )
    return [None if np.isnan(each).all() else as_spacing(each.tolist()) for each in metres]


def parse_spacing(text: str) -> Spacing | None:
    """As people write it, such as `0.2`, `0,2 m`, `20 cm` or `0.2x0.3`."""
    sides = [_SIDE.fullmatch(side) for side in re.split("[x×*]", text.lower())]
    if not all(sides):
        raise ValueError(text)
    found = [side for side in sides if side]
    units = [_METRES_IN[side[2] or found[-1][2] or "m"] for side in found]
    numbers = [float(side[1].replace(",", ".")) for side in found]
    return as_spacing(np.multiply(numbers, units).tolist())


def stated_spacing(rows: float | None, columns: float | None) -> Spacing | None:
    """What a file states. Writers put a blank or 0 where they do not know."""
    if rows and columns and 0 < rows < math.inf and 0 < columns < math.inf:
        return float(rows), float(columns)
    return None


def differ(stated: Spacing | None, wanted: Spacing | None) -> bool:
    """Whether a chip must be resampled. It never is if either spacing is unknown."""
    if stated is None or wanted is None:
        return False
    return max(abs(stated[0] / wanted[0] - 1), abs(stated[1] / wanted[1] - 1)) > _TOLERANCE


def training_spacing(
    stated: Sequence[Spacing | None], presumed: Sequence[Spacing | None]
) -> Spacing | None:
    """The spacing that a model records, given that of each training chip.

    Chips that state none are never resampled, so what is presumed of them comes first.
    """
    known = [guess for own, guess in zip(stated, presumed, strict=True) if guess and not own]
    if not (known := known or [own for own in stated if own]):
        return None
    # Every SICD states a slightly different one, so take the middle and not the commonest.
    ranked = sorted(known, key=math.prod)
    return ranked[(len(ranked) - 1) // 2]


def describe_spacing(spacing: Spacing) -> str:
    """As in "0.28 m" or "0.202×0.203 m"."""
    return "×".join(dict.fromkeys(f"{metres:.3g}" for metres in spacing)) + " m"
