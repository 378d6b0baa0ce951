"""Scenes whose pixels lie uncompressed in a file, row after row: NumPy's and Phoenix files.

They are not memory-mapped, because mapped pages count as the process's own, and a process dies of
SIGBUS when a mapped file is cut short.
"""

import math
from collections.abc import Callable
from typing import IO

import numpy as np

from pyklr.chips.bands import bands_in_file
from pyklr.chips.limits import MOST_BANDS
from pyklr.chips.phoenix import Header
from pyklr.chips.stored_array import ArrayHeader
from pyklr.errors import SceneError
from pyklr.runtime.memory import require_memory
from pyklr.scenes.scene import Scene, Window

Opener = Callable[[], IO[bytes]]


def read_window(
    file: IO[bytes], offset: int, columns: int, dtype: np.dtype, window: Window
) -> np.ndarray:
    """Part of an image of this width that begins at `offset`."""
    out = np.empty(window.shape, dtype)
    runs = out.reshape(1, -1, *out.shape[2:]) if window.shape[1] == columns else out
    for row, run in enumerate(runs, window.top):
        file.seek(offset + (row * columns + window.left) * dtype.itemsize)
        if file.readinto(run.reshape(-1).view(np.uint8).data) != run.nbytes:  # type: ignore[attr-defined]
            raise SceneError("the file is truncated: some of its pixels are missing")
    return out


def phoenix(opened: Opener, start: bytes, size: int) -> Scene:
    header = Header(start, size)

    def read(window: Window) -> np.ndarray:
        with opened() as file:
            return read_window(file, header.offset, header.columns, header.pixel, window)[None]

    return Scene((header.rows, header.columns), 1, read, spacing=header.spacing)


def npy(opened: Opener, size: int) -> Scene:
    with opened() as file:
        array = ArrayHeader.read(file)
        shape, dtype, needed = array.shape, array.dtype, array.offset + array.nbytes
        if dtype.kind not in "buifc":
            raise SceneError(f"the array must hold numbers, not values of type {dtype}")
        if len(shape) != 2 and not (len(shape) == 3 and 0 < min(shape[::2]) <= MOST_BANDS):
            raise SceneError(f"an array of shape {shape} is no scene: save one in each file")
        if size < needed:
            raise SceneError(f"the file is truncated: its array has {size:,} of {needed:,} bytes")
        if array.fortran or (len(shape) == 3 and shape[0] > 2):  # rare layouts, and perhaps RGB
            require_memory(array.nbytes, "this array", "save it as 2-D in C's order")
            file.seek(0)
            return Scene.of_image(bands_in_file(np.lib.format.read_array(file)))
    *_, rows, columns = shape
    starts = range(array.offset, needed, max(rows * columns, 1) * dtype.itemsize)

    def read(window: Window) -> np.ndarray:
        with opened() as file:
            bands = [read_window(file, start, columns, dtype, window) for start in starts]
        return np.stack(bands) if bands[1:] else bands[0][None]

    return Scene((rows, columns), math.prod(shape[:-2]), read)


def only_image(opened: Opener) -> np.ndarray:
    """The one array of an `.npz` file that could be a scene."""
    with opened() as file, np.load(file) as arrays:
        images = {
            name: array
            for name, array in arrays.items()
            if min(array.shape[-2:], default=0) > MOST_BANDS and array.ndim > 1
        }
    if len(images) != 1:
        raise SceneError(f"the file holds {len(images)} images: save one in each file")
    return images.popitem()[1]
