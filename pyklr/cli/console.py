"""Messages, progress bars and plain tables. Names and labels reach the screen only as text."""

import re
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Self

from pyklr.errors import kind_of

if TYPE_CHECKING:
    from tqdm import tqdm

# Control characters, and those that reorder a line.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SHOWN_OF_A_KIND = 5
_MOST_KINDS = 20


def visible(text: object) -> str:
    r"""The text with whatever a terminal would obey spelt out, as in `\x1b[2J`."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], str(text))


@cache
def _bars() -> type["tqdm"]:
    """On newer Pythons tqdm's own lock is a named semaphore, which Ctrl-C would leak."""
    from tqdm import tqdm

    class Bars(tqdm):
        pass

    Bars.set_lock(threading.RLock())
    return Bars


def say(message: str) -> None:
    """Print one line on standard error, clear of any progress bar."""
    _bars().write(visible(message), file=sys.stderr)


def progress(action: str, total: int, done: int = 0, hidden: bool = False) -> "tqdm":
    """A bar that counts chips, shown only on a terminal."""
    return _bars()(
        desc=action, total=total, initial=done, unit=" chips", leave=False, disable=hidden or None
    )


def scene_progress(action: str, total: int, done: int = 0, hidden: bool = False) -> "tqdm":
    """A bar that counts scenes, and shares of one."""
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    # Shares add up with rounding, and tqdm objects to a count above the total.
    counts = {"total": total + 1e-6, "initial": done}
    return _bars()(desc=action, bar_format=shape, leave=False, disable=hidden or None, **counts)


def print_table(rows: Iterable[Sequence[object]], numbers: int = 0) -> None:
    """Print aligned columns, of which the last `numbers` align right."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = "<" * (len(widths) - numbers) + ">" * numbers
    for row in cells:
        padded = (f"{c:{align}{w}}" for c, align, w in zip(row, aligns, widths, strict=True))
        print("  ".join(padded).rstrip())


def count(number: int, noun: str) -> str:
    """A number with its noun: 1 chip, 2,000 chips, 3 classes."""
    plural = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural}"


class ErrorLog:
    """Says the first few errors of each kind as they come, and on leaving, how many more came."""

    def __init__(self, noun: str = "chip") -> None:
        self._more = f"more {noun}"
        self._counts: Counter[str] = Counter()
        self._causes: dict[str, str] = {}
        self._unsaid = 0

    def __enter__(self) -> Self:
        return self

    def add(self, errors: Iterable[str | None]) -> None:
        for error in filter(None, errors):
            cause = error.partition(": ")[2]
            kind = kind_of(cause)
            if kind not in self._causes and len(self._causes) == _MOST_KINDS:
                self._unsaid += 1
                continue
            self._causes.setdefault(kind, cause)
            self._counts[kind] += 1
            if self._counts[kind] <= _SHOWN_OF_A_KIND:
                say(f"pyklr: {error}")

    def __exit__(self, *_: object) -> None:
        for kind, total in self._counts.items():
            if (more := total - _SHOWN_OF_A_KIND) > 0:
                say(f"pyklr: and {count(more, self._more)} like this: {self._causes[kind]}")
        if self._unsaid:
            say(f"pyklr: and {count(self._unsaid, self._more)} with other faults")


def say_errors(errors: Iterable[str | None], noun: str = "chip") -> None:
    """Say these errors, with like ones grouped."""
    with ErrorLog(noun) as log:
        log.add(errors)
