"""What a file's name says that it is, and names as text that can be written anywhere."""

import os
import re

STACKS = frozenset({"npy", "npz"})
ARCHIVE = "zip"

_SCENE = re.compile(r"h[a-z]\d{5}", re.IGNORECASE)


def extension(name: str) -> str:
    """The text after the last dot, in lower case."""
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot else ""


def is_named_as_phoenix(name: str, ending: str) -> bool:
    """As a chip's `HB03787.000` is, or a scene's `HB06158`."""
    return len(ending) in (3, 4) if ending.isdigit() else _SCENE.fullmatch(name) is not None


def is_named_as_chip(name: str) -> bool:
    """Whether a file is named after an MSTAR scene, as the discs' chips are: `HB14931.JPG`."""
    return _SCENE.match(name) is not None


def printable(name: str) -> str:
    r"""The name with each byte that is not UTF-8 spelled out, as in `caf\xe9.png`."""
    if name.isascii():
        return name
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def from_printable(name: str) -> str:
    """The path that `printable` made this name from."""
    if "\\x" not in name or os.name == "nt" or os.path.lexists(name):
        return name
    return os.fsdecode(
        os.fsencode(name).decode("unicode_escape", "ignore").encode("latin-1", "ignore")
    )
