"""From the paths that a user gives to one list of scenes."""

import os
from collections.abc import Sequence

from pyklr.chips import ChipList, find_chips
from pyklr.chips.find import Location
from pyklr.chips.spacing import Spacing
from pyklr.chips.stacks import split_stack

OVERLAY_ENDING, OVERLAY_MARK = "-found.png", "pyklr detect"  # of its name, and in its header


def find_scenes(
    data: Location | Sequence[Location], spacing: float | Spacing | None = None
) -> ChipList:
    """The scenes in files, folders, zip archives and manifests, found as chips are.

    An array's file is one scene, whatever its shape. Overlays that pyklr drew are passed over.
    """
    scenes = find_chips(data, labels=False, spacing=spacing)
    named = {
        os.fsdecode(each) for each in ([data] if isinstance(data, str | os.PathLike) else data)
    }
    scenes.paths = [(split_stack(path) or (path,))[0] for path in scenes.paths]
    first_rows: dict[str, int] = {}
    for row, path in enumerate(scenes.paths):
        if path.endswith(OVERLAY_ENDING) and path not in named:
            scenes.skipped["overlays"] += 1
        else:
            first_rows.setdefault(path, row)
    kept = scenes.take([*first_rows.values()])
    del scenes.skipped["repeated chips"]  # A manifest names a scene once for each target.
    kept.skipped, kept.other_inputs = scenes.skipped, scenes.other_inputs
    return kept
