"""From the paths that a user gives to one list of marked scenes."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pyklr.chips.manifest import is_manifest
from pyklr.chips.names import extension, printable
from pyklr.chips.storage import read_whole
from pyklr.errors import ChipError, SceneError
from pyklr.scenes.marks import coco, table, voc, yolo
from pyklr.scenes.marks.images import Images
from pyklr.scenes.marks.marked import Marked
from pyklr.scenes.scene import blaming

_READERS = {"json": coco, "xml": voc, "txt": yolo}  # A folder is read by the first that it holds.
_SETTINGS = ("yaml", "yml")
_PARTS = {"train": ("train",), "test": ("test", "val"), "all": ()}
_PART_IN_A_PATH = re.compile(r"(?<![a-z])(train|test|val)(?:ing|id|idation)?(?![a-z])")
_MOST_TRIED = 50  # files of each kind, when a folder may as well hold chips


def holds_marks(path: str) -> bool:
    """Whether a path stands for marked scenes, and not for chips."""
    try:
        if os.path.isdir(path):
            return _kind_in(_by_kind(path)) is not None
        if is_manifest(path):
            return table.has_boxes(path)
        if extension(path) == "txt":
            return yolo.is_annotation(read_whole(path))
        return extension(path) in (*_READERS, *_SETTINGS) and os.path.isfile(path)
    except (ChipError, OSError):  # Reading it as chips will say why.
        return False


def read_marks(data: Sequence[str], part: str = "train") -> tuple[list[Marked], list[str]]:
    """Each scene once, with all its marks, and the files that they were read from.

    Of a data set that is split, `part` chooses "train", "test" (or else its validation) or "all".
    """
    reading = _Reading(_PARTS[part])
    for path in data:
        if not os.path.exists(path):
            raise SceneError(f"{printable(path)}: does not exist")
        if extension(path) in _SETTINGS:
            reading.settings(path)
        elif os.path.isdir(path):
            reading.folder(path)
        else:
            reading.file(path)
    return [*reading.scenes.values()], reading.files


class _Reading:
    def __init__(self, parts: tuple[str, ...]) -> None:
        self.scenes: dict[str, Marked] = {}
        self.files: list[str] = []
        self._parts, self._images, self._names = parts, Images(), cache(yolo.names_near)

    def settings(self, path: str) -> None:
        with blaming(printable(path)):
            images = yolo.listed_images(path, self._parts or ("train",), self._images)
            names = yolo.names_in(Path(path))
        self.files.append(path)
        for image in images:
            if labels := yolo.labels_of(image):
                self._or_fault(labels, names, image)
            else:
                self._add(Marked(image))

    def folder(self, path: str) -> None:
        files = _by_kind(path)
        if (kind := _kind_in(files)) is None:
            raise SceneError(f"{printable(path)}: holds no COCO, VOC or YOLO annotations")
        own = [file for file in files[kind] if _is_of_kind(file, kind, self._images)]
        found = [each for file in self._of_part(own, path) for each in self._or_fault(file)]
        if kind == "txt":  # To YOLO, an image that has no file of labels has no targets.
            for folder in sorted(
                {os.path.dirname(each.source) for each in found if not each.fault}
            ):
                for image in self._images.under(folder or "."):
                    self._add(Marked(image))

    def _of_part(self, files: list[str], top: str) -> list[str]:
        """A fit on a whole data set would leave nothing to test on."""
        by_part = defaultdict(list)
        for file in files:
            said = _PART_IN_A_PATH.findall(os.path.relpath(file, top).lower())
            by_part[said[0] if said else ""].append(file)
        chosen = next((part for part in self._parts if part in by_part), None)
        if chosen is None or len(by_part.keys() - {""}) < 2:
            return files
        warnings.warn(f"{printable(top)} is split into sets: only {chosen} is used", stacklevel=1)
        return by_part[chosen]

    def _or_fault(self, path: str, *more: Any) -> list[Marked]:
        """One bad annotation among many is the fault of its own scene alone."""
        try:
            return self.file(path, *more)
        except SceneError as error:
            self.files.append(path)
            image = None
            with suppress(SceneError):
                image = self._images.find(path, os.path.basename(path))
            self._add(Marked(image or path, fault=str(error)))
            return []

    def file(
        self, path: str, names: dict[int, str] | None = None, image: str | None = None
    ) -> list[Marked]:
        kind = extension(path)
        if image is None and is_manifest(path):
            found = table.read(path)
        else:
            with blaming(printable(path)):
                if kind not in _READERS:
                    raise SceneError("this is no manifest, nor a COCO, VOC or YOLO annotation")
                more = [names or self._names(os.path.dirname(path)), image] if kind == "txt" else []
                found = _READERS[kind].read(path, read_whole(path), self._images, *more)
        self.files.append(path)
        for each in found:
            self._add(each)
        return found

    def _add(self, new: Marked) -> None:
        """A box that is given twice counts once."""
        name = printable(new.source)
        known = self.scenes.setdefault(os.path.realpath(new.source), new)
        if known.marks and new.marks and known.in_shares != new.in_shares:
            raise SceneError(f"{name}: is marked in two formats: give only one")
        if known.spacing and new.spacing and known.spacing != new.spacing:
            raise SceneError(f"{name}: is listed with two spacings")
        known.in_shares = known.in_shares if known.marks else new.in_shares
        known.spacing, known.fault = known.spacing or new.spacing, known.fault or new.fault
        known.marks = [*dict.fromkeys(known.marks + new.marks)]


def _by_kind(top: str) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {kind: [] for kind in _READERS}
    for path in _walk(top):
        files[extension(path)].append(path)
    return files


def _walk(top: str) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__MACOSX")
        wanted = (name for name in names if extension(name) in _READERS and name[0] != ".")
        yield from (os.path.join(folder, name) for name in sorted(wanted))


def _kind_in(files: dict[str, list[str]]) -> str | None:
    """Files beside chips may hold anything, so one of them must look like marks."""
    for kind, paths in files.items():
        tried = paths[:: len(paths) // _MOST_TRIED + 1]
        if any(_READERS[kind].is_annotation(read_whole(path)) for path in tried):
            return kind
    return None


def _is_of_kind(path: str, kind: str, images: Images) -> bool:
    """A damaged annotation is known by the image of its name, and reading it gives the cause."""
    with blaming(printable(path)):
        has_image = kind != "json" and images.find(path, os.path.basename(path))
        return bool(has_image) or _READERS[kind].is_annotation(read_whole(path))
