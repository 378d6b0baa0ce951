"""From a path or an array to a scene, whatever the format."""

import os
import warnings
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from io import BytesIO
from typing import Any

import numpy as np

from pyklr.chips.bands import as_bands, refuse_i_and_q
from pyklr.chips.chip import Chip
from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.crop import as_numbers
from pyklr.chips.limits import HEADER_BYTES, MOST_BANDS, SMALLEST_SIDE, WHOLE_SCENE_SIDE
from pyklr.chips.names import from_printable, printable
from pyklr.chips.phoenix import is_phoenix
from pyklr.chips.pictures import decode_picture, is_picture
from pyklr.chips.pixels import check_meaning
from pyklr.chips.sample import decode_mat, is_mat
from pyklr.chips.sicd import is_nitf
from pyklr.chips.spacing import Spacing, differ
from pyklr.chips.storage import absolute, read_start, read_whole, split_archive
from pyklr.chips.tiff import decode_tiff, is_tiff
from pyklr.errors import SceneError, import_extra
from pyklr.scenes import flat_files, geotiff, sicd
from pyklr.scenes.scene import Scene, Window, blaming

_SAMPLE_SIDE, _SAMPLE_PLACES = 48, (0.25, 0.5, 0.75)
_WHOLE_BYTES = 1 << 30


def open_scene(
    source: Any,
    convention: Convention = STANDARD,
    stated: Spacing | None = None,
    name: str | None = None,
) -> Scene:
    """Open a file, or wrap an array. A `SceneError` names the scene and the cause.

    `convention` describes pictures and arrays, and `stated` is the spacing of a scene whose file
    states none. `name` stands for the scene in errors.
    """
    if isinstance(source, Scene):
        return source
    is_file = isinstance(source, str | os.PathLike)
    name = name or (printable(os.fsdecode(source)) if is_file else "the scene")
    with blaming(name):
        if is_file:
            scene = _of_file(absolute(from_printable(os.fsdecode(source))), convention)
        elif isinstance(source, Chip):
            scene = replace(_of_array(source.image, STANDARD), spacing=source.spacing)
        else:
            scene = _of_array(source, convention)
        if min(scene.shape) < SMALLEST_SIDE:
            rows, columns = scene.shape
            raise SceneError(
                f"the scene is {rows}×{columns} pixels, smaller than the least that can be "
                f"searched ({SMALLEST_SIDE}×{SMALLEST_SIDE})"
            )
        _check_pixels(scene)
    if differ(stated, scene.spacing):
        warnings.warn(
            "a scene that states its own spacing keeps it: to overrule that, list the scene in a "
            "manifest with a spacing column",
            stacklevel=1,
        )
    return replace(scene, name=name, spacing=scene.spacing or stated)


def _of_array(given: Any, convention: Convention) -> Scene:
    image = as_numbers(given, "the scene")
    if image.ndim != 2 and not (image.ndim == 3 and 0 < min(image.shape[::2]) <= MOST_BANDS):
        raise SceneError(
            f"the scene must be a 2-D array, or have up to {MOST_BANDS} bands as "
            f"(bands, rows, columns), but has shape {image.shape}"
        )
    return replace(Scene.of_image(as_bands(image)), convention=convention)


def _of_file(path: str, convention: Convention) -> Scene:
    start, size = read_start(path, HEADER_BYTES, _WHOLE_BYTES)
    is_on_disk = not split_archive(path)[1]
    whole = cache(lambda: start if len(start) == size else read_whole(path, _WHOLE_BYTES))

    def opened() -> Any:
        return open(path, "rb") if is_on_disk else BytesIO(whole())

    if not size:
        raise SceneError("the file is empty")
    if is_phoenix(start):
        return flat_files.phoenix(opened, start, size)
    if is_nitf(start):
        return sicd.open_sicd(opened)
    if is_mat(start):
        image, facts = decode_mat(whole())
        return replace(
            Scene.of_image(image.T),
            convention=Convention(shadow="left"),
            spacing=facts.spacing and facts.spacing[::-1],
        )
    if is_picture(start):
        scene = Scene.of_image(decode_picture(whole(), WHOLE_SCENE_SIDE))
    elif is_tiff(start):
        scene = _of_tiff(path, is_on_disk, whole, size)
    elif start.startswith(np.lib.format.MAGIC_PREFIX):
        scene = flat_files.npy(opened, size)
    elif path.lower().endswith(".npz"):
        scene = _of_array(flat_files.only_image(opened), convention)
    else:
        raise SceneError("this is not a TIFF, SICD, Phoenix, PNG, JPEG or NumPy file")
    return replace(scene, convention=convention)


def _of_tiff(path: str, is_on_disk: bool, whole: Any, size: int) -> Scene:
    """Without rasterio, and for layouts that GDAL would misread, it is decoded as a chip is."""
    scene = None
    if is_on_disk and find_spec("rasterio"):
        scene = geotiff.open_geotiff(path)
    elif is_on_disk and geotiff.is_large(path):
        import_extra("rasterio", "geo")
    if scene is None:
        image, spacing = decode_tiff(whole(), WHOLE_SCENE_SIDE)
        scene = replace(Scene.of_image(image), spacing=spacing)
    return replace(
        scene, locator=(lambda: geotiff.locator(path if is_on_disk else BytesIO(whole())))
    )


def _check_pixels(scene: Scene) -> None:
    """As for chips, from a few windows. Their least value may be a border that has no tag."""
    samples = []
    for place in _SAMPLE_PLACES:
        row, column = (int(place * length) for length in scene.shape)
        window = Window(row, column, row, column).grown(_SAMPLE_SIDE, scene.shape)
        samples.append(part := scene.read(window).reshape(scene.bands, -1))
        if part.dtype.kind == "c" or (
            part.dtype.kind in "bu" and scene.convention.pixels != "decibel"
        ):
            return
    values = np.hstack(samples)
    values = values[:, np.isfinite(values).all(axis=0)]
    if not values.size or not (values := values[:, values[0] > values[0].min()]).size:
        return
    if scene.bands > 1 and scene.convention.pixels != "decibel":
        refuse_i_and_q(values[:, None])
    check_meaning(values[0], scene.convention)
