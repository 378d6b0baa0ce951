"""COCO's annotations: one JSON file, with boxes as left, top, width and height."""

import json
import os
import re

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
        scenes = {}
        for image in content["images"]:
            shape = int(image.get("height") or 0), int(image.get("width") or 0)
            source = images.require(path, image["file_name"], split)
            if str(image["id"]) in scenes:
                raise SceneError(f"two images have the id {image['id']}")
            scenes[str(image["id"])] = Marked(source, stated_shape=shape if all(shape) else None)
        for each in content["annotations"]:
            left, top, width, height = map(float, each["bbox"])
            box = checked_box([left, top, left + width, top + height])
            mark = Mark(box, names[str(each["category_id"])], bool(int(each.get("iscrowd") or 0)))
            scenes[str(each["image_id"])].marks.append(mark)
    except KeyError as error:
        raise SceneError(
            f"an entry lacks {error}, or names it as an id that is not listed"
        ) from error
    return [*scenes.values()]
