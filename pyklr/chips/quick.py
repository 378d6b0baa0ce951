"""Files to pixels as they are stored, a few at a time, for the C++ core to crop and check.

It only passes over what it cannot serve: `read_batch` reads those chips again, and names any fault.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyklr.backends.native import Native
from pyklr.chips.chip_list import ChipList
from pyklr.chips.limits import HEADER_BYTES
from pyklr.chips.phoenix import END_MARK, LAYOUT_KEYS
from pyklr.chips.raw import RawChips
from pyklr.chips.reader import PLAIN, Reader, Unchecked

_AT_ONCE = 32
_LONGEST_START = 256 << 10
_SLACK = 1024  # Neighbours differ a little in length.


class _Desk(threading.local):
    """Kept from block to block, since fresh memory costs more than filling it does."""

    def __init__(self) -> None:
        self.memory, self.reach = np.empty(_AT_ONCE * _LONGEST_START, np.uint8), HEADER_BYTES


_desk = _Desk()


class _Place(NamedTuple):
    """Where a Phoenix file holds its window."""

    dtype: np.dtype
    offset: int
    strides: tuple[int, ...]
    reach: int


class QuickReader:
    """For one block of chips on one thread."""

    def __init__(self, reader: Reader, window: int, core: Native) -> None:
        self._reader, self._window, self._core = reader, window, core
        # Few files of a disc differ in layout, so only the first of each has its header parsed.
        self._places: dict[tuple[int, bytes], _Place] = {}

    def groups(self, chips: ChipList) -> Iterator[tuple[list[int], RawChips]]:
        """Rows of `chips`, with their pixels, which hold until the next group is asked for."""
        paths = [path for path, _ in chips.entries()]
        for first in range(0, len(paths), _AT_ONCE):
            for reading, images in self._images(paths[first : first + _AT_ONCE], first).items():
                yield [*images], RawChips(tuple(images.values()), *reading)

    def _images(self, paths: list[str], first: int) -> dict[tuple[str, int], dict[int, np.ndarray]]:
        starts = _desk.memory[: len(paths) * _desk.reach].reshape(len(paths), -1)
        sizes = self._core.read_starts(paths, starts)
        keys = self._core.header_keys(starts, LAYOUT_KEYS, END_MARK, HEADER_BYTES)
        images: defaultdict[tuple[str, int], dict[int, np.ndarray]] = defaultdict(dict)
        shape, width, longest = (self._window,) * 2, starts.shape[1], HEADER_BYTES
        memory = _desk.memory.data
        for row, key in enumerate(zip(sizes, keys, strict=True)):
            place = self._places.get(key)
            if place and place.reach <= width:
                image = np.ndarray(
                    shape, place.dtype, memory, row * width + place.offset, place.strides
                )
                images[PLAIN][first + row], reach = image, place.reach
            elif found := self._first_look(paths[row], starts[row], key):
                images[found.reading][first + row], reach = found.image, found.reach
            else:
                continue
            longest = reach if reach > longest else longest
        _desk.reach = min(longest + _SLACK, _LONGEST_START)
        return images

    def _first_look(self, path: str, start: np.ndarray, key: tuple[int, bytes]) -> Unchecked | None:
        size = key[0]
        try:
            found = self._reader.unchecked(
                path, start.data[:size] if size > 0 else None, size, self._window
            )
        except Exception:
            return None
        if found and found.is_told_by_layout and np.may_share_memory(image := found.image, start):
            offset = image.ctypes.data - start.ctypes.data
            self._places[key] = _Place(image.dtype, offset, image.strides, found.reach)
        return found
