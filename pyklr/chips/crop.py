"""Centre crops at a model's spacing. A chip's size may give its class away, so none is resized."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyklr.chips.bands import as_bands, crop_shape, with_bands
from pyklr.chips.chip import Chip
from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.limits import SMALLEST_SIDE
from pyklr.chips.pixels import Region, magnitudes, need_care
from pyklr.chips.spacing import Spacing, describe_spacing, differ
from pyklr.errors import ChipError, ChipsError
from pyklr.runtime.threads import split, thread_map

_CHECKED_AT_ONCE, _LEAST_RESAMPLED = 256, 4


class Spaced(NamedTuple):
    """A plain array that has a spacing of its own."""

    image: Any
    spacing: Spacing | None


def crop_chips(
    chips: Any,
    window: int,
    convention: Convention = STANDARD,
    spacing: Spacing | None = None,
    stated: Spacing | None = None,
    n_jobs: int | None = 1,
    bands: int = 1,
) -> np.ndarray:
    """Cut the centre of each chip, as magnitudes with the shadow upward. Small chips are padded.

    Parameters
    ----------
    chips : array or list
        Arrays or `Chip` objects.
    window : int
        The side of the crops, in pixels.
    convention : Convention
        What plain arrays hold.
    spacing, stated : tuple, optional
        The metres between rows and between columns: what chips are brought to, and that of chips
        which have none of their own.
    n_jobs : int
        The number of threads.
    bands : int
        How many each chip must have.

    Returns
    -------
    (chips, window, window) or (chips, bands, window, window) array
        It may be a view of the input.

    Raises
    ------
    ChipError
        One error names every bad chip.

    Examples
    --------
    >>> crop_chips([np.ones((128, 128)), np.ones((40, 60))], window=88).shape
    (2, 88, 88)
    """
    crops, causes = crop_each(chips, window, convention, spacing, stated, n_jobs, bands)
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
    bands: int = 1,
) -> tuple[np.ndarray, dict[int, str]]:
    """As `crop_chips`, but a bad chip's crop is zeros, and its cause is given by its index."""
    require_batch(chips)
    if getattr(chips, "ndim", 1) > 1:
        chips = as_numbers(chips, "each chip")
        is_as_wanted = chips.ndim == 3 and bands == 1 and min(chips.shape[1:]) >= window
        is_plain = convention.pixels == "magnitude"
        if is_as_wanted and is_plain and not differ(convention.turned(stated), spacing):
            turned = convention.turn(chips)
            crops = turned[:, *centre(turned.shape[1], turned.shape[2], window)]
            if _all_plain(crops := STANDARD.to_magnitude(crops), n_jobs):
                return crops, {}
    rows, causes, shape = [], {}, crop_shape(window, bands)
    for index, chip in enumerate(chips):
        try:
            image, meant, own = opened(chip, convention, stated)
            rows.append(with_bands(crop_image(image, window, meant, own, spacing), bands))
        except ChipError as error:
            rows.append(np.zeros(shape, np.uint8))
            causes[index] = str(error)
    return np.stack(rows) if rows else np.zeros((0, *shape), np.float32), causes


def listed(chips: Any) -> Any:
    """Chips that can be gone through twice."""
    is_sequence = getattr(chips, "ndim", 1) == 1 and np.iterable(chips)
    return list(chips) if is_sequence and not isinstance(chips, str) else chips


def require_batch(chips: Any) -> None:
    if (
        getattr(chips, "ndim", 1) not in (1, 3, 4)
        or isinstance(chips, str)
        or not np.iterable(chips)
    ):
        given = f"an array of shape {chips.shape}" if hasattr(chips, "shape") else "this"
        raise ChipError(
            f"chips must be a 3-D array, a 4-D array with bands or a list of arrays, and {given} "
            "is none of these: pass one chip as [chip]"
        )


def opened(
    chip: Any, convention: Convention, stated: Spacing | None
) -> tuple[np.ndarray, Convention, Spacing | None]:
    """The pixels of anything that stands for a chip, what they mean, and their spacing."""
    if isinstance(chip, Chip | Spaced):
        convention = STANDARD if isinstance(chip, Chip) else convention
        chip, stated = chip.image, chip.spacing or stated
    return as_bands(as_numbers(chip, "the chip")), convention, stated


