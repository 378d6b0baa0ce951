"""MSTAR's Phoenix format: a text header, then big-endian magnitudes, then as many phases."""

import hashlib
import os
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np

from pyklr.chips.chip import ARTICULATED, Chip, Facts, parse_number
from pyklr.chips.limits import HEADER_BYTES, SCENE_SIDE, check_shape
from pyklr.chips.mstar import LABELS_BY_TYPE
from pyklr.chips.spacing import Spacing, stated_spacing
from pyklr.errors import ChipError

_START = re.compile(rb"\s{0,8}\[PhoenixHeaderVer")
END_MARK = b"[EndofPhoenixHeader]"
_CHIP_PIXEL, _SCENE_PIXEL = np.dtype(">f4"), np.dtype(">u2")
_METRES = re.compile(r"m(eters?|etres?)?$", re.IGNORECASE)
_NOT_ARTICULATED = {"", "0", "n/a", "no", "none"}
_FIELDS = {
    key: re.compile(rb"\n%b[ \t]*=([^\n]*)" % key.encode())
    for key in (
        "Chip_MD5_CheckSum",
        "DesiredDepression",
        "SensorCalibrationFactor",
        "TargetArticulation",
        "TargetAz",
        "TargetSerNum",
        "TargetType",
    )
}
# Scoring needs only these. They are found in one pass, and few files differ in them.
LAYOUT_KEYS = (b"Phoenix", b"native_header_length", b"NumberOf", b"RangePixel", b"CrossRangePixel")
_LAYOUT_LINES = re.compile(rb"\n((?:%b)[^\n]*)" % b"|".join(LAYOUT_KEYS))


def is_phoenix(start: bytes | memoryview) -> bool:
    """Whether a file that begins with these bytes is in this format."""
    return _START.match(start) is not None


class Header:
    """Where a file's pixels are, checked against its size. Other fields are parsed on demand."""

    __slots__ = ("_end", "_text", "columns", "length", "offset", "pixel", "rows", "spacing")

    def __init__(self, start: bytes, file_size: int) -> None:
        self._text = start
        self._end = start.find(END_MARK, 0, HEADER_BYTES)
        if self._end < 0:
            raise ChipError("the Phoenix header has no end, so the file is truncated or damaged")
        lines = tuple(_LAYOUT_LINES.findall(start, 0, self._end))
        self.length, native, self.rows, self.columns, self.spacing = _layout(lines)
        self.offset = self.length + native
        self.pixel = _SCENE_PIXEL if native else _CHIP_PIXEL
        needed = self.offset + 2 * self.rows * self.columns * self.pixel.itemsize
        if file_size < needed:
            raise ChipError(f"the file is truncated: it has {file_size:,} of {needed:,} bytes")
        # Both would shift or shear the pixels, which would still look like numbers.
        padding = start[self._end + len(END_MARK) : self.length]
        if self.length < self._end + len(END_MARK) or padding.strip(b"\0\t\n\r "):
            raise ChipError("the Phoenix header is not as long as it says, so the file is damaged")
        if not native and file_size >= needed + 8 * min(self.rows, self.columns):
            self._check_stated_size(needed)

    def magnitude(self, data: bytes | memoryview, rows: slice, columns: slice) -> np.ndarray:
        """Part of the image, from at least `self.reach(rows.stop)` bytes of the file."""
        step = self.pixel.itemsize
        pixels = np.ndarray(
            (rows.stop - rows.start, columns.stop - columns.start),
            self.pixel,
            data,
            self.reach(rows.start) + columns.start * step,
            (self.columns * step, step),
        )
        if self.pixel is _CHIP_PIXEL:
            return pixels
        factor = self._number("SensorCalibrationFactor")
        return pixels * ((factor if factor and 0 < factor < 1e30 else 1.0) / 65535)

    @property
    def is_told_by_layout(self) -> bool:
        """Whether any file of this size and with these layout lines holds its pixels just so."""
        return self.pixel is _CHIP_PIXEL and self.length <= self._end + len(END_MARK) + 1

    def reach(self, rows: int) -> int:
        """How many bytes of the file hold the header and this many rows."""
        return self.offset + rows * self.columns * self.pixel.itemsize

    def facts(self) -> Facts:
        """What the header says about the target."""
        kind = self._field("TargetType")
        straight = self._field("TargetArticulation").lower() in _NOT_ARTICULATED
        return Facts(
            LABELS_BY_TYPE.get(kind.lower(), kind) or None,
            self._field("TargetSerNum").upper() or None,
            self._number("TargetAz"),
            self._number("DesiredDepression"),
            1 if straight else ARTICULATED,
            self.spacing,
        )

    def verify(self, data: bytes) -> None:
        """Compare the whole file with its checksum, if it has one."""
        stated = self._field("Chip_MD5_CheckSum").lower()
        if stated and stated != _checksum(data[self.length : self.reach(2 * self.rows)]):
            raise ChipError("the pixels do not match the header's MD5 checksum")

    def _check_stated_size(self, needed: int) -> None:
        """A copy may be padded to whole blocks, but then its header still agrees with itself."""
        stated = re.search(rb"\nPhoenixSigSize= *(\d{1,18})", self._text[: self._end])
        if not stated or int(stated[1]) != needed:
            raise ChipError(
                f"the file is too long for {self.rows}×{self.columns} pixels, so it is damaged"
            )

    def _field(self, key: str) -> str:
        match = _FIELDS[key].search(self._text, 0, self._end)
        return match[1].strip().decode(errors="replace") if match else ""

    def _number(self, key: str) -> float | None:
        with suppress(ChipError):
            return parse_number(self._field(key), key)
        return None


