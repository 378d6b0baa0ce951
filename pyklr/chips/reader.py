"""From a chip's name to its pixels and its facts, whatever the format."""

import os
from functools import lru_cache

import numpy as np

from pyklr.chips import sample
from pyklr.chips.chip import ARTICULATED, NO_LABEL, UNKNOWN, Chip, Facts
from pyklr.chips.convention import Convention
from pyklr.chips.crop import centre
from pyklr.chips.layout import Place, locate
from pyklr.chips.limits import HEADER_BYTES, check_shape
from pyklr.chips.names import ARCHIVE, extension, from_printable, printable
from pyklr.chips.phoenix import Header, is_phoenix
from pyklr.chips.pictures import decode_picture, is_picture, to_grey
from pyklr.chips.sicd import decode_sicd, is_nitf
from pyklr.chips.stacks import Stack, open_stack, split_stack
from pyklr.chips.storage import absolute, cause_of, open_archive, read_start, read_whole
from pyklr.errors import ChipError

NOT_FINITE = "the chip has pixels that are not finite (NaN or infinite)"

_STANDARD = Convention()
_HEADER_SLACK = 256  # Headers on one disc differ in length by a few bytes.
_OPEN_STACKS = 8  # A shuffled manifest hops between stacks.
_STACK_ENDINGS = ("]", "y", "z", "Y", "Z")  # A quick test before the full one.


def read_chip(path: str | os.PathLike[str], pixels: str = "magnitude", shadow: str = "up") -> Chip:
    """Read one chip as magnitude with the shadow upward, with what its header and folders say.

    `path` may lead into an archive (`discs.zip/T72/a.png`) or a stack (`chips.npy[3]`). `pixels`
    and `shadow` describe pictures and arrays; Phoenix, SAMPLE and SICD files describe themselves.
    """
    name = os.fsdecode(path)
    reader = Reader(Convention(pixels, shadow))
    path = absolute(from_printable(name))
    try:
        image, own = reader.whole(path)
    except Exception as error:
        raise ChipError(f"{printable(name)}: {cause_of(error)}") from error
    listed = Facts(NO_LABEL) if path.endswith("]") and split_stack(path) else UNKNOWN
    return Chip(np.array(image, order="C"), *reader.complete(path, own, listed))


