"""The picture that `pyklr explain` draws."""

import os
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from pyklr.recognition.answers import Explanation
from pyklr.reports.style import BLUE, INK, RED, SOFT, house_style, short, show_chip
from pyklr.runtime.atomic import atomic_write

_PICTURES_A_ROW = 4
_MOST_CLASSES = 10
_CAPTION: Any = {"color": SOFT, "size": 7, "ha": "center", "va": "top"}


def verdict(explanation: Explanation) -> str:
    """As in "accepted, novelty 0.3100, threshold 0.7000, probability 0.998, azimuth 41°"."""
    judges_nmr = explanation.reject_score != explanation.novelty
    parts = [
        "accepted" if explanation.accepted else "rejected",
        f"novelty {explanation.novelty:.4f}",
        *([f"NMR {explanation.reject_score:.4f}"] if judges_nmr else []),
        f"threshold {explanation.threshold:.4f}",
        f"probability {explanation.scores.max():.3f}",
        *([f"azimuth {explanation.azimuth:.0f}°"] if np.isfinite(explanation.azimuth) else []),
    ]
    return ", ".join(parts)


def chip_names(explanation: Explanation) -> list[str]:
    """The file of each training chip shown, or else its number."""
    numbers = [] if explanation.chips is None else explanation.chips.tolist()
    return [explanation.names[at] or f"chip {number}" for at, number in enumerate(numbers)]


def write_explanation(
    path: str | os.PathLike[str], kind: str, name: str, crop: np.ndarray, explanation: Explanation
) -> None:
    """Draw a chip, its class residuals and its nearest training chips, as png, svg or pdf."""
    with house_style():
        rows = max(-(-len(explanation.coefficients) // _PICTURES_A_ROW), 2)
        figure = Figure((13.5, 1.4 + 2 * rows))
        figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.06)
        figure.suptitle(
            f"{short(explanation.label, 40)}, {verdict(explanation)}",
            color=INK if explanation.accepted else RED,
            size=14,
            weight="bold",
        )
        figure.supxlabel(short(name, 130), color=SOFT, size=9)
        grid = figure.add_gridspec(1, 3, width_ratios=(3.7, 6.7, 3), wspace=0.02)
        chip, support, residuals = (figure.add_subfigure(grid[column]) for column in range(3))
        chip.suptitle("The chip")
        show_chip(chip.subplots(), crop, " ")
        chip.axes[0].set_anchor("N")
        _support(support, explanation, rows)
        residuals.suptitle("Class residuals")
        _residuals(residuals.subplots(), explanation)
        with atomic_write(path) as stream:
            figure.savefig(stream, format=kind, dpi=130)


def _support(panel: SubFigure, explanation: Explanation, rows: int) -> None:
    colours = [BLUE if label == explanation.label else SOFT for label in explanation.labels]
    labels = [short(label, 12) for label in explanation.labels]
    if explanation.crops is None:
        what = "Atoms" if explanation.chips is None else "Training chips"
        panel.suptitle(f"{what} with the largest coefficients (the model keeps no chips)")
        _bars(panel.subplots(), labels, explanation.coefficients, colours)
        return
    panel.suptitle("Training chips with the largest coefficients")
    for place, (crop, name) in enumerate(
        zip(explanation.crops, chip_names(explanation), strict=True)
    ):
        title = f"{labels[place]}  {explanation.coefficients[place]:+.3f}"
        axes = panel.add_subplot(rows, _PICTURES_A_ROW, place + 1)
        show_chip(axes, crop, title, colours[place])
        axes.text(0.5, -0.03, short(name, 26), **_CAPTION, transform=axes.transAxes)


def _residuals(axes: Axes, explanation: Explanation) -> None:
    order = np.argsort(explanation.residuals, kind="stable")[:_MOST_CLASSES]
    classes = np.asarray(explanation.classes)[order]
    colours = [BLUE if name == explanation.label else SOFT for name in classes]
    _bars(axes, [short(name, 12) for name in classes], explanation.residuals[order], colours)


def _bars(axes: Axes, names: list[str], values: np.ndarray, colours: list[str]) -> None:
    bars = axes.barh(range(len(names)), values, 0.65, color=colours, tick_label=names)
    axes.bar_label(bars, fmt="%.3g", padding=3, size=8.5)
    axes.set(xticks=[], ylim=(max(len(names), _MOST_CLASSES) - 0.5, -0.5), xmargin=0.25)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
