import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from pyklr import ChipFeatures, KLRClassifier, Recognizer
from pyklr.chips import find_chips, read_batch
from pyklr.cli import main
from pyklr.reproduce import aircraft
from pyklr.reproduce.damage import Damage
from pyklr.reproduce.fitting import fit_afresh
from pyklr.reproduce.protocols import METHODS, load_split
from tests.ships import ships


@pytest.fixture
def reproduce(capsys):
    def run(*words):
        status = main(["reproduce", *map(str, words), "--json"])
        out, err = capsys.readouterr()
        return status, json.loads(out), err

    return run


def test_klr_matches_the_paper_on_real_chips(reproduce, real_data):
    data = real_data / "mstar/jpeg"
    status, rows, _ = reproduce("three-class", "ten-class", "--data", data, "--features", "paper")
    assert status == 0
    assert [row["size"] for row in rows] == [4, 5, 8, 10] * 2
    assert [(row["n_train"], row["n_test"]) for row in rows[::4]] == [(698, 1365), (2747, 3203)]
    expected = [0.7744, 0.8799, 0.9451, 0.9597, 0.7390, 0.8336, 0.9213, 0.9457]
    assert [row["accuracy"] for row in rows] == pytest.approx(expected, abs=0.002)
    published = [0.7728, 0.8593, 0.9406, 0.9575, 0.7499, 0.8476, 0.9191, 0.9428]
    assert [row["published"] for row in rows] == published


@pytest.mark.parametrize("has_groups", [True, False])
@pytest.mark.thorough
def test_the_aircraft_folds_keep_copies_together(reproduce, tmp_path, has_groups):
    """Labels that say nothing of the pixels can be learnt only from a chip's copies."""
    chips, lines = ships(8)[0][:30], ["path,label,group"]
    for number, chip in enumerate(chips):
        (tmp_path / (label := aircraft.CLASSES[number % 6])).mkdir(exist_ok=True)
        for copy in range(2):
            Image.fromarray(chip[copy:]).save(tmp_path / (name := f"{label}/{number}-{copy}.tif"))
            lines.append(f"{name},{label},{number}")
    (tmp_path / "a.csv").write_text("\n".join(lines))
    status, (row,), _ = reproduce("--data", tmp_path / "a.csv" if has_groups else tmp_path)
    assert (status, row["protocol"], row["n_train"] + row["n_test"]) == (0, "aircraft", 60)
    assert len(row["accuracies"]) == 5
    assert row["accuracy"] < 0.4


def test_sample_of_raw_chips_gets_no_accuracy(reproduce, real_data):
    status, rows, err = reproduce("three-class", "--data", real_data / "mstar/raw")
    assert (status, rows) == (1, [])
    assert "BMP2 9563 at 17° lacks" in err


@pytest.mark.parametrize("words", [["three-clas"], ["--method", "sr,cnn"]])
def test_unknown_name_is_wrong_usage(words, capsys):
    assert main(["reproduce", "--data", ".", *words]) == 2
    assert "must be one of" in capsys.readouterr().err


