"""Chips of several polarisations, as (bands, rows, columns). One band is (rows, columns)."""

import numpy as np

from pyklr.chips.limits import MOST_BANDS
from pyklr.errors import ChipError

COLOUR = "the picture is in colour, and a colour map cannot be undone: save it in grey"
_COLOURS_IN_A_MAP = 256
_SIGNED_SHARE = (0.4, 0.6)


def count_bands(image: np.ndarray) -> int:
    return len(image) if image.ndim == 3 else 1


def crop_shape(window: int, bands: int) -> tuple[int, ...]:
    return (window, window) if bands == 1 else (bands, window, window)


def with_bands(image: np.ndarray, wanted: int) -> np.ndarray:
    """The chip, unless it has another number. Blank bands are equal, but are no grey picture."""
    if (found := count_bands(image)) == wanted:
        return image
    if found == 1 and wanted > 2 and (image == image.flat[:1]).all():
        return np.broadcast_to(image, (wanted, *image.shape))
    raise ChipError(f"the chip has {found} band{'s' * (found > 1)}, but the model takes {wanted}")


def as_bands(image: np.ndarray) -> np.ndarray:
    """A chip's bands may lie on its first axis or its last. Grey stored as RGB is one band."""
    if image.ndim == 3 and image.shape[2] <= MOST_BANDS < image.shape[0]:
        image = np.moveaxis(image, 2, 0)
    if image.ndim != 2 and not (image.ndim == 3 and 0 < len(image) <= MOST_BANDS):
        raise ChipError(
            f"the chip must be a 2-D array, or have up to {MOST_BANDS} bands as "
            f"(bands, rows, columns), but has shape {image.shape}"
        )
    if image.ndim == 3 and (len(image) == 1 or _is_grey(image)):
        return image[0]
    return image


def bands_in_file(image: np.ndarray) -> np.ndarray:
    """As `as_bands`, but a colour map is refused."""
    if (image := as_bands(image)).ndim == 2:
        return image
    if image.dtype == np.uint8 and len(image) > 2 and _is_colour_map(image):
        raise ChipError(COLOUR)
    return image


def refuse_i_and_q(image: np.ndarray) -> None:
    """For a file that is not declared as decibels, whose bands may straddle zero as well."""
    if count_bands(image) % 2 == 0 and image.dtype.kind in "if" and all(map(_is_centred, image)):
        raise ChipError(
            "the bands are as often negative as positive, like I and Q: save them as complex "
            "pixels or as magnitudes, or set pixels to decibel if they are decibels"
        )


def _is_grey(image: np.ndarray) -> bool:
    return len(image) > 2 and all(np.array_equal(image[0], b, equal_nan=True) for b in image[1:3])


def _is_colour_map(image: np.ndarray) -> bool:
    """Independent bands mix in nearly as many ways as there are pixels."""
    red, green, blue = image[:3].astype(np.uint32)
    return len(np.unique(red << 16 | green << 8 | blue)) <= min(_COLOURS_IN_A_MAP, red.size // 2)


def _is_centred(band: np.ndarray) -> bool:
    dark, bright = np.sum(band < 0), np.sum(band > 0)
    return bool(_SIGNED_SHARE[0] * (dark + bright) < dark < _SIGNED_SHARE[1] * (dark + bright))
