"""Centre crops. A chip's size gives its class away, so chips are cropped and never resized."""

from typing import Any

import numpy as np

from pyklr.chips.convention import Convention
from pyklr.errors import ChipError


def crop_chips(chips: Any, window: int, convention: Convention = Convention()) -> np.ndarray:  # noqa: B008
    """The central `window`×`window` magnitudes of each chip, with the shadow upward.

    `chips` is a 3-D array or a sequence of 2-D arrays. The result may be a view of the input.
    """
    if getattr(chips, "ndim", None) == 3:
        return convention.to_magnitude(_crop(np.asarray(chips), window, convention, "each chip"))
    if getattr(chips, "ndim", 1) != 1 or isinstance(chips, str) or not np.iterable(chips):
        given = f"an array of shape {chips.shape}" if hasattr(chips, "shape") else "this"
        raise ChipError(
            f"chips must be a 3-D array or a list of 2-D arrays, and {given} is neither: "
            "pass one chip as [chip]"
        )
    crops = []
    for index, chip in enumerate(chips):
        try:
            image = np.asarray(chip)
        except ValueError as error:
            raise ChipError(f"chip {index} has rows of different lengths") from error
        if image.ndim != 2:
            raise ChipError(f"chip {index} must be a 2-D array, but has shape {image.shape}")
        crops.append(convention.to_magnitude(_crop(image, window, convention, f"chip {index}")))
    return np.stack(crops) if crops else np.zeros((0, window, window), np.float32)


def centre(rows: int, columns: int, window: int, what: str = "the chip") -> tuple[slice, slice]:
    """The rows and the columns of the central window."""
    if rows < window or columns < window:
        raise ChipError(
            f"{what} is {rows}×{columns} pixels, smaller than the {window}×{window} crop"
        )
    top, left = (rows - window) // 2, (columns - window) // 2
    return slice(top, top + window), slice(left, left + window)


def _crop(array: np.ndarray, window: int, convention: Convention, what: str) -> np.ndarray:
    if array.dtype.kind not in "buifc":
        raise ChipError(f"{what} must hold numbers, not values of type {array.dtype}")
    array = convention.turn(array)
    rows, columns = centre(array.shape[-2], array.shape[-1], window, what)
    return array[..., rows, columns]
