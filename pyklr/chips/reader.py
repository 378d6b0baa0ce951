"""From a chip's name to its pixels and what its file says, whatever the format."""

import math
import os
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from pyklr.chips import sample
from pyklr.chips.bands import refuse_i_and_q
from pyklr.chips.chip import UNKNOWN, Facts
from pyklr.chips.convention import CORE_PIXELS, STANDARD, Convention
from pyklr.chips.crop import central_part, centre, crop_image
from pyklr.chips.file_formats import FORMATS, format_of
from pyklr.chips.limits import FILE_BYTES, HEADER_BYTES, check_shape
from pyklr.chips.names import ARCHIVE, extension
from pyklr.chips.phoenix import Header, is_phoenix
from pyklr.chips.pictures import is_picture
from pyklr.chips.pixels import magnitudes
from pyklr.chips.spacing import Spacing, differ
from pyklr.chips.stacks import Stack, open_stack, split_stack
from pyklr.chips.storage import Archive, archive_around, open_archive, read_start, read_whole
from pyklr.errors import ChipError

_PLAIN = "plain", 0  # A Phoenix file has no missing pixels and no convention.
_HEADER_SLACK = 256  # Headers on one disc differ in length by a few bytes.
_OPEN_STACKS = 8  # A shuffled manifest hops between stacks.
_STACK_ENDINGS = ("]", "y", "z", "Y", "Z")  # A quick test before the full one.
_USUAL_WINDOW = 88  # What is judged of a chip that is read with no model at hand.


# It hears of each large image: its path, and its number of pixels at the reader's spacing.
NoteSize = Callable[[str, float], object]
_LARGE = 256**2  # pixels


class _Stored(NamedTuple):
    """A chip as its file holds it, and how that is to be read."""

    image: np.ndarray
    convention: Convention
    facts: Facts

    def turned_facts(self) -> Facts:
        if self.facts.spacing is None:
            return self.facts
        return self.facts._replace(spacing=self.convention.turned(self.facts.spacing))


class Unchecked(NamedTuple):
    """Pixels that include the window, as they are stored."""

    image: np.ndarray
    reading: tuple[str, int]  # the `pixels` and `turns` of `RawChips`
    reach: int  # how many of the file's bytes they took
    is_told_by_layout: bool = False  # as a Phoenix header may be


