"""What a chip's folders say: a folder for each class, or the layout of the MSTAR discs.

    17_DEG/BMP2/SN_9563/      17_DEG/COL2/SCENE1/BTR_60/      SLICY/30_DEG/

Only an unbroken run of such names around the class folder counts, so whatever lies above a data
set has no say, and it does not matter at which level the user points.
"""

import os
import re
from pathlib import PurePath
from typing import NamedTuple

from pyklr.chips.chip import Facts
from pyklr.chips.mstar import T72_VARIANTS, VEHICLES
from pyklr.chips.names import printable
from pyklr.chips.spacing import MSTAR_SPACING

_LEVEL = re.compile(
    r"(?P<depression>\d{1,2})[_ -]?DEG|SN_(?P<serial>.+)|SCENE_?(?P<scene>\d)|COL(?P<collection>\d)"
)


class Place(NamedTuple):
    facts: Facts
    named_scene: int | None  # From a SCENE folder. Headers have no better word on it.
    on_disc: bool  # The label is a vehicle of the discs, not merely a folder's name.


def place_of(folder: str) -> Place:
    """What an absolute path says. Behind a link, the real folders fill the gaps."""
    named, real = os.path.abspath(folder), os.path.realpath(folder)
    place = _parse(named)
    if real == named or not (behind := _parse(real)).on_disc:
        return place
    if not place.on_disc and os.path.basename(named) == os.path.basename(real):
        return behind
    facts = place.facts.over(behind.facts)
    return Place(facts, place.named_scene or behind.named_scene, place.on_disc)


def _parse(folder: str) -> Place:
    parts = [re.sub(r"(?i)\.zip$", "", part) for part in PurePath(printable(folder)).parts[1:]]
    above = parts.copy()
    levels = _pop_levels(above)
    if levels.keys() & {"scene", "collection"} and not (above and _plain(above[-1]) in VEHICLES):
        above, levels = parts, {}  # The user's own classes, such as scene1/ and scene2/.
    name = above.pop() if above else ""
    levels = _pop_levels(above) | levels

    label, serial = name or None, levels.get("serial")
    if name.upper() in T72_VARIANTS and {"scene", "collection"} <= levels.keys():
        label, serial, on_disc = "T72", serial or name.upper(), True
    elif on_disc := bool(levels) and _plain(name) in VEHICLES:
        vehicle = VEHICLES[_plain(name)]
        label, serial = vehicle.label, serial or vehicle.serial
    depression = float(levels["depression"]) if "depression" in levels else None
    scene = int(levels["scene"]) if "scene" in levels and (on_disc or len(levels) > 1) else None
    # The three-target disc has one scene, and so no SCENE folders.
    facts = Facts(label, serial, None, depression, scene or (1 if on_disc else None))
    facts = facts._replace(presumed_spacing=MSTAR_SPACING if on_disc else None)
    return Place(facts, scene, on_disc)


def _pop_levels(parts: list[str]) -> dict[str, str]:
    """Take the discs' own kinds of folder off the end of a path."""
    levels: dict[str, str] = {}
    while parts and (match := _LEVEL.fullmatch(parts[-1].upper())):
        kind = str(match.lastgroup)
        levels.setdefault(kind, match[kind])
        parts.pop()
    return levels


def _plain(name: str) -> str:
    return re.sub(r"[_ -]", "", name).upper()
