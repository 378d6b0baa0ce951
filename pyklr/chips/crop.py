"""Centre crops at a model's spacing. A chip's size gives its class away, so none is resized."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from pyklr.chips.chip import Chip
from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.pixels import Region, magnitudes, need_care
from pyklr.chips.spacing import Spacing, describe_spacing, differ
from pyklr.errors import ChipError, ChipsError
from pyklr.runtime.threads import split, thread_map

_CHECKED_AT_ONCE = 256


def crop_chips(
    chips: Any,
    window: int,
    convention: Convention = STANDARD,
    spacing: Spacing | None = None,
    stated: Spacing | None = None,
    n_jobs: int | None = 1,
) -> np.ndarray:
    """The central `window`×`window` magnitudes of each chip, with the shadow upward.

    `chips` is a 3-D array, or a sequence of 2-D arrays or `Chip` objects. `convention` applies to
    arrays only, and `stated` is the spacing of chips that have none of their own. Chips are brought
    to `spacing`. The result may be a view of the input. One ChipError names every bad chip.
    """
    crops, causes = crop_each(chips, window, convention, spacing, stated, n_jobs)
    if causes:
        raise ChipsError(causes, len(crops))
    return crops


def crop_each(
    chips: Any,
    window: int,
    convention: Convention = STANDARD,
    spacing: Spacing | None = None,
    stated: Spacing | None = None,
    n_jobs: int | None = 1,
) -> tuple[np.ndarray, dict[int, str]]:
    """As `crop_chips`, but a bad chip's crop is zeros, and its cause is given by its index."""

    def crop(chip: Any) -> np.ndarray:
        if isinstance(chip, Chip):
            return crop_image(_image(chip.image), window, STANDARD, chip.spacing or stated, spacing)
        return crop_image(_image(chip), window, convention, stated, spacing)

    if getattr(chips, "ndim", None) == 3:
        chips = _numbers(chips, "each chip")
        if convention.pixels == "magnitude" and not differ(convention.turned(stated), spacing):
            turned = convention.turn(chips)
            crops = turned[:, *centre(turned.shape[1], turned.shape[2], window, "each chip")]
            if _all_plain(crops := STANDARD.to_magnitude(crops), n_jobs):
                return crops, {}
    elif getattr(chips, "ndim", 1) != 1 or isinstance(chips, str) or not np.iterable(chips):
        given = f"an array of shape {chips.shape}" if hasattr(chips, "shape") else "this"
        raise ChipError(
            f"chips must be a 3-D array or a list of 2-D arrays, and {given} is neither: "
            "pass one chip as [chip]"
        )
    rows, causes = [], {}
    for index, chip in enumerate(chips):
        try:
            rows.append(crop(chip))
        except ChipError as error:
            rows.append(np.zeros((window, window), np.uint8))
            causes[index] = str(error)
    return np.stack(rows) if rows else np.zeros((0, window, window), np.float32), causes


def crop_image(
    image: np.ndarray,
    window: int,
    convention: Convention,
    stated: Spacing | None,
    spacing: Spacing | None,
) -> np.ndarray:
    """One chip's crop. `stated` is its own spacing, on its own axes."""
    image, stated = convention.turn(image), convention.turned(stated)
    rows, columns = image.shape
    if not (stated and spacing and differ(stated, spacing)):
        region = centre(rows, columns, window)
        return magnitudes(image, convention, region, region)
    height, width = (window * to / now for to, now in zip(spacing, stated, strict=True))
    if rows + 1 < height or columns + 1 < width:
        raise ChipError(
            f"the chip is {rows}×{columns} pixels of {describe_spacing(stated)}, smaller than the "
            f"{window}×{window} crop at the model's {describe_spacing(spacing)}"
        )
    top, left = max(rows - height, 0) / 2, max(columns - width, 0) / 2
    region = slice(int(top), math.ceil(rows - top)), slice(int(left), math.ceil(columns - left))
    return _resample(magnitudes(image, convention, region, region), top % 1, left % 1, window)


@lru_cache(256)
def centre(rows: int, columns: int, window: int, what: str = "the chip") -> Region:
    """The rows and the columns of the central window."""
    if rows < window or columns < window:
        raise ChipError(
            f"{what} is {rows}×{columns} pixels, smaller than the {window}×{window} crop"
        )
    top, left = (rows - window) // 2, (columns - window) // 2
    return slice(top, top + window), slice(left, left + window)


def _all_plain(crops: np.ndarray, n_jobs: int | None) -> bool:
    """Whether a stack can be used as it lies, with no look at each chip."""
    if len(crops) <= _CHECKED_AT_ONCE:
        return not need_care(crops).any()
    blocks = split(len(crops), _CHECKED_AT_ONCE)
    return not any(thread_map(lambda rows: need_care(crops[rows]).any(), blocks, n_jobs))


def _resample(part: np.ndarray, top: float, left: float, window: int) -> np.ndarray:
    """`part`, less a fraction of a pixel at each edge. Pillow filters it first if it shrinks."""
    from PIL import Image

    gain = float(part.max()) or 1.0  # Pillow works in float32.
    box = left, top, part.shape[1] - left, part.shape[0] - top
    picture = Image.fromarray((part / gain).astype(np.float32))
    resampled = np.asarray(picture.resize((window, window), Image.Resampling.BICUBIC, box))
    return np.maximum(resampled, 0, dtype=np.result_type(part, np.float32)) * gain


def _image(chip: Any) -> np.ndarray:
    image = _numbers(chip, "the chip")
    if image.ndim != 2:
        raise ChipError(f"the chip must be a 2-D array, but has shape {image.shape}")
    return image


def _numbers(given: Any, what: str) -> np.ndarray:
    """An array of numbers, with NaN where a masked array is masked."""
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ChipError(f"{what} has rows of different lengths") from error
    if array.dtype.kind not in "buifc":
        raise ChipError(f"{what} must hold numbers, not values of type {array.dtype}")
    mask = getattr(given, "mask", None) if hasattr(given, "filled") else None
    return array if mask is None or not mask.any() else np.where(mask, np.float32("nan"), array)
