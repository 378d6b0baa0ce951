import re
from dataclasses import replace
from html import escape

import numpy as np
import pytest

from pyklr.chips import Convention, find_chips
from pyklr.reports import plots
from pyklr.reports.evaluation import evaluation_page
from pyklr.reports.style import house_style
from pyklr.scoring.evaluation import evaluate
from tests.scoring.conftest import model, simulated  # noqa: F401


@pytest.fixture(scope="module")
def chips(simulated):  # noqa: F811
    return find_chips([simulated / "test", simulated / "others"])


@pytest.fixture(scope="module")
def flawed(model, chips):  # noqa: F811
    """Known chips that are all right but for numbers 3 and 12, and unknowns all rejected."""
    evaluation = evaluate(model, chips, Convention())
    predicted = np.where(evaluation.known, evaluation.truth, "SIM1")
    predicted[[3, 12]] = "SIM3"
    scores = np.where(evaluation.known, 0.1, 0.9)
    scores[[3, 12]] = 0.3, 0.2
    return replace(evaluation, predicted=predicted, accepted=evaluation.known, reject_score=scores)


@pytest.fixture
def render(model, chips, tmp_path):  # noqa: F811
    def html(evaluation):
        evaluation_page("m.klr", model, chips, Convention(), evaluation).write(tmp_path / "a.html")
        return (tmp_path / "a.html").read_text(encoding="utf-8")

    return html


def test_the_page_is_whole_and_needs_no_other_file(render, flawed):
    html = render(flawed)
    assert re.findall(r"<h2[^>]*>([^<]*)", html) == [
        "Accuracy",
        "Confusion matrix",
        "Accuracy by depression",
        "Accuracy by azimuth",
        "Accuracy by serial",
        "Probabilities",
        "Reject ROC",
        "Worst mistakes",
        "Model",
    ]
    assert "93.33%" in html
    assert "78.68% to 98.15%" in html
    assert re.search(r"<td>15°</td><td[^>]*>30</td><td[^>]*>93.33%", html)
    assert re.findall(r'src="(.{10})', html) == ["data:image"] * 4
    assert re.findall(r"chip\d+\.000", html) == ["chip012.000", "chip003.000"]


def test_users_text_stays_text(render, flawed):
    odd = "<b>$\\x{$戦\udce9"
    truth, serial = np.where(flawed.known, flawed.truth, odd), np.full(50, "<i>")
    html = render(
        replace(flawed, truth=truth, serial=serial, accepted=np.ones(50, bool), errors=["<u>"])
    )
    assert not re.search("<[biu]>", html)
    assert all(escape(tag) in html for tag in ("<b>", "<i>", "<u>"))


def test_sections_without_their_facts_say_so(render, flawed):
    truth = np.full(50, "SIM1")
    angles = dict.fromkeys(("azimuth", "depression"), np.full(50, np.nan))
    html = render(replace(flawed, truth=truth, predicted=truth, serial=np.full(50, ""), **angles))
    assert "has a depression" in html
    assert html.count("<img") == 1
    assert all(
        words in html for words in ("has an azimuth", "has a serial", "of one kind", "got a wrong")
    )


def test_the_confusion_matrix_has_true_labels_down_and_the_rejected_last(flawed):
    accepted = flawed.accepted.copy()
    accepted[[12, 30]] = False, True
    (axes,) = plots.confusion_matrix(replace(flawed, accepted=accepted)).axes
    counts = {
        (int(text.get_position()[1]), int(text.get_position()[0])): text.get_text()
        for text in axes.texts
    }
    assert counts == {
        (0, 0): "9",
        (0, 2): "1",
        (1, 1): "9",
        (1, 3): "1",
        (2, 2): "10",
        (3, 0): "1",
        (3, 3): "9",
        (4, 3): "10",
    }
    assert axes.get_xticklabels()[3].get_text() == "Rejected"
    coloured = {
        mesh.cmap.name: np.argwhere(~mesh.get_array().mask).tolist() for mesh in axes.collections
    }
    assert coloured == {
        "Blues": [[0, 0], [1, 1], [2, 2], [3, 3], [4, 3]],
        "Oranges": [[0, 2], [3, 0]],
        "Greys": [[1, 3]],
    }
    assert axes.get_yticklabels()[3].get_text() == "SIM4 (unknown)"


def test_azimuths_wrap_into_sectors(flawed):
    azimuth = np.where(np.arange(50) < 10, 365.0, -5.0)
    (axes,) = plots.accuracy_by_azimuth(replace(flawed, azimuth=azimuth)).axes
    assert axes.lines[0].get_xydata().tolist() == [[7.5, 0.9], [352.5, 0.95]]


@pytest.mark.parametrize("count", [1, 3, 6, 7, 12])
def test_the_gallery_cuts_off_no_title(count):
    with house_style():
        figure = plots.gallery(np.ones((count, 8, 8)), ["A → B\naccepted"] * count, np.ones(count))
        figure.draw_without_rendering()
        assert figure.get_tightbbox().y1 <= figure.get_figheight()
