import numpy as np
import pytest

from pyklr import read_chip
from pyklr.chips import Selection
from pyklr.scoring import Scores, score_paths


def images_in(folder):
    return [read_chip(path).image for path in sorted(folder.rglob("*.000"))]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_every_file_has_its_row_and_every_good_one_is_right(model, simulated, many, n_jobs):
    expected = model.recognize(images_in(simulated / "test"))
    scores = Scores.join(score_paths(model, many, n_jobs=n_jobs))
    assert scores.path == [str(many / f"{number:04}.000") for number in range(3000)]
    source, good = np.arange(3000) % 30, np.arange(3000) % 100 != 99
    assert [error is None for error in scores.error] == good.tolist()
    assert scores.label == np.where(good, expected.label[source], None).tolist()
    assert scores.accepted.tolist() == (expected.accepted[source] & good).tolist()
    novelty = np.where(good, expected.novelty[source], np.nan)
    np.testing.assert_allclose(scores.novelty, novelty, atol=1e-4)
    assert scores.error[99].startswith(f"{scores.path[99]}: ")


def test_files_are_read_only_as_results_are_taken(model, many, monkeypatch):
    from pyklr.scoring import pipeline

    sizes, read_features = [], pipeline.read_features

    def spy(trained, chips, *rest):
        sizes.append(len(chips))
        return read_features(trained, chips, *rest)

    monkeypatch.setattr(pipeline, "read_features", spy)
    next(score_paths(model, many, n_jobs=1))
    assert sizes == [pipeline.BLOCK]


def test_selection(model, simulated):
    scores = Scores.join(
        score_paths(model, [simulated / "test"], selection=Selection(serial=["S2"]))
    )
    assert len(scores) == 10
    assert all("SIM2" in path for path in scores.path)


def test_no_chips_give_no_rows(model, tmp_path):
    assert len(Scores.join(score_paths(model, tmp_path))) == 0
