"""Where the image of an annotation lies, by the layouts that labelling tools and data sets use."""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import PurePath

from pyklr.chips.file_formats import PICTURES, is_raw
from pyklr.chips.names import extension
from pyklr.errors import SceneError
from pyklr.scenes.find import OVERLAY_ENDING

_OF_MARKS = re.compile(r"annotations?|labels?", re.IGNORECASE)
_OF_IMAGES = ("images", "JPEGImages", "Images", "imgs", "data")


class Images:
    """It remembers the folders that it has listed."""

    def __init__(self) -> None:
        self.within = cache(_by_stem)
        self._folders = cache(lambda *where: [*dict.fromkeys(filter(os.path.isdir, _near(*where)))])

    def find(self, annotation: str, name: str, split: str = "") -> str | None:
        """The image of this name, or else of its stem. `split` is a folder, such as `train`."""
        written = PurePath(name.replace("\\", "/"))
        folders = self._folders(os.path.dirname(annotation), split)
        for parts, folder in product((written.parts, [written.name]), folders):
            if _is_image(path := os.path.join(folder, *parts)) and os.path.isfile(path):
                return os.path.normpath(path)
        for folder in folders:
            first, *others = self.within(folder).get(written.stem, [None])
            if others:
                raise SceneError(f"its image may be {first} or {others[0]}: remove one")
            if first:
                return first
        return None

    def under(self, top: str) -> list[str]:
        """Every image in a folder and in those below it."""
        folders = (
            folder
            for folder, _, _ in sorted(os.walk(top))
            if f"{os.sep}." not in folder[len(top) :]
        )
        return [paths[0] for folder in folders for paths in self.within(folder).values()]

    def require(self, annotation: str, name: str, split: str = "") -> str:
        if (path := self.find(annotation, name, split)) is None:
            raise SceneError(
                f"the image of {name} is neither beside it nor in a folder such as images or "
                "JPEGImages next to its own"
            )
        return path


def _near(folder: str, split: str) -> Iterator[str]:
    yield folder or "."
    whole = PurePath(os.path.abspath(folder))
    shown = os.path.normpath if os.path.isabs(folder) else os.path.relpath
    for place in reversed(range(len(whole.parts))):
        if _OF_MARKS.search(part := whole.parts[place]):
            for images in _OF_IMAGES:
                own = _OF_MARKS.sub(images, part)
                mirrored = PurePath(*whole.parts[:place], own, *whole.parts[place + 1 :])
                yield from map(shown, (mirrored / split, mirrored))
            break
    for root in (whole, whole.parent):
        for images in _OF_IMAGES:
            yield from map(shown, (root / images / split, root / images))
        yield shown(root / split)


def _is_image(path: str) -> bool:
    ending = extension(path)
    return ending in PICTURES or ending == "npy" or is_raw(os.path.basename(path), ending)


def _by_stem(folder: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in sorted(os.listdir(folder)):
        if _is_image(name) and name[0] != "." and not name.endswith(OVERLAY_ENDING):
            path = os.path.normpath(os.path.join(folder, name))
            found.setdefault(os.path.splitext(name)[0], []).append(path)
    return found
