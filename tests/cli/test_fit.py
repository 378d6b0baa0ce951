import json
import os
import re
import shutil

import numpy as np
import pytest

from pyklr import Chip, Recognizer, read_chip
from pyklr.chips.phoenix import write_phoenix
from tests.ships import ships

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


@pytest.mark.parametrize("option", ["--gamma=4", "--atoms=8"])
def test_a_setting_that_is_not_given_suits_the_features_that_the_chips_choose(pyklr, here, option):
    chips, labels = ships(5, side=40)
    np.savez("ships.npz", chips=chips, labels=labels)
    assert pyklr("fit", "ships.npz", option, "-o", "new.klr").status == 0
    model = Recognizer.load("new.klr")
    assert (model.recipe.name, model.describe()["lam"]) == ("general", 0.05)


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


def test_an_unlabelled_stack_is_refused_in_a_few_lines(pyklr, here, simulated):
    np.save("more.npy", images_in(here / "test"))
    run = pyklr("fit", simulated / "train", "more.npy", *PAPER, "-o", "new.klr")
    assert run.refused(1, "30 of 120 chips")
    assert run.err.count("has no label") == 6
    assert "and 25 more chips like this: has no label" in run.err


def test_a_forgotten_output_name_costs_no_chip(pyklr, here):
    chips = sorted((here / "test").rglob("*.000"))
    first = chips[0].read_bytes()
    assert pyklr("fit", *PAPER, "-o", *chips).refused(2, chips[0].name, "overwrite data")
    assert chips[0].read_bytes() == first


def test_it_says_what_the_threshold_does_and_names_odd_chips(pyklr, here, simulated):
    os.makedirs("more/SIM1")
    np.save("more/SIM1/speckle.npy", np.random.default_rng(0).rayleigh(size=(128, 128)))
    np.save("more/SIM1/stray.npy", images_in(here / "test/SIM3")[0])
    (here / "more/SIM1/empty.npy").touch()
    pyklr("fit", simulated / "train", "-o", "new.klr")
    for words in ([simulated / "train"], ["--update", "new.klr"]):
        err = pyklr("fit", *words, "more", "-o", "other.klr", "--skip-bad").err
        assert re.search(r"keep [\d.]+% of known chips, and refuse [\d.]+% of targets", err)
        assert "  more/SIM1/speckle.npy is unlike every class\n" in err
        assert "  more/SIM1/stray.npy looks like SIM3\n" in err


def test_unknown_chips_are_refused_afterwards(pyklr, here, simulated):
    def accepted(*options):
        run = pyklr("fit", simulated / "train", "-o", "new.klr", *options)
        rows = pyklr("score", "new.klr", simulated / "others").rows
        return sum(row["accepted"] == "true" for row in rows), run.err

    (before, _), (after, said) = accepted(), accepted("--unknown", simulated / "others")
    assert after <= 2 < before
    assert f"{1 - after / 20:.1%} of the unknown chips given" in said
    run = pyklr("fit", "--update", "new.klr", "--unknown", "test", "-o", "new.klr")
    assert run.refused(1, "is labelled SIM1", "--unknown needs other classes")


def test_a_calibration_that_lets_most_in_says_so(pyklr, here, simulated):
    np.save("odd.npy", np.array(images_in(here / "test"))[:, ::-1])
    run = pyklr(
        "fit", simulated / "train", "--calibrate", "odd.npy", "--keep", "0.99", "-o", "a.klr"
    )
    assert re.search(r"warning: the threshold lets in \d+% of targets of other classes", run.err)


def test_the_spacing_comes_from_the_files_or_the_option(fit, pyklr, here, simulated):
    assert fit(*PAPER).spacing_ == (0.2, 0.2)
    assert fit(*PAPER, "--spacing", "0.15x0.25").spacing_ == (0.15, 0.25)
    arrays_in(here, "17_DEG/T72", "17_DEG/BMP2", "own/tank", "own/truck")
    for data, options, expected in [
        ("17_DEG", [], "0.202×0.203 m"),
        ("17_DEG", ["--spacing", "0.3"], "0.3 m"),
        ("own", [], "records no pixel spacing"),
    ]:
        assert expected in pyklr("fit", data, *PAPER, *options, "-o", "new.klr").err
    assert pyklr("fit", "own", "--spacing", "0.2,0.3", "-o", "a.klr").refused(2, "metres a pixel")


@pytest.mark.parametrize("data", [[], ["test"]])
def test_an_update_gives_a_model_its_spacing(pyklr, here, data):
    chip = read_chip("test/SIM2/chip010.000")
    write_phoenix(
        "fine.000", Chip(np.kron(chip.image, np.ones((2, 2))), "SIM2", spacing=(0.1, 0.1))
    )
    assert pyklr("score", "model.klr", "fine.000").rows[0]["accepted"] == "false"
    assert (
        pyklr("fit", *data, "--update", "model.klr", "--spacing", "0.2", "-o", "a.klr").status == 0
    )
    (row,) = pyklr("score", "a.klr", "fine.000").rows
    assert (row["label"], row["accepted"]) == ("SIM2", "true")
    assert "SIM2, accepted" in pyklr("explain", "a.klr", "fine.000").out
    assert json.loads(pyklr("evaluate", "a.klr", "fine.000", "--json").out)["known_kept"] == 1


@pytest.mark.parametrize(
    "words",
    ["fit test -o a.klr", "info test", "evaluate model.klr test", "score model.klr test -o a.csv"],
)
def test_like_errors_are_grouped(pyklr, here, words):
    sound = (here / "test/SIM1/chip000.000").read_bytes()
    for number in range(1200):
        (here / f"test/SIM1/x{number}.000").write_bytes(sound[: 1000 + number])
    (here / "test/SIM3/z.000").touch()
    err = pyklr(*words.split()).err
    assert len(err.splitlines()) < 12
    assert "and 1,195 more chips like this: the file is truncated" in err
    assert "z.000: the file is empty" in err
