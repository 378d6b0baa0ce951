"""The airliners of SAR-ACD, whose chips are tight boxes and come in near copies."""

from os.path import basename
from typing import NamedTuple

import numpy as np

from pyklr.chips import Batch, ChipList, Convention, crop_chips
from pyklr.chips.batch import read_uncropped
from pyklr.chips.spelling import class_key
from pyklr.errors import ChipError
from pyklr.features.choice import choose_recipe
from pyklr.recognition.copies import families_of

CLASSES = ("A220", "A320321", "A330", "ARJ21", "Boeing737", "Boeing787")
FOLDS = 5
_BY_KEY = {class_key(name): name for name in CLASSES}


class Airliners(NamedTuple):
    """Whole chips in an array of objects. Copies of one picture share a group."""

    chips: np.ndarray
    labels: np.ndarray
    groups: np.ndarray


class Aircraft:
    """Those of the chips that are airliners, in an order that does not depend on a manifest's."""

    def __init__(self, chips: ChipList, facts: Batch) -> None:
        named = [_BY_KEY.get(class_key((label or "").replace("/", ""))) for label in facts.labels]
        rows = [row for row, name in enumerate(named) if name and not facts.errors[row]]
        rows.sort(key=lambda row: (named[row], basename(facts.names[row])))
        self._chips, self._labels = chips.take(rows), np.array([named[row] for row in rows])
        self._groups = [facts.groups[row] for row in rows]

    def faults(self) -> list[str]:
        lacking = [name for name in CLASSES if np.count_nonzero(self._labels == name) < FOLDS]
        return [f"the data lacks SAR-ACD's {', '.join(lacking)}"] if lacking else []

    def read(self, n_jobs: int) -> Airliners:
        """Unless every chip has a group, the copies are found by their pixels."""
        images = [*read_uncropped(self._chips, Convention(), None)]
        for name, image in zip(self._chips.names, images, strict=True):
            if image is None:
                raise ChipError(f"{name}: the chip cannot be read: pyklr info gives the cause")
        groups = np.array(self._groups)
        if None in self._groups:
            recipe = choose_recipe("general", images, self._labels.tolist(), None).recipe
            crops = crop_chips(images, recipe.window, bands=recipe.bands)
            groups = families_of(recipe, crops, self._labels, n_jobs)
        return Airliners(np.fromiter(images, object), self._labels, groups)
