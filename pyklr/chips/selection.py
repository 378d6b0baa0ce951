"""Choosing chips by depression, serial and scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyklr.chips.batch import describe_chips
from pyklr.chips.chip_list import ChipList

_BLOCK = 4096


@dataclass(frozen=True)
class Selection:
    """The values to keep. An empty field keeps every chip."""

    depression: Sequence[float] = ()
    serial: Sequence[str] = ()
    scene: Sequence[int] = ()

    def __post_init__(self) -> None:
        kinds: dict[str, Callable] = {"depression": float, "serial": _plain_serial, "scene": int}
        for name, kind in kinds.items():
            given = getattr(self, name)
            values = () if given is None else [given] if np.isscalar(given) else given
            object.__setattr__(self, name, tuple(kind(value) for value in values))

    def __bool__(self) -> bool:
        return bool(self.depression or self.serial or self.scene)

    def apply(self, chips: ChipList) -> ChipList:
        """The chips that match, and the damaged ones that might. The rest are counted."""
        kept = []
        skipped = chips.skipped.copy()
        others = []
        for start in range(0, len(chips), _BLOCK):
            batch = describe_chips(chips[start : start + _BLOCK])
            rows = zip(batch.errors, batch.depressions, batch.serials, batch.scenes, strict=True)
            for row, (error, depression, serial, scene) in enumerate(rows, start):
                if reason := self._objection(depression, serial, scene, damaged=bool(error)):
                    skipped[reason] += 1
                    others.append(chips.paths[row])
                else:
                    kept.append(row)
        selected = chips.take(kept)
        selected.skipped = skipped
        selected.other_inputs = chips.other_inputs + others
        return selected

    def _objection(
        self, depression: float | None, serial: str | None, scene: int | None, damaged: bool
    ) -> str | None:
        # A whole number of degrees also selects the measured angles that round to it.
        spellings: dict[str, set] = {
            "depression": set() if depression is None else {depression, round(depression)},
            "serial": set() if serial is None else {_plain_serial(serial)},
            "scene": set() if scene is None else {scene},
        }
        asked = {name: found for name, found in spellings.items() if getattr(self, name)}
        if any(found and found.isdisjoint(getattr(self, name)) for name, found in asked.items()):
            return "chips outside the selection"
        unknown = [name for name, found in asked.items() if not found]
        return f"chips of unknown {unknown[0]}" if unknown and not damaged else None


def _plain_serial(serial: object) -> str:
    return str(serial).strip().upper().removeprefix("SN_")
