"""YOLO's annotations: a text file for each image, with a class number and shares on each line."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pyklr.errors import SceneError
from pyklr.scenes.marks.images import Images
from pyklr.scenes.marks.marked import Mark, Marked, checked_box

_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0*)?([ \t]+[-+\d.eE]+){4,}\s*")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "data*.yaml", "data*.yml")
_LEVELS_UP = 3
_OVERHANG = 0.5  # Beyond this, the numbers are no shares.


def is_annotation(data: bytes) -> bool:
    return _LINE.fullmatch(data.strip().partition(b"\n")[0]) is not None


def read(
    path: str, data: bytes, images: Images, names: dict[int, str], image: str | None = None
) -> list[Marked]:
    """An outline or a turned box gives the box around it."""
    marks = []
    for number, line in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        try:
            marks += [_mark(line, names)] if line.strip() else []
        except SceneError as error:
            raise SceneError(f"line {number}: {error}") from error
    return [Marked(image or images.require(path, os.path.basename(path)), marks, in_shares=True)]


def listed_images(path: str, parts: Sequence[str], images: Images) -> list[str]:
    """Those of the first of these sets that a `data.yaml` names, and that is there."""
    settings, here = _settings(Path(path)), os.path.dirname(path)
    roots = os.path.join(here, settings.get("path") or ""), here

    def located(name: str) -> str | None:
        # Roboflow's paths climb out of the folder, and CVAT's begin with one that is not there.
        tried = (
            *(os.path.join(root, name) for root in roots),
            os.path.join(here, name.partition("/")[2] or name),
        )
        return next(map(os.path.normpath, filter(os.path.exists, tried)), None)

    def within(place: str) -> list[str]:
        if os.path.isdir(place):
            return images.under(place)
        lines = filter(None, map(str.strip, Path(place).read_text("utf-8-sig").splitlines()))
        return [located(line) or line for line in lines]

    for given in filter(None, map(settings.get, parts)):
        places = [*map(located, given if isinstance(given, list) else [given])]
        if all(places):
            return [image for place in filter(None, places) for image in within(place)]
    raise SceneError(f"it names no images for {' or '.join(parts)} that exist")


def labels_of(image: str) -> str | None:
    """The file of an image's labels, if it has one."""
    beside = os.path.splitext(image)[0] + ".txt"
    mirrored = re.sub(r"^(.*(?:^|[/\\]))images(?=[/\\])", r"\1labels", beside)
    return next(filter(os.path.isfile, (mirrored, beside)), None)


def _mark(line: str, names: dict[int, str]) -> Mark:
    if not _LINE.fullmatch(line.encode()):
        raise SceneError("it needs a class number, then x, y, width and height")
    number, *shares = map(float, line.split())
    if len(shares) > 5:
        corners = np.reshape(shares[: len(shares) // 2 * 2], (-1, 2))
        box = [*corners.min(axis=0), *corners.max(axis=0)]
    else:
        x, y, width, height = shares[:4]
        box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    if min(box) < -_OVERHANG or max(box) > 1 + _OVERHANG:
        raise SceneError("its numbers must be shares of the image, from 0 to 1")
    if names and int(number) not in names:
        raise SceneError(f"the class {number:g} is not among the {len(names)} that have names")
    return Mark(checked_box(box), names.get(int(number), str(int(number))))


def names_near(folder: str) -> dict[int, str]:
    """The classes by number, from the nearest file that lists them."""
    own = Path(os.path.abspath(folder))
    places = [own, *own.parents][: _LEVELS_UP + 1]
    files = (file for place in places for name in _NAME_FILES for file in sorted(place.glob(name)))
    return next(filter(None, map(names_in, files)), {})


def names_in(file: Path) -> dict[int, str]:
    if file.suffix in (".yaml", ".yml"):
        names = _settings(file).get("names") or []
    else:
        names = file.read_text("utf-8-sig").strip().splitlines()
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return {int(number): str(name).strip() for number, name in pairs}


def _settings(file: Path) -> dict[str, Any]:
    import yaml

    # This loader leaves every value as text, so that a class named `no` or `007` keeps its name.
    settings = yaml.load(file.read_bytes(), yaml.BaseLoader)
    return settings if isinstance(settings, dict) else {}
