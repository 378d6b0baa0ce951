"""Choosing chips by depression, serial, scene and class."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from pyklr.chips.batch import describe_chips
from pyklr.chips.chip_list import ChipList
from pyklr.chips.spelling import class_key, spellings
from pyklr.errors import ChipError

_BLOCK = 4096
_OUTSIDE = "chips outside the selection"
_LONGEST_LISTING = 600  # Characters. A wrong label pattern can make a class of every chip.


class _Candidate(NamedTuple):
    """What selection by class needs to know of a chip that the other fields keep."""

    label: str | None
    by_folder: bool
    damaged: bool


@dataclass(frozen=True)
class Selection:
    """Which chips `find_chips` keeps. A field is one value or several. An empty one keeps all.

    Parameters
    ----------
    depression : float or list
        Degrees. A whole number also matches the angles that round to it.
    serial : str or list
        Serial numbers, in any letter case.
    scene : int or list
        MSTAR's scene numbers.
    label : str or list
        Classes, in any of their spellings. Each must have a chip that is kept.

    Examples
    --------
    >>> Selection(depression=17, serial=["sn_9563", "c71"]).serial
    ('9563', 'C71')
    """

    depression: Sequence[float] = ()
    serial: Sequence[str] = ()
    scene: Sequence[int] = ()
    label: Sequence[str | int] = ()

    def __post_init__(self) -> None:
        kinds: dict[str, Callable] = {
            "depression": float,
            "serial": _plain_serial,
            "scene": int,
            "label": str,
        }
        for name, kind in kinds.items():
            given = getattr(self, name)
            values = () if given is None else [given] if np.isscalar(given) else given
            object.__setattr__(self, name, tuple(kind(value) for value in values))

    def __bool__(self) -> bool:
        return bool(self.depression or self.serial or self.scene or self.label)

    def apply(self, chips: ChipList) -> ChipList:
        """The chips that match, and the damaged ones that might. The rest are counted."""
        objections: dict[int, str] = {}
        candidates: dict[int, _Candidate] = {}
        for start in range(0, len(chips), _BLOCK):
            batch = describe_chips(chips[start : start + _BLOCK])
            for i, damaged in enumerate(map(bool, batch.errors)):
                facts = batch.depressions[i], batch.serials[i], batch.scenes[i]
                if reason := self._objection(*facts, damaged):
                    objections[start + i] = reason
                elif self.label:
                    by_folder = batch.origins[i].source == "folder"
                    candidates[start + i] = _Candidate(batch.labels[i], by_folder, damaged)
        if self.label:
            self._require_classes(set(candidates.values()), narrowed=bool(objections))
            objections |= self._class_objections(candidates)
        selected = chips.take([row for row in range(len(chips)) if row not in objections])
        selected.skipped = chips.skipped.copy()
        selected.skipped.update(objections.values())
        selected.other_inputs = chips.other_inputs + [chips.paths[row] for row in objections]
        return selected

    def _require_classes(self, candidates: set[_Candidate], narrowed: bool) -> None:
        if candidates and all(chip.damaged for chip in candidates):
            return  # As after a mistyped path. The chips' own errors say more.
        found = set(spellings(chip.label for chip in candidates if chip.label).values())
        keys = set(map(class_key, found))
        if missing := [name for name in self.label if class_key(name) not in keys]:
            names = " or ".join(map(repr, missing))
            among = " in the rest of the selection" if narrowed else ""
            listing = textwrap.shorten(", ".join(sorted(found)), _LONGEST_LISTING, placeholder=" …")
            instead = f"the classes found are {listing}" if found else "no class was found"
            raise ChipError(f"no chip{among} has the class {names}: {instead}")

    def _class_objections(self, candidates: dict[int, _Candidate]) -> dict[int, str]:
        wanted = set(map(class_key, self.label))
        kinds = set(candidates.values())
        classes = {class_key(chip.label) for chip in kinds if chip.label and not chip.damaged}

        @cache
        def objection(chip: _Candidate) -> str | None:
            if chip.label is None:
                return None if chip.damaged else "chips of unknown label"
            # A folder that is no class says nothing of a chip whose header is lost.
            doubtful = chip.by_folder and class_key(chip.label) not in classes
            return None if doubtful or class_key(chip.label) in wanted else _OUTSIDE

        return {row: reason for row, chip in candidates.items() if (reason := objection(chip))}

    def _objection(
        self, depression: float | None, serial: str | None, scene: int | None, damaged: bool
    ) -> str | None:
        # A whole number of degrees also selects the measured angles that round to it.
        values: dict[str, set] = {
            "depression": set() if depression is None else {depression, round(depression)},
            "serial": set() if serial is None else {_plain_serial(serial)},
            "scene": set() if scene is None else {scene},
        }
        asked = {name: found for name, found in values.items() if getattr(self, name)}
        if any(found and found.isdisjoint(getattr(self, name)) for name, found in asked.items()):
            return _OUTSIDE
        unknown = [name for name, found in asked.items() if not found]
        return f"chips of unknown {unknown[0]}" if unknown and not damaged else None


def _plain_serial(serial: object) -> str:
    return str(serial).strip().upper().removeprefix("SN_")
