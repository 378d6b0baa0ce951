import json
import re

import numpy as np
import onnxruntime
import pytest

from pyklr import __version__, backends, read_chip
from pyklr.chips import crop_chips
from pyklr.cli import demo


def cells(text):
    return [re.split(r" {2,}", line) for line in text.splitlines()]


def test_info_names_the_version_back_end_and_instruction_set(pyklr):
    facts = {row[0]: row[-1] for row in cells(pyklr("info").out)}
    assert facts["pyklr"] == __version__
    assert facts["backend"] == backends.resolve("auto")
    assert facts["instruction set"] == (backends.describe()["instruction_set"] or "–")


def test_info_counts_chips_by_class_serial_and_depression(pyklr, here, simulated):
    run = pyklr("info", "test", simulated / "train")
    assert run.status == 0
    assert cells(run.out)[:2] == [
        ["Class", "Serial", "15°", "17°", "All"],
        ["SIM1", "S1", "10", "30", "40"],
    ]
    assert cells(run.out)[4] == ["All", "30", "90", "120"]


def test_info_finds_one_flipped_bit(pyklr, here):
    chip = here / "test/SIM2/chip010.000"
    chip.write_bytes(chip.read_bytes()[:-1] + b"\1")
    run = pyklr("info", "test")
    assert run.status == 1
    assert re.fullmatch(r"pyklr: test/SIM2/chip010.000: .*checksum\n", run.err)
    assert "29 chips of 3 classes" in run.out
    assert "1 damaged" in run.out


def test_info_knows_a_model_by_its_content(pyklr, here, model):
    (here / "model.klr").rename("model.bin")
    out = pyklr("info", "model.bin").out
    assert all(word in out for word in ("paper", "SIM3", f"{model.threshold_:.6g}"))


def test_info_on_the_real_raw_chips(pyklr, real_data):
    run = pyklr("info", real_data / "mstar/raw")
    assert run.status == 0
    assert "349 chips of 4 classes" in run.out


def test_the_demo_reports_what_evaluate_measures(pyklr, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_TRAIN_A_CLASS", 20)
    monkeypatch.setattr(demo, "_TEST_A_CLASS", 10)
    run = pyklr("demo", "-o", tmp_path)
    summary = json.loads(pyklr("evaluate", tmp_path / "model.klr", tmp_path / "test", "--json").out)
    assert run.status == 0
    assert (summary["n_known"], summary["n_in_training"]) == (50, 0)
    assert f"{summary['accuracy']:.2%} (simulated" in run.out
    assert "chips per second" in run.out


@pytest.mark.parametrize(
    ("options", "name", "start"),
    [((), "explanation.png", b"\x89PNG"), (("-o", "a.pdf"), "a.pdf", b"%PDF")],
)
def test_explain_agrees_with_score(pyklr, here, options, name, start):
    chip = "test/SIM2/chip010.000"
    (row,) = pyklr("score", "model.klr", chip).rows
    run = pyklr("explain", "model.klr", chip, *options)
    assert run.out.startswith(f"{chip}: {row['label']}, ")
    assert cells(run.out)[3][0] == row["label"]
    assert (here / name).read_bytes().startswith(start)


def test_explain_names_a_bad_chip(pyklr, here):
    np.save("small.npy", np.ones((15, 20)))
    assert pyklr("explain", "model.klr", "small.npy").refused(1, "small.npy", "smaller")


def test_export_gives_the_models_labels(pyklr, here, model):
    assert pyklr("export", "model.klr", "-o", "model.onnx").status == 0
    chips = [read_chip(path).image for path in sorted((here / "test").rglob("*.000"))]
    features = model.recipe.extract(crop_chips(chips, model.window))
    session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    (labels,) = session.run(["label"], {session.get_inputs()[0].name: features})
    assert labels.tolist() == model.recognize(chips).label.tolist()
