"""Pascal VOC's annotations: an XML file for each image. Its pixels count from 1, ends included."""

import os
from xml.etree import ElementTree

from pyklr.chips.chip import parse_number
from pyklr.errors import SceneError
from pyklr.scenes.marks.images import Images
from pyklr.scenes.marks.marked import UNNAMED, Mark, Marked, checked_box


def is_annotation(data: bytes) -> bool:
    return b"<annotation" in data and (b"<object" in data or b"<filename" in data)


def read(path: str, data: bytes, images: Images) -> list[Marked]:
    """Files are often renamed in pairs, so the annotation's own name goes before the one in it."""
    root = ElementTree.fromstring(data)
    if root.tag != "annotation":
        raise SceneError("this is no VOC annotation")
    own, written = os.path.basename(path), root.findtext("filename", "").strip()
    is_renamed = os.path.splitext(written)[0] != os.path.splitext(own)[0]
    source = (is_renamed and images.find(path, own)) or images.require(path, written or own)
    rows, columns = (int(_number(root, f"size/{side}") or 0) for side in ("height", "width"))
    marks = [_mark(target) for target in root.iterfind("object")]
    return [Marked(source, marks, stated_shape=(rows, columns) if rows and columns else None)]


def _mark(target: ElementTree.Element) -> Mark:
    edges = [_number(target, f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax")]
    left, top, right, bottom = edges
    if left is None or top is None or right is None or bottom is None:
        raise SceneError("an object has no bndbox with xmin, ymin, xmax and ymax")
    box = checked_box([left - 1, top - 1, right, bottom])
    is_hard = target.findtext("difficult", "").strip().lower() in ("1", "true")
    return Mark(box, target.findtext("name", "").strip() or UNNAMED, is_hard)


def _number(element: ElementTree.Element, path: str) -> float | None:
    return parse_number(element.findtext(path, ""), path)
