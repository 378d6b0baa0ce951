"""The page that `pyklr evaluate --report` writes for marked scenes."""

import os
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pyklr.detection import boxes
from pyklr.detection.detector import Detector
from pyklr.reports import plots, scene_wording, wording
from pyklr.reports.page import Page
from pyklr.reports.style import BLUE, INK, house_style, short
from pyklr.scenes.scene import Window
from pyklr.scoring.scene_evaluation import Judged, SceneEvaluation

_MOST_SHOWN, _MOST_ERRORS = 18, 100
_LEAST_REACH, _MOST_PIXELS = 32, 256
_MARK, _FOUND = "#4ade80", "#fb923c"


class _Case(NamedTuple):
    score: float
    scene: Judged
    box: np.ndarray
    title: str


def scenes_page(name: str, detector: Detector, evaluation: SceneEvaluation) -> Page:
    """The report on the model called `name`. The pictures are read again from the scenes."""
    page = Page(f"Evaluation of {name}")
    page.heading("Targets and false alarms")
    header, *rows = scene_wording.measure_table(evaluation)
    page.table(header, rows)
    page.paragraph(
        "Each target takes at most one detection, and every other detection is a false alarm. AP50 "
        "is the average precision over all thresholds, where a box must share half of its union "
        "with the mark."
    )
    if len(evaluation.labels()) > 1:
        header, *rows = scene_wording.label_table(evaluation)
        page.table(header, rows)
    with house_style():
        if len(evaluation.truth):
            page.heading("The curve")
            page.figure(_curve(evaluation), "What each threshold would find, and at what cost.")
        for heading, cases in _mistakes(evaluation).items():
            _gallery(page, heading, cases, detector)
    if evaluation.errors:
        page.heading("Scenes left out")
        page.table(["Cause"], [[error] for error in evaluation.errors[:_MOST_ERRORS]])
    page.heading("Model")
    page.table(["Setting", "Value"], wording.setting_rows(detector.describe()))
    return page


def _curve(evaluation: SceneEvaluation) -> Figure:
    area, scores = evaluation.area, np.sort(evaluation.mark_scores)
    bars = np.append(evaluation.false_scores, 0)
    found = 1 - np.searchsorted(scores, bars, "right") / len(scores)
    rates = np.arange(len(bars) + 1) / area.in_units
    figure = Figure((7.5, 3.8))
    axes = figure.subplots()
    axes.step(rates, [*found, found[-1]], color=BLUE, lw=2, where="post")
    point = evaluation.n_false_alarms / area.in_units, evaluation.shares()["found"].value or 0
    axes.plot(*point, "o", color=INK, label="The model's threshold", clip_on=False)
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(rates[1])), linscale=0.4)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(
        xlim=(0, rates[-1]),
        ylim=(0, 1.01),
        xlabel=f"False alarms a {area.unit}",
        ylabel="Targets found",
    )
    plots.percent_grid(axes)
    axes.legend(loc="lower right")
    return figure


def _mistakes(evaluation: SceneEvaluation) -> dict[str, list[_Case]]:
    """Each kind from the worst."""
    missed, misnamed, false = [], [], []
    for scene in evaluation.scenes:
        found = scene.found
        scores, given = scene.of_marks(found.score, -1), scene.of_marks(found.label, None)
        for box, label, score, own in zip(scene.marks, scene.labels, scores, given, strict=True):
            if score < evaluation.threshold:
                outcome = "no candidate" if score < 0 else f"score {score:.2f}"
                missed.append(_Case(score, scene, box, f"{short(label, 14)}\n{outcome}"))
            elif label != own and label in evaluation.classes:
                title = f"{short(label, 8)} → {short(own, 8)}\nscore {score:.2f}"
                misnamed.append(_Case(-score, scene, box, title))
        alarms = found[scene.is_false & found.accepted]
        for box, label, score in zip(alarms.box, alarms.label, alarms.score, strict=True):
            false.append(_Case(-score, scene, box, f"{short(label, 14)}\nscore {score:.2f}"))
    kinds = {"Misses": missed, "False alarms": false}
    kinds |= {"Wrong labels": misnamed} if len(evaluation.classes) > 1 else {}
    return {heading: sorted(cases, key=lambda case: case.score) for heading, cases in kinds.items()}


def _gallery(page: Page, heading: str, cases: list[_Case], detector: Detector) -> None:
    page.heading(heading)
    if not (shown := cases[:_MOST_SHOWN]):
        page.paragraph("There are none.")
        return
    order = (
        "The worst come first" if len(shown) == len(cases) else f"These are the worst {len(shown)}"
    )
    page.paragraph(f"In all: {len(cases):,}. {order}.")
    crops, windows = zip(*(_around(case, detector) for case in shown), strict=True)
    titles = [f"{number}. {case.title}" for number, case in enumerate(shown, 1)]
    figure = plots.gallery(crops, titles, np.zeros(len(shown), bool))
    for axes, case, window in zip(figure.axes, shown, windows, strict=True):
        top, left, bottom, right = window
        axes.images[0].set_extent((left, right, bottom, top))
        axes.set(xlim=(left, right), ylim=(bottom, top))
        found, area = case.scene.found, np.array([left, top, right, bottom])
        for own, colour in ((case.scene.marks, _MARK), (found.box[found.accepted], _FOUND)):
            for box in own[boxes.shared_area(own, area) > 0]:
                axes.add_patch(
                    Rectangle(box[:2], *boxes.sides(box), fill=False, color=colour, lw=1)
                )
    page.figure(figure, "Marks are green, and accepted detections are orange.")
    rows = [
        [number, os.path.basename(case.scene.name), *boxes.centres(case.box).astype(int)]
        for number, case in enumerate(shown, 1)
    ]
    page.table(["", "Scene", "x", "y"], rows)


def _around(case: _Case, detector: Detector) -> tuple[np.ndarray, Window]:
    scene = case.scene.source.open(detector.convention, None).scene
    column, row = boxes.centres(case.box).astype(int).tolist()
    reach = int(max(1.5 * boxes.sides(case.box).max(), _LEAST_REACH))
    window, step = (
        Window(row, column, row, column).grown(reach, scene.shape),
        2 * reach // _MOST_PIXELS + 1,
    )
    pixels = scene.convention.to_magnitude(scene.read(window)[:, ::step, ::step]).astype(np.float32)
    return np.hypot.reduce(np.nan_to_num(pixels, posinf=0).clip(0)), window
