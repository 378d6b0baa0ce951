"""Checks that the folders whose names would become a model's classes are meant as classes."""

import os
import re
from pathlib import PurePath

from pyklr.chips import ChipList, describe_chips
from pyklr.chips.chip import NO_LABEL, Facts
from pyklr.errors import ChipError

# Folders that part a data set, and so lie above its classes.
_DIVISION = re.compile(
    r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dis[ck]|cd|deg|part|batch|fold|set|split)"
    r"(?![a-z])",
    re.IGNORECASE,
)


def check_class_folders(chips: ChipList, sources: list[str], new_model: bool) -> None:
    """Refuse a heap of unlabelled chips, and a tree in which either level may be the classes."""
    entries = enumerate(chips.entries())
    rows = {(os.path.dirname(path), facts.label): row for row, (path, facts) in entries}
    examples = chips.take(list(rows.values()))
    labels = describe_chips(examples).labels
    examples.listed = [Facts(label or NO_LABEL) for _, label in rows]
    stated = describe_chips(examples)  # By manifests, headers and the discs' layout alone.
    folders = {
        PurePath(os.path.abspath(folder)): label
        for (folder, _), label, own, error in zip(
            rows, labels, stated.labels, stated.errors, strict=True
        )
        if label and not own and not error
    }
    if new_model and folders and len(set(labels)) == 1:
        raise ChipError(
            f"{sources[0]}: the only label is the folder's name, {labels[0]}: "
            "use a folder for each class, or give labels in a manifest"
        )
    for source in sources:
        if os.path.isdir(source) or ".zip" in source.lower():
            _check_one_level(source, folders)


def _check_one_level(source: str, labels: dict[PurePath, str]) -> None:
    """In tank/day1 and truck/day1, the last folders are not the classes."""
    top = os.path.abspath(source)
    groups = {}
    for folder, label in labels.items():
        if folder.name == label and folder.is_relative_to(top):
            below = folder.relative_to(top)
            above = (part for part in below.parts if label not in (part, PurePath(part).stem))
            groups[tuple(part for part in above if not _DIVISION.search(part))] = below
    if len(groups) > 1:
        first, second, *_ = groups.values()
        raise ChipError(
            f"{source}: with chips in both {first} and {second}, it is unclear which level holds "
            "the classes: name the folders just above the classes, or use a manifest"
        )
