"""PNG, JPEG, BMP and PGM pictures as 2-D arrays, at the depth that they were saved with."""

import logging
import re
import struct
from functools import cache
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from pyklr.chips.bands import COLOUR
from pyklr.chips.limits import CHIP_SIDE, check_shape
from pyklr.errors import ChipError

_PILLOW = {b"\x89P": "Png", b"\xff\xd8": "Jpeg", b"BM": "Bmp", b"P5": "Ppm", b"P2": "Ppm"}
_SEGMENT = struct.Struct(">HHBHHB")  # A JPEG marker and its length, then what a frame states.
_BASELINE, _BEFORE_FRAME = 0xFFC0, {*range(0xFFE0, 0xFFF0), 0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE}
_PLAIN_PNG = re.compile(
    rb".{12}IHDR(?P<columns>.{4})(?P<rows>.{4})[\x08\x10]\0{4}.{8}(pHYs.{17}|tIME.{15})*IDAT",
    re.DOTALL,
)
_PNG_END = b"IEND\xae\x42\x60\x82"
_PNG_DEPTH = 24  # Where a PNG file states its bits a channel.
_ROUNDING = 4  # Grey levels by which lossy coding may part the channels of a grey picture.
# Colour fringes at bright returns part the channels by up to 0.15 of the brightness, on average
# over a picture. A colour map parts them by about the brightness itself.
_FRINGES = 0.3
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def is_picture(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a picture that `decode_picture` knows."""
    return start[:2] in _PILLOW


def decode_picture(data: bytes, side: int = CHIP_SIDE) -> np.ndarray:
    """The grey levels, as they are stored: an orientation tag is ignored."""
    kind = _PILLOW[data[:2]]
    if kind in _QUICK and (shape := _QUICK[kind][0](data)):
        check_shape(*shape, side)
        return _by_imagecodecs(_QUICK[kind][1], data)
    picture = _pillow_format(kind)(BytesIO(data))
    check_shape(picture.height, picture.width, side)
    if kind == "Png":
        check_single(picture.n_frames)
        if data[_PNG_DEPTH] == 16 and picture.mode != "I;16":
            return _by_imagecodecs("png_decode", data)  # Pillow would keep only the high bytes.
    if picture.mode in ("P", "PA", "CMYK", "YCbCr"):
        picture = picture.convert("RGBA" if picture.mode[0] == "P" else "RGB")
    return to_grey(np.asarray(picture), lossy=kind == "Jpeg")


def to_grey(pixels: np.ndarray, lossy: bool = False) -> np.ndarray:
    """One plane from grey stored as grey and alpha, RGB or RGBA on the last axis."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[:, :, 0]
    red, green, blue = (pixels[:, :, channel] for channel in range(3))
    if all(np.array_equal(other, green, equal_nan=True) for other in (red, blue)):
        return green
    if lossy:
        apart = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        if apart.max() <= _ROUNDING:
            return green
        luma = pixels[:, :, :3] @ _LUMA
        if apart.mean() <= _FRINGES * luma.mean():
            return luma
    raise ChipError(COLOUR)


def check_single(images: int) -> None:
    """Refuse a file of several pages or frames."""
    if images > 1:
        raise ChipError(f"the file holds {images} images: save one in each file, or a .npy stack")


def _by_imagecodecs(codec: str, data: bytes) -> np.ndarray:
    decode = getattr(_imagecodecs(), codec)
    try:
        pixels = decode(data)
    except (RuntimeError, ValueError) as error:  # Its words mean nothing to a user.
        raise ChipError(
            "the file is truncated or damaged (its pixels cannot be decoded)"
        ) from error
    return to_grey(pixels)


def _plain_png(png: bytes) -> tuple[int, int] | None:
    """The shape of a whole grey picture of 8 or 16 bits, which has no frames or profile."""
    if not (start := _PLAIN_PNG.match(png)) or not png.endswith(_PNG_END):
        return None
    return int.from_bytes(start["rows"]), int.from_bytes(start["columns"])


def _plain_jpeg(jpeg: bytes) -> tuple[int, int] | None:
    """The shape of a whole grey picture. imagecodecs would fill a truncated one with grey."""
    if not jpeg.endswith(b"\xff\xd9"):
        return None
    at = 2
    while at + _SEGMENT.size <= len(jpeg):
        marker, length, bits, rows, columns, channels = _SEGMENT.unpack_from(jpeg, at)
        if marker not in _BEFORE_FRAME:
            return (rows, columns) if (marker, bits, channels) == (_BASELINE, 8, 1) else None
        at += 2 + length
    return None


# For plain pictures imagecodecs is faster than Pillow, and lets other threads run meanwhile.
_QUICK = {"Jpeg": (_plain_jpeg, "jpeg8_decode"), "Png": (_plain_png, "png_decode")}


@cache
def _imagecodecs() -> Any:
    # Otherwise libpng's remarks would reach the screen, with no file's name.
    logging.getLogger("imagecodecs").addHandler(logging.NullHandler())
    return import_module("imagecodecs")


@cache
def _pillow_format(kind: str) -> Any:
    """A format's own class reads the size without Pillow's search and its size warnings."""
    return getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")