@lru_cache(1024)
def _layout(lines: tuple[bytes, ...]) -> tuple[int, int, int, int, Spacing | None]:
    """The lengths of the two headers, the rows, the columns and the spacing."""
    pairs = (line.decode(errors="replace").partition("=") for line in reversed(lines))
    fields = {key.strip(): value.strip() for key, _, value in pairs}

    def count(key: str, default: str = "") -> int:
        digits = fields.get(key) or default
        if not (digits.isascii() and digits.isdigit() and len(digits) < 20):
            raise ChipError(f"the Phoenix header has no valid {key}, so the file is damaged")
        return int(digits)

    def metres(key: str) -> float | None:
        with suppress(ChipError):
            return parse_number(_METRES.sub("", fields.get(key, "")), key)
        return None

    length, native = count("PhoenixHeaderLength"), count("native_header_length", "0")
    rows, columns = count("NumberOfRows"), count("NumberOfColumns")
    check_shape(rows, columns, SCENE_SIDE)
    spacing = stated_spacing(metres("RangePixelSpacing"), metres("CrossRangePixelSpacing"))
    return length, native, rows, columns, spacing


def write_phoenix(path: str | os.PathLike[str], chip: Chip) -> None:
    """Write a chip as a Phoenix file, with zero phase."""
    rows, columns = chip.image.shape
    pixels = chip.image.astype(_CHIP_PIXEL).tobytes() + bytes(4 * rows * columns)
    fields = {
        "native_header_length": 0,
        "Chip_MD5_CheckSum": _checksum(pixels),
        "NumberOfColumns": columns,
        "NumberOfRows": rows,
        "TargetType": chip.label,
        "TargetSerNum": chip.serial,
        "TargetAz": chip.azimuth,
        "DesiredDepression": chip.depression,
        "RangePixelSpacing": chip.spacing and chip.spacing[0],
        "CrossRangePixelSpacing": chip.spacing and chip.spacing[1],
        "TargetArticulation": None if chip.scene in (None, 1) else f"scene {chip.scene}",
    }
    lines = [f"{key}= {value}" for key, value in fields.items() if value is not None]
    if any("\n" in line for line in lines):
        raise ChipError(f"{os.fspath(path)}: a Phoenix header cannot hold a line break")
    opening = b"\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= %05d\nPhoenixSigSize= %010d\n"
    rest = "\n".join(lines).encode() + b"\n" + END_MARK + b"\n"
    length = len(opening % (0, 0)) + len(rest)
    with open(path, "wb") as stream:
        stream.write(opening % (length, length + len(pixels)) + rest + pixels)


def _checksum(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()
