"""A chip, and what is known about it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyklr.chips.spacing import SPACING_AS_TEXT, Spacing, parse_spacing
from pyklr.errors import ChipError


@dataclass(frozen=True, eq=False)
class Chip:
    """One chip, with what is known about it.

    Attributes
    ----------
    image : (rows, columns) or (bands, rows, columns) float32 array
        Magnitudes, with the shadow upward.
    label, serial : str or None
        The target's class, and the serial number of the vehicle.
    azimuth, depression : float or None
        The target's heading, and the radar's angle below the horizon, in degrees.
    scene : int or None
        MSTAR's number for the arrangement of the vehicles.
    spacing : tuple or None
        The metres between rows and between columns, as the file states them.
    presumed_spacing : tuple or None
        That of MSTAR or SAMPLE, for their pictures. A model that is trained on them records it.
    group : str or None
        Chips with the same group belong together, as copies of one picture do.

    Examples
    --------
    >>> chip = Chip(np.ones((64, 64), np.float32), label="tug", spacing=(10, 10))
    >>> chip.label, chip.azimuth
    ('tug', None)
    """

    image: np.ndarray
    label: str | None = None
    serial: str | None = None
    azimuth: float | None = None
    depression: float | None = None
    scene: int | None = None
    spacing: Spacing | None = None
    presumed_spacing: Spacing | None = None
    group: str | None = None


class Facts(NamedTuple):
    """What one source (a manifest, a header or the folders) says about a chip."""

    label: str | None = None
    serial: str | None = None
    azimuth: float | None = None
    depression: float | None = None
    scene: int | None = None
    spacing: Spacing | None = None
    presumed_spacing: Spacing | None = None
    group: str | None = None

    def over(self, other: "Facts") -> "Facts":
        """These facts, with the gaps filled from `other`."""
        if self is UNKNOWN:
            return other
        return Facts._make([b if a is None else a for a, b in zip(self, other, strict=True)])


UNKNOWN = Facts()
# What a table may give.
COLUMNS = ("label", "serial", "azimuth", "depression", "scene", "group", "spacing")
NO_LABEL = ""  # A source's way to say that the folder's name is not this chip's class.
ARTICULATED = 0  # A header's way to say "not scene 1": it does not tell scene 2 from scene 3.

_NOT_A_NUMBER = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}


def parse_number(text: str, what: str) -> float | None:
    """A number as people write angles, such as `17`, `17,5` or `17 deg`; None for a blank."""
    plain = text.strip().lower()
    if plain in _NOT_A_NUMBER:
        return None
    for unit in ("degrees", "deg", "°"):
        plain = plain.removesuffix(unit)
    try:
        number = float(plain.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ChipError(f"the {what} {text!r} is not a number")
    return number


def _visible(text: str) -> str:
    """Pasted text brings characters that nobody sees, and that would split a class in two."""
    return text.replace("\xa0", " ").strip(" \0\u200b\ufeff")


def parse_facts(
    label: str, serial: str, azimuth: str, depression: str, scene: str, group: str, spacing: str
) -> Facts:
    """Facts from the cells of a table. Labels, serials and groups stay as typed."""
    number = parse_number(scene.lower().removeprefix("scene"), "scene")
    if number is not None and not number.is_integer():
        raise ChipError(f"the scene {scene!r} is not a whole number")
    return Facts(
        _visible(label) or None,
        _visible(serial) or None,
        parse_number(azimuth, "azimuth"),
        parse_number(depression, "depression"),
        None if number is None else int(number),
        _spacing(_visible(spacing)),
        group=_visible(group) or None,
    )


def _spacing(text: str) -> Spacing | None:
    try:
        return None if text.lower() in _NOT_A_NUMBER else parse_spacing(text)
    except ValueError:
        raise ChipError(f"the spacing {text!r} is not {SPACING_AS_TEXT}") from None
