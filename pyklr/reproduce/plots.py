"""The figures of the report, after the paper's Figs. 2 to 4 and 7 to 9."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import stdev

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from pyklr.reports.style import BLUE, INK, RED, SOFT
from pyklr.reproduce.published import SIZES
from pyklr.reproduce.result import Result
from pyklr.reproduce.sections import CLUTTER_CAVEAT, full_name, input_of

_WIDTH = 10.5
_COLOURS = {
    "klr": BLUE,
    "klr, default": INK,
    "sr": RED,
    "svm": "#8a94a3",
    "ksvm": "#8b5cf6",
    "ksr": "#15803d",
    "ksrp": "#d99a06",
    "ksrdr": "#db5fa0",
}


def figures(results: Sequence[Result]) -> Iterator[tuple[Figure, str]]:
    """The figures that these results of one protocol can fill, with their captions."""
    sized = [result for result in results if result.size]
    others = [result for result in results if not result.size]
    if any(result.roc for result in results):
        caption = "Rejection at 10×10 as the threshold varies. Nearer the corner is better."
        clutter = any("clutter" in curves for result in results for curves in result.roc.values())
        yield _roc(results), f"{caption} {CLUTTER_CAVEAT}" if clutter else caption
    elif any(result.published for result in sized):
        yield _by_size(sized), "Accuracy and run time for each size of the paper's features."
    if swept := [result for result in results if result.sweep]:
        yield _sweep(swept), "Accuracy of KLR as λ varies. The dotted line is the paper's choice."
    if len(others) > 1:
        largest = [row for row in sized if row.method == "klr" and row.size in SIZES[-2:]]
        yield _ranking(others + largest), "The methods in order of accuracy."


def _by_size(results: Sequence[Result]) -> Figure:
    figure = Figure((_WIDTH, 3.8))
    measured, published, seconds = figure.subplots(1, 3)
    published.sharey(measured)
    for label, group in groupby(results, lambda result: result.label):
        rows = list(group)
        sizes = [input_of(row) for row in rows]
        look = {"color": _COLOURS.get(label, SOFT), "marker": "o", "ms": 4}
        look |= {"lw": 2.5, "zorder": 3} if label == "klr" else {"lw": 1.2}
        measured.plot(sizes, [row.accuracy for row in rows], label=label, **look)
        published.plot(sizes, [row.published or np.nan for row in rows], **look)
        seconds.semilogy(sizes, [row.seconds for row in rows], **look)
    _accuracy_axis(measured, "Measured")
    _accuracy_axis(published, "Published")
    seconds.set_title("Seconds to fit and predict")
    seconds.yaxis.set_major_formatter("{x:g}")
    seconds.yaxis.set_minor_formatter(NullFormatter())
    seconds.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=7)
    return figure


def _sweep(results: Sequence[Result]) -> Figure:
    figure = Figure((7, 3.6))
    axes = figure.subplots()
    shades = colormaps["Blues"](np.linspace(0.45, 1, len(results)))
    for result, shade in zip(results, shades, strict=True):
        lams, accuracies = zip(*((p["lam"], p["accuracy"]) for p in result.sweep), strict=True)
        axes.semilogx(lams, accuracies, "o-", ms=4, color=shade, label=input_of(result))
    axes.axvline(0.02, color=SOFT, ls=":")
    axes.set_xticks(lams, [f"{lam:g}" for lam in lams])
    axes.minorticks_off()
    axes.set_xlabel("λ")
    _accuracy_axis(axes, "")
    figure.legend(loc="outside right center", reverse=True)
    return figure


def _roc(results: Sequence[Result]) -> Figure:
    curves = [
        (result, score, outliers)
        for result in results
        for score, outliers in result.roc.items()
        if result.size in (None, SIZES[-1])
    ]
    kinds = list(curves[0][2]) if curves else []
    figure = Figure((3.5 * len(kinds), 4))
    for place, kind in enumerate(kinds, 1):
        axes = figure.add_subplot(1, len(kinds), place)
        for result, score, outliers in curves:
            axes.plot(
                *outliers[kind],
                color=_COLOURS.get(result.label, SOFT),
                ls="--" if score == "novelty" else "-",
                label=f"{result.label}, {score}" if place == 1 else None,
            )
        axes.set(title=kind, xlabel="Outliers accepted", ylabel="Targets refused" * (place == 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid()
    figure.legend(loc="outside lower center", ncols=2 * len(kinds))
    return figure


def _ranking(results: Sequence[Result]) -> Figure:
    rows = sorted(results, key=lambda result: result.accuracy)
    names = [full_name(row) for row in rows]
    figure = Figure((7, 1 + 0.3 * len(rows)))
    axes = figure.subplots()
    spread = [stdev(row.accuracies) if len(row.accuracies) > 1 else 0 for row in rows]
    label = "Measured" + " ± standard deviation" * any(spread)
    accuracies = [row.accuracy for row in rows]
    axes.errorbar(accuracies, names, xerr=spread, fmt="o", color=BLUE, label=label)
    if any(row.published for row in rows):
        published = [row.published or np.nan for row in rows]
        axes.plot(published, names, "x", color=RED, label="Published")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _accuracy_axis(axes: Axes, title: str) -> None:
    axes.set_title(title)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
