"""What the benchmarks run on: MSTAR if PYKLR_DATA names it, and simulated chips if not."""

import os
import shutil
import zipfile
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pyklr import ChipFeatures
from pyklr.chips.phoenix import write_phoenix
from pyklr.chips.simulate import simulate_chips
from pyklr.reproduce.protocols import load_split

_NAMED = os.environ.get("PYKLR_DATA")
DATA = Path(_NAMED).resolve() if _NAMED and os.path.isdir(_NAMED) else None
SOURCE = "MSTAR" if DATA else "simulated"


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    tests: np.ndarray
    truth: np.ndarray
    gamma: float


@cache
def chips():
    """`ten-class` as 128×128 float32 chips: training chips and labels, then the test set."""
    if DATA:
        train, test = load_split("ten-class", DATA / "mstar/jpeg", 128)
        return np.float32(train.crops), train.labels, np.float32(test.crops), test.labels
    sets = simulate_chips(275, 10, seed=0), simulate_chips(320, 10, seed=1, depression=15)
    return [np.array([getattr(c, name) for c in cs]) for cs in sets for name in ("image", "label")]


def ten_class():
    train, labels, test, truth = chips()
    X, tests = (np.float64(ChipFeatures("paper").transform(each)) for each in (train, test))
    return Problem(X, labels, tests, truth, 5.0)


def shifted_copies(n):
    """The paper's features of n copies of the training chips, each moved by up to 5 pixels."""
    train, labels, test, truth = chips()
    rng = np.random.default_rng(n)

    def moved(source, rows):
        windows = np.lib.stride_tricks.sliding_window_view(source, (80, 80), axis=(1, 2))
        parts = np.array_split(rows, len(rows) // 2000 + 1)
        crops = (windows[part, *rng.integers(19, 30, (2, len(part)))] for part in parts)
        return np.vstack([ChipFeatures("paper").transform(each) for each in crops])

    rows, test_rows = rng.integers(len(train), size=n), np.tile(np.arange(len(test)), 3)
    numbers, truth = (np.searchsorted(np.unique(labels), each) for each in (labels, truth))
    return Problem(moved(train, rows), numbers[rows], moved(test, test_rows), truth[test_rows], 5.0)


def clusters(n, n_features, n_classes, n_tests):
    """Synthetic features: each class is three Gaussian clusters, which overlap a little."""
    rng = np.random.default_rng([n, n_features, n_classes])
    centres = rng.normal(size=(n_classes, 3, n_features)) * 2.2 * n_features**-0.25

    def draw(count):
        y = rng.permutation(np.arange(count) % n_classes)
        return centres[y, rng.integers(3, size=count)] + rng.normal(size=(count, n_features)), y

    X, y = draw(n)
    return Problem(X, y, *draw(n_tests), 1 / (n_features * X.var()))


def raw_files(folder, count, damaged_every=0):
    """`count` Phoenix files, as hard links to a few hundred, so that all fit in the page cache."""
    (folder / "sources").mkdir()
    if DATA:
        for i, path in enumerate(sorted(DATA.glob("mstar/raw/*/TARGETS/*/*/*/*/*"))):
            shutil.copyfile(path, folder / f"sources/{i}")
    else:
        for i, chip in enumerate(simulate_chips(35, 10, seed=2)):
            write_phoenix(folder / f"sources/{i}", chip)
    sources = sorted((folder / "sources").iterdir())
    (folder / "damaged").write_bytes(sources[0].read_bytes()[:30_000])

    def source(i):
        is_damaged = damaged_every and i % damaged_every == 7
        return folder / "damaged" if is_damaged else sources[i % len(sources)]

    return _linked(folder / "chips", map(source, range(count)), "000")


def in_8_bits(pixels):
    return np.uint8(pixels * (255 / pixels.max()))


def as_picture(image):
    return Image.fromarray(in_8_bits(image))


def pictures(folder, count, ending):
    """`count` pictures, as hard links to about a thousand of MSTAR's JPEG files, or to copies."""
    if DATA:
        sources = sorted(DATA.glob("mstar/jpeg/**/*.jpeg"))[::8]
    else:
        sources = [folder / f"simulated{i}.jpeg" for i in range(350)]
        for path, chip in zip(sources, chips()[2], strict=False):
            as_picture(chip).save(path)
    copies = [folder / f"{i}.{ending}" for i in range(len(sources))]
    for source, copy in zip(sources, copies, strict=True):
        shutil.copyfile(source, copy) if ending == "jpg" else Image.open(source).save(copy)
    return _linked(folder / "chips", islice(cycle(copies), count), ending)


def zipped(folder):
    with zipfile.ZipFile(
        path := folder.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for file in sorted(folder.glob("*/*")):
            archive.write(file, file.relative_to(folder))
    return path


def _linked(folder, sources, ending):
    for i, source in enumerate(sources):
        if i % 1000 == 0:
            (subfolder := folder / f"{i // 1000:03}").mkdir(parents=True)
        os.link(source, subfolder / f"HB{i:06}.{ending}")
    return folder


def moved_chips(folder, count):
    """`count` 8-bit files in a folder a class: training chips, each moved and speckled."""
    (train, labels), rng = chips()[:2], np.random.default_rng(count)
    for label in np.unique(labels):
        (folder / "chips" / label).mkdir(parents=True)
    for i, row in enumerate(rng.integers(len(train), size=count)):
        top, left = rng.integers(15, 26, 2)
        crop = train[row, top : top + 88, left : left + 88] * rng.uniform(0.7, 1.3, (88, 88))
        as_picture(crop).save(folder / "chips" / labels[row] / f"{i}.png", compress_level=0)
    return folder / "chips"
