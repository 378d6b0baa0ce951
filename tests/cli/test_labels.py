"""Labels as users really give them, through `fit`, `evaluate` and `score`."""

import json
import os
import pty
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from pyklr import Recognizer, read_chip
from pyklr.chips import find_chips

FIT = "fit", "--features", "paper", "-o", "new.klr"


def chips_in(folder):
    return [read_chip(name) for name in find_chips(folder).names]


def as_arrays(folder, source):
    """The chips of a class as files that state no label."""
    os.makedirs(folder, exist_ok=True)
    for number, chip in enumerate(chips_in(source)):
        np.save(f"{folder}/{number}.npy", chip.image)


def classes():
    return Recognizer.load("new.klr").describe()["classes"]


@pytest.mark.parametrize("folder", ["SIM2", "sim_2"])
def test_a_chip_in_the_folder_of_another_class_is_an_error(pyklr, here, folder):
    os.rename("test/SIM2", f"test/{folder}")
    os.rename("test/SIM1/chip000.000", f"test/{folder}/moved.000")
    fault = f"moved.000: the file says that it is 'SIM1', but its folder says '{folder}'"
    run = pyklr(*FIT, "test")
    assert run.refused(1, "1 of 30 chips")
    assert fault in run.err
    run = pyklr("evaluate", "model.klr", f"test/{folder}", "--json")
    assert (run.status, json.loads(run.out)["n_known"], fault in run.err) == (1, 10, True)
    assert pyklr("score", "model.klr", "test").status == 0

    Path("list.csv").write_text(f"path,label\ntest/{folder}/moved.000,SIM2")
    assert pyklr(*FIT, "test", "list.csv").status == 0
    assert classes() == {"SIM1": 9, "SIM2": 11, "SIM3": 10}


def test_a_real_tank_in_the_folder_of_another_vehicle(pyklr, here, real_data):
    os.mkdir("bmp2_tank")
    shutil.copy(next(real_data.glob("mstar/raw/*/*/*/*/T72/*/*")), "bmp2_tank")
    assert "'T72', but its folder says 'bmp2_tank'" in pyklr(*FIT, "test", "bmp2_tank").err


def test_any_other_folder_yields_to_the_header(pyklr, here):
    os.rename("test/SIM1", "test/monday")
    os.rename("test/SIM2", "test/tuesday")
    assert "outrank the folders monday, tuesday" in pyklr(*FIT, "test").err
    assert classes() == {"SIM1": 10, "SIM2": 10, "SIM3": 10}


@pytest.mark.parametrize("heading", ["category", "Categories", "class"])
def test_a_manifests_other_heading_for_labels(pyklr, here, heading):
    Path("list.csv").write_text(f"path,{heading}\ntest/SIM1,tank\ntest/SIM2,truck")
    assert pyklr(*FIT, "list.csv").status == 0
    assert classes() == {"tank": 10, "truck": 10}


@pytest.mark.parametrize(
    ("kept", "other"),
    [("BRDM2", "BRDM_2"), ("Tank", "tank"), ("café", unicodedata.normalize("NFD", "café"))],
)
def test_spellings_are_one_class(pyklr, here, simulated, kept, other):
    as_arrays(f"a/{kept}", simulated / "train/SIM1")
    as_arrays("a/truck", simulated / "train/SIM2")
    as_arrays(f"b/{other}", "test/SIM1")
    merge = f"count as the class '{kept}'"
    assert merge in pyklr(*FIT, "a", "b").err
    assert classes() == {kept: 40, "truck": 30}
    run = pyklr("info", "a", "b")
    assert (merge in run.err, "of 2 classes" in run.out) == (True, True)

    pyklr(*FIT, "a/truck", "b")
    run = pyklr("evaluate", "new.klr", "a", "--json")
    assert (json.loads(run.out)["n_known"], f"class '{other}'" in run.err) == (60, True)
    assert pyklr("fit", f"a/{kept}", "--update", "new.klr", "-o", "new.klr").status == 0
    assert classes() == {other: 40, "truck": 30}


def test_python_merges_spellings_too(here):
    chips = chips_in("test")
    with pytest.warns(UserWarning, match="'sim-1' count as the class 'SIM1'"):
        model = Recognizer("paper").fit(chips, ["sim-1", *(chip.label for chip in chips[1:])])
    with pytest.warns(UserWarning, match="'sim2'"):
        model.partial_fit(chips[10:11], ["sim2"])
    assert model.describe()["classes"] == {"SIM1": 10, "SIM2": 11, "SIM3": 10}


