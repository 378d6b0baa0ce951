"""Many chips at once. A bad file gets a sentence of its own, and never stops the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyklr.chips.chip import UNKNOWN, Facts
from pyklr.chips.chip_list import ChipList
from pyklr.chips.convention import Convention
from pyklr.chips.reader import NOT_FINITE, Reader
from pyklr.chips.storage import cause_of


@dataclass(eq=False)
class Batch:
    """One entry for each chip, in order. None stands for no error, or an unknown fact."""

    names: list[str]
    crops: np.ndarray  # (chips, window, window) float32, with zeros where there is an error.
    errors: list[str | None]
    labels: list[str | None]
    serials: list[str | None]
    azimuths: list[float | None]
    depressions: list[float | None]
    scenes: list[int | None]

    def __len__(self) -> int:
        return len(self.names)


def read_batch(
    chips: ChipList,
    window: int,
    convention: Convention = Convention(),  # noqa: B008
    metadata: bool = True,
) -> Batch:
    """The centre crop of each chip, as magnitude with the shadow upward.

    `metadata=False` saves the time of finding labels, serials, angles and scenes.
    """
    reader = Reader(convention)
    crops = np.empty((len(chips), window, window), np.float32)

    def read(row: int, path: str) -> Facts:
        crops[row], facts = reader.crop(path, window, metadata)
        return facts

    batch = _gather(chips, reader, read, crops, metadata)
    crops[[error is not None for error in batch.errors]] = 0
    for row in np.flatnonzero(~np.isfinite(crops).all(axis=(1, 2))):
        crops[row] = 0
        batch.errors[row] = f"{batch.names[row]}: {NOT_FINITE}"
    return batch


def describe_chips(
    chips: ChipList,
    verify: bool = False,
    convention: Convention = Convention(),  # noqa: B008
) -> Batch:
    """A batch without pixels, from manifests, headers and folders.

    `verify` decodes every file in full and checks Phoenix checksums, to find all damage.
    """
    reader = Reader(convention)

    def read(row: int, path: str) -> Facts:
        return reader.whole(path, verify=True)[1] if verify else reader.facts(path)

    return _gather(chips, reader, read, np.empty((len(chips), 0, 0), np.float32), metadata=True)


def _gather(
    chips: ChipList,
    reader: Reader,
    read: Callable[[int, str], Facts],
    crops: np.ndarray,
    metadata: bool,
) -> Batch:
    names = chips.names
    errors: list[str | None] = [None] * len(names)
    facts = [UNKNOWN] * len(names)
    for row, (path, listed) in enumerate(chips.entries()):
        try:
            own = read(row, path)
        except Exception as error:
            errors[row] = f"{names[row]}: {cause_of(error)}"
            own = _salvage(reader, path) if metadata else UNKNOWN
        if metadata:
            facts[row] = reader.complete(path, own, listed)
    columns: list[list] = [[known[field] for known in facts] for field in range(len(UNKNOWN))]
    return Batch(list(names), crops, errors, *columns)


def _salvage(reader: Reader, path: str) -> Facts:
    """A chip with unusable pixels may still have a sound header."""
    try:
        return reader.facts(path)
    except Exception:
        return UNKNOWN