class Reader:
    """Reads chips by absolute path on one thread, and remembers what neighbours have in common.

    Its methods raise whatever the decoders do: `cause_of` turns that into words.
    """

    def __init__(self, convention: Convention = _STANDARD) -> None:
        self._convention = convention
        self._reach = HEADER_BYTES
        self._places: dict[str, Place] = {}
        self._stacks = lru_cache(_OPEN_STACKS)(_open_with_chips)

    def crop(self, path: str, window: int, metadata: bool) -> tuple[np.ndarray, Facts]:
        """The central window. The caller checks that a Phoenix file's pixels are finite."""
        if path.endswith(_STACK_ENDINGS) and (entry := split_stack(path)):
            image, facts = self._from_stack(*entry)
        else:
            # One read that ends where the last chip's window did usually brings all that is needed.
            data, size = read_start(path, self._reach)
            if is_phoenix(data):
                header = Header(data, size)
                check_shape(header.rows, header.columns)
                rows, columns = centre(header.rows, header.columns, window)
                reach = header.reach(rows.stop)
                self._reach = max(reach + _HEADER_SLACK, HEADER_BYTES)
                if len(data) < reach:
                    data, _ = read_start(path, reach)
                pixels = header.magnitude(data, rows, columns)
                return pixels, header.facts() if metadata else UNKNOWN
            image, facts = self._decode(path, data, size)
        return image[centre(image.shape[0], image.shape[1], window)], facts

    def whole(self, path: str, verify: bool = False) -> tuple[np.ndarray, Facts]:
        """Every pixel, as float32. `verify` also compares a Phoenix file with its checksum."""
        if entry := split_stack(path):
            image, facts = self._from_stack(*entry)
            return image.astype(np.float32, copy=False), facts
        data, size = read_start(path, HEADER_BYTES)
        if not is_phoenix(data):
            image, facts = self._decode(path, data, size)
            return image.astype(np.float32, copy=False), facts
        header = Header(data, size)
        data = data if len(data) == size else read_whole(path)
        if verify:
            header.verify(data)
        image = header.magnitude(data, slice(0, header.rows), slice(0, header.columns))
        return _finite(image), header.facts()

    def facts(self, path: str) -> Facts:
        """What the file itself says, for as little reading as its format allows."""
        if entry := split_stack(path):
            stack, _, index = self._find_in_stack(*entry)
            return stack.facts(index)
        data, size = read_start(path, HEADER_BYTES)
        if is_phoenix(data):
            return Header(data, size).facts()
        return sample.facts_in_name(path) if is_picture(data) else self._decode(path, data, size)[1]

    def complete(self, path: str, own: Facts, listed: Facts) -> Facts:
        """The manifest's word, else the file's own, else that of its folders."""
        folder = os.path.dirname(path)
        place = self._places.get(folder) or self._places.setdefault(folder, locate(folder))
        found = own.over(place.facts)
        scene = place.named_scene or (None if found.scene == ARTICULATED else found.scene)
        facts = listed.over(found if scene == found.scene else found._replace(scene=scene))
        if facts.label == NO_LABEL:
            return facts._replace(label=own.label or (place.facts.label if place.on_disc else None))
        return facts

    def _decode(self, path: str, data: bytes, size: int) -> tuple[np.ndarray, Facts]:
        """Any single file but a Phoenix one, known by its first bytes."""
        if not size:
            raise ChipError("the file is empty")
        if not (is_picture(data) or is_nitf(data) or data.startswith(b"MATLAB")):
            if extension(path) == ARCHIVE:
                open_archive(path)  # It raises the cause, if there is one.
                raise ChipError("this is an archive: name a chip inside it, as in a.zip/chip.png")
            raise ChipError("this is not a Phoenix, PNG, JPEG, TIFF, NumPy, SAMPLE or SICD file")
        data = data if len(data) == size else read_whole(path)
        if is_nitf(data):
            image, facts = decode_sicd(data)
            return _standardise(image, _STANDARD), facts
        named = sample.facts_in_name(path)
        if not is_picture(data):
            image, facts = sample.decode_mat(data)
            return _standardise(image, _STANDARD), facts.over(named)
        if named is UNKNOWN:
            return _standardise(decode_picture(data), self._convention), UNKNOWN
        return _finite(sample.picture_to_magnitude(decode_picture(data), path)), named

    def _from_stack(self, path: str, index: int | None) -> tuple[np.ndarray, Facts]:
        stack, chips, index = self._find_in_stack(path, index)
        return _standardise(to_grey(chips[index]), self._convention), stack.facts(index)

    def _find_in_stack(self, path: str, index: int | None) -> tuple[Stack, np.ndarray, int]:
        stack, chips = self._stacks(path)
        if (index or 0) >= stack.count or (index is None and stack.count > 1):
            raise ChipError(
                f"the stack holds {stack.count} chips: name one by adding [0] to "
                f"[{stack.count - 1}] to the file's name"
            )
        return stack, chips, index or 0


def _open_with_chips(path: str) -> tuple[Stack, np.ndarray]:
    stack = open_stack(path)
    return stack, stack.chips()


def _standardise(image: np.ndarray, convention: Convention) -> np.ndarray:
    image = convention.to_standard(image)
    if image.dtype.kind in "bu":
        return image
    image = _finite(image)
    # A few may come from resampling. A chip full of them would be scored as nonsense.
    if image.min() < 0 and np.count_nonzero(image < 0) > 0.75 * image.size:
        raise ChipError("most pixels are negative: if they are decibels, set pixels to decibel")
    return image


def _finite(image: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        image = image.astype(np.float32, copy=False)
    if not np.isfinite(image).all():
        raise ChipError(NOT_FINITE)
    return image
