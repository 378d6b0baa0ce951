"""TIFF, GeoTIFF and cloud-optimised GeoTIFF, read by windows with the optional rasterio package."""

import logging
import warnings
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from pyklr.chips.geotiff import EARTH_RADIUS, FINEST_METRES, ground_spacing
from pyklr.chips.limits import MOST_BANDS, SCENE_SIDE
from pyklr.chips.spacing import Spacing, stated_spacing
from pyklr.chips.tiff import require_whole
from pyklr.errors import SceneError, import_extra
from pyklr.scenes.scene import NOT_ON_THE_MAP, Locator, Scene, Window

_PROBE_SIDE, _RUN = 128, 8
_AROUND_THE_MIDDLE = np.array([[0.5, 0.25], [0.5, 0.75], [0.25, 0.5], [0.75, 0.5]])

logging.getLogger("rasterio").addHandler(logging.NullHandler())


def is_large(path: str) -> bool:
    """Whether it is too large to be decoded whole as a matter of course."""
    from tifffile import TiffFile

    with TiffFile(path) as tiff:
        return bool(tiff.pages) and tiff.pages.first.size > 4 * SCENE_SIDE**2


def open_geotiff(path: str) -> Scene | None:
    """None for a picture with a palette, a stack of pages, or one large compressed strip."""
    from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

    with TiffFile(path) as tiff:
        if not tiff.pages:
            return None
        page = tiff.pages.first
        require_whole(page, tiff.filehandle.size)
        others = (other.aspage() for other in tiff.pages[1:2])
        is_stack = any(not each.subfiletype and each.shape == page.shape for each in others)
        is_one_strip = page.chunks[0] > SCENE_SIDE and page.compression != COMPRESSION.NONE
        is_coded = page.photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE)
        if is_stack or is_one_strip or is_coded:
            return None
        spacing = ground_spacing(page)
    with _open(path) as dataset:
        bands = [i for i, kind in enumerate(dataset.colorinterp, 1) if kind.name != "alpha"]
        if len(bands) > MOST_BANDS:
            raise SceneError(f"the scene has {len(bands)} bands, and the limit is {MOST_BANDS}")
        if len(bands) > 2 and _is_grey(dataset, bands):
            bands = bands[:1]
        read = partial(_read, path, bands)
        spacing = spacing or _spacing_by_other_means(dataset)
        strip_rows = dataset.block_shapes[0][0]
        return Scene(dataset.shape, len(bands), read, spacing=spacing, strip_rows=strip_rows)


def locator(source: str | IO[bytes]) -> Locator:
    """By the file's transform, or else by its ground control points."""
    import_extra("rasterio", "geo")
    with _open(source) as dataset:
        return _locator(dataset)


def _spacing_by_other_means(dataset: Any) -> Spacing | None:
    """From control points, as in Sentinel-1's products, or from a world file beside the TIFF."""
    if dataset.transform.is_identity and not dataset.gcps[0]:
        return None
    try:
        places = _locator(dataset)(np.array(dataset.shape[::-1]) * _AROUND_THE_MIDDLE)
    except SceneError:
        steps = dataset.res[::-1]
        return stated_spacing(*steps) if min(steps) >= FINEST_METRES and steps != (1, 1) else None
    east, north = np.radians((places[1::2] - places[::2] + 180) % 360 - 180).T * EARTH_RADIUS
    metres = np.hypot(east * np.cos(np.radians(places[0, 1])), north)
    return stated_spacing(*metres / dataset.shape * 2)


def _locator(dataset: Any) -> Locator:
    transforms, warp = (import_extra(f"rasterio.{name}", "geo") for name in ("transform", "warp"))
    reference, crs = dataset.gcps if dataset.transform.is_identity else (None, None)
    if not reference:
        reference, crs = dataset.transform, dataset.crs
    if not (crs and (crs.is_geographic or crs.is_projected)):
        raise SceneError(NOT_ON_THE_MAP)

    def locate(points: np.ndarray) -> np.ndarray:
        # A polynomial would miss the control points of a satellite's swath by many pixels.
        by_points = partial(transforms.GCPTransformer, tps=True)
        with (by_points if isinstance(reference, list) else transforms.AffineTransformer)(
            reference
        ) as transformer:
            places = transformer.xy(points[:, 1], points[:, 0], offset="ul")
        return np.column_stack(warp.transform(crs, "EPSG:4326", *places))

    return locate


def _open(source: str | IO[bytes]) -> Any:
    """As a Path and with one driver, so that GDAL takes no name or content for an address."""
    import rasterio

    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    return rasterio.open(Path(source) if isinstance(source, str) else source, driver="GTiff")


def _is_grey(dataset: Any, bands: list[int]) -> bool:
    """Grey stored as RGB is one band."""
    rows, columns = dataset.shape
    middle = Window(rows // 2, 0, rows // 2, columns).grown(_PROBE_SIDE, dataset.shape)
    first, *others = dataset.read(bands[:3], window=_ranges(middle))
    is_alike = all(np.array_equal(first, other, equal_nan=True) for other in others)
    return is_alike and (first.min() < first.max() or dataset.colorinterp[0].name == "red")


def _read(path: str, bands: list[int], window: Window) -> np.ndarray:
    """Each read has its own handle, so threads share nothing, and GDAL's cache is freed with it."""
    with _open(path) as dataset:
        try:
            pixels = dataset.read(bands, window=_ranges(window))
        except OSError as error:
            raise SceneError("the file is damaged: its pixels cannot be decoded") from error
        flags = {flag.name for flag in dataset.mask_flag_enums[0]}
        if "per_dataset" in flags:
            missing = dataset.read_masks(1, window=_ranges(window)) == 0
        else:
            missing = _nodata(pixels, dataset.nodata, window.left)
        scales, offsets = (
            np.array(each, "f4")[np.subtract(bands, 1), None, None]
            for each in (dataset.scales, dataset.offsets)
        )
    pixels = np.abs(pixels) if pixels.dtype.kind == "c" else pixels
    if (scales != 1).any() or offsets.any():
        pixels = pixels * scales + offsets
    return np.where(missing, np.float32("nan"), pixels) if missing.any() else pixels


def _nodata(pixels: np.ndarray, value: float | None, left: int) -> np.ndarray:
    """Peaks reach full scale too, and 8-bit shadows reach zero. There, only whole runs count."""
    if value is None:
        return np.zeros((), bool)
    with np.errstate(over="ignore"):
        missing = pixels == value
    is_full = pixels.dtype.kind == "u" and value == np.iinfo(pixels.dtype).max
    if is_full or (pixels.dtype == np.uint8 and value == 0):
        runs = (np.arange(pixels.shape[2]) + left % _RUN) // _RUN
        starts = np.flatnonzero(np.diff(runs, prepend=-1))
        return np.logical_and.reduceat(missing, starts, axis=2)[..., runs]
    return missing


def _ranges(window: Window) -> tuple[tuple[int, int], ...]:
    return (window.top, window.bottom), (window.left, window.right)
