"""The figures of the evaluation page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pyklr.reports.style import BLUE, INK, RED, SOFT, short, show_chip
from pyklr.scoring.evaluation import Evaluation, Share, roc

SECTOR_DEGREES = 15
_PAGE_WIDTH = 10.5
_MOST_CELLS_WITH_COUNTS = 30
_MOST_ROWS = 120
_PICTURES_A_ROW = 6


def confusion_matrix(evaluation: Evaluation) -> Figure:
    """True labels down, and across, the labels given to accepted chips and then the rejected."""
    classes, labels = evaluation.classes, evaluation.labels()
    counts = evaluation.confusion_with_rejected()
    known = sum(label in classes for label in labels)
    names = [short(label) + " (unknown)" * (row >= known) for row, label in enumerate(labels)]
    if len(labels) > max(_MOST_ROWS, known):
        names = [*names[:known], "all unknown"]
        counts = np.vstack([counts[:known], counts[known:].sum(axis=0)])
    cell = min(0.5, (_PAGE_WIDTH - 2) / max(counts.shape))
    figure = Figure((2.2 + cell * counts.shape[1], 1.3 + cell * len(names)))
    axes = figure.subplots()
    shares = counts / counts.sum(axis=1, keepdims=True)
    # The right column for an unknown chip is that of the rejected.
    right_columns = [classes.index(label) for label in labels[:known]]
    right_columns += [len(classes)] * (len(names) - known)
    columns = np.arange(counts.shape[1])
    right, rejected = columns == np.c_[right_columns], columns == len(classes)
    outcomes = {"Blues": right, "Oranges": ~right & ~rejected, "Greys": ~right & rejected}
    for colours, shown in outcomes.items():
        cells = np.ma.masked_where(~shown | (counts == 0), shares)
        axes.pcolormesh(cells, cmap=colours, norm=PowerNorm(0.5, 0, 1.3), ec="white", lw=cell * 2)
    size = min(9.5, 55 * cell)
    if max(counts.shape) <= _MOST_CELLS_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.45 else INK
            place = column + 0.5, row + 0.5
            count = str(counts[row, column])
            axes.text(
                *place, count, color=colour, ha="center", va="center", size=min(size, 22 * cell)
            )
    axes.axvline(len(classes), color=SOFT, lw=1)
    across = [*map(short, classes), "Rejected"]
    axes.set_xticks(
        np.arange(len(across)) + 0.5,
        across,
        size=size,
        rotation=40,
        ha="right",
        rotation_mode="anchor",
    )
    axes.get_xticklabels()[-1].set_fontstyle("italic")
    axes.set_yticks(np.arange(len(names)) + 0.5, names, size=size)
    axes.set(xlabel="Label given", ylabel="True label", facecolor="#f4f6f9")
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def accuracy_by_azimuth(evaluation: Evaluation) -> Figure:
    """Accuracy with its interval, and the share kept, in each sector that has known chips."""
    sector = np.where(evaluation.known, evaluation.azimuth % 360 // SECTOR_DEGREES, np.nan)
    sectors = np.unique(sector[np.isfinite(sector)])
    shares = [Share.of(evaluation.right, sector == each) for each in sectors]
    kept = [Share.of(evaluation.accepted, sector == each) for each in sectors]
    centres = (sectors + 0.5) * SECTOR_DEGREES
    figure = Figure((_PAGE_WIDTH, 3.2))
    axes = figure.subplots()
    low, high = np.array([share.interval for share in shares]).T
    axes.vlines(centres, low, high, color=BLUE, lw=5, alpha=0.25, label="95% interval")
    axes.plot(centres, _values(shares), "o", color=BLUE, label="Accuracy", clip_on=False)
    axes.plot(centres, _values(kept), "x", color=SOFT, label="Kept", clip_on=False)
    axes.set(xlim=(0, 360), ylim=(None, 1), xticks=range(0, 361, 45), xlabel="Azimuth, degrees")
    percent_grid(axes)
    figure.legend(loc="outside upper left", ncols=3)
    return figure


def rejection(
    evaluation: Evaluation, wanted: np.ndarray, kinds: tuple[str, str], threshold: float
) -> Figure:
    """The ROC of keeping `wanted` chips and not the others, beside both kinds' reject scores."""
    figure = Figure((_PAGE_WIDTH, 3.8))
    curve, spread = figure.subplots(1, 2, width_ratios=(2, 3))
    scores, accepted = evaluation.reject_score, evaluation.accepted
    unwanted_kept, wanted_kept, area = roc(wanted, scores)
    curve.plot([0, 1], [0, 1], ":", color=SOFT, lw=1, label="Chance")
    curve.plot(unwanted_kept, wanted_kept, color=BLUE, lw=2, label=f"AUC {area:.4f}")
    point = accepted[~wanted].mean(), accepted[wanted].mean()
    curve.plot(*point, "o", color=INK, label="The model's threshold")
    curve.set(xlabel=f"{kinds[1]} kept", ylabel=f"{kinds[0]} kept")
    curve.xaxis.set_major_formatter(PercentFormatter(1))
    percent_grid(curve)
    curve.legend(loc="lower right")

    edges = np.histogram_bin_edges(scores, 50).tolist()
    for kind, among, colour in zip(kinds, (wanted, ~wanted), (BLUE, RED), strict=True):
        weights = np.full(among.sum(), 1 / among.sum())
        label = f"{kind} ({among.sum():,})"
        spread.hist(scores[among], edges, weights=weights, color=colour, alpha=0.6, label=label)
    if np.isfinite(threshold):
        spread.axvline(threshold, color=INK, lw=1.2, ls="--", label=f"Threshold {threshold:.3g}")
    spread.set(xlabel="Reject score", ylabel="Share of each kind")
    percent_grid(spread)
    spread.legend()
    return figure


def gallery(
    crops: Sequence[np.ndarray] | np.ndarray, titles: Sequence[str], alarming: np.ndarray
) -> Figure:
    """Chips in rows, each under its title."""
    rows = -(-len(crops) // _PICTURES_A_ROW)
    # The automatic layout cuts off titles above pictures of a fixed shape.
    figure = Figure((_PAGE_WIDTH, 2.1 * rows), constrained_layout=False)
    figure.subplots_adjust(left=0, right=1, bottom=0, top=1 - 0.2 / rows, wspace=0.05, hspace=0.25)
    for place, (crop, title, alarm) in enumerate(zip(crops, titles, alarming, strict=True), 1):
        show_chip(
            figure.add_subplot(rows, _PICTURES_A_ROW, place), crop, title, RED if alarm else INK
        )
    return figure


def _values(shares: list[Share]) -> np.ndarray:
    return np.array([share.value for share in shares])


def percent_grid(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
