"""NumPy files: one chip, or a stack whose chips are named `chips.npy[0]`, `chips.npy[1]`, ..."""

import math
import re
import struct
import zipfile
from collections.abc import Callable
from io import BytesIO
from typing import IO

import numpy as np
from numpy.lib import format as npy

from pyklr.chips.bands import bands_in_file
from pyklr.chips.chip import COLUMNS, NO_LABEL, UNKNOWN, Facts, parse_facts
from pyklr.chips.limits import (
    FILE_BYTES,
    MOST_BANDS,
    UNPACKED_STACK_BYTES,
    check_bytes,
    check_shape,
)
from pyklr.chips.spacing import Spacing, as_spacing, spacing_of_each
from pyklr.chips.storage import KeptOpen, cause_of, read_start, read_whole, split_archive
from pyklr.chips.stored_array import ArrayHeader, StoredArray
from pyklr.errors import ChipError

_NAME = re.compile(r"(.*\.np[yz])(?:\[(\d{1,18})\])?", re.IGNORECASE | re.DOTALL)
_CHIP_KEYS = ("chips", "images", "x")
_LABEL_KEYS = ("labels", "label", "y", "arr_1")


def split_stack(path: str) -> tuple[str, int | None] | None:
    """The NumPy file and the index that a name holds, or None for any other name."""
    match = _NAME.fullmatch(path)
    return match and (match[1], int(match[2]) if match[2] else None)


