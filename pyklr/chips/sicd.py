"""SICD: complex SAR images in NITF files, read with the optional sarkit package."""

import logging
from io import BytesIO
from typing import Any
from xml.etree import ElementTree

import numpy as np

from pyklr.chips.chip import Facts, parse_number
from pyklr.chips.limits import SCENE_SIDE, check_shape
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
    sicd = import_extra("sarkit.sicd", "sicd")
    _check_kind(data)
    # sarkit's own reader takes only the versions that it has a schema for, and ignores blocks.
    nitf = import_extra("jbpy", "sicd").Jbp().load(BytesIO(data))
    texts = (_content(data, segment["DESDATA"]) for segment in nitf["DataExtensionSegments"])
    if (text := next((text for text in texts if b"urn:SICD" in text), None)) is None:
        raise ChipError("the NITF file has no SICD metadata, so it is no SICD")
    xml = ElementTree.fromstring(text.rstrip(b"\0"))

    def field(path: str) -> str:
        return xml.findtext("/".join(f"{{*}}{name}" for name in path.split("/")), "").strip()

    rows, columns = int(field("ImageData/NumRows")), int(field("ImageData/NumCols"))
    check_shape(rows, columns)
    kind = sicd.PIXEL_TYPES[field("ImageData/PixelType")]["dtype"].newbyteorder(">")
    parts = [_segment(data, segment, kind) for segment in _in_order(nitf["ImageSegments"])]
    pixels = np.concatenate(parts)
    if pixels.shape != (rows, columns):
        raise ChipError(
            f"the file holds {len(pixels)}×{pixels.shape[1]} pixels, but its SICD metadata says "
            f"{rows}×{columns}"
        )
    steps = (parse_number(field(f"Grid/{axis}/SS"), "sample spacing") for axis in ("Row", "Col"))
    grazing = parse_number(field("SCPCOA/GrazeAng"), "grazing angle")
    # Range grows with the row, so shadows fall down. The view is from above on either side of
    # the track, so half a turn mirrors nothing.
    image = _magnitude(pixels, xml)[::-1, ::-1]
    return image, Facts(depression=grazing, spacing=stated_spacing(*steps))


def _check_kind(data: bytes) -> None:
    """Say what a sound file is, before a parser can call it damaged."""
    if not data.startswith(_VERSIONS) and len(data) >= _FILE_LENGTH.stop:
        version = data[4:9].decode(errors="replace")
        raise ChipError(f"this is a NITF of version {version}, so it is no SICD")
    length = data[_FILE_LENGTH]
    if len(data) < _FILE_LENGTH.stop or (length.isdigit() and len(data) < int(length) < 10**12 - 1):
        raise ChipError("the NITF file is truncated")
    if b"urn:SIDD" in data:
        raise ChipError(
            "this is a SIDD, whose brightness is remapped for display and cannot be undone: "
            "use the SICD that it was made from"
        )
    if b"urn:SICD" not in data:
        raise ChipError("the NITF file has no SICD metadata, so it is no SICD")


def _content(data: bytes, part: Any) -> bytes:
    return data[part.get_offset() : part.get_offset() + part.size]


def _in_order(segments: Any) -> list[Any]:
    """A large image is cut across its rows, into segments named SICD001, SICD002 and so on."""
    named = {segment["subheader"]["IID1"].value or "": segment for segment in segments}
    own = [named[name] for name in sorted(named) if name.startswith("SICD")]
    return own if own and len(named) == len(segments) else list(segments)


def _segment(data: bytes, segment: Any, kind: np.dtype) -> np.ndarray:
    """One segment's pixels, from blocks that may overhang its edges."""
    header = {name: segment["subheader"][name].value for name in _HEADER_FIELDS}
    if header["IC"] != "NC":
        raise ChipError("the SICD's pixels are compressed or masked, which its standard forbids")
    rows, columns = header["NROWS"], header["NCOLS"]
    sizes = {"R": header["NBPC"], "C": header["NBPR"], "b": header["NBANDS"]}
    sizes |= {"r": header["NPPBV"] or rows, "c": header["NPPBH"] or columns}
    check_shape(sizes["R"] * sizes["r"], sizes["C"] * sizes["c"], SCENE_SIDE)
    axes = _AXES[header["IMODE"]]
    stored = np.frombuffer(_content(data, segment["Data"]), f"V{kind.itemsize // sizes['b']}")
    blocks = stored.reshape([sizes[axis] for axis in axes])
    ordered = np.ascontiguousarray(blocks.transpose([axes.index(axis) for axis in "RrCcb"]))
    return ordered.reshape(sizes["R"] * sizes["r"], -1).view(kind)[:rows, :columns]


def _magnitude(pixels: np.ndarray, xml: ElementTree.Element) -> np.ndarray:
    if pixels.dtype.names is None:
        return np.abs(pixels)
    if "amp" not in pixels.dtype.names:
        return np.hypot(pixels["real"], pixels["imag"], dtype=np.float32)
    levels = np.arange(256, dtype=np.float32)
    for entry in xml.iterfind("{*}ImageData/{*}AmpTable/{*}Amplitude"):
        levels[int(entry.attrib["index"])] = float(entry.text or "")
    return levels[pixels["amp"]]
