"""Every decision about a chip's label. The readers only say what each source holds.

| Rank | Source   | It gives a label                                                    |
|------|----------|---------------------------------------------------------------------|
| 1    | manifest | in its column `label`, `class` or `category`                        |
| 2    | pattern  | in the file's name, if the user gives a label pattern               |
| 3    | file     | in a Phoenix header, a SAMPLE file or its name, or an `.npz` array  |
| 4    | disc     | if the chip lies in the layout of the MSTAR discs                   |
| 5    | folder   | as its own name, unless it is marked `NO_LABEL` for being no class  |

A pattern ends the table: a name that it does not match has no label, so that a slip in the pattern
cannot pass unseen. A manifest stays above it, as the way to label the exceptions.

`decide` applies the table to one chip. `settle` then looks at a whole set: it refuses a folder
that contradicts a file, and gives each class one spelling.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple

from pyklr.chips.chip import ARTICULATED, NO_LABEL, Facts
from pyklr.chips.chip_list import ChipList
from pyklr.chips.label_pattern import label_in_name
from pyklr.chips.layout import Place, place_of
from pyklr.chips.mstar import VEHICLES
from pyklr.chips.names import extension
from pyklr.chips.spelling import class_key, merges, spellings
from pyklr.chips.stacks import split_stack
from pyklr.errors import ChipError

_UNLABELLED = "has no label: give one in a manifest, or use a folder that holds only its class"
_UNMATCHED = "has no label: the label pattern does not match its name, or captures nothing"
_VEHICLE_KEYS = {
    class_key(name): class_key(vehicle.label)
    for vehicle in VEHICLES.values()
    for name in (vehicle.label, vehicle.target_type)
}
# A folder whose name has one of these words is a part of a set, and so lies above its classes.
_PART_WORDS = frozenset(
    {"train", "training", "test", "testing", "val", "valid", "validation", "split", "fold"}
    | {"disc", "disk", "cd", "deg", "part", "batch", "set"}
)


class Origin(NamedTuple):
    """Which row of the table decided a chip's label, and the label that its folder stands for."""

    source: str | None
    folder: str | None


class Settled(NamedTuple):
    """One label and one error for each chip of a set, and what a user should hear about them."""

    labels: list[Any]
    errors: list[str | None]
    notes: list[str]


def decide(
    path: str, listed: Facts, own: Facts, place: Place, pattern: re.Pattern[str] | None = None
) -> tuple[Facts, Origin]:
    """A chip's facts, from what its manifest, its file and its folders say, in that order."""
    withheld, folder = NO_LABEL in (listed.label, own.label), place.facts.label
    table = (
        ("manifest", listed.label),
        ("pattern", label_in_name(path, pattern) if pattern else None),
        ("file", own.label),
        ("disc", folder if place.on_disc else None),
        ("folder", None if withheld else folder),
    )
    rows, no_label = (table[:2], ("pattern", None)) if pattern else (table, (None, None))
    source, label = next((row for row in rows if row[1]), no_label)
    found = own.over(place.facts)
    scene = place.named_scene or (None if found.scene == ARTICULATED else found.scene)
    facts = listed.over(found._replace(scene=scene))._replace(label=label)
    return facts, Origin(source, None if withheld and path.endswith("]") else folder)


def settle(
    names: Sequence[str],
    labels: Sequence[str | None],
    origins: Sequence[Origin],
    errors: Sequence[str | None],
    classes: Iterable[Any] = (),
) -> Settled:
    """The classes of a set of chips, for a fit or an evaluation. `classes` are a model's own.

    A chip with no label, or with two, gets an error beside the `errors` that it came with.
    """
    classes = list(classes)
    chosen = spellings(filter(None, labels), classes)
    known = {_vehicle_key(name) for name in (*classes, *chosen.values())}

    folders = [os.path.dirname(name) for name in names]
    levels = zip(*(PurePath(folder).parts for folder in set(folders)), strict=False)
    shared = len([*takewhile(lambda level: len(set(level)) == 1, levels)])

    @cache
    def fault(label: str | None, origin: Origin, path: str) -> str | None:
        if label is None:
            return _UNMATCHED if origin.source == "pattern" else _UNLABELLED
        if origin.source != "file" or origin.folder is None:
            return None
        own = _vehicle_key(label)
        # The nearest folder that names a class counts. One that holds the whole set sorts nothing.
        for folder in (origin.folder, *reversed(PurePath(path).parts[shared:])):
            if (key := _vehicle_key(folder)) == own:
                break
            if key in known or {own, key} <= _VEHICLE_KEYS.keys():
                return (
                    f"the file says that it is {label!r}, but its folder says {folder!r}: "
                    "move the chip, or give its label in a manifest"
                )
        return None

    faults = map(fault, labels, origins, folders)
    errors = [
        error or (cause and f"{name}: {cause}")
        for name, error, cause in zip(names, errors, faults, strict=True)
    ]
    return Settled([chosen.get(label) for label in labels], errors, merges(chosen))


