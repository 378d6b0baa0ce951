"""The formats of files that hold one chip. To add one, give it an entry in `FORMATS`.

Phoenix files and NumPy's stacks stand apart, because they are read in part.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pyklr.chips.chip import UNKNOWN, Facts
from pyklr.chips.names import is_named_as_phoenix
from pyklr.chips.phoenix import is_phoenix
from pyklr.chips.pictures import decode_picture, is_picture
from pyklr.chips.sample import decode_mat, is_mat
from pyklr.chips.sicd import decode_sicd, is_nitf
from pyklr.chips.tiff import decode_tiff, is_tiff


class FileFormat(NamedTuple):
    """A picture holds what the user declares, and beside a raw chip of its name is a preview.

    Any other format is radar data, which `decode` gives as complex pixels or magnitudes, with the
    shadow upward.
    """

    name: str
    endings: tuple[str, ...]  # by which its files are found in a folder
    begins: Callable[[bytes], bool]  # whether a file with these first bytes is one
    decode: Callable[[bytes], tuple[np.ndarray, Facts]]
    is_picture: bool = False


def _picture(data: bytes) -> tuple[np.ndarray, Facts]:
    return decode_picture(data), UNKNOWN


def _tiff(data: bytes) -> tuple[np.ndarray, Facts]:
    image, spacing = decode_tiff(data)
    return image, Facts(spacing=spacing)


FORMATS = [
    FileFormat("PNG, JPEG", ("png", "jpg", "jpeg", "bmp", "pgm"), is_picture, _picture, True),
    FileFormat("TIFF", ("tif", "tiff"), is_tiff, _tiff, True),
    FileFormat("SAMPLE", ("mat",), is_mat, decode_mat),
    FileFormat("SICD", ("nitf", "ntf", "nsf", "sicd"), is_nitf, decode_sicd),
]
PICTURES = frozenset(ending for each in FORMATS if each.is_picture for ending in each.endings)
_PRODUCTS = frozenset(ending for each in FORMATS for ending in each.endings) - PICTURES


def format_of(start: bytes) -> FileFormat | None:
    return next((each for each in FORMATS if each.begins(start)), None)


def is_image(start: bytes) -> bool:
    """Whether a file that begins with these bytes holds one chip, in any format but NumPy's."""
    return format_of(start) is not None or is_phoenix(start)


def is_raw(name: str, ending: str) -> bool:
    """Whether the name is that of radar data."""
    return is_named_as_phoenix(name, ending) or ending in _PRODUCTS
