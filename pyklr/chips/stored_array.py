"""An array that stays in its file, and is read one entry at a time.

It is not memory-mapped, because a process dies of SIGBUS when a mapped file is cut short.
"""

import math
import os
import threading
import weakref
import zlib
from functools import lru_cache
from io import FileIO
from typing import IO, NamedTuple

import numpy as np
from numpy.lib import format as npy

from pyklr.chips.storage import stamp_of
from pyklr.errors import ChipError

_SLAB_BYTES = 128 << 20
_CHECKED_AT_ONCE = 1 << 20


class ArrayHeader(NamedTuple):
    """What a `.npy` header says, and the length of that header."""

    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int

    @classmethod
    def read(cls, stream: IO[bytes]) -> "ArrayHeader":
        old = npy.read_magic(stream) == (1, 0)
        header = npy.read_array_header_1_0(stream) if old else npy.read_array_header_2_0(stream)
        return cls(*header, stream.tell())

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class StoredArray:
    """The `.npy` content at the bytes `span` of a file. A member of an archive has a `crc`."""

    def __init__(self, path: str, header: ArrayHeader, span: range, crc: int | None) -> None:
        self._path, self._header, self._span, self._crc = path, header, span, crc
        self._file, self._lock = FileIO(path), threading.Lock()
        weakref.finalize(self, self._file.close)
        self._stamp = stamp_of(os.fstat(self._file.fileno()))
        self._entry_bytes = header.nbytes // header.shape[0]
        self._slabs: dict[int, np.ndarray] = {}

    def entry(self, index: int) -> np.ndarray:
        """`array[index]`."""
        if self._crc is not None and _crc_of(self._path, self._stamp, self._span) != self._crc:
            raise ChipError("the chips do not match the file's CRC checksum, so it is damaged")
        with self._lock:
            if self._header.fortran:
                count = max(_SLAB_BYTES // self._entry_bytes, 1)
                return self._slab(index - index % count, count)[index % count]
            entry = np.empty(self._header.shape[1:], self._header.dtype)
            self._fill(entry, index * self._entry_bytes)
            return entry

    def _slab(self, first: int, count: int) -> np.ndarray:
        """In Fortran's order each entry is spread over the whole file, so many are read at once."""
        if first not in self._slabs:
            (total, *shape), dtype = self._header.shape, self._header.dtype
            slab = np.empty((*shape[::-1], min(count, total - first)), dtype)
            for pixel, run in enumerate(slab.reshape(-1, slab.shape[-1])):
                self._fill(run, (pixel * total + first) * dtype.itemsize)
            self._slabs = dict([*self._slabs.items()][-1:]) | {first: slab.T}
        return self._slabs[first]

    def _fill(self, array: np.ndarray, position: int) -> None:
        self._file.seek(self._span.start + self._header.offset + position)
        if self._file.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
            raise ChipError("the file was truncated while it was being read")


@lru_cache(4096)
def _crc_of(path: str, stamp: tuple[int, ...], span: range) -> int:
    crc = 0
    with FileIO(path) as file:
        file.seek(span.start)
        for position in span[::_CHECKED_AT_ONCE]:
            crc = zlib.crc32(file.read(min(_CHECKED_AT_ONCE, span.stop - position)), crc)
    return crc
