"""What the pixels of a picture or an array mean, and which way its shadows fall."""

from dataclasses import dataclass

import numpy as np

from pyklr.chips.spacing import Spacing
from pyklr.errors import PyklrError

CORE_PIXELS = ("magnitude", "power", "decibel")  # The C++ core reads these.
PIXELS = (*CORE_PIXELS, "quarter-power")
SHADOWS = ("up", "right", "down", "left")  # The index counts quarter turns anticlockwise to "up".


@dataclass(frozen=True)
class Convention:
    """How to read pictures and arrays, which do not describe themselves. The defaults are MSTAR's.

    Parameters
    ----------
    pixels : str
        "magnitude", "power", "decibel" or "quarter-power".
    shadow : str
        Which way shadows fall: "up", "right", "down" or "left".

    Examples
    --------
    >>> Convention("decibel", "down").to_standard(np.array([[0.0, 20.0]])).tolist()
    [[10.0, 1.0]]
    """

    pixels: str = "magnitude"
    shadow: str = "up"

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("pixels", self.pixels, PIXELS),
            ("shadow", self.shadow, SHADOWS),
        ):
            if value not in choices:
                raise PyklrError(f"{name} must be one of {', '.join(choices)}, not {value!r}")

    @property
    def turns(self) -> int:
        """The anticlockwise quarter turns that bring the shadow upward."""
        return SHADOWS.index(self.shadow)

    def to_standard(self, array: np.ndarray) -> np.ndarray:
        """Magnitude with the shadow upward, on the last two axes. Copies only if values change."""
        return self.to_magnitude(self.turn(array))

    def turn(self, array: np.ndarray) -> np.ndarray:
        """A view with the shadow upward. It is a rotation, so no vehicle is mirrored."""
        return np.rot90(array, self.turns, axes=(-2, -1)) if self.turns else array

    def turned(self, spacing: Spacing | None) -> Spacing | None:
        """An image's spacing once `turn` has turned it."""
        return (spacing[1], spacing[0]) if spacing and self.turns % 2 else spacing

    def to_magnitude(self, array: np.ndarray) -> np.ndarray:
        """Magnitudes of the pixels. Complex pixels are amplitudes whatever was declared."""
        if array.dtype.kind == "c":
            return np.abs(array)
        if self.pixels == "magnitude":
            return array
        values = array.astype(np.result_type(array.dtype, np.float32))
        if self.pixels == "power":
            # Subtracting a noise floor leaves some powers below zero. -inf must stay non-finite.
            values[np.isneginf(values)] = np.nan
            return np.sqrt(np.maximum(values, 0, out=values), out=values)
        if self.pixels == "quarter-power":
            with np.errstate(over="ignore"):
                return values * np.abs(values)  # A negative pixel must not turn bright.
        values /= 20
        with np.errstate(over="ignore"):
            return np.power(10, values, out=values)


STANDARD = Convention()
