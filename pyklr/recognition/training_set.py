"""Labelled crops on their way into a fit, checked, with what else is known of each."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, Self

import numpy as np

from pyklr.chips.spelling import merges, require_one_type, spellings
from pyklr.errors import ChipError
from pyklr.recognition.copies import compact, digests, likenesses
from pyklr.runtime.memory import require_memory
from pyklr.runtime.threads import split

_BYTES_IN_MEMORY = 2**26
_CHIPS_A_PART = 1024
_MISSING = ("None", "nan", "<NA>", "NaT")  # as Python, NumPy and pandas print it


class Notes(NamedTuple):
    """One entry a training chip. Text is UTF-8, and what is unknown is empty or NaN."""

    azimuths: np.ndarray
    groups: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, count: int, azimuths: Any = None, groups: Any = None, names: Any = None) -> Self:
        try:
            degrees = np.array([np.nan] * count if azimuths is None else azimuths, float)
        except (TypeError, ValueError) as error:
            raise ChipError(f"the azimuths must be numbers of degrees ({error})") from None
        if np.isinf(degrees).any():
            raise ChipError("an azimuth must be a finite number of degrees, or NaN if unknown")
        notes = cls(degrees, _texts(groups, count), _texts(names, count))
        for name, column in zip(cls._fields, notes, strict=True):
            _require_one_each(count, name, column)
        return notes

    @classmethod
    def join(cls, parts: Iterable["Notes"]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def name_of(self, chip: int) -> str | None:
        return self.names[chip].decode(errors="surrogatepass") or None


class Part(NamedTuple):
    crops: np.ndarray
    labels: np.ndarray
    notes: Notes


class KeptChips(NamedTuple):
    """The training chips that a model holds, in the order given, with their class numbers."""

    crops: np.ndarray
    labels: np.ndarray
    notes: Notes


# (crops, labels), and then azimuths, groups and names as far as there are any.
Batches = Iterable[tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The crops of a large set wait in a temporary file."""

    labels: np.ndarray
    notes: Notes
    digests: np.ndarray
    likenesses: np.ndarray
    _spool: Any
    _sizes: list[int]
    _dtype: np.dtype
    _shape: tuple[int, ...]

    @classmethod
    def of(cls, parts: Iterable[Part], classes: Iterable[Any] = ()) -> Self:
        """Labels take the spelling of a model's `classes`, where it has them."""
        spool = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        labels, notes, hashes, dtypes = [], [], [], set()
        try:
            for part in parts:
                labels.append(part.labels)
                notes.append(part.notes)
                for rows in split(len(part.crops), _CHIPS_A_PART):
                    np.save(spool, crops := compact(part.crops[rows]))
                    hashes.append(np.column_stack([digests(crops), likenesses(crops)]))
                    dtypes.add(crops.dtype)
            facts = spelt_once(labels, classes), Notes.join(notes)
        except BaseException:
            spool.close()
            raise
        exact, rough = np.concatenate(hashes).T.copy()
        sizes, dtype = [*map(len, hashes)], np.result_type(*dtypes)
        return cls(*facts, exact, rough, spool, sizes, dtype, crops.shape[1:])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def __len__(self) -> int:
        return len(self.labels)

    def stream(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The numbers and the crops of the chips in a mask, some at a time."""
        self._spool.seek(0)
        first = 0
        for size in self._sizes if wanted.any() else []:
            crops, chosen = np.load(self._spool), np.flatnonzero(wanted[first : first + size])
            if len(chosen):
                yield first + chosen, crops[chosen]
            first += size

    def crops(self, chips: np.ndarray) -> np.ndarray:
        """The crops of these different chips, in this order."""
        crops = np.empty((len(chips), *self._shape), self._dtype)
        places = np.full(len(self), -1)
        places[chips] = np.arange(len(chips))
        for found, part in self.stream(places >= 0):
            crops[places[found]] = part
        return crops

    def kept(self) -> KeptChips:
        numbers = np.unique(self.labels, return_inverse=True)[1]
        return KeptChips(self.crops(np.arange(len(self))), numbers, self.notes)

    def require_room_to_keep(self) -> None:
        require_memory(
            len(self) * int(np.prod(self._shape)) * self._dtype.itemsize,
            f"keeping {len(self):,} chips in the model",
            "set keep_chips=False (--no-chips on the command line)",
        )


def checked(batches: Batches) -> Iterator[Part]:
    total = 0
    for crops, given, *notes in batches:
        _require_one_each(len(crops), "labels", labels := _labels(given))
        total += len(crops)
        if len(crops):
            yield Part(crops, labels, Notes.of(len(crops), *notes))
    if not total:
        raise ChipError("there are no chips to fit")


def spelt_once(parts: list[np.ndarray], classes: Iterable[Any] = ()) -> np.ndarray:
    """The labels with one spelling a class, which is a model's own if it has the class."""
    given = [label for part in parts for label in part.tolist()]
    chosen = spellings(given, classes)
    require_one_type(chosen.values(), classes)
    for merge in merges(chosen):
        warnings.warn(merge, stacklevel=2)
    if all(type(name) is type(label) and name == label for label, name in chosen.items()):
        return np.concatenate(parts)
    return np.array([chosen[label] for label in given])


def _labels(given: Any) -> np.ndarray:
    """NumPy alone would turn a gap among names into a class called "nan"."""
    labels = np.asarray(given, None if isinstance(given, np.ndarray) else object)
    if labels.dtype != object:
        return labels
    is_text = [isinstance(label, str) for label in labels.flat]
    plain = np.array(labels.tolist())
    if plain.dtype == object or (any(is_text) and not all(is_text)):
        raise ChipError("every chip needs a label, and the labels must be of one type")
    return plain


def _texts(values: Any, count: int) -> np.ndarray:
    """A gap becomes empty, and 3.0 is 3, since a table with gaps holds numbers as floats."""
    if values is None:
        return np.zeros(count, "S1")

    def text(value: Any) -> bytes:
        if not isinstance(value, str) and str(value) in _MISSING:
            return b""
        is_whole = isinstance(value, float | np.floating) and value.is_integer()
        return str(int(value) if is_whole else value).encode(errors="surrogatepass")

    return np.array(np.frompyfunc(text, 1, 1)(np.asarray(values, object)), bytes)


def _require_one_each(count: int, name: str, column: np.ndarray) -> None:
    if column.shape != (count,):
        raise ChipError(f"{count} chips need as many {name}, not shape {column.shape}")
