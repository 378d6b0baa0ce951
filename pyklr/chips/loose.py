"""Chips that lie in a folder which is no class, and so must not take its name as their label."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import PurePath

from pyklr.chips.chip import NO_LABEL
from pyklr.chips.chip_list import ChipList
from pyklr.chips.layout import locate
from pyklr.chips.names import extension
from pyklr.chips.reader import Reader
from pyklr.chips.stacks import split_stack


def mark_loose(chips: ChipList, sources: list[str]) -> None:
    """Withhold the folder's name from chips beside other classes, and from stacks at the top.

    A stack usually holds many classes, so its folder counts only if it lies below the `sources`.
    """
    plain = cache(os.path.abspath)
    tops = {plain(path) for source in sources for path in (source, os.path.dirname(source))}
    examples: dict[str, dict[str, str]] = defaultdict(dict)
    entries = []
    for path, facts in chips.entries():
        folder = plain(os.path.dirname(path))
        stack = split_stack(path) if path[-1] == "]" else None
        examples[folder].setdefault(stack[0] if stack else extension(path), path)
        entries.append((folder, bool(stack) and folder in tops, facts))
    mixed = _mixed_folders(examples)
    marked = cache(lambda facts: facts._replace(label=facts.label or NO_LABEL))
    if mixed or any(at_top for _, at_top, _ in entries):
        chips.listed = [
            marked(facts) if at_top or folder in mixed else facts
            for folder, at_top, facts in entries
        ]


def _mixed_folders(examples: dict[str, dict[str, str]]) -> set[str]:
    """Those that hold a folder or a file of another class, given a file of each kind in each."""
    reader = Reader()
    label_of = cache(lambda folder: locate(folder).facts.label)
    mixed = set()
    for folder, kinds in examples.items():
        for above in map(str, PurePath(folder).parents):
            if above in examples and label_of(above) != label_of(folder):
                mixed.add(above)
        for path in kinds.values() if len(kinds) > 1 else ():
            with suppress(Exception):  # Reading a damaged file reports it later.
                if reader.facts(path).label not in (None, label_of(folder)):
                    mixed.add(folder)
    return mixed
