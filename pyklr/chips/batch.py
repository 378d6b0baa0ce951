"""One chip, or many at once. A bad file gets a sentence of its own, and never stops the rest."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from pyklr.chips.bands import crop_shape, with_bands
from pyklr.chips.chip import NO_LABEL, UNKNOWN, Chip, Facts
from pyklr.chips.chip_list import ChipList
from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.crop import padded
from pyklr.chips.labels import Origin, Settled, decide, settle
from pyklr.chips.layout import place_of
from pyklr.chips.limits import CHIP_SIDE
from pyklr.chips.names import from_printable, printable
from pyklr.chips.pixels import need_care
from pyklr.chips.reader import NoteSize, Reader, checked
from pyklr.chips.spacing import Spacing
from pyklr.chips.stacks import split_stack
from pyklr.chips.storage import absolute, cause_of
from pyklr.errors import ChipError


@dataclass(eq=False)
class Batch:
    """Some chips, with one entry for each in every list. None stands for an unknown fact.

    Attributes
    ----------
    names : list of str
        The chips' paths.
    crops : (chips, window, window) or (chips, bands, window, window) float32 array
        They are zeros for a chip that has an error.
    errors : list
        Why each chip could not be read, or None.
    labels, serials, azimuths, depressions, scenes, spacings, presumed_spacings, groups : list
        The attributes of each `Chip`.

    Examples
    --------
    >>> from pyklr.chips import find_chips
    >>> read_batch(find_chips("absent.png"), window=88).errors
    ['absent.png: no such file or directory']
    """

    names: list[str]
    crops: np.ndarray  # (chips, [bands,] window, window) float32, with zeros for an error.
    errors: list[str | None]
    origins: list[Origin]
    labels: list[str | None]
    serials: list[str | None]
    azimuths: list[float | None]
    depressions: list[float | None]
    scenes: list[int | None]
    spacings: list[Spacing | None]
    presumed_spacings: list[Spacing | None]
    groups: list[str | None] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.groups = self.groups or [None] * len(self.names)

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def join(cls, batches: Iterable["Batch"]) -> "Batch":
        """All of `batches` as one, without their pixels."""
        parts = list(batches)
        columns: dict[str, Any] = {
            column.name: [*chain.from_iterable(getattr(part, column.name) for part in parts)]
            for column in fields(cls)
            if column.name != "crops"
        }
        return cls(crops=_no_pixels(len(columns["names"])), **columns)

    def settled(self, classes: Iterable[Any] = ()) -> Settled:
        """The labels as the classes of one set, in the spelling of a model's `classes`."""
        return settle(self.names, self.labels, self.origins, self.errors, classes)


def read_chip(path: str | os.PathLike[str], pixels: str = "magnitude", shadow: str = "up") -> Chip:
    """Read one chip, with what its header and its folders say.

    Parameters
    ----------
    path : str or Path
        It may lead into an archive (`discs.zip/T72/a.png`) or a stack (`chips.npy[3]`).
    pixels, shadow : str
        As for `Recognizer`. Phoenix, SAMPLE and SICD files describe themselves.

    Returns
    -------
    Chip
        Its image is magnitudes, with the shadow upward.

    Raises
    ------
    ChipError
        If the file cannot be read.

    Examples
    --------
    >>> from pathlib import Path
    >>> Path("chips/tug").mkdir(parents=True)
    >>> np.save("chips/tug/a.npy", np.full((100, 100), 9.0))
    >>> chip = read_chip("chips/tug/a.npy", pixels="power")
    >>> chip.label, float(chip.image.max())
    ('tug', 3.0)
    """
    name = os.fsdecode(path)
    reader = Reader(Convention(pixels, shadow))
    path = absolute(from_printable(name))
    try:
        image, own = reader.whole(path)
    except Exception as error:
        raise ChipError(f"{printable(name)}: {cause_of(error)}") from error
    listed = Facts(NO_LABEL) if path.endswith("]") and split_stack(path) else UNKNOWN
    return Chip(image, *decide(path, listed, own, place_of(os.path.dirname(path)))[0])


