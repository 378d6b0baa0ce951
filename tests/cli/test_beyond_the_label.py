"""The default model, and what the commands say besides a label. Chips are simulated."""

import json
import shutil

import numpy as np
import pyarrow.parquet
import pytest

from pyklr import Recognizer, read_chip
from pyklr.cli import main


@pytest.fixture(scope="module")
def compact(simulated):
    assert main(["fit", str(simulated / "train"), "-o", str(simulated / "compact.klr")]) == 0
    return simulated / "compact.klr"


def test_top_gives_the_likeliest_classes_in_every_format(pyklr, here, compact):
    (here / "test/SIM1/chip003.000").write_bytes(b"")
    rows = pyklr("score", compact, "test", "--top", 9).rows
    assert list(rows[0])[5:] == [
        "error",
        "probability",
        "azimuth",
        "label_2",
        "probability_2",
        "label_3",
        "probability_3",
    ]
    assert set(list(rows.pop(3).values())[6:]) == {""}
    model = Recognizer.load(compact)
    out = model.recognize([read_chip(row["path"]) for row in rows])
    for row, scores, azimuth in zip(rows, out.scores, out.azimuth, strict=True):
        given = {row[f"label{n}"]: float(row[f"probability{n}"]) for n in ("", "_2", "_3")}
        assert given == pytest.approx(dict(zip(model.classes_, scores, strict=True)), abs=1e-4)
        assert list(given.values()) == sorted(given.values(), reverse=True)
        assert float(row["azimuth"]) == pytest.approx(azimuth, abs=0.01)

    for top in (3, 1, 2):  # Results of any width replace one another.
        for name in ("a.csv", "a.jsonl", "a.parquet"):
            assert "30 chips" in pyklr("score", compact, "test", "-o", name, "--top", top).err
    lines = [json.loads(line) for line in (here / "a.jsonl").read_text().splitlines()]
    table = pyarrow.parquet.read_table("a.parquet").to_pylist()
    for name in ("label_2", "probability_2", "azimuth"):
        assert [row[name] for row in lines] == pytest.approx([row[name] for row in table])
    assert lines[0]["label_2"] == rows[0]["label_2"]


def test_results_of_the_first_release_may_be_replaced_but_not_an_annotated_copy(pyklr, here):
    header = "path,label,accepted,novelty,reject_score,error"
    (here / "old.csv").write_text(f"{header}\na,b,true,0,0,\n")
    (here / "mine.csv").write_text(f"{header},probability,azimuth,checked\na,b,true,0,0,,1,2,yes\n")
    assert pyklr("score", "model.klr", "test", "-o", "old.csv").status == 0
    assert pyklr("score", "model.klr", "test", "-o", "mine.csv").status != 0


def test_explain_names_the_training_files_and_the_threshold(pyklr, here, simulated, compact):
    chip = simulated / "train/SIM2/chip040.000"
    lines = pyklr("explain", compact, chip, "-o", "a.svg").out.splitlines()
    assert f"threshold {Recognizer.load(compact).threshold_:.4f}" in lines[0]
    first = lines[[line.startswith("Training chip") for line in lines].index(True) + 1]
    assert first.split()[:2] == [str(chip), "SIM2"]
    assert "chip040.000" in (here / "a.svg").read_text()


def test_evaluate_judges_probabilities_and_azimuths(pyklr, here, compact):
    summary = json.loads(pyklr("evaluate", compact, "test", "--json").out)
    assert summary["mean_probability"] == pytest.approx(summary["accuracy"], abs=0.1)
    assert summary["azimuth_within_5"] > 0.4
    assert "Azimuth within 5°" in pyklr("evaluate", compact, "test").out


def test_no_chips_exact_and_the_estimate(pyklr, here, compact):
    assert pyklr("fit", "--update", compact, "--no-chips", "-o", "lean.klr").status == 0
    assert Recognizer.load("lean.klr").fingerprint == Recognizer.load(compact).fingerprint
    assert b"chip040" in compact.read_bytes()
    assert b"chip040" not in (here / "lean.klr").read_bytes()
    assert pyklr("fit", "test", "--update", "lean.klr", "-o", "b.klr").refused(1, "keeps no chips")
    assert pyklr("explain", "lean.klr", "test", "--index", 0).status == 0

    run = pyklr("fit", "test", "--exact", "--no-chips", "-o", "exact.klr")
    model = Recognizer.load("exact.klr")
    assert f"Expect {model.estimate_:.1%} of new chips" in run.err
    assert (model.describe()["kind"], model.describe()["keeps_chips"]) == ("exact", False)
    assert pyklr("fit", "test", "--exact", "--atoms", 9, "-o", "c.klr").refused(2, "--atoms")


def test_a_manifests_groups_are_kept_through_an_update(pyklr, here, simulated):
    shutil.copytree(simulated / "others", "others")
    rows = [f"{path},{path.parent.name},{path.stem[:-1]}" for path in sorted(here.glob("test/*/*"))]
    (here / "m.csv").write_text("\n".join(["path,label,group", *rows]))
    assert pyklr("fit", "m.csv", "-o", "a.klr").status == 0
    assert pyklr("fit", "others", "--update", "a.klr", "-o", "a.klr").status == 0
    notes = Recognizer.load("a.klr").trained.chips.notes
    assert notes.groups[[0, 29, 30]].tolist() == [b"chip00", b"chip02", b""]
    assert np.isfinite(notes.azimuths).all()
