"""What an existing file is, by its first bytes, so that no output replaces one of another kind."""

import os
import re
import struct

from pyklr.chips.file_formats import PICTURES, is_image, is_raw
from pyklr.chips.manifest import is_manifest
from pyklr.chips.names import ARCHIVE, STACKS, extension
from pyklr.scenes.find import OVERLAY_MARK
from pyklr.scoring.formats import holds_detections, holds_results

MODEL, ONNX, RESULTS = "a model", "an ONNX model", "a file of scores"
DETECTIONS, OVERLAY = "a file of detections", "an overlay"
KLRX = "a model for the C++ library"
PAGE, EXPLANATION, STUDY = "a report", "an explanation", "the results of a study"
_CHIP, _ARCHIVE, _TABLE = "a chip", "an archive", "a manifest or other table"
_OTHER = "a file of another kind"

_START_BYTES = 4096
_ARCHIVE_STARTS = (b"PK", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"\x89HDF")
_ARCHIVE_ENDINGS = {ARCHIVE, "tar", "tgz", "gz", "bz2", "xz", "zst", "7z", "rar", "iso", "h5"}
_PAGE_START = re.compile(rb"<!DOCTYPE html>.*:root \{ --ink:", re.DOTALL)
_STUDY_START = re.compile(rb'\[\s*\{\s*"protocol"')
_EXPLANATION_WIDTH = struct.pack(">I", 1755)  # In pixels, and so wider than any chip.
_MANIFEST_START = re.compile(rb"(?i)([^\n]*[,;\t|])?\W*paths?\W*[,;\t|\r\n]")
_ROWS = re.compile(rb"[,;\t|{]|\S\s*[\r\n]\s*\S")  # Several cells, or several lines.
_MODEL_ENDINGS = {"klr": MODEL, "klrx": KLRX, "onnx": ONNX}
_TABLE_ENDINGS = ("csv", "tsv", "json", "geojson", "jsonl", "ndjson")


def kind_of_file(path: str) -> str | None:
    """One of the kinds above, or None for a file that holds at most a line of plain text."""
    from pyklr.recognition.archive import KLRX_MAGIC, starts_model

    with open(path, "rb") as file:
        start = file.read(_START_BYTES)
        drawn = start.startswith((b"%PDF", b"<?xml")) and b"Matplotlib" in file.read() + start
    if not start:
        return None
    if starts_model(start):
        return MODEL
    if start.startswith(KLRX_MAGIC):
        return KLRX
    if holds_results(path, start):
        return RESULTS
    if holds_detections(path, start):
        return DETECTIONS
    if start.startswith(b"\x89PNG") and OVERLAY_MARK.encode() in start:
        return OVERLAY
    if _PAGE_START.match(start):
        return PAGE
    if _STUDY_START.match(start):
        return STUDY
    if drawn or (start[12:20] == b"IHDR" + _EXPLANATION_WIDTH and b"Matplotlib" in start):
        return EXPLANATION
    if start[:1] == b"\x08" and b"pyklr" in start[:16]:
        return ONNX
    if is_image(start) or start.startswith(b"\x93NUMPY"):
        return _CHIP
    if start.startswith(_ARCHIVE_STARTS):
        return _ARCHIVE
    return _TABLE if start.startswith(b"PAR1") else _kind_by_name(path, start)


def _kind_by_name(path: str, start: bytes) -> str | None:
    """A damaged chip or model is still the user's only copy."""
    name, ending = os.path.basename(path), extension(path)
    if ending in PICTURES | STACKS or is_raw(name, ending):
        return _CHIP
    if ending in _ARCHIVE_ENDINGS:
        return _ARCHIVE
    if ending in _MODEL_ENDINGS and (b"\0" in start or not _ROWS.search(start)):
        return _MODEL_ENDINGS[ending]
    if ending in _TABLE_ENDINGS:
        return _TABLE if _ROWS.search(start) else None
    if is_manifest(path) or _MANIFEST_START.match(start):
        return _TABLE
    return _OTHER if _ROWS.search(start) else None
