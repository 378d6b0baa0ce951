import json

import pytest


def test_the_figures_follow_from_the_scores(pyklr, here, simulated):
    data = "test", simulated / "others"
    rows = pyklr("score", "model.klr", *data).rows
    known, unknown = rows[:30], rows[30:]
    kept = [row for row in known if row["accepted"] == "true"]
    run = pyklr("evaluate", "model.klr", *data, "--json")
    summary = json.loads(run.out)
    assert run.status == 0
    assert (summary["n_known"], summary["n_unknown"], summary["n_in_training"]) == (30, 20, 0)
    assert summary["accuracy"] == sum(row["label"] in row["path"] for row in known) / 30
    right = sum(row["label"] in row["path"] for row in kept)
    assert summary["accuracy_after_rejection"] == right / len(kept)
    assert summary["unknown_rejected"] == sum(row["accepted"] == "false" for row in unknown) / 20
    assert "(SIM4, SIM5): 20 of 50" in run.err
    assert "training" not in run.err


def test_it_says_when_its_chips_were_in_the_training_set(pyklr, here, simulated):
    run = pyklr("evaluate", "model.klr", "test", simulated / "train/SIM1")
    assert "in the training set: 30 of 60" in run.err
    lines = {line.split("  ")[0]: line for line in run.out.splitlines()}
    assert lines["Accuracy before rejection"].endswith(" of 60")
    assert lines["Accuracy outside the training set"].endswith(" of 30")
    assert "Accuracy after rejection" in lines


def test_accuracy_by_depression_is_that_of_each_selection(pyklr, here, simulated):
    words = "evaluate", "model.klr", "test", simulated / "train/SIM1", simulated / "others"
    rows = json.loads(pyklr(*words, "--json").out)["by_depression"]
    table = [line.split()[:3] for line in pyklr(*words).out.splitlines()[-2:]]
    assert [row["depression"] for row in rows] == [15, 17]
    for row, cells in zip(rows, table, strict=True):
        angle = row.pop("depression")
        alone = json.loads(pyklr(*words, "--depression", angle, "--json").out)
        assert row == {key: alone[key] for key in row}
        assert cells == [f"{angle}°", "30", f"{row['accuracy']:.2%}"]


def test_unknown_chips_alone_have_no_accuracy(pyklr, here, simulated):
    summary = json.loads(pyklr("evaluate", "model.klr", simulated / "others", "--json").out)
    assert (summary["accuracy"], summary["reject_auc"], summary["n_unknown"]) == (None, None, 20)


def test_a_bad_chip_is_named_and_left_out(pyklr, here):
    (here / "test/SIM1/chip000.000").write_bytes(b"")
    run = pyklr("evaluate", "model.klr", "test", "--json")
    summary = json.loads(run.out)
    assert (run.status, summary["n_known"]) == (1, 29)
    assert summary["errors"] == ["test/SIM1/chip000.000: the file is empty"]
    assert summary["errors"][0] in run.err
    assert pyklr("evaluate", "model.klr", "test/SIM1/chip000.000").refused(1, "no chip")


def test_a_model_with_numbers_for_labels(pyklr, here):
    from pyklr import Recognizer, read_chip

    chips = [read_chip(path).image for path in sorted((here / "test").rglob("*.000"))]
    Recognizer("paper").fit(chips, [number // 10 for number in range(30)]).save("numbers.klr")
    (here / "list.csv").write_text("path,label\ntest/SIM1,0\ntest/SIM2,1\n")
    assert json.loads(pyklr("evaluate", "numbers.klr", "list.csv", "--json").out)["accuracy"] == 1


def test_real_chips_from_jpeg_files_to_the_papers_accuracy(pyklr, tmp_path, real_data):
    manifest, model = real_data / "mstar/jpeg.csv", tmp_path / "model.klr"
    standard, variants = "9563,C71,132", "9566,C21,812,S7"
    pyklr("fit", manifest, "--depression=17", "--serial", standard, "--features=paper", "-o", model)
    serials = "--serial", standard, "--serial", variants
    summary = json.loads(
        pyklr("evaluate", model, manifest, "--depression=15", *serials, "--json").out
    )
    assert summary["n_known"] == 1365
    assert summary["accuracy"] == pytest.approx(0.9597, abs=0.002)
