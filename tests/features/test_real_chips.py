"""Floors on real MSTAR chips, through an exact model, which has the features alone."""

from functools import cache

import numpy as np
import pytest

from pyklr import ChipFeatures, Recognizer, read_chip
from pyklr.reproduce.protocols import load_split

MARGIN = 5  # pixels around the crop, so that a moved chip holds real clutter


@pytest.fixture(scope="module")
def trained(real_data):
    @cache
    def fit(protocol):
        window = Recognizer().window + 2 * MARGIN
        train, test = load_split(protocol, real_data / "mstar/jpeg.csv", window)
        return Recognizer(exact=True).fit(train.crops, train.labels), test

    return fit


def accuracy(model, chips, labels):
    return np.mean(model.recognize(chips).label == labels)


@pytest.mark.parametrize(
    ("protocol", "floor"),
    [("soc", 0.995), ("ten-class", 0.98), ("three-class", 0.98), ("eoc-depression", 0.965)],
)
def test_accuracy(trained, protocol, floor):
    model, test = trained(protocol)
    assert accuracy(model, test.crops, test.labels) >= floor


def test_accuracy_off_centre(trained):
    model, test = trained("soc")
    moves = np.random.default_rng(0).integers(-MARGIN, MARGIN + 1, (len(test.crops), 2))
    moved = [np.roll(chip, move, (0, 1)) for chip, move in zip(test.crops, moves, strict=True)]
    assert accuracy(model, moved, test.labels) >= 0.994


@pytest.mark.parametrize("protocol", ["soc", "three-class"])
def test_chips_without_a_vehicle_are_refused(trained, real_data, protocol):
    model, _ = trained(protocol)
    random = np.random.default_rng(0)
    speckle = random.rayleigh(size=(100, 88, 88))
    points = np.zeros_like(speckle)
    points[np.arange(100), *random.integers(0, 88, (2, 100))] = 100
    flat = [np.zeros((88, 88)), np.ones((88, 88))]
    assert not model.recognize([*speckle, *points, *(speckle + points), *flat]).accepted.any()

    clutter = [read_chip(path).image for path in (real_data / "mstar/clutter").glob("*.png")]
    assert len(clutter) == 200
    assert model.recognize(clutter).accepted.mean() <= 0.01


def test_a_raw_chip_and_its_jpeg_have_nearly_the_same_features(real_data):
    raw = sorted((real_data / "mstar/raw").rglob("17_DEG/*/SN_*/HB*"))
    jpegs = {path.stem: path for path in (real_data / "mstar/jpeg").rglob("17_DEG/*/SN_*/HB*")}
    assert len(raw) > 200
    raw_rows, jpeg_rows = (
        ChipFeatures().transform([read_chip(path).image for path in paths])
        for paths in (raw, [jpegs[path.name] for path in raw])
    )
    similarity = raw_rows @ jpeg_rows.T
    assert np.median(similarity.diagonal()) > 0.99
    assert (similarity.argmax(axis=1) == np.arange(len(raw))).all()
