"""When two labels are one class: `BRDM_2` and `brdm2`, or "3" and the number 3."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pyklr.chips.mstar import VEHICLES
from pyklr.errors import ChipError

# A dash at either end is a sign or a grade, and a point between digits is a decimal one.
_SEPARATORS = re.compile(r"[\s_]|(?<=\w)[\s_]*[-‐-―−]+(?=[\s_]*\w)|(?<!\d)\.|\.(?!\d)")


def class_key(label: object) -> str:
    """What is left of a label without its case, Unicode form and separators."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", str(label)).casefold())
    # Without letters, 1_10 and 11_0 may well be two classes.
    return _SEPARATORS.sub("", text) if any(map(str.isalpha, text)) else text.strip()


def spellings(labels: Iterable[Any], classes: Iterable[Any] = ()) -> dict[Any, Any]:
    """The class that each label stands for. A model's `classes` keep their names and their type."""
    classes, counts = list(classes), Counter(labels)
    by_key = {class_key(name): name for name in reversed(classes)}
    as_typed = {str(name): name for name in classes}
    numbered = bool(classes) and not isinstance(classes[0], str | bytes)
    chosen, new = {}, defaultdict(list)
    for label in counts:
        number = _number(label) if numbered else None
        if str(label) in as_typed:
            chosen[label] = as_typed[str(label)]
        elif number is not None:
            chosen[label] = next((name for name in classes if name == number), number)
        elif (key := class_key(label)) in by_key:
            chosen[label] = by_key[key]
        else:
            new[key].append(label)
    for alike in new.values():
        best = min(alike, key=lambda label: (label not in VEHICLES, -counts[label], _rank(label)))
        chosen |= dict.fromkeys(alike, str(best) if classes and not numbered else best)
    return chosen


def merges(chosen: dict[Any, Any]) -> list[str]:
    """A sentence for each class that was spelt in another way too."""
    others = defaultdict(list)
    for label, name in chosen.items():
        if isinstance(label, str) and isinstance(name, str) and label != name:
            # Two Unicode forms look the same unless one is spelt out.
            same = unicodedata.normalize("NFC", label) == unicodedata.normalize("NFC", name)
            others[name].append(ascii(label) if same else repr(label))
    return [
        f"Labels spelt {' or '.join(sorted(spelt))} count as the class {name!r}."
        for name, spelt in sorted(others.items())
    ]


def require_one_type(labels: Iterable[Any], classes: Iterable[Any]) -> None:
    """Refuse to add a name to classes that are numbers, since those would have to be renamed."""
    if not isinstance(first := next(iter(classes), ""), str) and (
        name := next((label for label in labels if isinstance(label, str)), None)
    ):
        raise ChipError(
            f"the model's classes are numbers, such as {first}, so {name!r} cannot join them: "
            "give those chips a number as their label"
        )


def _number(label: Any) -> int | float | None:
    with suppress(ValueError, TypeError, OverflowError):
        if "_" not in str(label):  # Python alone reads 1_0 as ten.
            return int(label) if str(label).isdigit() else _whole(float(label))
    return None


def _whole(number: float) -> int | float:
    return int(number) if number == int(number) else number


def _rank(label: Any) -> tuple[bool, str]:
    return not unicodedata.is_normalized("NFC", str(label)), str(label)