def overruled_folders(labels: Sequence[str | None], origins: Sequence[Origin]) -> list[str]:
    """The folders whose names yielded to what their files say. A set's only folder is no news."""
    if len({origin.folder for origin in origins}) < 2:
        return []
    return sorted(
        {
            origin.folder
            for label, origin in set(zip(labels, origins, strict=True))
            if origin.source == "file"
            and origin.folder
            and _vehicle_key(origin.folder) != _vehicle_key(label)
        }
    )


def require_class_folders(
    chips: ChipList, origins: Sequence[Origin], sources: Sequence[str], may_be_heap: bool
) -> None:
    """Refuse a heap of unlabelled chips, and a tree in which either level may be the classes.

    A lone folder is no heap if it joins a model's classes, or was selected as a class.
    """
    by_folder = {
        os.path.dirname(path): str(origin.folder)
        for (path, _), origin in zip(chips.entries(), origins, strict=True)
        if origin.source == "folder"
    }
    names = {class_key(label): label for label in by_folder.values()}
    if may_be_heap and len(names) == 1 and all(origin.source == "folder" for origin in origins):
        raise ChipError(
            f"{sources[0]}: the only label is the folder's name, {names.popitem()[1]}: "
            "use a folder for each class, give labels in a manifest, or take them from the "
            "files' names with --label-pattern"
        )
    folders = {PurePath(os.path.abspath(folder)): label for folder, label in by_folder.items()}
    for source in sources:
        if os.path.isdir(source) or ".zip" in source.lower():
            _require_one_level(source, folders)


def stated_classes(
    labels: Sequence[str | None], origins: Sequence[Origin], sources: Sequence[str]
) -> list[str | None]:
    """The labels of chips that need none. A part of a set, or a named folder, may hold any mix."""
    places = (source if os.path.isdir(source) else os.path.dirname(source) for source in sources)
    named = {PurePath(os.path.abspath(path)).stem for path in (*places, *sources)}
    no_class = cache(lambda folder: PurePath(folder).stem in named or _is_part(folder))
    return [
        None if origin.source == "folder" and no_class(label) else label
        for label, origin in zip(labels, origins, strict=True)
    ]


def withhold_in_manifest(rows: list[tuple[str, Facts]], other_columns: bool) -> None:
    """Keep a blank from making a class of a folder like images/, where a manifest has labels.

    With `other_columns`, it may have them under a heading that is not understood.
    """
    keys = {class_key(label) for label in {facts.label for _, facts in rows} if label}
    if keys or other_columns:
        for row, (path, facts) in enumerate(rows):
            if not facts.label and class_key(os.path.basename(os.path.dirname(path))) not in keys:
                rows[row] = path, facts._replace(label=NO_LABEL)


def withhold_loose(
    chips: ChipList, sources: Sequence[str], own_label: Callable[[str], str | None]
) -> None:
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
    mixed = _mixed_folders(examples, own_label)
    marked = cache(lambda facts: facts._replace(label=facts.label or NO_LABEL))
    if mixed or any(at_top for _, at_top, _ in entries):
        chips.listed = [
            marked(facts) if at_top or folder in mixed else facts
            for folder, at_top, facts in entries
        ]


def same_class(first: str, second: str) -> bool:
    """Whether two sources agree, however each spells it."""
    return class_key(first) == class_key(second)


def _vehicle_key(label: object) -> str:
    """A folder may name an MSTAR vehicle as its headers do, such as t72_tank."""
    key = class_key(label)
    return _VEHICLE_KEYS.get(key, key)


def _mixed_folders(
    examples: dict[str, dict[str, str]], own_label: Callable[[str], str | None]
) -> set[str]:
    """Those that hold a folder or a file of another class, given a file of each kind in each."""
    key_of = cache(lambda folder: class_key(place_of(folder).facts.label))
    mixed = set()
    for folder, kinds in examples.items():
        for above in map(str, PurePath(folder).parents):
            if above in examples and key_of(above) != key_of(folder):
                mixed.add(above)
        labels = map(own_label, kinds.values()) if len(kinds) > 1 else ()
        if any(label is not None and class_key(label) != key_of(folder) for label in labels):
            mixed.add(folder)
    return mixed


def _require_one_level(source: str, labels: dict[PurePath, str]) -> None:
    """In tank/day1 and truck/day1, the last folders are not the classes."""
    top = os.path.abspath(source)
    groups = {}
    for folder, label in labels.items():
        if folder.name == label and folder.is_relative_to(top):
            below = folder.relative_to(top)
            above = (part for part in below.parts if label not in (part, PurePath(part).stem))
            groups[tuple(part for part in above if not _is_part(part))] = below
    if len(groups) > 1:
        first, second, *_ = groups.values()
        raise ChipError(
            f"{source}: with chips in both {first} and {second}, it is unclear which level holds "
            "the classes: name the folders just above the classes, or use a manifest"
        )


def _is_part(name: str) -> bool:
    return not _PART_WORDS.isdisjoint(re.findall("[a-z]+", name.lower()))
