"""What decides a job's rows, so that a resumed run cannot mix two jobs."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from pyklr.chips import ChipList, Convention
from pyklr.runtime.lazy import cached_property

if TYPE_CHECKING:
    from pyklr.detection.detector import Detector
    from pyklr.recognition.recognizer import Recognizer

_DIFFERENCES = {
    "columns": "it began with another --top, or another release of pyklr",
    "options": "it began with another --all or --overlay",
    "model": "it began with another model",
    "convention": "it began with other --pixels or --shadow",
    "chips": "it began with other chips or scenes, or in another folder",
    "spacing": "it began with another --spacing, or other spacings in a manifest",
}


@dataclass(frozen=True)
class Job:
    """A model, its chips or scenes, and how to read them. Back end and threads do not count."""

    model: "Recognizer | Detector"
    chips: ChipList
    convention: Convention
    columns: dict[str, type]
    options: tuple[Any, ...] = ()  # plain values of others that change the output

    @cached_property
    def files(self) -> list[str]:
        """Every input on disk."""
        return self.chips.files()

    @cached_property
    def inodes(self) -> list[int]:
        return _inodes(self.files)

    def files_like(self, outputs: Iterable[str | os.PathLike[str]]) -> list[str]:
        """The few inputs that may be one of these files. Asking the system about all is slow."""
        existing = [os.path.realpath(path) for path in outputs if os.path.isfile(path)]
        if not existing:
            return []
        inodes = {os.stat(path).st_ino for path in existing}
        # Some file systems list other inodes than they report, so names count too.
        names = tuple(os.path.basename(path).lower() for path in existing)
        pairs = zip(self.files, self.inodes, strict=True)
        return [file for file, inode in pairs if inode in inodes or file.lower().endswith(names)]

    def identity(self) -> dict[str, Any]:
        """Plain values that differ between any two jobs with different rows."""
        paths = self.chips.paths
        names = "\0".join(
            [*paths, "" if all(path[0] == "/" for path in paths) else self.chips.folder]
        )
        spacings = [self.chips.spacing, *(facts.spacing for facts in self.chips.listed or ())]
        return {
            "columns": list(self.columns),
            "options": list(self.options),
            "model": self.model.fingerprint,
            "convention": vars(self.convention),
            "chips": hashlib.sha256(names.encode(errors="surrogatepass")).hexdigest(),
            "spacing": hashlib.sha256(repr(spacings).encode()).hexdigest(),
            "inodes": self.inodes,
        }

    def difference(self, recorded: Any, began: float) -> str | None:
        """Why this is not the job that had the `recorded` identity at the time `began`."""
        identity = self.identity()
        inodes, now = identity.pop("inodes"), time.time()
        if not isinstance(recorded, dict) or not isinstance(recorded.get("inodes"), list):
            return _DIFFERENCES["columns"]
        for key, value in identity.items():
            if recorded.get(key) != value:
                return _DIFFERENCES[key]
        if len(inodes) != len(recorded["inodes"]):
            return _DIFFERENCES["chips"]
        for file, inode, earlier in zip(self.files, inodes, recorded["inodes"], strict=True):
            # A file keeps its dates when its folder is moved, and its inode when it is rewritten.
            if inode != earlier or began < _last_change(file) <= now:
                return f"{file} has changed since it began"
        return None


def _inodes(files: list[str]) -> list[int]:
    """From the listings of their folders, which is several times quicker than asking each file."""

    @cache
    def listing(folder: str) -> dict[str, int]:
        try:
            with os.scandir(folder or os.sep) as entries:
                return {entry.name: entry.inode() for entry in entries if not entry.is_symlink()}
        except (OSError, ValueError):
            return {}

    def asked(file: str) -> int:
        try:
            return os.stat(file).st_ino
        except (OSError, ValueError):
            return 0

    parts = (file.rpartition(os.sep) for file in files)
    return [listing(folder).get(name) or asked(folder + sep + name) for folder, sep, name in parts]


def _last_change(file: str) -> float:
    """Unlike the date of the content, POSIX's own cannot be set back, as `cp -p` does."""
    with suppress(OSError, ValueError):
        status = os.stat(file)
        return status.st_mtime if os.name == "nt" else status.st_ctime
    return 0
