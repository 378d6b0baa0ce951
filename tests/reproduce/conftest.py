import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pyklr.chips.chip import Chip
from pyklr.chips.phoenix import write_phoenix
from pyklr.chips.simulate import simulate_chips
from pyklr.reproduce import protocols, trial
from pyklr.reproduce.dataset import Series

# Simulated stand-ins in the discs' layout: folder, label, serial and which simulated vehicle.
VEHICLES = [
    ("BMP2/SN_9563", "BMP2", "9563", 0),
    ("BTR70/SN_C71", "BTR70", "C71", 1),
    ("T72/SN_132", "T72", "132", 2),
    ("T72/SN_812", "T72", "812", 2),
    ("COL2/SCENE1/D7", "D7", "92V13015", 3),
]
COUNT = 18


@pytest.fixture(scope="session")
def discs(tmp_path_factory):
    """A folder with raw/ and pictures/ copies of the same simulated chips, and clutter/."""
    root = tmp_path_factory.mktemp("discs")
    for depression in (15, 17):
        for place, (folder, label, serial, vehicle) in enumerate(VEHICLES):
            chips = simulate_chips(COUNT, vehicle + 1, seed=10 * depression + place)[-COUNT:]
            for kind in ("raw", "pictures"):
                (root / kind / f"{depression}_DEG" / folder).mkdir(parents=True)
            for number, chip in enumerate(chips):
                pixels = (255 * chip.image / chip.image.max()).astype(np.uint8)
                name = f"{depression}_DEG/{folder}/HB{number:05}.000"
                raw = Chip(pixels, label, serial, chip.azimuth, depression)
                write_phoenix(root / "raw" / name, raw)
                Image.fromarray(pixels).save(root / "pictures" / f"{name}.png")
    (root / "clutter").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(5, 128, 128))):
        Image.fromarray(pixels.astype(np.uint8)).save(root / "clutter" / f"{number}.png")
    return root


@pytest.fixture
def small_protocols(monkeypatch):
    """Cut the protocols down to the vehicles and sizes of `discs`, but for those it cannot fill."""
    present = {(label, serial) for _, label, serial, _ in VEHICLES} | {("BTR70", None)}

    def cut(wanted, also=()):
        kept = [series for series in wanted if series[:2] in {*present, *also}]
        return tuple(Series(*series[:3], COUNT) for series in kept)

    monkeypatch.setattr(trial, "DRAWS", 2)
    monkeypatch.setattr(trial, "RESPLITS", 2)
    for name, protocol in protocols.PROTOCOLS.items():
        if not name.startswith(("eoc", "soc-steep")):
            small = replace(
                protocol,
                train=cut(protocol.train),
                test=cut(protocol.test),
                variants=cut(protocol.variants),
                confusers=cut(protocol.confusers, [("D7", None)]),
                per_class=math.ceil(protocol.per_class / 3),
            )
            monkeypatch.setitem(protocols.PROTOCOLS, name, small)
