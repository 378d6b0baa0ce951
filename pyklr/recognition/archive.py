"""The model file: an uncompressed zip archive of one JSON header and `.npy` arrays.

Nothing in it is code or a pickle, and the archive's checksums cover every byte of both.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from pyklr.errors import ModelError, PyklrError
from pyklr.runtime.atomic import atomic_write
from pyklr.version import __version__

FORMAT_VERSION = 2
KLRX_MAGIC = b"\x89KLRX\r\n\x1a"  # how the C++ library's file begins, which is no model file
_HEADER = "pyklr-model.json"
_FIRST_NAME = slice(30, 30 + len(_HEADER))  # where a zip archive names its first member

Path = str | os.PathLike[str]
Header = dict[str, Any]
Arrays = dict[str, np.ndarray]
Opened = TypeVar("Opened")


class Unusable(Exception):
    """Why a file that is not damaged cannot serve."""


def newer(what: str) -> Unusable:
    return Unusable(f"{what}, so upgrade pyklr to open it")


def is_model(path: Path) -> bool:
    """Whether a file is meant as a model, by its name or its first bytes. It may be damaged."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return os.fspath(path).lower().endswith(".klr") or starts_model(file.read(_FIRST_NAME.stop))


def starts_model(start: bytes) -> bool:
    """Whether a file that begins with these bytes is a model."""
    return start[_FIRST_NAME] == _HEADER.encode()


def write(path: Path, header: Header, arrays: Arrays) -> None:
    header = header | {"written_by": f"pyklr {__version__}", "arrays": list(arrays)}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, default=float))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: Path, parse: Callable[[Header, Arrays], Opened]) -> Opened:
    """What `parse` makes of a file. Whatever goes wrong is one `ModelError` that names the file."""
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            if file.peek(len(KLRX_MAGIC)).startswith(KLRX_MAGIC):
                raise ModelError(f"{name}: this file is for the C++ library: name its .klr model")
            try:
                return parse(*_unpacked(zipfile.ZipFile(file)))
            except Unusable as error:
                raise ModelError(f"{name}: {error}") from None
            except MemoryError as error:
                raise ModelError(f"{name}: the model does not fit in memory") from error
            # Damage reaches zipfile, json and NumPy as errors of nearly every type.
            except Exception as error:
                cause = " ".join(str(error).split())[:200] or type(error).__name__
                raise ModelError(f"{name}: not a pyklr model, or damaged ({cause})") from error
    except OSError as error:
        raise ModelError(f"{name}: {error.strerror}") from error


def digest(header: Header, arrays: Iterable[np.ndarray]) -> str:
    hashed = hashlib.sha256(json.dumps(header, sort_keys=True, default=float).encode())
    for array in arrays:
        hashed.update(array.tobytes())
    return hashed.hexdigest()


def _unpacked(archive: zipfile.ZipFile) -> tuple[Header, Arrays]:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise PyklrError("it is a compressed archive")
    header = json.loads(archive.read(_HEADER))
    if header["format"] > FORMAT_VERSION:
        raise newer(f"it has format {header['format']}, from a newer release")
    if header["format"] not in range(1, FORMAT_VERSION + 1):
        raise PyklrError("no release wrote this version")
    return header, {name: _array(archive, name) for name in header["arrays"]}


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is verified only once the member has been read to its end.
        if member.read(1):
            raise PyklrError(f"{name} is longer than it says")
    return array
