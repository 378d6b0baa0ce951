"""Files to pixels as they are stored, a few at a time, for the C++ core to crop and check.

It only passes over what it cannot serve: `read_batch` reads those chips again, and names any fault.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyklr.backends.native import Native
from pyklr.chips.chip_list import ChipList
from pyklr.chips.convention import Convention
from pyklr.chips.limits import HEADER_BYTES
from pyklr.chips.phoenix import END_MARK, LAYOUT_KEYS
from pyklr.chips.raw import RawChips
from pyklr.chips.reader import NoteSize, Reader, Unchecked
from pyklr.chips.spacing import Spacing

_AT_ONCE = 32
_LONGEST_START = 258 << 10  # Rows a power of two apart would fight for the same cache lines.
_SLACK = 1024  # Neighbours differ a little in length.
_MOST_LAYOUTS = 512


class _Desk(threading.local):
    """Kept from block to block, since fresh memory costs more than filling it does."""

    def __init__(self) -> None:
        self.starts = np.empty((_AT_ONCE, _LONGEST_START), np.uint8)
        self.reach = HEADER_BYTES
        # Few files of a disc differ in layout, so only the first of each has its header parsed.
        # Each layout has what such a file would give in every row of `starts`.
        self.layouts: dict[Any, list[Unchecked]] = {}


_desk = _Desk()


class QuickReader:
    """For one block of chips on one thread."""

    def __init__(
        self,
        window: int,
        convention: Convention,
        spacing: Spacing | None,
        stated: Spacing | None,
        core: Native,
        note_size: NoteSize | None = None,
    ) -> None:
        self._reader = Reader(convention, spacing, stated, note_size)
        self._window, self._core = window, core
        # A layout's pixels depend on these too.
        self._terms = repr((window, spacing, stated, convention))

    def groups(self, chips: ChipList) -> Iterator[tuple[list[int], RawChips]]:
        """Rows of `chips`, with their pixels, which hold until the next group is asked for."""
        entries = [(path, facts.spacing) for path, facts in chips.entries()]
        for first in range(0, len(entries), _AT_ONCE):
            images: defaultdict[tuple[str, int], dict[int, np.ndarray]] = defaultdict(dict)
            for row, chip in enumerate(self._read(entries[first : first + _AT_ONCE]), first):
                if chip:
                    images[chip.reading][row] = chip.image
            for reading, own in images.items():
                yield [*own], RawChips(tuple(own.values()), *reading)

    def _read(self, entries: list[tuple[str, Spacing | None]]) -> list[Unchecked | None]:
        paths, listed = map(list, zip(*entries, strict=True))
        starts, reach, layouts = _desk.starts[: len(paths)], _desk.reach, _desk.layouts
        sizes = self._core.read_starts(paths, starts, reach)
        keys = self._core.header_keys(starts, LAYOUT_KEYS, END_MARK, HEADER_BYTES)
        found = [
            known[row]
            if (known := layouts.get(key := (size, listed[row], header, self._terms)))
            and known[0].reach <= reach
            else self._first_look(paths[row], starts[row, :reach], key)
            for row, (size, header) in enumerate(zip(sizes, keys, strict=True))
        ]
        longest = max([HEADER_BYTES, *(chip.reach for chip in found if chip)])
        _desk.reach = min(longest + _SLACK, _LONGEST_START)
        return found

    def _first_look(
        self, path: str, start: np.ndarray, key: tuple[int, Spacing | None, bytes, str]
    ) -> Unchecked | None:
        size, listed = key[:2]
        try:
            chip = self._reader.unchecked(
                path, start.data[:size] if size > 0 else None, size, self._window, listed
            )
        except Exception:
            return None
        if chip and chip.is_told_by_layout and np.may_share_memory(image := chip.image, start):
            if len(_desk.layouts) >= _MOST_LAYOUTS:
                _desk.layouts.clear()
            offset, strides = (
                image.ctypes.data - start.ctypes.data,
                (_LONGEST_START, *image.strides),
            )
            images = np.ndarray(
                (_AT_ONCE, *image.shape), image.dtype, _desk.starts, offset, strides
            )
            _desk.layouts[key] = [chip._replace(image=each) for each in images]
        return chip