@pytest.mark.parametrize("kind", [int, float, np.uint8])
def test_a_model_whose_classes_are_numbers(pyklr, here, simulated, kind):
    chips = chips_in(simulated / "train")
    Recognizer("paper").fit(chips, np.repeat([0, 1, 2], 30).astype(kind)).save("new.klr")
    as_arrays("set/0", "test/SIM1")
    np.savez("set/more.npz", chips=[chip.image for chip in chips_in("test/SIM2")], labels=[1] * 10)
    Path("list.csv").write_text("path,label\ntest/SIM3,2.0")
    summary = json.loads(pyklr("evaluate", "new.klr", "set", "list.csv", "--json").out)
    assert (summary["n_known"], summary["accuracy"] > 0.8) == (30, True)

    as_arrays("set/10", simulated / "others/SIM4")
    update = "fit", "--update", "new.klr", "-o", "new.klr"
    assert pyklr(*update, "set", "list.csv").status == 0
    assert classes() == {0: 40, 1: 40, 2: 40, 10: 10}
    assert pyklr(*update, simulated / "others").refused(1, "classes are numbers", "'SIM4'")


@pytest.mark.parametrize(
    "manifest", ["path,label\n{0},a\n{0},b", "path,label,label\n{0},a,b", "path,label\n{0},"]
)
def test_score_never_fails_over_a_label(pyklr, here, manifest):
    Path("list.csv").write_text(manifest.format("test/SIM1/chip000.000"))
    np.savez("s.npz", chips=np.ones((2, 128, 128)), labels=np.array(["a", None]))
    run = pyklr("score", "model.klr", "list.csv", "s.npz")
    assert (run.status, len(run.rows)) == (0, 3)


def test_skip_bad_says_what_is_left_of_each_class(pyklr, here):
    for path in [*sorted(here.glob("test/SIM1/*"))[2:], *here.glob("test/SIM2/*")]:
        path.write_bytes(b"")
    err = pyklr(*FIT, "test", "--skip-bad").err
    assert "only 0 of the 10 chips of SIM2 could be used" in err
    assert "only 2 of the 10 chips of SIM1 could be used" in err
    assert "of SIM3" not in err


ESCAPE = "\x1b]0;owned\x07\x9b2J\nforged"


@pytest.fixture
def escaping(pyklr, here):
    as_arrays(f"set/{ESCAPE}", "test/SIM1")
    as_arrays("set/truck", "test/SIM2")
    (here / "set" / ESCAPE / "empty.npy").touch()
    return pyklr(*FIT, "set", "--skip-bad")


def test_terminal_escapes_are_spelt_out(pyklr, escaping):
    commands = "info set", "info new.klr", "evaluate new.klr set", "explain new.klr set --index 0"
    for run in (
        escaping,
        *(pyklr(*words.split()) for words in commands),
        pyklr("info", "-" + ESCAPE),
    ):
        assert r"\x1b]0;owned\x07\x9b2J\nforged" in run.out + run.err
        assert not {"\x1b", "\x07", "\x9b"} & set(run.out + run.err)


def test_rows_are_spelt_out_on_a_terminal_and_exact_elsewhere(pyklr, spawn, escaping):
    words = "score", "new.klr", "test/SIM1/chip000.000"
    assert pyklr(*words).rows[0]["label"] == ESCAPE
    screen, terminal = pty.openpty()
    assert spawn(*words, stdout=terminal).wait() == 0
    shown = os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    assert (b"\\x1b" in shown, b"\x1b" in shown) == (True, False)


def test_a_class_folder_counts_from_any_depth_but_not_above_the_whole_set(pyklr, here):
    os.renames("test", "SIM3/test")
    assert pyklr(*FIT, "SIM3/test").status == 0
    os.renames("SIM3/test/SIM1/chip000.000", "SIM3/test/SIM2/day1/moved.000")
    run = pyklr(*FIT, "SIM3/test")
    assert run.refused(1, "1 of 30 chips")
    assert "moved.000: the file says that it is 'SIM1', but its folder says 'SIM2'" in run.err


def test_one_folder_that_yields_to_its_headers_is_named(pyklr, here):
    os.rename("test/SIM2", "test/decoy")
    assert "outrank the folders decoy" in pyklr(*FIT, "test").err


def test_calibration_chips_may_lie_in_parts(pyklr, here):
    as_arrays("cal/batch1", "test/SIM1")
    as_arrays("cal/batch2", "test/SIM2")
    assert pyklr("fit", "--update", "model.klr", "--calibrate", "cal", "-o", "new.klr").status == 0
