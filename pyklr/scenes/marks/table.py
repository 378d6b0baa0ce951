"""Marks in a manifest: a row for each target, or one with no box for a scene that has none."""

from pyklr.chips.chip import parse_facts, parse_number
from pyklr.chips.manifest import headings, read_table
from pyklr.chips.names import printable
from pyklr.chips.spacing import Spacing
from pyklr.errors import SceneError
from pyklr.scenes.marks.marked import UNNAMED, Mark, Marked, checked_box

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def has_boxes(path: str) -> bool:
    return bool(set(_EDGES) & set(headings(path)))


def read(path: str) -> list[Marked]:
    if lacking := [name for name in _EDGES if name not in headings(path)]:
        raise SceneError(f"{printable(path)}: marks need the column {', '.join(lacking)}")
    rows = read_table(path, ("label", "spacing", "accepted", *_EDGES), _row)[1]
    labels = {mark.label for _, (mark, _) in rows if mark}
    if None in labels and len(labels) > 1:
        name = next(name for name, (mark, _) in rows if mark and mark.label is None)
        raise SceneError(f"{printable(path)}: a box of {name} has no label, and others have one")
    return [
        Marked(name, [mark._replace(label=mark.label or UNNAMED)] if mark else [], spacing)
        for name, (mark, spacing) in rows
    ]


def _row(
    label: str, spacing: str, accepted: str, *cells: str
) -> tuple[Mark | None, Spacing | None]:
    """Results of `pyklr detect` serve as marks too, but for the candidates that were refused."""
    facts = parse_facts(label, "", "", "", "", "", spacing)
    edges = [parse_number(cell, name) for cell, name in zip(cells, _EDGES, strict=True)]
    if edges == [None] * 4 or accepted.lower() in ("false", "0", "no"):
        return None, facts.spacing
    if None in edges:
        raise SceneError(f"the box has no {_EDGES[edges.index(None)]}")
    return Mark(checked_box(edges), facts.label), facts.spacing
