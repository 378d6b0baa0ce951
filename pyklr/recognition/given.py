"""Chips as a caller gives them, with what they say of themselves."""

from dataclasses import replace
from operator import length_hint
from typing import Any

from pyklr.chips.chip import Chip
from pyklr.chips.convention import Convention
from pyklr.chips.crop import Spaced, listed
from pyklr.chips.spacing import Spacing, as_spacing, spacing_of_each, training_spacing


def with_spacing(chips: Any, spacing: Any) -> tuple[Any, Spacing | None]:
    """The chips, and the one spacing that is stated for all. One for each goes with its chip."""
    chips = listed(chips)
    if spacing is None or (each := spacing_of_each(spacing, length_hint(chips))) is None:
        return chips, as_spacing(spacing)
    return [
        replace(chip, spacing=chip.spacing or own) if isinstance(chip, Chip) else Spaced(chip, own)
        for chip, own in zip(chips, each, strict=True)
    ], None


def recorded_spacing(chips: Any, convention: Convention) -> Spacing | None:
    """The spacing that a model records of chips which state their own."""
    described = [c for c in chips if isinstance(c, Chip | Spaced)] if type(chips) is list else []
    return training_spacing(
        [c.spacing if isinstance(c, Chip) else convention.turned(c.spacing) for c in described],
        [getattr(chip, "presumed_spacing", None) for chip in described],
    )


def facts_of(chips: Any, labels: Any, azimuths: Any = None, groups: Any = None) -> list[Any]:
    """Labels, azimuths and groups. Any that is not given comes from the chips."""
    given = {"label": labels, "azimuth": azimuths, "group": groups}
    return [
        [getattr(chip, name, None) for chip in chips] if values is None else values
        for name, values in given.items()
    ]
