"""Messages, progress bars and plain tables."""

import re
import sys
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_STACK_INDEX = re.compile(r"\[\d+\](?=: )")


def say(message: str) -> None:
    """Print a message on standard error, clear of any progress bar."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)


def progress(action: str, total: int, done: int = 0, hidden: bool = False) -> "tqdm":
    """A bar that counts chips, shown only on a terminal."""
    from tqdm import tqdm

    return tqdm(
        desc=action, total=total, initial=done, unit=" chips", leave=False, disable=hidden or None
    )


def print_table(rows: Iterable[Sequence[object]], numbers: int = 0) -> None:
    """Print aligned columns, of which the last `numbers` align right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = "<" * (len(widths) - numbers) + ">" * numbers
    for row in cells:
        padded = (f"{c:{align}{w}}" for c, align, w in zip(row, aligns, widths, strict=True))
        print("  ".join(padded).rstrip())


def count(number: int, noun: str) -> str:
    """A number with its noun: 1 chip, 2,000 chips, 3 classes."""
    plural = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{plural}"


def say_errors(errors: Iterable[str | None]) -> None:
    """Give each chip that failed its line. Chips of one stack share one for a common cause."""
    for _, alike in groupby(filter(None, errors), lambda error: _STACK_INDEX.sub("", error, 1)):
        first, *others = alike
        more = f" (and {len(others):,} more of this stack)" if others else ""
        say(f"pyklr: {first}{more}")
