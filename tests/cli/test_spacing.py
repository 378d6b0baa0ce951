"""The spacing that a manifest, a stack or an option states. The chips are simulated."""

import numpy as np
import pytest
from PIL import Image

from pyklr import ChipError, Recognizer
from pyklr.chips import describe_chips, find_chips
from tests.recognition.test_spacing import TESTS, TRAIN, TRUTH, at


def listed(folder, chips, heading="spacing", cell=lambda rows, columns: f"{rows}x{columns}"):
    folder.mkdir()
    lines = [f"path,label,{heading}"]
    for number, chip in enumerate(chips):
        Image.fromarray(chip.image).save(folder / f"{number:03}.tif")
        lines.append(f"{number:03}.tif,{chip.label},{cell(*chip.spacing)}")
    (folder / "chips.csv").write_text("\n".join(lines))
    return folder / "chips.csv"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    Recognizer().fit(TRAIN).save(path := tmp_path_factory.mktemp("model") / "model.klr")
    return path


@pytest.mark.parametrize("heading", ["spacing", "Spacing (m)", "pixel_spacing"])
@pytest.mark.parametrize(
    ("cell", "spacing"),
    [
        ("0.4", (0.4, 0.4)),
        ('"0,4"', (0.4, 0.4)),
        ("0.4 m", (0.4, 0.4)),
        ("50 cm", (0.5, 0.5)),
        ("0.2 × 0.3 metres", (0.2, 0.3)),
        ("1E-1X3", (0.1, 3)),
        ("n/a", None),
    ],
)
def test_a_spacing_as_people_type_it(tmp_path, heading, cell, spacing):
    manifest = listed(tmp_path / "a", TESTS[:1], heading, lambda *_: cell)
    assert describe_chips(find_chips(manifest)).spacings == [spacing]


@pytest.mark.parametrize("cell", ["0", "-1", "fine", "1x2x3", "3 ft", "1e999"])
def test_a_cell_that_is_no_spacing(tmp_path, cell):
    with pytest.raises(ChipError, match=r"chips.csv: line 2: the spacing .* such as 0.2x0.3"):
        find_chips(listed(tmp_path / "a", TESTS[:1], cell=lambda *_: cell))


def test_a_column_in_other_units_is_not_ignored(tmp_path):
    with pytest.raises(ChipError, match="must be in metres"):
        find_chips(listed(tmp_path / "a", TESTS[:1], "Spacing (cm)"))


@pytest.mark.parametrize("backend", ["auto", "numpy"])
def test_score_and_evaluate_obey_a_manifest_over_the_option(pyklr, saved, tmp_path, backend):
    chips = [*at(0.1, TESTS[:10]), *TESTS[10:20], *at((0.4, 0.25), TESTS[20:])]
    words = saved, listed(tmp_path / "a", chips), "--spacing", 1, "--backend", backend
    novelty = [float(row["novelty"]) for row in pyklr("score", *words).rows]
    assert novelty == pytest.approx(Recognizer.load(saved).recognize(chips).novelty, abs=1e-4)
    assert '"accuracy": 1.0' in pyklr("evaluate", *words, "--json").out


def test_the_option_and_a_stack_state_a_spacing(pyklr, saved, tmp_path):
    images = np.array([chip.image for chip in at(0.1, TESTS)])
    np.save(tmp_path / "plain.npy", images)
    np.savez(tmp_path / "one.npz", chips=images, spacing=0.1)
    np.savez(tmp_path / "each.npz", chips=images, spacings=np.full((len(images), 2), 0.1))
    for name, *option in (["plain.npy", "--spacing", "10cm"], ["one.npz"], ["each.npz"]):
        assert [
            row["label"] for row in pyklr("score", saved, tmp_path / name, *option).rows
        ] == TRUTH


def test_the_option_is_refused_by_a_model_that_has_no_spacing(pyklr, tmp_path):
    images = [chip.image for chip in TESTS]
    Recognizer("paper").fit(images, TRUTH).save(tmp_path / "m.klr")
    np.save(tmp_path / "a.npy", images)
    run = pyklr("score", tmp_path / "m.klr", tmp_path / "a.npy", "--spacing", 0.4)
    assert run.refused(1, "m.klr", "records no spacing")


def test_a_fit_brings_a_manifests_spacings_to_one(pyklr, tmp_path):
    manifest = listed(tmp_path / "a", [*at(0.1, TRAIN[:40]), *TRAIN[40:]])
    assert pyklr("fit", manifest, "-o", tmp_path / "m.klr").status == 0
    model = Recognizer.load(tmp_path / "m.klr")
    assert (model.spacing_, model.recipe.name, model.score(TESTS)) == ((0.2, 0.2), "robust", 1)