@pytest.mark.usefixtures("small_protocols")
class TestOnSimulatedDiscs:
    @pytest.mark.thorough
    def test_everything_runs_into_one_page(self, reproduce, discs, tmp_path):
        words = "--data", discs / "raw", "--clutter", discs / "clutter", "--method", "all"
        status, rows, err = reproduce(*words, "--report", tmp_path / "new")
        assert status == 0
        assert "eoc-depression: not run: 2S1 at 17° lacks 299 of its 299 chips" in err
        assert {row["method"] for row in rows} == set(METHODS)
        used = {row["method"] for row in rows if row["protocol"] == "rejection"}
        assert used == {"klr", "ksr", "ksrp", "ksrdr"}
        assert {row["method"] for row in rows if row["protocol"] == "soc"} == {"klr"}
        assert json.loads((tmp_path / "new/results.json").read_text()) == rows
        page = (tmp_path / "new/index.html").read_text(encoding="utf-8")
        assert page.count("<img") == 6
        assert "Contrast-enhanced clutter" in page
        assert "eoc-version: not run" in page
        assert "noise -5 dB" in page
        assert page.count("Azimuths within 5°") == 4

    def test_rerun_on_other_threads_gives_the_same_figures(self, reproduce, discs):
        words = "soc-30", "four-class-cv", "--data", discs / "raw", "--method", "sr,cart", "ksvm"
        first, second = (
            [row | {"seconds": 0} for row in reproduce(*words, "--jobs", jobs)[1]]
            for jobs in (1, 2)
        )
        assert len(first) == 15
        assert first == second

    def test_rejection_figures_are_those_of_the_public_classes(self, reproduce, discs):
        _, rows, err = reproduce("rejection", "--data", discs / "raw")
        assert "clutter not tested" in err
        train, test = load_split("rejection", discs / "raw", 128)
        confusers = read_batch(find_chips(discs / "raw/15_DEG/COL2"), 128).crops
        features = ChipFeatures("paper", size=10).fit(train.crops)
        klr = KLRClassifier(gamma=5).fit(features.transform(train.crops), train.labels)
        scores = klr.nmr(features.transform(np.concatenate([test.crops, confusers])))
        area = roc_auc_score(np.arange(len(scores)) >= len(test.crops), scores)
        assert rows[3]["auc"]["nmr"]["D7"] == pytest.approx(area)
        for row in rows[4]["thresholds"][::3]:
            model = Recognizer(keep=row["keep"])
            model.fit(train.crops, train.labels, azimuths=train.azimuths)
            assert row["kept"]["standard"] == model.recognize(test.crops).accepted.mean()
            assert row["refused"]["D7"] == np.mean(~model.recognize(confusers).accepted)
            assert row["default"] == (row["keep"] is None)

    def test_left_out_figures_judge_the_reject_score(self, reproduce, discs):
        _, (row,), _ = reproduce("soc-left-out", "--data", discs / "raw", "--features", "robust")
        train, test = load_split("soc", discs / "raw", 128)
        areas, kept, refused = [], [], []
        for label in np.unique(train.labels):
            others, unknown = train.labels != label, test.labels == label
            model = Recognizer().fit(
                train.crops[others], train.labels[others], azimuths=train.azimuths[others]
            )
            out = model.recognize(test.crops)
            areas.append(roc_auc_score(unknown, out.reject_score))
            kept.append(out.accepted[~unknown].mean())
            refused.append(1 - out.accepted[unknown].mean())
        assert row["auc"]["novelty"]["mean"] == pytest.approx(np.mean(areas))
        default = row["thresholds"][0]
        assert default["kept"] == pytest.approx({"standard": np.mean(kept)})
        assert default["refused"] == pytest.approx({"class left out": np.mean(refused)})

    def test_damage_figures_are_those_of_the_public_classes(self, reproduce, discs):
        _, (*_, paper, default), _ = reproduce("soc-damaged", "--data", discs / "raw")
        train, test = load_split("soc", discs / "raw", 104)
        features = ChipFeatures("paper", size=10).fit(train.crops)
        klr = KLRClassifier(gamma=5).fit(features.transform(train.crops), train.labels)
        model = Recognizer().fit(train.crops, train.labels, azimuths=train.azimuths)
        assert len(default["damaged"]) == 11
        for of_paper, of_default in zip(paper["damaged"], default["damaged"], strict=True):
            crops = Damage(of_default["kind"], of_default["amount"]).done_to(test.crops)
            assert of_paper["accuracy"] == klr.score(features.transform(crops), test.labels)
            assert of_default["accuracy"] == np.mean(model.recognize(crops).label == test.labels)
        assert min(row["accuracy"] for row in paper["damaged"]) < paper["accuracy"]

    def test_shared_fit_counts_in_each_time_and_changes_no_figure(
        self, reproduce, discs, monkeypatch
    ):
        sizes = []

        def slow_fit(method, settings, split):
            sizes.append(len(split.y))
            return fit_afresh(method, settings, split)._replace(seconds=1000)

        monkeypatch.setattr("pyklr.reproduce.fitting.fit_afresh", slow_fit)
        words = "--data", discs / "raw", "--features", "robust"
        _, rows, _ = reproduce("soc", "soc-5", "soc-shifted", "soc-damaged", "ten-class", *words)
        assert sizes == [54, 6, 6]
        assert [row["seconds"] > 1000 for row in rows] == [True] * 5
        _, (alone,), _ = reproduce("ten-class", *words)
        assert alone | {"seconds": 0} == rows[-1] | {"seconds": 0}
        assert set(alone["thresholds"][0]["kept"]) == {"standard", "variants"}

    def test_figures_beyond_the_label_are_those_of_the_plain_default(self, reproduce, discs):
        _, (row,), _ = reproduce("soc", "--data", discs / "raw", "--features", "robust")
        train, test = load_split("soc", discs / "raw", 128)
        model = Recognizer().fit(train.crops, train.labels, azimuths=train.azimuths)
        out = model.recognize(test.crops)
        chosen = out.scores[out.label[:, None] == model.classes_]
        errors = np.degrees(np.arccos(np.cos(np.radians(out.azimuth - test.azimuths))))
        assert row["beyond_label"] == pytest.approx(
            {
                "probability": chosen.mean(),
                "estimate": model.estimate_,
                "azimuth_within_5": np.mean(errors <= 5),
                "azimuth_median_error": np.median(errors),
            }
        )

    def test_pictures_give_probabilities_but_no_azimuths(self, discs, capsys):
        words = "--data", str(discs / "pictures"), "--features", "robust"
        assert main(["reproduce", "soc-10", *words]) == 0
        out = capsys.readouterr().out
        assert "Mean probability of the chosen class" in out
        assert "azimuth" not in out.lower()

    def test_tables_set_published_beside_measured(self, discs, capsys):
        assert main(["reproduce", "three-class", "--data", str(discs / "pictures")]) == 0
        out = capsys.readouterr().out
        assert "54 training and 72 test chips" in out
        assert "% (95.75%)" in out
        assert "Method 4×4 5×5 8×8 10×10 default" in " ".join(out.split())

    @pytest.mark.parametrize("words", [["four-class-cv"], ["three-class", "--method", "tm"]])
    def test_methods_say_when_they_lack_azimuth(self, reproduce, discs, words):
        status, rows, err = reproduce(*words, "--data", discs / "pictures")
        assert (status, rows) == (1, [])
        assert "needs each chip's azimuth" in err

    @pytest.mark.parametrize("kept_bytes", [0, 3000])
    def test_damaged_chip_costs_only_its_protocol(self, reproduce, discs, tmp_path, kept_bytes):
        shutil.copytree(discs / "raw", tmp_path / "raw")
        chip = tmp_path / "raw/15_DEG/T72/SN_812/HB00003.000"
        chip.write_bytes(chip.read_bytes()[:kept_bytes])
        words = "three-class", "soc", "--data", tmp_path / "raw", "--features", "paper"
        status, rows, err = reproduce(*words)
        assert (status, {row["protocol"] for row in rows}) == (1, {"soc"})
        assert "SN_812/HB00003.000" in err

    def test_bad_clutter_is_refused_before_the_work(self, discs, tmp_path, capsys):
        Image.new("L", (10, 10)).save(tmp_path / "small.png")
        assert main(["reproduce", "--data", str(discs / "raw"), "--clutter", str(tmp_path)]) == 1
        out, err = capsys.readouterr()
        assert out == ""
        assert "small.png" in err.splitlines()[-1]

    def test_report_that_cannot_be_written_is_refused_before_the_work(self, discs, capsys):
        chip = next((discs / "raw").rglob("*.000"))
        assert main(["reproduce", "soc", "--data", str(discs / "raw"), "--report", str(chip)]) == 1
        assert capsys.readouterr().out == ""
