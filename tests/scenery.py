"""Simulated scenes, their models and their files, which several test modules share."""

from functools import cache

import numpy as np
import pytest

from pyklr import Detector, Recognizer
from pyklr.chips.simulate import simulate_chips
from pyklr.detection import measures
from pyklr.scenes.simulate import simulate_scene


@cache
def vehicle_model():
    return Recognizer().fit(simulate_chips(24, 3))


@cache
def field(seed=1):
    """Six vehicles among trees."""
    return simulate_scene(simulate_chips(2, 3, seed=seed), (480, 640), seed)


def sea(seed, shape=(300, 400), count=4):
    """Ships at any heading, with their boxes and labels, and round buoys that are no targets."""
    random = np.random.default_rng(seed)
    level, (rows, columns), boxes, labels = np.ones(shape), np.indices(shape), [], []
    places = 100 * np.argwhere(np.ones(np.floor_divide(shape, 100))) + 50
    for number, place in enumerate(random.permutation(places)[: 2 * count]):
        down, across = rows - place[0] - random.integers(-15, 15), columns - place[1]
        if number >= count:
            level[np.hypot(down, across) < random.uniform(2, 9)] = random.uniform(4, 9)
            continue
        label, length = [("tug", 22), ("tanker", 54)][number % 2]
        cos, sin = np.cos(angle := random.uniform(0, np.pi)), np.sin(angle)
        hull = np.abs(cos * down + sin * across) < length / 2 * random.uniform(0.9, 1.1)
        hull &= np.abs(cos * across - sin * down) < 3.5
        level[hull] = random.uniform(5, 9)
        ys, xs = np.nonzero(hull)
        boxes.append([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])
        labels.append(label)
    image = np.float32(10 * level * random.rayleigh(size=shape))
    return image, np.reshape(boxes, (-1, 4)).astype(float), labels


@cache
def ship_detector():
    """Of two classes, at 10 m."""
    return Detector().fit(*zip(*map(sea, range(8)), strict=True), spacing=10)


def named(found, boxes, fit=measures.by_centre):
    """The label that each box was accepted with, or None, and the number of false alarms."""
    found = found[found.accepted]
    taken = measures.match(found.box, boxes, fit)
    labels = dict(zip(taken.tolist(), found.label.tolist(), strict=True))
    return [labels.get(number) for number in range(len(boxes))], int(np.sum(taken < 0))


def assert_same(found, expected):
    for name, column in vars(expected).items():
        np.testing.assert_array_equal(getattr(found, name), column, name)


def write_geotiff(path, image, step=0.2, turn=0, **settings):
    rasterio = pytest.importorskip("rasterio")
    bands, affine = image.reshape(-1, *image.shape[-2:]), rasterio.Affine
    cos, sin = step * np.cos(np.radians(turn)), step * np.sin(np.radians(turn))
    where = affine(cos, sin, 350_000, sin, -cos, 3_880_000)
    layout = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    settings = {
        "driver": "GTiff",
        "crs": "EPSG:32613",
        "transform": where,
        "dtype": image.dtype,
    } | settings
    with rasterio.open(path, "w", **layout, **settings) as file:
        file.write(bands)
    return path
