"""COCO's annotations: one JSON file, with boxes as left, top, width and height."""

import json
import os
import re
from typing import Any

from pyklr.chips.names import printable
from pyklr.errors import SceneError
from pyklr.scenes.marks.images import Images
from pyklr.scenes.marks.marked import Mark, Marked, checked_box

_KEYS = (b'"images"', b'"annotations"', b'"categories"')


def is_annotation(data: bytes) -> bool:
    return all(key in data for key in _KEYS)


def read(path: str, data: bytes, images: Images) -> list[Marked]:
    """Every image that it lists is a scene, with or without targets."""
    if not is_annotation(data):
        raise SceneError("a COCO file needs images, annotations and categories")
    content = json.loads(data)
    split = re.sub(r"^instances_", "", os.path.splitext(os.path.basename(path))[0])
    try:
        names = {str(each["id"]): str(each["name"]).strip() for each in content["categories"]}
        scenes = {str(each["id"]): _scene(path, each, images, split) for each in content["images"]}
        if len({each.source for each in scenes.values()}) < len(content["images"]):
            raise SceneError("two of its images have the same id, or lead to the same file")
        for each in content["annotations"]:
            scene, label = scenes[str(each["image_id"])], names[str(each["category_id"])]
            try:
                left, top, width, height = map(float, each["bbox"])
                box = checked_box([left, top, left + width, top + height])
                scene.marks.append(Mark(box, label, bool(int(each.get("iscrowd") or 0))))
            except (TypeError, ValueError):
                fault = f"the annotation {each.get('id', '')} has no box with a width and a height"
                scene.fault = f"{printable(scene.source)}: {fault} in {printable(path)}"
    except KeyError as error:
        raise SceneError(
            f"an entry lacks {error}, or names it as an id that is not listed"
        ) from error
    return [*scenes.values()]


def _scene(path: str, image: dict[str, Any], images: Images, split: str) -> Marked:
    shape = int(image.get("height") or 0), int(image.get("width") or 0)
    try:
        source = images.require(path, image["file_name"], split)
    except SceneError as error:
        return Marked(image["file_name"], fault=f"{printable(path)}: {error}")
    return Marked(source, stated_shape=shape if all(shape) else None)
