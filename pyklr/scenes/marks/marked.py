"""A scene with its marks, whatever file they came from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pyklr.chips.convention import Convention
from pyklr.chips.spacing import Spacing
from pyklr.errors import SceneError
from pyklr.scenes.opening import open_scene
from pyklr.scenes.scene import Scene

UNNAMED = "target"  # the class of marks that have no label


class Mark(NamedTuple):
    """A `doubtful` one, such as a crowd, counts neither as a target nor as ground."""

    box: tuple[float, ...]
    label: Any = UNNAMED
    doubtful: bool = False


class MarkedScene(NamedTuple):
    """Boxes are (n, 4) pixel edges of the scene: xmin, ymin, xmax and ymax."""

    scene: Scene
    boxes: np.ndarray
    labels: list[Any]
    doubtful: np.ndarray  # more boxes


@dataclass
class Marked:
    """`source` is a path or an array. With `in_shares`, boxes run from 0 to 1 across the scene."""

    source: Any
    marks: list[Mark] = field(default_factory=list)
    spacing: Spacing | None = None  # It outranks the file's.
    in_shares: bool = False
    stated_shape: tuple[int, int] | None = None  # that of the image on which the marks were drawn
    name: str | None = None
    fault: str | None = None  # a sentence, if its annotation could not be read

    def open(self, convention: Convention, stated: Spacing | None) -> MarkedScene:
        """With the boxes cut to the scene. One that cannot belong to it is a `SceneError`."""
        if self.fault:
            raise SceneError(self.fault)
        scene = open_scene(self.source, convention, stated, self.name).with_spacing(self.spacing)
        rows, columns = scene.shape
        size = f"{columns} pixels wide and {rows} high"
        if self.stated_shape not in (None, scene.shape):
            raise SceneError(f"{scene.name}: is {size}, but its marks were drawn on another size")
        given = np.reshape([mark.box for mark in self.marks], (-1, 4)).astype(float)
        given *= [columns, rows] * 2 if self.in_shares else 1
        boxes = given.clip(0, [columns, rows] * 2)
        for box, inside in zip(given, boxes, strict=True):
            if (inside[2:] - inside[:2] < np.maximum((box[2:] - box[:2]) / 4, 0.99)).any():
                is_tiny = (box[2:] - box[:2] < 0.99).any()
                fault = "is less than a pixel wide" if is_tiny else f"lies outside it, {size}"
                raise SceneError(f"{scene.name}: the box {_text(box)} {fault}")
        is_sure = np.array([not mark.doubtful for mark in self.marks], bool)
        labels = [mark.label for mark in self.marks if not mark.doubtful]
        return MarkedScene(scene, boxes[is_sure], labels, boxes[~is_sure])


def checked_box(edges: Sequence[Any]) -> tuple[float, ...]:
    box = tuple(map(float, edges))
    if not (np.isfinite(box).all() and box[0] < box[2] and box[1] < box[3]):
        raise SceneError(f"the box {_text(box)} needs xmin below xmax, and ymin below ymax")
    return box


def marked_in_memory(scenes: Any, boxes: Any, labels: Any = None) -> list[Marked]:
    """From the arguments of `Detector.fit`. One label may stand for a scene's, or for all."""
    if isinstance(scenes, str | os.PathLike) or getattr(scenes, "ndim", None) == 2:
        raise SceneError("scenes must be a list of arrays or paths: pass one scene as [scene]")
    scenes, boxes = list(scenes), list(boxes)
    is_shared = labels is None or isinstance(labels, str)
    labels = [labels] * len(scenes) if is_shared else list(labels)
    if not len(scenes) == len(boxes) == len(labels):
        raise SceneError("each scene needs one array of boxes, and one list of labels if any has")
    marked = []
    for number, (source, edges, names) in enumerate(zip(scenes, boxes, labels, strict=True)):
        name = None if isinstance(source, str | os.PathLike) else f"scene {number}"
        try:
            marked.append(Marked(source, _marks(edges, names), name=name))
        except (TypeError, ValueError) as error:
            raise SceneError(f"{name or os.fsdecode(source)}: {error}") from error
    return marked


def _marks(edges: Any, names: Any) -> list[Mark]:
    boxes = np.asarray([] if edges is None else edges, float)
    if boxes.size and boxes.shape[1:] != (4,):
        raise SceneError(f"its boxes must have the shape (targets, 4), not {boxes.shape}")
    if np.ndim(names) == 0:
        names = [UNNAMED if names is None else names] * len(boxes)
    if len(names) != len(boxes):
        raise SceneError(f"it has {len(boxes)} boxes but {len(names)} labels")
    pairs = zip(boxes, np.asarray(names).tolist(), strict=True)
    return [Mark(checked_box(box), name) for box, name in pairs]


def _text(box: Any) -> str:
    return "(" + ", ".join(f"{edge:g}" for edge in box) + ")"
