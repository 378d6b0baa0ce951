"""From the paths that a user gives to one list of chips."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache

from pyklr.chips.chip import NO_LABEL, UNKNOWN, Facts
from pyklr.chips.chip_list import ChipList
from pyklr.chips.file_formats import PICTURES
from pyklr.chips.label_pattern import as_label_pattern
from pyklr.chips.labels import same_class, withhold_loose
from pyklr.chips.manifest import is_manifest, read_manifest
from pyklr.chips.names import extension, from_printable, printable
from pyklr.chips.reader import Reader
from pyklr.chips.selection import Selection
from pyklr.chips.spacing import Spacing, as_spacing
from pyklr.chips.walk import Walker
from pyklr.errors import ChipError

Location = str | os.PathLike[str]


def find_chips(
    data: Location | Sequence[Location],
    selection: Selection = Selection(),  # noqa: B008
    labels: bool = True,
    label_pattern: str | re.Pattern[str] | None = None,
    spacing: float | Spacing | None = None,
) -> ChipList:
    """List the chips in files, folders, zip archives, stacks and manifests, each of them once.

    A missing or damaged file is listed too, and reading it gives the cause.

    Parameters
    ----------
    data : path or list of paths
        Where to look.
    selection : Selection
        Which chips to keep.
    labels : bool
        False is for a caller that reads no labels or groups. Unless the selection names classes,
        it saves the time of telling which folders are classes, and no label can be a fault.
    label_pattern : str, optional
        A regular expression that finds each chip's label in its file's name, as `"^[^_]+"` does
        in `T72_001.png`. Only a manifest's label outranks it.
    spacing : float or tuple, optional
        Metres a pixel, for the chips whose spacing neither a manifest nor the file states.

    Returns
    -------
    ChipList
        The chips' names, in a stable order.

    Raises
    ------
    ChipError
        If a manifest cannot be understood, or no chip has a selected class.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> Path("chips/tug").mkdir(parents=True)
    >>> np.save("chips/tug/a.npy", np.full((100, 100), 9.0))
    >>> len(find_chips("chips"))
    1
    """
    pattern = None if label_pattern is None else as_label_pattern(label_pattern)
    labels = labels or bool(selection and selection.label)
    given = [data] if isinstance(data, str | os.PathLike) else data
    sources = [from_printable(os.fsdecode(source)) for source in given]
    if "" in sources:
        raise ChipError("an empty path names no file or folder")
    walker = Walker()
    manifests = dict.fromkeys(filter(is_manifest, sources))
    chips = ChipList([], os.getcwd(), skipped=walker.skipped, label_pattern=pattern)
    chips.spacing = as_spacing(spacing)
    if len(sources) == 1 and not manifests:
        chips.paths = walker.expand(sources[0])  # One walk names nothing twice.
    else:
        _merge(_entries(sources, manifests, walker, labels), chips)
    if labels and not pattern:
        reader = Reader()
        withhold_loose(chips, sources, lambda path: reader.salvage(path).label)
    chips.other_inputs = [*manifests, *walker.previews]
    return selection.apply(chips) if selection else chips


def _entries(
    sources: list[str], manifests: dict[str, None], walker: Walker, labels: bool
) -> Iterator[tuple[str, Facts]]:
    for source in sources:
        if source not in manifests:
            yield from ((path, UNKNOWN) for path in walker.expand(source))
            continue
        for name, facts in read_manifest(source, labels):
            ending = extension(name)
            if ending in PICTURES or ending.isdigit():
                yield name, facts
            else:
                yield from ((path, facts) for path in walker.expand(name))


def _merge(entries: Iterator[tuple[str, Facts]], chips: ChipList) -> None:
    """Add each chip under its first name, with all that manifests say about it."""
    listed: list[Facts] = []
    by_real_folder: dict[str, dict[str, int]] = {}

    @cache
    def rows_in(folder: str) -> dict[str, int]:
        return by_real_folder.setdefault(os.path.realpath(folder or "."), {})

    for path, facts in entries:
        folder, name = os.path.split(path)
        row = rows_in(folder).setdefault(name, len(listed))
        if row == len(listed):
            chips.paths.append(path)
            listed.append(facts)
            continue
        chips.skipped["repeated chips"] += 1
        for field, first, second in zip(Facts._fields, listed[row], facts, strict=True):
            if first == second or {first, second} & {None, NO_LABEL}:
                continue
            if field != "label" or not same_class(str(first), str(second)):
                raise ChipError(
                    f"{printable(path)}: its {field} is listed as {first!r} and as {second!r}"
                )
        listed[row] = facts.over(listed[row]) if facts.label else listed[row].over(facts)
    if any(facts is not UNKNOWN for facts in listed):
        chips.listed = listed