def crop_image(
    image: np.ndarray,
    window: int,
    convention: Convention,
    stated: Spacing | None,
    spacing: Spacing | None,
) -> np.ndarray:
    """One chip's crop. `stated` is its own spacing, on its own axes."""
    return padded(central_part(image, window, convention, stated, spacing), window)


def central_part(
    image: np.ndarray,
    window: int,
    convention: Convention,
    stated: Spacing | None,
    spacing: Spacing | None,
) -> np.ndarray:
    """As much of the crop as the chip covers."""
    if image.ndim == 3:
        return np.stack([central_part(band, window, convention, stated, spacing) for band in image])
    image, stated = convention.turn(image), convention.turned(stated)
    region = centre(*image.shape, window)
    if not (stated and spacing and differ(stated, spacing)):
        return magnitudes(image, convention, region, region)
    steps = np.divide(spacing, stated)
    shape = np.minimum(np.round(image.shape / steps), window)
    if shape.min() < min(_LEAST_RESAMPLED, window):
        raise ChipError(
            f"the chip has pixels of {describe_spacing(stated)}, so that next to nothing is left "
            f"of it at the model's {describe_spacing(spacing)}: check both spacings"
        )
    (rows, columns), (top, left) = image.shape, np.maximum(image.shape - shape * steps, 0) / 2
    region = slice(int(top), math.ceil(rows - top)), slice(int(left), math.ceil(columns - left))
    part = magnitudes(image, convention, region, region)
    return _resample(part, top % 1, left % 1, *map(int, shape))


def padded(parts: np.ndarray, side: int) -> np.ndarray:
    """Each image on the last two axes, amid its own median, which stands for its ground."""
    *outer, rows, columns = parts.shape
    if rows == columns == side:
        return parts
    middle = rows * columns // 2
    ground = np.partition(parts.reshape(*outer, rows * columns), middle)[..., middle]
    crops = np.empty((*outer, side, side), parts.dtype)
    crops[...] = np.maximum(ground, 0)[..., None, None]
    top, left = (side - rows + 1) // 2, (side - columns + 1) // 2
    crops[..., top : top + rows, left : left + columns] = parts
    return crops


@lru_cache(256)
def centre(rows: int, columns: int, window: int, least: int = SMALLEST_SIDE) -> Region:
    """The rows and the columns of the chip that lie in its central window."""
    if min(rows, columns) < min(least, window):
        raise ChipError(
            f"the chip is {rows}×{columns} pixels, smaller than the least that can be recognized "
            f"({least}×{least})"
        )
    top, left = max(rows - window, 0) // 2, max(columns - window, 0) // 2
    return slice(top, min(top + window, rows)), slice(left, min(left + window, columns))


def _all_plain(crops: np.ndarray, n_jobs: int | None) -> bool:
    """Whether a stack can be used as it lies, with no look at each chip."""
    if len(crops) <= _CHECKED_AT_ONCE:
        return not need_care(crops).any()
    blocks = split(len(crops), _CHECKED_AT_ONCE)
    return not any(thread_map(lambda rows: need_care(crops[rows]).any(), blocks, n_jobs))


def _resample(part: np.ndarray, top: float, left: float, rows: int, columns: int) -> np.ndarray:
    """`part`, less a fraction of a pixel at each edge. Pillow filters it first if it shrinks."""
    from PIL import Image

    gain = float(part.max()) or 1.0  # Pillow works in float32.
    box = left, top, part.shape[1] - left, part.shape[0] - top
    picture = Image.fromarray((part / gain).astype(np.float32))
    resampled = np.asarray(picture.resize((columns, rows), Image.Resampling.BICUBIC, box))
    return np.maximum(resampled, 0, dtype=np.result_type(part, np.float32)) * gain


def as_numbers(given: Any, what: str) -> np.ndarray:
    """An array of numbers, with NaN where a masked array is masked."""
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ChipError(f"{what} has rows of different lengths") from error
    if array.dtype.kind not in "buifc":
        raise ChipError(f"{what} must hold numbers, not values of type {array.dtype}")
    mask = getattr(given, "mask", None) if hasattr(given, "filled") else None
    return array if mask is None or not mask.any() else np.where(mask, np.float32("nan"), array)
