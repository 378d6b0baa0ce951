"""The targets that are marked in scenes: in a manifest, or as COCO, VOC or YOLO annotations."""

from pyklr.scenes.marks.find import holds_marks, read_marks
from pyklr.scenes.marks.marked import Marked, MarkedScene, marked_in_memory

__all__ = ["Marked", "MarkedScene", "holds_marks", "marked_in_memory", "read_marks"]
