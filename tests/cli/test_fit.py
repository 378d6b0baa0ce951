import shutil

import numpy as np
import pytest

from pyklr import Recognizer, read_chip

PAPER = "--features", "paper"


def images_in(folder):
    return [read_chip(path).image for path in sorted(folder.rglob("*.000"))]


@pytest.fixture
def fit(pyklr, here, simulated):
    """Fit the training chips with these options, and open the result."""

    def run(*options):
        done = pyklr("fit", simulated / "train", "-o", "new.klr", *options)
        assert (done.status, done.out) == (0, "")
        return Recognizer.load("new.klr")

    return run


def test_the_default_is_the_robust_features(fit):
    model = fit()
    assert model.recipe.name == "robust"
    assert model.classes_.tolist() == ["SIM1", "SIM2", "SIM3"]


def test_the_model_is_the_one_that_python_fits(fit, model, here):
    chips = images_in(here / "test")
    fitted = fit(*PAPER)
    assert fitted.threshold_ == pytest.approx(model.threshold_, abs=1e-4)
    assert fitted.recognize(chips).novelty == pytest.approx(
        model.recognize(chips).novelty, abs=1e-4
    )


def test_the_papers_features_take_its_gamma_for_their_size(fit):
    model = fit(*PAPER, "--size", "4")
    assert (model.recipe.n_features, model.describe()["gamma"]) == (16, 200)


def test_gamma_and_lam(fit):
    settings = fit(*PAPER, "--gamma", "2.5", "--lam", "0.5").describe()
    assert (settings["gamma"], settings["lam"]) == (2.5, 0.5)


def test_keeping_fewer_lowers_the_threshold(fit, model):
    assert fit(*PAPER, "--keep", "0.5").threshold_ < model.threshold_


def test_nmr_with_tau(fit, pyklr):
    assert fit(*PAPER, "--reject", "nmr", "--tau", "0.01").threshold_ == 0.01
    for row in pyklr("score", "new.klr", "test").rows:
        assert (row["accepted"] == "true") == (float(row["reject_score"]) <= 0.01)
        assert row["reject_score"] != row["novelty"]


def test_tune_reports_what_it_chose(pyklr, here, simulated, model):
    run = pyklr("fit", simulated / "train", "-o", "new.klr", *PAPER, "--tune")
    tuned, plain = Recognizer.load("new.klr").describe(), model.describe()
    assert (tuned["gamma"], tuned["lam"]) != (plain["gamma"], plain["lam"])
    assert f"γ {tuned['gamma']:.4g}, λ {tuned['lam']:.4g}" in run.err


def test_atoms(fit, pyklr):
    fit(*PAPER, "--atoms", "45")
    rows = pyklr("score", "new.klr", "test").rows
    assert sum(row["label"] in row["path"] for row in rows) >= 27
    assert pyklr("explain", "new.klr", "test", "--index", "0").status == 0


def test_an_update_in_place_equals_a_fresh_fit(pyklr, here, simulated):
    both = simulated / "train", simulated / "others"
    assert pyklr("fit", both[1], "--update", "model.klr", "-o", "model.klr").status == 0
    pyklr("fit", *both, *PAPER, "-o", "fresh.klr")
    updated, fresh = Recognizer.load("model.klr"), Recognizer.load("fresh.klr")
    chips = images_in(here / "test")
    assert len(updated.classes_) == 5
    assert updated.threshold_ == pytest.approx(fresh.threshold_, abs=1e-4)
    assert updated.recognize(chips).novelty == pytest.approx(
        fresh.recognize(chips).novelty, abs=1e-4
    )


def test_calibration_keeps_that_share_of_the_users_chips(fit, here):
    model = fit(*PAPER, "--calibrate", "test", "--keep", "0.5")
    assert model.recognize(images_in(here / "test")).accepted.sum() in (15, 16)


def test_a_model_is_calibrated_without_a_fit_and_without_labels(pyklr, here):
    np.save("mine.npy", images_in(here / "test"))
    words = "fit --update model.klr --calibrate mine.npy --keep 0.5 -o new.klr"
    assert pyklr(*words.split()).status == 0
    assert Recognizer.load("new.klr").recognize(np.load("mine.npy")).accepted.sum() in (15, 16)


def test_calibrating_on_training_chips_or_unknown_classes_is_refused(pyklr, here, simulated):
    fit = "fit", "test", *PAPER, "-o", "new.klr", "--calibrate"
    shutil.copytree("test/SIM1", "copies")
    assert pyklr(*fit, "copies").refused(1, "training")
    assert pyklr(*fit, simulated / "others").refused(1, "SIM4", "known classes")
    assert pyklr(*fit, simulated / "others/SIM5").refused(1, "SIM5", "known classes")
    assert not (here / "new.klr").exists()


