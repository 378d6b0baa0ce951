"""TIFF and GeoTIFF, decoded by tifffile and imagecodecs."""

import logging
from collections.abc import Iterator
from io import BytesIO
from itertools import product
from typing import Any

import numpy as np

from pyklr.chips.bands import bands_in_file
from pyklr.chips.geotiff import ground_spacing
from pyklr.chips.limits import CHIP_SIDE, MOST_BANDS, check_shape
from pyklr.chips.pictures import check_single, to_grey
from pyklr.chips.spacing import Spacing
from pyklr.errors import ChipError

_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OVERVIEW, _MASK = 1, 4  # Bits of a page's subfile type.
_DIFFERENCES, _COMPLEX_INTEGERS = 2, 5  # A predictor, and a sample format.
_LOSSY = ("JPEG", "WEBP")
_LEAST_GAP = 5  # The side of the smallest square of zeros that is no shadow.

# tifffile logs what it finds wrong, which would reach standard error beside the one sentence.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a TIFF."""
    return start.startswith(_STARTS)


def decode_tiff(data: bytes, side: int = CHIP_SIDE) -> tuple[np.ndarray, Spacing | None]:
    """The pixels as they are stored, with NaN for missing ones, and any spacing that is stated."""
    from tifffile import TiffFile

    with TiffFile(BytesIO(data)) as tiff:
        if not tiff.pages:
            raise ChipError("the TIFF file holds no image, so it is truncated or damaged")
        page, *others = (page.aspage() for page in tiff.pages)
        _check(page, len(data), side)
        more = [other for other in others if not other.subfiletype & (_OVERVIEW | _MASK)]
        # tifffile and ImageJ give each band of an array a page, and say that they did.
        is_one_array = (tiff.is_shaped or tiff.is_imagej) and page.samplesperpixel == 1
        if not (is_one_array and len(more) < MOST_BANDS and all(o.hash == page.hash for o in more)):
            check_single(1 + len(more))
        for other in more:
            _check(other, len(data), side)
        masks = [o for o in others if o.subfiletype == _MASK and o.shaped[2:4] == page.shaped[2:4]]
        masked = np.zeros((), bool)
        for mask in masks:
            _check(mask, len(data), side)
            masked = masked | (_samples(mask)[:, :, 0] == 0)
        planes = [plane for each in (page, *more) for plane in _planes(each, data, masked)]
        return bands_in_file(np.stack(planes)) if planes[1:] else planes[0], ground_spacing(page)


def _planes(page: Any, data: bytes, masked: np.ndarray) -> Iterator[np.ndarray]:
    """Each band of a page, with NaN for its missing pixels."""
    if _compression(page) == "LERC" and page.dtype.kind == "f":
        masked = masked | _lerc_gaps(page, data)
    for band in _bands(page):
        missing = masked | _nodata(page, band)
        yield np.where(missing, np.float32("nan"), band) if missing.any() else band


def require_whole(page: Any, size: int) -> None:
    """Refuse a page that reaches beyond its file. A decoder would fill the gap with zeros."""
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > size:
        raise ChipError("the file is truncated: some of its pixels are missing")


def _check(page: Any, size: int, side: int) -> None:
    from tifffile import TIFF

    check_shape(page.imagelength, page.imagewidth, side)
    check_shape(page.tilelength or 1, page.tilewidth or 1, side)
    check_single(page.imagedepth)
    if page.samplesperpixel > MOST_BANDS:
        raise ChipError(
            f"the picture has {page.samplesperpixel} bands, and a chip has at most {MOST_BANDS}"
        )
    if page.bitspersample == 24 and page.parent.byteorder == ">":
        raise ChipError("programs disagree on big-endian 24-bit pixels: save them with 32 bits")
    require_whole(page, size)
    if page.compression not in TIFF.DECOMPRESSORS:
        raise ChipError(
            f"the TIFF's compression, {_compression(page)}, cannot be read: save it with another"
        )


def _compression(page: Any) -> str:
    return str(getattr(page.compression, "name", page.compression))


def _samples(page: Any) -> np.ndarray:
    """(rows, columns, samples), whether the samples are stored apart or interleaved."""
    try:
        if page.predictor == _DIFFERENCES and page.dtype.kind == "c":
            pixels = _differenced_complex(page)
        else:
            pixels = page.asarray(squeeze=False, maxworkers=1)
    except NotImplementedError as error:
        raise ChipError(f"this kind of TIFF cannot be read ({error})") from error
    return np.concatenate(list(pixels[:, 0]), axis=-1)


