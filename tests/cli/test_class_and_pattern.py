"""`--class` and `--label-pattern`, through every command that takes them."""

import json
import shutil

import numpy as np
import pytest

from pyklr import read_chip
from tests.cli.test_labels import FIT, as_arrays, classes

PATTERN = "--label-pattern", "^([^_]+)_"


@pytest.fixture
def flat(here):
    """The test chips in one folder, with their labels only in their names."""
    (here / "flat").mkdir()
    for path in here.glob("test/*/*"):
        np.save(f"flat/{path.parent.name}_{path.stem}.npy", read_chip(path).image)


def test_every_command_selects_classes(pyklr, here):
    chosen = "--class", "sim-1,SIM3"
    assert "Skipped 10 chips outside the selection" in pyklr(*FIT, "test", *chosen).err
    assert classes() == {"SIM1": 10, "SIM3": 10}
    summary = json.loads(pyklr("evaluate", "model.klr", "test", *chosen, "--json").out)
    assert list(summary["confusion"]) == ["SIM1", "SIM3"]
    assert "20 chips of 2 classes" in pyklr("info", "test", "--class=SIM1", "--class=SIM2").out
    rows = pyklr("score", "model.klr", "test", *chosen).rows
    assert [row["path"][5:9] for row in rows] == ["SIM1"] * 10 + ["SIM3"] * 10


@pytest.mark.parametrize(
    "command", [FIT, ("evaluate", "model.klr"), ("score", "model.klr"), ("info",)]
)
def test_mistakes_are_named(pyklr, here, command):
    assert pyklr(*command, "test", "--class", "SIM1,SIM9").refused(1, "'SIM9'", "SIM1, SIM2, SIM3")
    for pattern in ((), PATTERN):
        assert pyklr(*command, "tset", "--class=SIM1", *pattern).refused(1, "tset: does not exist")
    assert pyklr(*command, "test", "--class", "SIM1,").refused(2, "--class")
    assert pyklr(*command, "test", "--label-pattern", "(").refused(2, "--label-pattern", "missing")


def test_one_class_folder_may_be_fitted_by_name(pyklr, here):
    as_arrays("set/tank", "test/SIM1")
    as_arrays("set/truck", "test/SIM2")
    assert pyklr(*FIT, "set", "--class", "tank").status == 0
    assert classes() == {"tank": 10}


def test_every_command_takes_labels_from_names(pyklr, flat):
    assert pyklr(*FIT, "flat").refused(1, "the only label", "--label-pattern")
    assert pyklr(*FIT, "flat", *PATTERN).status == 0
    assert classes() == {"SIM1": 10, "SIM2": 10, "SIM3": 10}
    by_name = pyklr("evaluate", "model.klr", "flat", *PATTERN).out
    assert pyklr("evaluate", "model.klr", "test").out.startswith(by_name + "\nDepression")
    assert "30 chips of 3 classes" in pyklr("info", "flat", *PATTERN).out
    rows = pyklr("score", "model.klr", "flat", *PATTERN, "--class", "sim2").rows
    assert [row["path"][5:9] for row in rows] == ["SIM2"] * 10


def test_a_name_that_does_not_match_is_that_chips_error(pyklr, flat):
    shutil.copy("test/SIM1/chip000.000", "flat/odd.000")
    fault = "flat/odd.000: has no label: the label pattern does not match"
    run = pyklr(*FIT, "flat", *PATTERN)
    assert (run.refused(1, "1 of 31 chips"), fault in run.err) == (True, True)
    run = pyklr("evaluate", "model.klr", "flat", *PATTERN, "--json")
    assert (run.status, json.loads(run.out)["n_known"], fault in run.err) == (1, 30, True)


def test_the_pattern_labels_the_chips_that_set_the_threshold(pyklr, flat):
    update = "fit", "--update", "model.klr", "-o", "new.klr", *PATTERN
    assert pyklr(*update, "--unknown", "flat").refused(1, "is labelled SIM1")
    assert pyklr(*update, "--calibrate", "flat").status == 0
    assert pyklr(*update, "--calibrate", "test").status == 0


def test_options_that_would_have_no_effect(pyklr, here):
    assert pyklr("score", "model.klr", "test", *PATTERN).refused(2, "without --class")
    assert pyklr("info", "model.klr", *PATTERN).refused(2, "--label-pattern has no effect")
    assert pyklr("info", "--class", "SIM1").refused(2, "--class has no effect")
