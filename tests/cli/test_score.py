import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

from pyklr import read_chip


def test_rows_go_to_standard_output_and_the_count_to_standard_error(pyklr, here, model):
    run = pyklr("score", "model.klr", "test")
    expected = model.recognize([read_chip(row["path"]).image for row in run.rows])
    assert run.status == 0
    assert run.out.startswith(
        "path,label,accepted,novelty,reject_score,error,probability,azimuth\ntest/SIM1/chip000.000,"
    )
    assert [row["label"] for row in run.rows] == expected.label.tolist()
    assert [row["accepted"] == "true" for row in run.rows] == expected.accepted.tolist()
    kept = expected.accepted.sum()
    assert run.err == f"30 chips: {kept} accepted, {30 - kept} rejected.\n"


def test_the_three_formats_hold_the_same_rows(pyklr, here):
    (here / "test/SIM1/chip003.000").write_bytes(b"")
    for name in ("a.csv", "a.jsonl", "a.parquet"):
        run = pyklr("score", "model.klr", "test", "-o", name)
        assert (run.status, run.out) == (1, "")
        assert "pyklr: test/SIM1/chip003.000: the file is empty" in run.err
    table = pd.read_csv("a.csv")
    assert table.error.notna().tolist() == [row == 3 for row in range(30)]
    pd.testing.assert_frame_equal(pd.read_json("a.jsonl", lines=True), table)
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), table)
    assert len(list(here.glob("*a.*"))) == 3


def test_a_rejected_chip_keeps_its_best_label(pyklr, here):
    np.save("noise.npy", np.random.default_rng(0).rayleigh(size=(3, 128, 128)))
    run = pyklr("score", "model.klr", "noise.npy")
    assert run.status == 0
    assert [(row["label"][:3], row["accepted"]) for row in run.rows] == [("SIM", "false")] * 3


def test_a_missing_file_among_others_gets_its_row(pyklr, here):
    run = pyklr("score", "model.klr", "absent.000", "test/SIM1")
    assert (run.status, len(run.rows)) == (1, 11)
    assert run.rows[0]["error"] == "absent.000: no such file or directory"


def test_strays_and_previews_are_counted(pyklr, here):
    for name in ("README.txt", "notes.doc", "SIM1/chip000.jpg"):
        (here / "test" / name).write_text("not a chip")
    run = pyklr("score", "model.klr", "test")
    assert (run.status, len(run.rows)) == (0, 30)
    assert run.err.startswith("Skipped 2 stray files, 1 preview.\n")


def test_a_name_that_is_not_utf8(pyklr, here):
    shutil.copy("test/SIM2/chip010.000", os.fsdecode(b"test/caf\xe9.000"))
    assert pyklr("score", "model.klr", "test", "-o", "a.jsonl").status == 0
    row = json.loads((here / "a.jsonl").read_text().splitlines()[0])
    assert (row["path"], row["error"]) == (r"test/caf\xe9.000", None)


def test_pixels_and_shadow_default_to_what_the_model_recorded(pyklr, here, simulated):
    def stack(folder):
        return np.stack([read_chip(path).image for path in sorted(folder.rglob("*.000"))])

    def novelty(*words):
        return [float(row["novelty"]) for row in pyklr("score", *words).rows]

    np.save("plain.npy", stack(here / "test"))
    np.save("turned.npy", np.rot90(20 * np.log10(np.load("plain.npy")), axes=(1, 2)))
    declared = "--pixels", "decibel", "--shadow", "left"
    pyklr("fit", simulated / "train", "-o", "db.klr", "--features", "paper", *declared)
    expected = pytest.approx(novelty("model.klr", "test"), abs=1e-4)
    assert novelty("db.klr", "turned.npy") == expected
    assert novelty("model.klr", "turned.npy", *declared) == expected
    assert novelty("db.klr", "plain.npy", "--pixels", "magnitude", "--shadow", "up") == expected


def test_a_device_is_written_to_and_not_replaced(pyklr, here):
    assert len(pyklr("score", "model.klr", "test", "-o", "-").rows) == 30
    assert pyklr("score", "model.klr", "test", "-o", os.devnull).status == 0
    assert not os.path.isfile(os.devnull)