@pytest.mark.parametrize("options", [PAPER, (*PAPER, "--atoms", "9"), ("--update", "model.klr")])
def test_bad_chips_are_all_named_and_the_earlier_model_survives(pyklr, here, options):
    earlier = (here / "model.klr").read_bytes()
    (here / "test/SIM1/chip000.000").write_bytes(b"")
    (here / "test/SIM3/chip029.000").write_bytes(b"rubbish")
    run = pyklr("fit", "test", *options, "-o", "model.klr")
    assert run.refused(1, "2 of 30 chips", "--skip-bad")
    assert run.err.count("chip000.000") == run.err.count("chip029.000") == 1
    assert (here / "model.klr").read_bytes() == earlier

    run = pyklr("fit", "test", *options, "-o", "model.klr", "--skip-bad")
    assert run.status == 1
    assert "Left out 2 chips" in run.err
    assert run.err.count("chip000.000") == 1
    assert (here / "model.klr").read_bytes() != earlier


def test_an_unlabelled_chip_is_not_dropped_in_silence(pyklr, here):
    np.save("a.npy", np.ones((128, 128)))
    (here / "list.csv").write_text("path,label\na.npy,\ntest/SIM1,007\ntest/SIM2,NA\n")
    run = pyklr("fit", "list.csv", *PAPER, "-o", "new.klr")
    assert run.refused(1, "1 of 21 chips")
    assert "a.npy: has no label" in run.err
    pyklr("fit", "list.csv", *PAPER, "-o", "new.klr", "--skip-bad")
    assert {row["label"] for row in pyklr("score", "new.klr", "test").rows} == {"007", "NA"}


def test_it_names_the_classes_and_says_when_an_update_repeats_chips(pyklr, here, simulated):
    run = pyklr("fit", simulated / "train/SIM2", "--update", "model.klr", "-o", "new.klr")
    assert "already has 30 of these chips" in run.err
    assert "120 chips of 3 classes: SIM1 (30), SIM2 (60), SIM3 (30)." in run.err


def arrays_in(here, *folders):
    """Files that do not say their class: five in each folder."""
    images = iter(images_in(here / "test"))
    for folder in folders:
        (here / folder).mkdir(parents=True, exist_ok=True)
        for number in range(5):
            np.save(here / folder / f"{number}.npy", next(images))


@pytest.mark.parametrize(
    ("folders", "words"),
    [
        (["set"], "the only label"),
        (["set", "set/tank", "set/truck"], "5 of 15 chips"),
        (["set/tank/day1", "set/tank/day2", "set/truck/day1"], "which level"),
        (["set/tank", "set/truck/front"], "which level"),
    ],
)
def test_a_folder_that_is_no_class_does_not_become_one(pyklr, here, folders, words):
    arrays_in(here, *folders)
    assert pyklr("fit", "set", *PAPER, "-o", "new.klr").refused(1, words)
    assert not (here / "new.klr").exists()


@pytest.mark.parametrize(
    ("parts", "data"),
    [(["train", "val"], ["set"]), (["Disc 1", "CD2"], ["set"]), ("ab", ["set/a", "set/b"])],
)
def test_classes_are_merged_over_the_parts_of_a_set(pyklr, here, parts, data):
    arrays_in(here, *(f"set/{part}/{name}" for part in parts for name in ("tank", "truck")))
    assert "tank (10), truck (10)" in pyklr("fit", *data, *PAPER, "-o", "new.klr").err


def test_each_class_may_be_an_archive_of_its_folder(pyklr, here):
    arrays_in(here, "tank", "truck")
    for name in ("tank", "truck"):
        shutil.make_archive(f"set/{name}", "zip", base_dir=name)
    assert "tank (5), truck (5)" in pyklr("fit", "set", *PAPER, "-o", "new.klr").err


def test_one_class_can_be_added_by_folder_or_fitted_by_its_headers(pyklr, here):
    arrays_in(here, "tank")
    assert "tank (5)" in pyklr("fit", "tank", "--update", "model.klr", "-o", "new.klr").err
    assert "1 class: SIM1 (10)" in pyklr("fit", "test/SIM1", *PAPER, "-o", "new.klr").err


def test_an_unlabelled_stack_is_refused_in_one_line(pyklr, here, simulated):
    np.save("more.npy", images_in(here / "test"))
    run = pyklr("fit", simulated / "train", "more.npy", *PAPER, "-o", "new.klr")
    assert run.refused(1, "30 of 120 chips")
    assert run.err.count("has no label") == run.err.count("29 more of this stack") == 1


def test_a_forgotten_output_name_costs_no_chip(pyklr, here):
    chips = sorted((here / "test").rglob("*.000"))
    first = chips[0].read_bytes()
    assert pyklr("fit", *PAPER, "-o", *chips).refused(2, chips[0].name, "overwrite data")
    assert chips[0].read_bytes() == first