def read_batch(
    chips: ChipList,
    window: int,
    convention: Convention = STANDARD,
    metadata: bool = True,
    spacing: Spacing | None = None,
    bands: int = 1,
    note_size: NoteSize | None = None,
) -> Batch:
    """Read the centre crop of each chip. A bad file gets an error, and stops no other.

    Parameters
    ----------
    chips : ChipList
        What `find_chips` gives, or a slice of it.
    window : int
        The side of the crops, in pixels.
    convention : Convention
        What pictures and arrays hold.
    metadata : bool
        False saves the time of finding labels, groups and the other facts.
    spacing : tuple, optional
        The metres between rows and between columns that chips are brought to.
    bands : int
        How many each chip must have.
    note_size : callable, optional
        It is told the path and the number of pixels of each image above 256×256.

    Returns
    -------
    Batch
        Its crops are magnitudes, with the shadow upward.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pyklr.chips import find_chips
    >>> Path("chips/tug").mkdir(parents=True)
    >>> np.save("chips/tug/a.npy", np.full((100, 100), 9.0))
    >>> read_batch(find_chips("chips"), window=88).crops.shape
    (1, 88, 88)
    """
    reader = Reader(convention, spacing, chips.spacing, note_size)
    crops = np.empty((len(chips), *crop_shape(window, bands)), np.float32)

    def read(row: int, path: str, listed: Spacing | None) -> Facts:
        part, facts = reader.quick_part(path, window, metadata, listed)
        crops[row] = padded(with_bands(part, bands), window)
        return facts

    batch = _gather(chips, reader, read, crops, metadata)
    crops[[error is not None for error in batch.errors]] = 0
    for row in np.flatnonzero(need_care(crops)):
        try:
            crops[row] = checked(crops[row])
        except ChipError as error:
            crops[row], batch.errors[row] = 0, f"{batch.names[row]}: {error}"
    return batch


def read_uncropped(
    chips: ChipList, convention: Convention, spacing: Spacing | None
) -> Iterator[np.ndarray | None]:
    """All the magnitudes of each chip at `spacing`, or None where it cannot be read."""
    reader = Reader(convention, spacing, chips.spacing)
    for path, listed in chips.entries():
        try:
            yield reader.part(path, CHIP_SIDE, False, listed.spacing)[0]
        except Exception:
            yield None


def describe_chips(
    chips: ChipList, verify: bool = False, convention: Convention = STANDARD
) -> Batch:
    """Read what manifests, headers and folders say of each chip, and no pixels.

    Parameters
    ----------
    chips : ChipList
        What `find_chips` gives.
    verify : bool
        Also decode every file in full and check its checksums, to find all damage.
    convention : Convention
        What pictures and arrays hold.

    Returns
    -------
    Batch
        Its crops are empty.

    Examples
    --------
    >>> from pathlib import Path
    >>> from pyklr.chips import find_chips
    >>> Path("chips/tug").mkdir(parents=True)
    >>> np.save("chips/tug/a.npy", np.full((100, 100), 9.0))
    >>> describe_chips(find_chips("chips")).labels
    ['tug']
    """
    reader = Reader(convention)

    def read(row: int, path: str, listed: Spacing | None) -> Facts:
        return reader.whole(path, verify=True)[1] if verify else reader.facts(path)

    return _gather(chips, reader, read, _no_pixels(len(chips)), metadata=True)


def _gather(
    chips: ChipList,
    reader: Reader,
    read: Callable[[int, str, Spacing | None], Facts],
    crops: np.ndarray,
    metadata: bool,
) -> Batch:
    names, places = chips.names, cache(place_of)
    errors: list[str | None] = [None] * len(names)
    facts, origins = [UNKNOWN] * len(names), [Origin(None, None)] * len(names)
    for row, (path, listed) in enumerate(chips.entries()):
        try:
            own = read(row, path, listed.spacing)
        except Exception as error:
            errors[row] = f"{names[row]}: {cause_of(error)}"
            own = reader.salvage(path) if metadata else UNKNOWN
        if metadata:
            place = places(os.path.dirname(path))
            if listed.spacing:
                listed = listed._replace(spacing=reader.convention.turned(listed.spacing))
            facts[row], origins[row] = decide(path, listed, own, place, chips.label_pattern)
    columns = map(list, zip(*facts, strict=True)) if facts else ([] for _ in UNKNOWN)
    return Batch(list(names), crops, errors, origins, *columns)


def _no_pixels(count: int) -> np.ndarray:
    return np.empty((count, 0, 0), np.float32)
