"""SICD: complex SAR images in NITF files, read with the optional sarkit package."""

import logging
from io import BytesIO

import numpy as np

from pyklr.chips.chip import Facts, parse_number
from pyklr.chips.limits import check_shape
from pyklr.errors import ChipError, import_extra

# sarkit's NITF parser logs every blank field, which would reach standard error for each chip.
logging.getLogger("jbpy").addHandler(logging.NullHandler())


def is_nitf(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a NITF."""
    return start.startswith((b"NITF", b"NSIF"))


def decode_sicd(data: bytes) -> tuple[np.ndarray, Facts]:
    """The magnitudes with the shadow upward, and the grazing angle as the depression."""
    sicd = import_extra("sarkit.sicd", "sicd")
    if b"urn:SICD" not in data:
        raise ChipError("the NITF file has no SICD metadata, so it is no SICD or is truncated")
    reader = sicd.NitfReader(BytesIO(data))
    xml = reader.metadata.xmltree
    rows, columns = (int(xml.findtext(f"{{*}}ImageData/{{*}}Num{n}")) for n in ("Rows", "Cols"))
    check_shape(rows, columns)
    # sarkit's read_image refuses versions that it has no schema for, such as 1.2.0, though the
    # pixels are laid out alike in all. A chip always fits one segment.
    segment = reader.jbp["ImageSegments"][0]
    if segment["subheader"]["IC"].value != "NC":
        raise ChipError("the SICD's pixels are compressed, which the standard does not allow")
    kind = sicd.PIXEL_TYPES[xml.findtext("{*}ImageData/{*}PixelType")]["dtype"].newbyteorder(">")
    start = segment["Data"].get_offset()
    pixels = np.frombuffer(data[start : start + segment["Data"].size], kind).reshape(rows, columns)
    if pixels.dtype.names is None:
        magnitude = np.abs(pixels)
    elif "amp" in pixels.dtype.names:
        table = xml.findall("{*}ImageData/{*}AmpTable/{*}Amplitude")
        levels = np.arange(256, dtype=np.float32)
        levels[[int(entry.get("index")) for entry in table]] = [float(e.text) for e in table]
        magnitude = levels[pixels["amp"]]
    else:
        magnitude = np.hypot(pixels["real"], pixels["imag"], dtype=np.float32)
    grazing = parse_number(xml.findtext("{*}SCPCOA/{*}GrazeAng", ""), "grazing angle")
    # Range grows with the row, so shadows fall down. The view is from above on either side of
    # the track, so half a turn mirrors nothing.
    return magnitude[::-1, ::-1], Facts(depression=grazing)