def _differenced_complex(page: Any) -> np.ndarray:
    """GDAL takes the differences of whole complex pixels as if they were integers."""
    page.predictor = 1
    steps = page.asarray(squeeze=False, maxworkers=1)
    size, kind = page.bitspersample // 8, "i" if page.sampleformat == _COMPLEX_INTEGERS else "f"
    part, order = f"{kind}{size // 2}", page.parent.byteorder
    bits = (
        steps.view(steps.real.dtype).astype(order + part).view(f"{order}u{size}").astype(f"u{size}")
    )
    width = page.tilewidth or page.imagewidth
    for left in range(0, page.imagewidth, width):
        run = bits[..., left : left + width, :]
        np.cumsum(run, axis=-2, out=run)
    return np.hypot(bits.view(part)[..., ::2], bits.view(part)[..., 1::2], dtype=np.float32)


def _lerc_gaps(page: Any, data: bytes) -> np.ndarray:
    """LERC keeps NaN in a mask beside each strip or tile, which tifffile does not read."""
    from imagecodecs import lerc_decode

    rows, columns = page.shaped[2:4]
    height, width = page.tilelength or page.rowsperstrip, page.tilewidth or columns
    corners = product(range(0, rows, height), range(0, columns, width))
    gaps = np.zeros((rows + height, columns + width), bool)
    for (top, left), start, size in zip(corners, page.dataoffsets, page.databytecounts):  # noqa: B905
        valid = lerc_decode(data[start : start + size], masks=True)[1] if size else None
        if valid is not None:
            gaps[top:, left:][: valid.shape[-2], : valid.shape[-1]] = ~valid
    return gaps[:rows, :columns]


def _bands(page: Any) -> list[np.ndarray]:
    from tifffile import PHOTOMETRIC

    pixels = _samples(page)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # A palette should have 16 bits a channel, whatever the picture has. Some have 8.
        spare = max(16 - page.bitspersample, 0) if page.colormap.max() > 255 else 0
        return [to_grey(page.colormap.T[pixels[:, :, 0]]) >> spare]
    if page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu":
        pixels = pixels ^ pixels.dtype.type(2**page.bitspersample - 1)
    is_lossy = any(kind in _compression(page) for kind in _LOSSY)
    if is_lossy and page.photometric != PHOTOMETRIC.MINISBLACK:
        return [to_grey(pixels, lossy=True)]
    *bands, last = np.moveaxis(pixels, 2, 0)
    # Writers call any fourth sample alpha, so there its values must say whether it is.
    is_alpha = any(page.extrasamples) and (len(bands) == 1 or np.isin(last, (0, last.max())).all())
    return bands if bands and is_alpha else [*bands, last]


def _nodata(page: Any, image: np.ndarray) -> np.ndarray:
    """Where the pixels have the value that GDAL's tag sets aside for missing ones."""
    try:
        value = float(str(page.tags.valueof("GDAL_NODATA", "")).strip("\0 ").replace(",", "."))
    except ValueError:  # There is no tag, or it says "None", or spells NaN as Windows did.
        return np.zeros((), bool)
    if image.dtype.kind == "f":
        # The lowest float32 is written to more or fewer digits than it has.
        limit = float(np.finfo(image.dtype).max)
        if limit * (1 - 1e-5) < abs(value) < limit * (1 + 1e-5):
            return np.sign(value) * image > limit * (1 - 1e-5)
    with np.errstate(over="ignore"):
        missing = image == value
    if not missing.any():
        return missing
    if value == 0:
        return _solid(missing)
    if image.dtype.kind in "iu" and value == np.iinfo(image.dtype).max:
        return _unsaturated(missing, image > value / 4)
    return missing


def _solid(zeros: np.ndarray) -> np.ndarray:
    """A shadow rounds to zero here and there, and filling that in would brighten it."""
    from scipy import ndimage

    solid = ndimage.minimum_filter(zeros, _LEAST_GAP, mode="constant", cval=True)
    return ndimage.maximum_filter(solid, _LEAST_GAP + 2) & zeros


def _unsaturated(full: np.ndarray, bright: np.ndarray) -> np.ndarray:
    """The patches at full scale, but for those amid bright pixels, which are a target's peaks."""
    from scipy import ndimage

    patches, count = ndimage.label(full, np.ones((3, 3)))
    rims = np.where(full, 0, ndimage.maximum_filter(patches, 3)).ravel()
    sizes, lit = (np.bincount(rims, weights, count + 1) for weights in (None, bright.ravel()))
    at_edge = np.isin(range(count + 1), [*patches[[0, -1]].flat, *patches[:, [0, -1]].flat])
    return full & (at_edge | (2 * lit < sizes))[patches]
