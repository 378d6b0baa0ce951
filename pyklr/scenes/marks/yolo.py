"""YOLO's annotations: a text file for each image, with a class number and shares on each line."""

import os
import re
from collections.abc import Iterator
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


def read(path: str, data: bytes, images: Images, names: dict[int, str]) -> list[Marked]:
    """An outline or a turned box gives the box around it."""
    marks = []
    for number, line in enumerate(data.decode("utf-8-sig").splitlines(), 1):
        try:
            marks += [_mark(line, names)] if line.strip() else []
        except SceneError as error:
            raise SceneError(f"line {number}: {error}") from error
    return [Marked(images.require(path, os.path.basename(path)), marks, in_shares=True)]


def label_folders(path: str, for_training: bool) -> Iterator[str]:
    """Those of the training set that a `data.yaml` names, or else those of its test set."""
    settings = _settings(Path(path))
    parts = ["train"] if for_training else ["test", "val"]
    if not (given := next(filter(None, map(settings.get, parts)), None)):
        raise SceneError(f"it names no folder for {' or '.join(parts)}")
    here = os.path.dirname(path)
    for folder in given if isinstance(given, list) else [given]:
        labels = re.sub(r"(^|/)images(?=/|$)(?!.*/images(/|$))", r"\1labels", str(folder))
        roots = os.path.join(here, str(settings.get("path") or "")), here
        tried = [os.path.join(root, labels) for root in roots]
        tried.append(os.path.join(here, labels.removeprefix("../")))  # as Roboflow writes it
        if (found := next(filter(os.path.isdir, tried), None)) is None:
            raise SceneError(f"the folder {labels} does not exist")
        yield os.path.normpath(found)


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
