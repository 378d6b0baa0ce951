"""Ordinary pictures as 2-D arrays, at the depth that they were saved with."""

import logging
from functools import cache
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from pyklr.chips.limits import check_shape
from pyklr.errors import ChipError

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PILLOW = {b"\x89P": "Png", b"\xff\xd8": "Jpeg", b"BM": "Bmp", b"P5": "Ppm", b"P2": "Ppm"}
_JPEG_TINT = 4  # Grey levels by which lossy coding may part the channels of a grey picture.
# Pillow keeps only the high bytes of a 16-bit PNG with several channels. Decoding it again in
# another mode brings out the low bytes, in these channels.
_LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [1, 1, 1, 3]),
}

# tifffile logs what it finds wrong, which would reach standard error beside the one sentence.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_picture(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a picture that `decode_picture` knows."""
    return start[:2] in _PILLOW or start.startswith(_TIFF)


def decode_picture(data: bytes) -> np.ndarray:
    """The grey levels of a PNG, JPEG, TIFF, BMP or PGM file."""
    if data.startswith(_TIFF):
        return _decode_tiff(data)
    return _decode_with_pillow(data, _PILLOW[data[:2]])


def to_grey(pixels: np.ndarray, tint: int = 0) -> np.ndarray:
    """One plane from grey stored as grey and alpha, RGB or RGBA on the last axis."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[:, :, 0]
    red, green, blue = (pixels[:, :, channel] for channel in range(3))
    for other in (red, blue):
        if not np.array_equal(other, green, equal_nan=True) and not (
            tint and np.abs(other.astype(np.int16) - green).max() <= tint
        ):
            raise ChipError(
                "the picture is in colour, and a colour map cannot be undone: save it in grey"
            )
    return green


@cache
def _pillow_format(kind: str) -> Any:
    """A format's own class reads the size without Pillow's search and its size warnings."""
    return getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")


def _decode_with_pillow(data: bytes, kind: str) -> np.ndarray:
    picture = _pillow_format(kind)(BytesIO(data))
    check_shape(picture.height, picture.width)
    if kind == "Png":
        _check_single(picture.n_frames)
        if picture.tile and picture.tile[0][3] in _LOW_BYTES:
            return to_grey(_decode_deep_png(picture, data))
    if picture.mode in ("P", "PA", "CMYK", "YCbCr"):
        picture = picture.convert("RGBA" if picture.mode[0] == "P" else "RGB")
    return to_grey(np.asarray(picture), _JPEG_TINT if kind == "Jpeg" else 0)


def _decode_deep_png(picture: Any, data: bytes) -> np.ndarray:
    tile = picture.tile[0]
    mode, channels = _LOW_BYTES[tile.args]
    again = type(picture)(BytesIO(data))
    again.tile = [tile._replace(args=mode)]
    return np.asarray(picture).astype(np.uint16) << 8 | np.asarray(again)[:, :, channels]


def _decode_tiff(data: bytes) -> np.ndarray:
    from tifffile import PHOTOMETRIC, TIFF, TiffFile

    with TiffFile(BytesIO(data)) as tiff:
        if not tiff.pages:
            raise ChipError("the TIFF file holds no image, so it is truncated or damaged")
        page = tiff.pages.first
        check_shape(page.imagelength, page.imagewidth)
        check_shape(page.tilelength or 1, page.tilewidth or 1)
        # Overviews and masks are marked as such, and are no further images.
        _check_single(sum(not other.aspage().subfiletype & 5 for other in tiff.pages))
        _check_single(page.imagedepth)
        if page.samplesperpixel - len(page.extrasamples) not in (1, 3) or page.samplesperpixel > 4:
            raise ChipError(f"the picture has {page.samplesperpixel} bands, and a chip has one")
        # A decoder would fill missing strips with zeros.
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ChipError("the file is truncated: some of its pixels are missing")
        if page.compression not in TIFF.DECOMPRESSORS or page.predictor == 3:
            return _decode_with_pillow(data, "Tiff")  # It has LZW and JPEG built in.
        pixels = page.asarray(squeeze=False, maxworkers=1)
        # The axes are: separate bands, depth, rows, columns, interleaved bands.
        pixels = np.concatenate(list(pixels[:, 0]), axis=-1)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            # A palette has 16 bits a channel, whatever the picture has.
            return to_grey(page.colormap.T[pixels[:, :, 0]]) >> max(16 - page.bitspersample, 0)
        if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu":
            return ~pixels[:, :, 0]
        if pixels.shape[2] == 2 and not any(page.extrasamples):  # Not alpha: perhaps I and Q.
            raise ChipError("the picture has 2 bands, and a chip has one")
        return to_grey(pixels)


def _check_single(images: int) -> None:
    if images > 1:
        raise ChipError(f"the file holds {images} images: save one in each file, or a .npy stack")
