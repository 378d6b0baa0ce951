"""The evaluation protocols: which chips each one trains and tests on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyklr.chips import find_chips
from pyklr.reproduce.damage import Damage
from pyklr.reproduce.dataset import Chips, Dataset, Series

PAPER_METHODS = ("sr", "svm", "ksvm", "ksr", "ksrp", "ksrdr")
IMAGE_METHODS = ("tm", "pca", "lda", "dct", "ft")
COMPARISON_METHODS = ("c45", "cart", "bayes", "knn", "svm", "ksvm", "adaboost")
METHODS = tuple(dict.fromkeys(("klr", *PAPER_METHODS, *IMAGE_METHODS, *COMPARISON_METHODS)))


@dataclass(frozen=True)
class Protocol:
    """An experiment. The fields after `test` say how it departs from one fit and one test."""

    name: str
    summary: str
    train: tuple[Series, ...]
    test: tuple[Series, ...]
    baselines: tuple[str, ...] = ()  # Those that its study compared KLR with.
    sweep: bool = False  # Try KLR with each λ of the paper's Fig. 2.
    confusers: tuple[Series, ...] = ()  # Vehicles to refuse.
    variants: tuple[Series, ...] = ()  # More vehicles to keep, if the data has them.
    thresholds: bool = False  # Measure what the default threshold keeps and refuses.
    beyond_label: bool = False  # Check the default's probabilities, estimate and azimuths.
    shift: int = 0  # Move each test chip by up to this many pixels on each axis.
    damages: tuple[Damage, ...] = ()  # Test the one fit again with each done to the test chips.
    per_class: int = 0  # Train on random draws of this many chips a class.
    leave_out: bool = False  # Train without each class in turn, which is then to be refused.
    resplit: bool = False  # Pool the chips, align them by azimuth and split them at random.
    aircraft: bool = False  # Use SAR-ACD in place of MSTAR, in folds that keep its copies together.

    @property
    def needs(self) -> tuple[Series, ...]:
        """The chips without which it gives no figure."""
        return self.train + self.test + self.confusers

    @property
    def trains_on_all(self) -> bool:
        """Whether it has one split, which trains on every chip of `train`."""
        return not (self.per_class or self.leave_out or self.resplit or self.aircraft)

    @property
    def n_train(self) -> int:
        """The most chips that a method is trained on."""
        classes = {series.label for series in self.train}
        return self.per_class * len(classes) or sum(series.size for series in self.train)


# Chips of scene 1 on the public discs, by vehicle and depression.
_CENSUS: dict[str, dict[int | tuple[int, int], int]] = {
    "2S1": {15: 274, 17: 299, 30: 288},
    "BMP2 9563": {15: 195, 17: 233},
    "BMP2 9566": {15: 196, 17: 232},
    "BMP2 C21": {15: 196, 17: 233},
    "BRDM2": {15: 274, 17: 298, 30: 287},
    "BTR60": {15: 195, 17: 256},
    "BTR70": {15: 196, 17: 233},
    "D7": {15: 274, 17: 299},
    "T62": {15: 273, 17: 299},
    "T72 132": {15: 196, 17: 232},
    "T72 812": {15: 195, 17: 231},
    "T72 S7": {15: 191, 17: 228},
    "T72 A04": {(15, 17): 573},
    "T72 A05": {(15, 17): 573},
    "T72 A07": {(15, 17): 573},
    "T72 A10": {(15, 17): 567},
    "T72 A32": {(15, 17): 572},
    "T72 A62": {(15, 17): 573},
    "T72 A63": {(15, 17): 573},
    "T72 A64": {15: 274, 17: 299, 30: 288},
    "ZIL131": {15: 274, 17: 299},
    "ZSU234": {15: 274, 17: 299, 30: 288},
}


def _at(vehicles: Sequence[str], *depressions: int) -> tuple[Series, ...]:
    found = []
    for vehicle in sorted(vehicles):
        label, _, serial = vehicle.partition(" ")
        for key, size in _CENSUS[vehicle].items():
            angles = key if isinstance(key, tuple) else (key,)
            if set(angles) <= set(depressions):
                found.append(Series(label, serial or None, angles, size))
    return tuple(found)


_THREE = ("BMP2 9563", "BTR70", "T72 132")
_FIVE = (*_THREE, "BTR60", "T62")
_TEN = (*_FIVE, "2S1", "BRDM2", "D7", "ZIL131", "ZSU234")
_VARIANTS = ("BMP2 9566", "BMP2 C21", "T72 812", "T72 S7")
_STEEP = ("2S1", "BRDM2", "T72 A64", "ZSU234")
_CONFIGURATIONS = ("T72 S7", "T72 A32", "T72 A62", "T72 A63", "T72 A64")
_VERSIONS = ("BMP2 9566", "BMP2 C21", "T72 812", "T72 A04", "T72 A05", "T72 A07", "T72 A10")
_DAMAGES = (
    Damage("replaced", 0.05),
    Damage("replaced", 0.15),
    Damage("noise", 0),
    Damage("noise", -5),
    Damage("hidden", 0.2),
    Damage("hidden", 0.4),
    Damage("ground", 0.5),
    Damage("ground", 2),
    Damage("blur", 1),
    Damage("blur", 2),
    Damage("speckle", 1),
)

_SOC = Protocol(
    "soc", "Ten vehicles, trained at 17° and tested at 15°.", _at(_TEN, 17), _at(_TEN, 15)
)
_ALL = (
    Protocol(
        "three-class",
        "BMP2, BTR70 and T72, trained on one vehicle each at 17° and tested on seven at 15° "
        "(the paper's Tables 2 to 4).",
        _at(_THREE, 17),
        _at(_THREE + _VARIANTS, 15),
        baselines=PAPER_METHODS + IMAGE_METHODS,
    ),
    Protocol(
        "five-class",
        "The chips of three-class with BTR60 and T62, for each λ (the paper's Table 1 and Fig. 2).",
        _at(_FIVE, 17),
        _at(_FIVE + _VARIANTS, 15),
        sweep=True,
    ),
    Protocol(
        "rejection",
        "Trained as three-class, to keep the same three vehicles at 15° and refuse a D7 bulldozer "
        "and clutter (the paper's Table 5 and Figs. 7 and 8).",
        _at(_THREE, 17),
        _at(_THREE, 15),
        baselines=("ksr", "ksrp", "ksrdr"),
        confusers=_at(["D7"], 15),
        variants=_at(_VARIANTS, 15),
        thresholds=True,
    ),
    Protocol(
        "ten-class",
        "Ten vehicles, trained at 17° and tested at 15° with four serial variants "
        "(the paper's Tables 6 and 7).",
        _at(_TEN, 17),
        _at(_TEN + _VARIANTS, 15),
        baselines=PAPER_METHODS,
        thresholds=True,
    ),
    replace(_SOC, beyond_label=True),
    replace(
        _SOC,
        name="soc-shifted",
        summary="As soc, with each test chip moved at random by up to 5 pixels on each axis.",
        shift=5,
    ),
    replace(
        _SOC,
        name="soc-steep",
        summary="Trained as soc, and tested on 2S1, BRDM2 and ZSU234 at 30°.",
        test=_at(["2S1", "BRDM2", "ZSU234"], 30),
    ),
    replace(
        _SOC,
        name="soc-damaged",
        summary="As soc, and then with each kind of simulated damage done to the test chips.",
        damages=_DAMAGES,
    ),
    replace(
        _SOC,
        name="soc-left-out",
        summary="As soc, trained without each class in turn, whose test chips are to be refused.",
        leave_out=True,
        thresholds=True,
    ),
    *(
        replace(
            _SOC,
            name=f"soc-{count}",
            summary=f"As soc, trained on random draws of {count} chips a class.",
            per_class=count,
            beyond_label=True,
        )
        for count in (5, 10, 30)
    ),
    Protocol(
        "eoc-depression",
        "2S1, BRDM2, T72 A64 and ZSU234, trained at 17° and tested at 30°.",
        _at(_STEEP, 17),
        _at(_STEEP, 30),
        thresholds=True,
    ),
    Protocol(
        "eoc-configuration",
        "BMP2, BRDM2, BTR70 and T72 at 17°, tested on five T72s with other equipment.",
        _at([*_THREE, "BRDM2"], 17),
        _at(_CONFIGURATIONS, 15, 17),
    ),
    Protocol(
        "eoc-version",
        "BMP2, BRDM2, BTR70 and T72 at 17°, tested on seven other versions of BMP2 and T72.",
        _at([*_THREE, "BRDM2"], 17),
        _at(_VERSIONS, 15, 17),
    ),
    Protocol(
        "four-class-cv",
        "The comparison study: BMP2, BTR60, BTR70 and T72 at 15° and 17°, turned to one "
        "orientation and reduced to 20 principal components, in random 6:4 splits.",
        _at([*_THREE, *_VARIANTS, "BTR60"], 15, 17),
        (),
        baselines=COMPARISON_METHODS,
        resplit=True,
    ),
    Protocol(
        "aircraft",
        "Six types of airliner from SAR-ACD, in five folds that keep the copies of each picture "
        "together. The recognizer is not told which chips are copies.",
        (),
        (),
        thresholds=True,
        beyond_label=True,
        aircraft=True,
    ),
)
PROTOCOLS = {protocol.name: protocol for protocol in _ALL}


def load_split(name: str, data: str | os.PathLike[str], window: int) -> tuple[Chips, Chips]:
    """The training and test chips that a protocol starts from, out of a folder or a manifest.

    ChipError says which chips are missing.
    """
    protocol, dataset = PROTOCOLS[name], Dataset(find_chips([data]))
    return dataset.read(protocol.train, window), dataset.read(protocol.test, window)
