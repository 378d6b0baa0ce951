"""Marks in a manifest: a row for each target, or one with no box for a scene that has none."""

import os
from typing import NamedTuple

from pyklr.chips.chip import parse_facts, parse_number
from pyklr.chips.manifest import headings, read_table
from pyklr.chips.names import printable
from pyklr.chips.spacing import Spacing
from pyklr.errors import SceneError
from pyklr.scenes.marks.marked import UNNAMED, Mark, Marked, checked_box

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_SPELLINGS = (_EDGES, ("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"))
_BY_SIZE = ({"x", "y", "width", "height"}, {"x", "y", "w", "h"})
_VERDICTS = {
    "": True,
    "true": True,
    "1": True,
    "yes": True,
    "false": False,
    "0": False,
    "no": False,
}


class _Row(NamedTuple):
    box: tuple[float, ...] | None
    label: str | None
    spacing: Spacing | None


def has_boxes(path: str) -> bool:
    """A place and a size may as well say where a chip was cut, unless a file has several."""
    names = set(headings(path))
    if names & set(_EDGES) or any(names >= set(edges) for edges in _SPELLINGS):
        return True
    if not any(names >= each for each in _BY_SIZE):
        return False
    places = set(read_table(path, ("x", "y"), lambda *cells: cells)[1])
    return len({name for name, _ in places}) < len(places)


def read(path: str) -> list[Marked]:
    names, name = set(headings(path)), printable(path)
    edges = next((edges for edges in _SPELLINGS if names >= set(edges)), _EDGES)
    if lacking := [edge for edge in edges if edge not in names]:
        raise SceneError(f"{name}: marks need the column {', '.join(lacking)}")
    rows = read_table(path, ("label", "spacing", "accepted", *edges), _row)[1]
    labels = {row.label for _, row in rows if row.box}
    for scene, row in rows:
        if row.box and row.label is None and len(labels) > 1:
            raise SceneError(f"{name}: a box of {scene} has no label, and others have one")
        if not row.box and row.label and row.label in labels:
            raise SceneError(f"{name}: a {row.label} of {scene} has no box")
    if {"accepted", "score"} <= names:
        rows = [(_as_detect_wrote(scene, path), row) for scene, row in rows]
    return [
        Marked(scene, [Mark(row.box, row.label or UNNAMED)] if row.box else [], row.spacing)
        for scene, row in rows
    ]


def _row(label: str, spacing: str, accepted: str, *cells: str) -> _Row:
    """Results of `pyklr detect` serve as marks too, but for the candidates that were refused."""
    facts = parse_facts(label, "", "", "", "", "", spacing)
    edges = [parse_number(cell, name) for cell, name in zip(cells, _EDGES, strict=True)]
    if accepted.lower() not in _VERDICTS:
        raise SceneError(f"accepted must be true or false, not {accepted!r}")
    if not _VERDICTS[accepted.lower()]:
        return _Row(None, None, facts.spacing)
    if None in edges and edges != [None] * 4:
        raise SceneError(f"the box has no {_EDGES[edges.index(None)]}")
    return _Row(None if None in edges else checked_box(edges), facts.label, facts.spacing)


def _as_detect_wrote(scene: str, table: str) -> str:
    """Its paths start from the folder in which it ran, and not from the table's."""
    written = scene.removeprefix(os.path.join(os.path.dirname(table), ""))
    return written if not os.path.exists(scene) and os.path.exists(written) else scene