class Reader:
    """Reads chips by absolute path on one thread, and remembers what neighbours have in common.

    Its methods raise whatever the decoders do: `cause_of` turns that into words.
    """

    def __init__(
        self,
        convention: Convention = STANDARD,
        spacing: Spacing | None = None,
        stated: Spacing | None = None,
        note_size: NoteSize | None = None,
    ) -> None:
        self._note_size = note_size
        self.convention, self._spacing, self._stated = convention, spacing, stated
        self._differs = cache(partial(differ, wanted=spacing))
        self._reach = HEADER_BYTES
        self._stacks = lru_cache(_OPEN_STACKS)(open_stack)
        self._archives = lru_cache(_OPEN_STACKS)(_open_around)

    def quick_part(
        self, path: str, window: int, metadata: bool, listed: Spacing | None
    ) -> tuple[np.ndarray, Facts]:
        """As `part`, but a Phoenix file is read no further than the window, and not checked."""
        if path.endswith(_STACK_ENDINGS) and split_stack(path):
            return self.part(path, window, metadata, listed)
        # One read that ends where the last chip's window did usually brings all that is needed.
        data, size = self._start(path, self._reach)
        if not is_phoenix(data):
            return self._part_of(path, self._decode(path, data, size), window, listed)
        header = Header(data, size)
        if self._differs(self._spacing_of(header.spacing, STANDARD, listed)):
            check_shape(header.rows, header.columns)
            return self.part(path, window, metadata, listed)
        return self._window_of(path, header, data, window), header.facts() if metadata else UNKNOWN

    def unchecked(
        self, path: str, start: memoryview | None, size: int, window: int, listed: Spacing | None
    ) -> Unchecked | None:
        """None if the chip needs resampling. `start` holds the file's first bytes, if known."""
        if path.endswith(_STACK_ENDINGS) and split_stack(path):
            stored, size = self._stored(path, metadata=False), 0
        else:
            data, size = (start, size) if start else self._start(path, self._reach)
            if is_phoenix(data):
                header = Header(bytes(data[:HEADER_BYTES]), size)
                if self._differs(self._spacing_of(header.spacing, STANDARD, listed)):
                    return None
                image = self._window_of(path, header, data, window)
                is_usual = header.is_told_by_layout and header.rows * header.columns <= _LARGE
                return Unchecked(image, _PLAIN, self._reach, is_usual)
            stored = self._decode(path, bytes(data), size)
        convention = stored.convention
        spacing = self._spacing_of(stored.facts.spacing, convention, listed)
        if self._differs(spacing) or convention.pixels not in CORE_PIXELS:
            return None
        self._note(path, math.prod(stored.image.shape[-2:]))
        return Unchecked(_narrowed(stored.image), (convention.pixels, convention.turns), size)

    def part(
        self, path: str, window: int, metadata: bool, listed: Spacing | None
    ) -> tuple[np.ndarray, Facts]:
        """What the chip covers of its central window, as magnitudes at the reader's spacing.

        `listed` is the spacing that a manifest gives it.
        """
        return self._part_of(path, self._stored(path, metadata), window, listed)

    def whole(self, path: str, verify: bool = False) -> tuple[np.ndarray, Facts]:
        """Every pixel, as float32. `verify` also compares a Phoenix file with its checksum."""
        stored = self._stored(path, verify=verify)
        image = stored.convention.turn(_narrowed(stored.image))
        *_, rows, columns = image.shape
        middle = centre(rows, columns, _USUAL_WINDOW, least=1)
        bands = [
            magnitudes(band, stored.convention, middle, (slice(None), slice(None)))
            for band in image.reshape(-1, rows, columns)
        ]
        return np.array(bands, np.float32, order="C").reshape(image.shape), stored.turned_facts()

    def facts(self, path: str) -> Facts:
        """What the file itself says, for as little reading as its format allows."""
        if entry := split_stack(path):
            stack, index = self._find_in_stack(*entry)
            facts = stack.facts(index)
            return facts._replace(spacing=self.convention.turned(facts.spacing))
        data, size = read_start(path, HEADER_BYTES)
        if is_phoenix(data):
            return Header(data, size).facts()
        if is_picture(data):
            return sample.facts_in_name(path)
        return self._decode(path, data, size).turned_facts()

    def salvage(self, path: str) -> Facts:
        """As `facts`, but nothing is known of a file that cannot be read."""
        try:
            return self.facts(path)
        except Exception:
            return UNKNOWN

    def _start(self, path: str, count: int) -> tuple[bytes, int]:
        """As `read_start`. Finding an archive costs more than reading a chip from it."""
        if not (inside := self._archives(path.rpartition("/")[0])):
            return read_start(path, count)
        data = inside[0].read(path[inside[1] :].replace(os.sep, "/"), FILE_BYTES)
        return data, len(data)

    def _window_of(
        self, path: str, header: Header, data: bytes | memoryview, window: int
    ) -> np.ndarray:
        check_shape(header.rows, header.columns)
        self._note(path, header.rows * header.columns)
        rows, columns = centre(header.rows, header.columns, window)
        reach = header.reach(rows.stop)
        self._reach = max(reach + _HEADER_SLACK, HEADER_BYTES)
        return header.magnitude(
            data if len(data) >= reach else read_start(path, reach)[0], rows, columns
        )

    def _note(self, path: str, pixels: float) -> None:
        if self._note_size and pixels > _LARGE:
            self._note_size(path, pixels)

    def _spacing_of(
        self, own: Spacing | None, convention: Convention, listed: Spacing | None
    ) -> Spacing | None:
        """With the shadow upward. A manifest outranks the file, and the file what is stated."""
        if listed:
            return self.convention.turned(listed)
        return convention.turned(own or self._stated)

    def _part_of(
        self, path: str, stored: _Stored, window: int, listed: Spacing | None
    ) -> tuple[np.ndarray, Facts]:
        image, convention, facts = stored
        stated = convention.turned(self._spacing_of(facts.spacing, convention, listed))
        part = central_part(_narrowed(image), window, convention, stated, self._spacing)
        ratio = math.prod(stated) / math.prod(self._spacing) if stated and self._spacing else 1
        self._note(path, ratio * math.prod(image.shape[-2:]))
        return part, stored.turned_facts()

    def _stored(self, path: str, metadata: bool = True, verify: bool = False) -> _Stored:
        if entry := split_stack(path):
            stack, index = self._find_in_stack(*entry)
            facts = stack.facts(index) if metadata else Facts(spacing=stack.spacing(index))
            return self._as_declared(stack.chip(index), facts)
        data, size = read_start(path, HEADER_BYTES)
        if not is_phoenix(data):
            return self._decode(path, data, size)
        header = Header(data, size)
        data = data if len(data) == size else read_whole(path)
        if verify:
            header.verify(data)
        image = header.magnitude(data, slice(0, header.rows), slice(0, header.columns))
        return _Stored(_without_gaps(image), STANDARD, header.facts())

    def _decode(self, path: str, data: bytes, size: int) -> _Stored:
        """Any single file but a Phoenix one, known by its first bytes."""
        if not size:
            raise ChipError("the file is empty")
        if (kind := format_of(data)) is None:
            if extension(path) == ARCHIVE:
                open_archive(path)  # It raises the cause, if there is one.
                raise ChipError("this is an archive: name a chip inside it, as in a.zip/chip.png")
            kinds = ", ".join(each.name for each in FORMATS)
            manifest = ", nor a manifest in UTF-8" * (extension(path) == "txt")
            raise ChipError(f"this is not a Phoenix, {kinds} or NumPy file{manifest}")
        image, facts = kind.decode(data if len(data) == size else read_whole(path))
        named = sample.facts_in_name(path)
        if not kind.is_picture:
            return _Stored(image, STANDARD, facts.over(named))
        if named is not UNKNOWN:
            return _Stored(sample.picture_to_magnitude(image, path), STANDARD, named)
        return self._as_declared(image, facts)

    def _as_declared(self, image: np.ndarray, facts: Facts) -> _Stored:
        if image.ndim == 3 and self.convention.pixels != "decibel":
            refuse_i_and_q(image)
        return _Stored(image, self.convention, facts)

    def _find_in_stack(self, path: str, index: int | None) -> tuple[Stack, int]:
        stack = self._stacks(path)
        if (index or 0) >= stack.count or (index is None and stack.count > 1):
            raise ChipError(
                f"the stack holds {stack.count} chips: name one by adding [0] to "
                f"[{stack.count - 1}] to the file's name"
            )
        return stack, index or 0


def checked(crop: np.ndarray) -> np.ndarray:
    """A quick crop with negative or odd pixels, once it has passed the check."""
    return crop_image(_without_gaps(crop), crop.shape[-1], STANDARD, None, None)


def _open_around(folder: str) -> tuple[Archive, int] | None:
    """The archive that a folder lies in, and where its members' names begin in a path."""
    return (
        (open_archive(archive), len(archive) + 1) if (archive := archive_around(folder)) else None
    )


def _without_gaps(image: np.ndarray) -> np.ndarray:
    """The Phoenix format has no missing pixels, so NaN there is damage, as infinity is."""
    return np.where(np.isnan(image), np.float32("inf"), image)


def _narrowed(image: np.ndarray) -> np.ndarray:
    """Crops of files are float32, so a value beyond that must show as infinite when checked."""
    if image.dtype.kind not in "fc":
        return image
    with np.errstate(over="ignore", invalid="ignore"):
        return image.astype(np.float32 if image.dtype.kind == "f" else np.complex64, copy=False)
