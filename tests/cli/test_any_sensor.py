"""From a folder for each class to a model, with no options. The chips are simulated."""

import json

import numpy as np
import pytest
import tifffile

from pyklr import Recognizer
from tests.ships import ships


def saved(folder, chips, labels, bands):
    """Further bands are weaker, noisier copies."""
    rng, arrays = np.random.default_rng(0), []
    for number, (chip, label) in enumerate(zip(chips, labels, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        arrays.append(
            np.float32([chip, *(chip * rng.random(chip.shape) for _ in range(bands - 1))])
        )
        tifffile.imwrite(folder / label / f"{number:03}.tif", arrays[-1].squeeze())
    return arrays


@pytest.mark.parametrize("bands", [1, 2])
def test_every_command_on_tight_boxes(pyklr, tmp_path, bands):
    saved(tmp_path / "train", *ships(8), bands)
    chips, labels = ships(5, seed=1)
    order, tests, model = np.argsort(labels, kind="stable"), tmp_path / "test", tmp_path / "m.klr"
    arrays = saved(tests, chips, labels, bands)
    fit = pyklr("fit", tmp_path / "train", "-o", model)
    assert fit.status == 0
    assert "general features" in fit.err
    assert "so that its size counts" in fit.err
    assert "size counts" in pyklr("info", model).out

    expected = Recognizer.load(model, "numpy").recognize(arrays).novelty[order]
    for backend in ("auto", "numpy"):
        rows = pyklr("score", model, tests, "--backend", backend).rows
        assert [float(row["novelty"]) for row in rows] == pytest.approx(expected, abs=1e-4)
    run = pyklr("evaluate", model, tests, "--json", "--report", tmp_path / "report.html")
    assert json.loads(run.out)["accuracy"] >= 0.85
    assert pyklr("explain", model, tests / "ferry/000.tif", "-o", tmp_path / "a.png").status == 0
    assert pyklr("fit", tests, "--update", model, "-o", model).status == 0


def test_a_chip_of_other_bands_is_named(pyklr, tmp_path):
    saved(tmp_path / "train", *ships(2), bands=2)
    tifffile.imwrite(odd := tmp_path / "train/tug/odd.tif", ships(1)[0][0])
    run = pyklr("fit", tmp_path / "train", "-o", model := tmp_path / "m.klr")
    assert (run.status, model.exists()) == (1, False)
    assert "odd.tif: the chip has 1 band, but the model takes 2" in run.err
    pyklr("fit", tmp_path / "train", "-o", model, "--skip-bad")
    assert "1 band, but the model takes 2" in pyklr("score", model, odd).rows[0]["error"]
    run = pyklr("fit", tmp_path / "train", "-o", model, "--features", "robust")
    assert run.refused(1, "take one band")


def test_files_that_may_hold_bands_on_their_first_axis_get_a_note(pyklr, tmp_path):
    for number, (chip, label) in enumerate(zip(*ships(2), strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        np.save(tmp_path / label / f"{number}.npy", [chip, chip[::-1]])
    run = pyklr("fit", tmp_path, "-o", tmp_path / "m.klr", "--exact")
    assert "Each NumPy file counts as 2 chips" in run.err
