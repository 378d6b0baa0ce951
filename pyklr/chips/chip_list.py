"""The chips that a command was given."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, repeat

from pyklr.chips.chip import UNKNOWN, Facts
from pyklr.chips.names import printable
from pyklr.chips.spacing import Spacing
from pyklr.chips.stacks import split_stack
from pyklr.chips.storage import archive_around, split_archive
from pyklr.runtime.lazy import cached_property

_PLURAL = r"s\b"


class Skipped(Counter[str]):
    """How many things were passed over, by reason. As text: "3 previews, 1 stray file"."""

    def __str__(self) -> str:
        # A reason is a plural noun, with perhaps a word before it or a phrase after it.
        return ", ".join(
            f"1 {re.sub(_PLURAL, '', reason, count=1)}" if count == 1 else f"{count:,} {reason}"
            for reason, count in sorted(self.items(), key=lambda item: (-item[1], item[0]))
        )


@dataclass(repr=False)
class ChipList:
    """Chips by name, as `find_chips` gives them. A slice holds only its own, so it pickles small.

    Attributes
    ----------
    names : list of str
        Text for each chip, which `read_chip` accepts.
    skipped : Counter
        How many files were passed over, by reason.

    Examples
    --------
    >>> from pyklr.chips import find_chips
    >>> find_chips(["a.png", "b.png", "c.png"])[1:].names
    ['b.png', 'c.png']
    """

    paths: list[str]
    folder: str  # The working directory that relative paths were given in.
    listed: list[Facts] | None = None  # What manifests say about each chip.
    skipped: Skipped = field(default_factory=Skipped)
    other_inputs: list[str] = field(default_factory=list)  # Manifests, previews, unselected chips.
    label_pattern: re.Pattern[str] | None = None  # It finds each chip's label in its file's name.
    spacing: Spacing | None = None  # That of the chips which state none.

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return f"<ChipList of {len(self)} chips>"

    def __getitem__(self, rows: slice) -> "ChipList":
        if not isinstance(rows, slice):
            raise TypeError("a ChipList takes slices: use .names for the name of one chip")
        return self._part(self.paths[rows], self.listed and self.listed[rows])

    def take(self, rows: Sequence[int]) -> "ChipList":
        """The chips at these positions."""
        listed = self.listed and [self.listed[row] for row in rows]
        return self._part([self.paths[row] for row in rows], listed)

    @cached_property
    def names(self) -> list[str]:
        """Unique text for each chip, which `read_chip` accepts."""
        if all(map(str.isascii, self.paths)):
            return self.paths
        return [printable(path) for path in self.paths]

    def entries(self) -> Iterable[tuple[str, Facts]]:
        """Each chip's absolute path, and what a manifest says about it."""
        return zip(self._absolute(self.paths), self.listed or repeat(UNKNOWN), strict=False)

    def files(self) -> list[str]:
        """The absolute path of every input on disk, so that no output overwrites one."""
        files = self._absolute(chain(self.other_inputs, self.paths))
        joined = "\0".join(self.other_inputs + self.paths) + self.folder  # One search does for all.
        if "]" in joined:
            files = [entry[0] if f[-1] == "]" and (entry := split_stack(f)) else f for f in files]
        if ".zip" in joined.lower():
            around = cache(archive_around)
            files = [around(f.rpartition("/")[0]) or split_archive(f)[0] for f in files]
        return list(dict.fromkeys(files))

    def _part(self, paths: list[str], listed: list[Facts] | None) -> "ChipList":
        return ChipList(
            paths, self.folder, listed, label_pattern=self.label_pattern, spacing=self.spacing
        )

    def _absolute(self, paths: Iterable[str]) -> list[str]:
        if os.name == "nt":
            return [os.path.join(self.folder, path) for path in paths]
        # Joining each one would take longer than listing it.
        prefix = os.path.join(self.folder, "")
        return [path if path.startswith("/") else prefix + path for path in paths]
