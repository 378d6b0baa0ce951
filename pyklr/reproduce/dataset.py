"""A user's copy of MSTAR, indexed by vehicle and depression, and any aircraft beside it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os.path import basename
from typing import NamedTuple

import numpy as np

from pyklr.chips import ChipList, describe_chips, read_batch
from pyklr.chips.mstar import VEHICLES
from pyklr.errors import ChipError
from pyklr.reproduce.aircraft import Aircraft


class Series(NamedTuple):
    """The chips of one vehicle in scene 1, and how many of them the public discs hold."""

    label: str
    serial: str | None  # None where the class has one vehicle.
    depressions: tuple[int, ...]
    size: int

    def __str__(self) -> str:
        vehicle = f"{self.label} {self.serial}" if self.serial else self.label
        return f"{vehicle} at {' and '.join(f'{angle}°' for angle in self.depressions)}"


@dataclass(frozen=True, eq=False)
class Chips:
    """Centre crops with their classes, serials and azimuths (NaN where unknown)."""

    crops: np.ndarray
    labels: np.ndarray
    serials: np.ndarray
    azimuths: np.ndarray


class Dataset:
    """Finds series in an order that depends on neither the folders nor a manifest's rows."""

    def __init__(self, chips: ChipList) -> None:
        self._chips = chips
        facts = describe_chips(chips)
        self.errors = [error for error in facts.errors if error]
        self.aircraft = Aircraft(chips, facts)
        self._azimuths = np.array(facts.azimuths, float)
        self._rows: dict[tuple[str, str | None, int], list[int]] = defaultdict(list)
        for row in sorted(range(len(chips)), key=lambda row: basename(facts.names[row]).upper()):
            label, depression = (facts.labels[row] or "").upper(), facts.depressions[row]
            if depression is None or facts.errors[row] or facts.scenes[row] not in (None, 1):
                continue
            alone = label in VEHICLES and VEHICLES[label].serial
            serial = None if alone else (facts.serials[row] or "").upper().removeprefix("SN_")
            self._rows[label, serial, round(depression)].append(row)

    def faults(self, wanted: Iterable[Series]) -> list[str]:
        """A phrase for each series that has not exactly the chips of the discs."""
        found = {series: len(self._find([series])) for series in wanted}
        return [
            f"{series} lacks {series.size - count} of its {series.size} chips"
            if count < series.size
            else f"{series} has {count} chips where the discs have {series.size} (two copies?)"
            for series, count in found.items()
            if count != series.size
        ]

    def has_azimuths(self, wanted: Iterable[Series]) -> bool:
        """Whether every chip of these series has its azimuth."""
        return bool(np.isfinite(self._azimuths[self._find(wanted)]).all())

    def read(self, wanted: Sequence[Series], window: int) -> Chips:
        """The chips of these series, one series after another. All of them must be there."""
        if faults := self.faults(wanted):
            raise ChipError("; ".join(faults))
        rows, sizes = self._find(wanted), [series.size for series in wanted]
        return Chips(
            read_crops(self._chips.take(rows), window),
            np.repeat([series.label for series in wanted], sizes),
            np.repeat([series.serial or "" for series in wanted], sizes),
            self._azimuths[rows],
        )

    def _find(self, wanted: Iterable[Series]) -> list[int]:
        return [
            row
            for series in wanted
            for depression in series.depressions
            for row in self._rows[series.label, series.serial, depression]
        ]


def read_crops(chips: ChipList, window: int) -> np.ndarray:
    """The centre crop of every chip. A figure from some of them would not be the protocol's."""
    batch = read_batch(chips, window, metadata=False)
    if error := next(filter(None, batch.errors), None):
        raise ChipError(error)
    return batch.crops
