"""SICD: complex SAR images in NITF files, read with the optional sarkit package."""

import logging
from io import BytesIO
from typing import IO, Any, NamedTuple, Self
from xml.etree import ElementTree

import numpy as np

from pyklr.chips.chip import Facts, parse_number
from pyklr.chips.limits import WHOLE_SCENE_SIDE, check_shape
from pyklr.chips.spacing import stated_spacing
from pyklr.errors import ChipError, import_extra

_VERSIONS = (b"NITF02.10", b"NSIF01.00")
_FILE_LENGTH = slice(342, 354)
_HEADER_FIELDS = ("IC", "IMODE", "NBANDS", "NBPC", "NBPR", "NCOLS", "NPPBH", "NPPBV", "NROWS")
# How each interleaving orders the axes: block rows and columns (R, C), rows and columns within a
# block (r, c), and bands (b).
_AXES = {"P": "RCrcb", "B": "RCbrc", "R": "RCrbc", "S": "bRCrc"}

# sarkit's NITF parser logs every blank field, which would reach standard error for each chip.
logging.getLogger("jbpy").addHandler(logging.NullHandler())


def is_nitf(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a NITF."""
    return start.startswith((b"NITF", b"NSIF"))


def decode_sicd(data: bytes) -> tuple[np.ndarray, Facts]:
    """The magnitudes with the shadow upward, and the grazing angle as the depression."""
    product = Product(file := BytesIO(data))
    check_shape(*product.shape)
    # Range grows with the row, so shadows fall down. The view is from above on either side of
    # the track, so half a turn mirrors nothing.
    return product.magnitudes(file)[::-1, ::-1], product.facts


class Segment(NamedTuple):
    """Some whole rows of the image, in blocks that may overhang its edges."""

    offset: int
    length: int
    rows: int
    columns: int
    axes: str
    sizes: dict[str, int]  # of each of the axes

    @classmethod
    def of(cls, segment: Any) -> Self:
        header = {name: segment["subheader"][name].value for name in _HEADER_FIELDS}
        if header["IC"] != "NC":
            raise ChipError(
                "the SICD's pixels are compressed or masked, which its standard forbids"
            )
        rows, columns, data = header["NROWS"], header["NCOLS"], segment["Data"]
        sizes = {"R": header["NBPC"], "C": header["NBPR"], "b": header["NBANDS"]}
        sizes |= {"r": header["NPPBV"] or rows, "c": header["NPPBH"] or columns}
        return cls(data.get_offset(), data.size, rows, columns, _AXES[header["IMODE"]], sizes)

    def pixels(self, file: IO[bytes], kind: np.dtype) -> np.ndarray:
        sizes, axes = self.sizes, self.axes
        check_shape(sizes["R"] * sizes["r"], sizes["C"] * sizes["c"], WHOLE_SCENE_SIDE)
        file.seek(self.offset)
        stored = np.frombuffer(file.read(self.length), f"V{kind.itemsize // sizes['b']}")
        blocks = stored.reshape([sizes[axis] for axis in axes])
        ordered = np.ascontiguousarray(blocks.transpose([axes.index(axis) for axis in "RrCcb"]))
        return ordered.reshape(sizes["R"] * sizes["r"], -1).view(kind)[: self.rows, : self.columns]


class Product:
    """What a SICD file says of itself, and where its pixels lie."""

    def __init__(self, file: IO[bytes]) -> None:
        sicd = import_extra("sarkit.sicd", "sicd")
        _check_kind(file.read(_FILE_LENGTH.stop), file.seek(0, 2))
        file.seek(0)
        # sarkit's own reader takes only the versions that it has a schema for, and ignores blocks.
        nitf = import_extra("jbpy", "sicd").Jbp().load(file)
        self.text = _metadata(file, nitf)
        self._xml = ElementTree.fromstring(self.text)
        field = self._field
        self.shape = int(field("ImageData/NumRows")), int(field("ImageData/NumCols"))
        self.pixel = sicd.PIXEL_TYPES[field("ImageData/PixelType")]["dtype"].newbyteorder(">")
        self.segments = [*map(Segment.of, _in_order(nitf["ImageSegments"]))]
        rows, widths = sum(s.rows for s in self.segments), {s.columns for s in self.segments}
        if (rows, *widths) != self.shape:
            raise ChipError(
                f"the file holds {rows}×{max(widths, default=0)} pixels, but its SICD metadata "
                f"says {self.shape[0]}×{self.shape[1]}"
            )
        steps = (
            parse_number(field(f"Grid/{axis}/SS"), "sample spacing") for axis in ("Row", "Col")
        )
        grazing = parse_number(field("SCPCOA/GrazeAng"), "grazing angle")
        self.facts = Facts(depression=grazing, spacing=stated_spacing(*steps))

    @property
    def is_plain(self) -> bool:
        """Whether whole pixels lie row after row, as the standard asks."""
        return all(
            (each.axes, each.sizes["C"], each.sizes["c"]) == (_AXES["P"], 1, each.columns)
            and each.length >= each.rows * each.columns * self.pixel.itemsize
            for each in self.segments
        )

    def magnitudes(self, file: IO[bytes]) -> np.ndarray:
        """All of them, on the file's own axes."""
        return np.concatenate(
            [self.magnitude_of(s.pixels(file, self.pixel)) for s in self.segments]
        )

    def magnitude_of(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype.names is None:
            return np.abs(pixels)
        if "amp" not in pixels.dtype.names:
            return np.hypot(pixels["real"], pixels["imag"], dtype=np.float32)
        levels = np.arange(256, dtype=np.float32)
        for entry in self._xml.iterfind("{*}ImageData/{*}AmpTable/{*}Amplitude"):
            levels[int(entry.attrib["index"])] = float(entry.text or "")
        return levels[pixels["amp"]]

    def _field(self, path: str) -> str:
        return self._xml.findtext("/".join(f"{{*}}{name}" for name in path.split("/")), "").strip()


def _check_kind(start: bytes, size: int) -> None:
    """Say what a sound file is, before a parser can call it damaged."""
    if not start.startswith(_VERSIONS) and size >= _FILE_LENGTH.stop:
        version = start[4:9].decode(errors="replace")
        raise ChipError(f"this is a NITF of version {version}, so it is no SICD")
    length = start[_FILE_LENGTH]
    if size < _FILE_LENGTH.stop or (length.isdigit() and size < int(length) < 10**12 - 1):
        raise ChipError("the NITF file is truncated")


def _metadata(file: IO[bytes], nitf: Any) -> bytes:
    texts = []
    for segment in nitf["DataExtensionSegments"]:
        file.seek(segment["DESDATA"].get_offset())
        texts.append(file.read(segment["DESDATA"].size))
    if any(b"urn:SIDD" in text for text in texts):
        raise ChipError(
            "this is a SIDD, whose brightness is remapped for display and cannot be undone: "
            "use the SICD that it was made from"
        )
    if (text := next((text for text in texts if b"urn:SICD" in text), None)) is None:
        raise ChipError("the NITF file has no SICD metadata, so it is no SICD")
    return text.rstrip(b"\0")


def _in_order(segments: Any) -> list[Any]:
    """A large image is cut across its rows, into segments named SICD001, SICD002 and so on."""
    named = {segment["subheader"]["IID1"].value or "": segment for segment in segments}
    own = [named[name] for name in sorted(named) if name.startswith("SICD")]
    return own if own and len(named) == len(segments) else list(segments)
