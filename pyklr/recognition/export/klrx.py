"""The flat file that the C++ library runs. docs/cpp.md gives its layout."""

import os
import struct
import zlib
from typing import TYPE_CHECKING

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.chips.convention import CORE_PIXELS
from pyklr.errors import PyklrError
from pyklr.features.recipes import require_listed
from pyklr.recognition.archive import KLRX_MAGIC
from pyklr.recognition.deciding import one_pass_parts
from pyklr.runtime.atomic import atomic_write

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

VERSION = 1
_HEADER = struct.Struct("<8sIIQ")
_MOST_BYTES = 2**30


def export_klrx(recognizer: "Recognizer", path: str | os.PathLike[str]) -> None:
    """Write all that the C++ library needs to take chips to decisions, and no training chip.

    Parameters
    ----------
    recognizer : Recognizer
        It must hold a compact model, as it does by default.
    path : str or Path
        The file to write, whose name should end in `.klrx`.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> export_klrx(Recognizer().fit(simulate_chips(3, n_classes=2)), "model.klrx")
    >>> os.path.exists("model.klrx")
    True
    """
    contents = encode(library_parts(recognizer))
    if len(contents) > _MOST_BYTES:
        raise PyklrError("the model passes the C++ library's limit of 1 GiB: fit fewer classes")
    with atomic_write(path) as file:
        file.write(contents)


def library_parts(recognizer: "Recognizer") -> Parts:
    trained, convention = recognizer.trained, recognizer.convention
    require_listed(trained.recipe)
    if (parts := one_pass_parts(trained)) is None:
        kind = "an exact model" if trained.kind == "exact" else "a model with atoms"
        raise PyklrError(
            f"the C++ library runs only the default, compact model, and this is {kind}: fit again "
            "with the default features and no classifier options, or export this one as .onnx"
        )
    if convention.pixels not in CORE_PIXELS:
        raise PyklrError(
            f"the C++ library does not read {convention.pixels} pixels: fit again on magnitudes"
        )
    texts = (
        os.fsdecode(name) if isinstance(name, bytes) else str(name)
        for name in trained.classes.tolist()
    )
    names = {f"class.{i}.name": text for i, text in enumerate(texts)}
    spacing = convention.turned(trained.spacing)  # on the axes of the chips that a host gives
    return {
        **parts,
        **names,
        **vars(convention),
        **({"spacing": np.array(spacing)} if spacing else {}),
    }


def encode(parts: Parts) -> bytes:
    return sealed(b"".join(_encoded(name, value) for name, value in parts.items()))


def sealed(body: bytes) -> bytes:
    return _HEADER.pack(KLRX_MAGIC, VERSION, zlib.crc32(body), _HEADER.size + len(body)) + body


def _encoded(name: str, value: float | str | np.ndarray) -> bytes:
    if isinstance(value, str):
        array = np.frombuffer(value.encode(errors="backslashreplace"), np.uint8)
    else:
        array = np.asarray(value)
        array = array.astype("<f4" if array.dtype == np.float32 else "<f8")
    shape = struct.pack("<III", array.itemsize, *np.atleast_2d(array).shape)
    return struct.pack("<I", len(name)) + name.encode() + shape + array.tobytes()