class Stack:
    """The chips of a `.npy` or `.npz` file, and the columns of facts beside them."""

    def __init__(self, path: str) -> None:
        self._columns: dict[str, np.ndarray] = {}
        self._column_fault: str | None = None
        self._spacings: list[Spacing | None] = [None]  # one for all, or one each
        self._path = None if split_archive(path)[1] else path
        if self._path and read_start(path, 1)[1]:
            with open(path, "rb") as stream:
                self._open(stream)
        else:
            self._open(BytesIO(read_whole(path, UNPACKED_STACK_BYTES)))

    def chip(self, index: int) -> np.ndarray:
        return bands_in_file(self._read(index).reshape(self._shape[1:]))

    def spacing(self, index: int) -> Spacing | None:
        return self._spacings[index % len(self._spacings)]

    def facts(self, index: int) -> Facts:
        """What the file says about one chip. Only those who ask hear of a fault in its columns."""
        if self._column_fault:
            raise ChipError(self._column_fault)
        if not (self._columns or self.spacing(index)):
            return UNKNOWN
        columns = [self._columns.get(field) for field in COLUMNS]
        facts = parse_facts(*("" if column is None else _text(column[index]) for column in columns))
        facts = facts._replace(spacing=self.spacing(index))
        return facts._replace(label=facts.label or NO_LABEL) if "label" in self._columns else facts

    def _open(self, stream: IO[bytes]) -> None:
        magic, size = stream.read(6), stream.seek(0, 2)
        stream.seek(0)
        if magic == npy.MAGIC_PREFIX:
            array = ArrayHeader.read(stream)
            self._take_shape(array)
            self._read = self._reader(stream, array, size, 0)
        elif magic.startswith(b"PK"):
            with zipfile.ZipFile(stream) as archive:
                self._open_npz(archive, stream)
        else:
            raise ChipError("this is not a NumPy file" if size else "the file is empty")

    def _open_npz(self, archive: zipfile.ZipFile, stream: IO[bytes]) -> None:
        members = {
            info.filename[:-4].lower(): info
            for info in archive.infolist()
            if info.filename.endswith(".npy")
        }
        arrays = {}
        for key, info in members.items():
            with archive.open(info) as member:
                arrays[key] = ArrayHeader.read(member)
        key = _chips_key(arrays)
        self._take_shape(arrays[key])
        info, start = members[key], None
        if info.compress_type == zipfile.ZIP_STORED:
            stream.seek(info.header_offset + 26)  # The lengths of the name and the extra field.
            start = info.header_offset + 30 + sum(struct.unpack("<HH", stream.read(4)))
        with archive.open(info) as member:
            self._read = self._reader(member, arrays[key], info.file_size, start, info.CRC)

        for name in arrays.keys() & {"spacings", "spacing"}:
            check_bytes(arrays[name].nbytes, FILE_BYTES, repr(name))
            with archive.open(members[name]) as member:
                metres = npy.read_array(member)
            self._spacings = spacing_of_each(metres, self.count) or [as_spacing(metres.tolist())]
        for field in (field for field in COLUMNS if field != "spacing"):
            keys = _LABEL_KEYS if field == "label" else (f"{field}s", field)
            if found := next((name for name in keys if name in arrays and name != key), None):
                try:
                    with archive.open(members[found]) as member:
                        self._columns[field] = self._read_column(member, arrays[found], found)
                except Exception as error:
                    self._column_fault = cause_of(error)

    def _take_shape(self, array: ArrayHeader) -> None:
        shape = array.shape
        if array.dtype.kind not in "buifc":
            raise ChipError(f"the array must hold numbers, not values of type {array.dtype}")
        self.single = len(shape) == 2 or (len(shape) == 3 and 0 < shape[2] <= MOST_BANDS)
        if len(shape) == 3 and not self.single and shape[0] == shape[1] != shape[2]:
            raise ChipError(
                f"in an array of shape {shape}, the chips may run along the last axis: save "
                "np.moveaxis(array, -1, 0) if they do, and array[..., None] if they do not"
            )
        shape = (1, *shape) if self.single else shape
        sides = list(shape[1:])
        if len(sides) == 3 and 0 < min(sides[0], sides[2]) <= MOST_BANDS:
            del sides[0 if sides[0] <= MOST_BANDS else 2]
        if len(sides) != 2 or shape[0] < 1:
            raise ChipError(f"an array of shape {array.shape} is neither a chip nor a stack")
        check_shape(*sides)
        self._shape, self.count = shape, shape[0]

    def _reader(
        self,
        stream: IO[bytes],
        array: ArrayHeader,
        size: int,
        start: int | None,
        crc: int | None = None,
    ) -> Callable[[int], np.ndarray]:
        """A stack that lies uncompressed at `start` of a file stays on disk; any other is read."""
        needed = array.offset + array.nbytes
        if size < needed:
            raise ChipError(f"the file is truncated: its array has {size:,} of {needed:,} bytes")
        if self._path and start is not None and not self.single:
            return StoredArray(self._path, array, range(start, start + size), crc).entry
        check_bytes(array.nbytes, UNPACKED_STACK_BYTES, "the compressed stack")
        stream.seek(0)
        return npy.read_array(stream).reshape(self._shape).__getitem__

    def _read_column(self, stream: IO[bytes], array: ArrayHeader, key: str) -> np.ndarray:
        if array.dtype.hasobject:
            raise ChipError(f"{key!r} holds pickled objects: save it with .astype(str)")
        if math.prod(array.shape) != self.count and array.shape != ():
            raise ChipError(f"{key!r} has shape {array.shape}, for {self.count} chips")
        check_bytes(array.nbytes, FILE_BYTES, repr(key))
        return np.broadcast_to(npy.read_array(stream).ravel(), self.count)


open_stack = KeptOpen(Stack, 2)


def _chips_key(arrays: dict[str, ArrayHeader]) -> str:
    for candidates in (
        [key for key in _CHIP_KEYS if key in arrays and len(arrays[key].shape) > 1][:1],
        [key for key, array in arrays.items() if len(array.shape) > 2],
        [key for key, array in arrays.items() if len(array.shape) == 2],
    ):
        if len(candidates) > 1:
            raise ChipError(f"any of {', '.join(candidates)} could be the chips: name one 'chips'")
        if candidates:
            return candidates[0]
    raise ChipError("the file holds no array of chips")


def _text(value: np.generic) -> str:
    """Class 3 is "3" whether it was saved as an integer, a float or bytes."""
    if isinstance(value, np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return value.decode() if isinstance(value, bytes) else str(value)
