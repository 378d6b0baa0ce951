"""A protocol's results in words and table rows, the same in the terminal and on the page."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from statistics import stdev
from typing import NamedTuple

from pyklr.reports.wording import percent
from pyklr.reproduce.damage import Damage
from pyklr.reproduce.protocols import PROTOCOLS
from pyklr.reproduce.result import OF_THE_DEFAULT, Result

CLUTTER_CAVEAT = (
    "Clutter figures depend on how the chips were cut. Contrast-enhanced clutter is easier to "
    "refuse than the paper's raw clutter."
)


class Table(NamedTuple):
    """A caption, then a header and its rows."""

    caption: str
    rows: list[list[str]]


def by_protocol(results: Sequence[Result]) -> Iterator[tuple[str, list[Result]]]:
    """Each protocol's name with its results."""
    return ((name, list(group)) for name, group in groupby(results, lambda row: row.protocol))


def introduction(results: Sequence[Result]) -> str:
    """What the protocol is, and how many chips it used."""
    first = results[0]
    text = f"{first.n_train:,} training and {first.n_test:,} test chips"
    if len(first.accuracies) > 1:
        text += f" a split; each figure is the mean of {len(first.accuracies)} splits"
    return f"{PROTOCOLS[first.protocol].summary} {text}."


def tables(results: Sequence[Result], settings: bool = False) -> Iterator[Table]:
    """The tables that these results of one protocol can fill."""
    caption = "Accuracy"
    if any(result.published for result in results):
        caption += " (published)"
    if len(results[0].accuracies) > 1:
        caption += " ± standard deviation over splits"
    yield from _by_size(caption, results, _accuracy)
    if swept := [result for result in results if result.sweep]:
        rows = [
            [f"{points[0]['lam']:g}", *(percent(point["accuracy"]) for point in points)]
            for points in zip(*(result.sweep for result in swept), strict=True)
        ]
        yield Table("Accuracy of KLR for each λ", [["λ", *map(input_of, swept)], *rows])
    yield from (_beyond_label(result) for result in results if result.beyond_label)
    if results[0].damaged:
        yield _damaged(results)
    if any(result.auc for result in results):
        yield _areas(results)
    yield from (_thresholds(result) for result in results if result.thresholds)
    if any(result.method != "klr" and not result.auc for result in results):
        caption = "Seconds to fit and predict once the settings are chosen"
        yield from _by_size(caption, results, lambda result: f"{result.seconds:.3f}")
    if settings and (tuned := [result for result in results if result.settings[0]]):
        caption = "Settings chosen on the training chips"
        caption += ", the commonest over the splits" * (len(tuned[0].settings) > 1)
        yield from _by_size(caption, tuned, _settings)


def input_of(result: Result) -> str:
    """The size of the paper's features that the method was given."""
    return f"{result.size}×{result.size}"


def full_name(result: Result) -> str:
    """The method's name, with the size of its features if it has one."""
    return f"{result.label}, {input_of(result)}" if result.size else result.label


def _by_size(
    caption: str, results: Sequence[Result], cell: Callable[[Result], str]
) -> Iterator[Table]:
    """The paper's sizes across, with the default beside them; then the methods with no size."""
    sized: dict[str, dict[str, str]] = {}
    others = []
    for result in results:
        if result.size:
            sized.setdefault(result.label, {})[input_of(result)] = cell(result)
        elif result.features in OF_THE_DEFAULT:
            sized.setdefault(result.method, {})["default"] = cell(result)
        else:
            others.append([result.label, cell(result)])
    if sized:
        sizes = list(dict.fromkeys(size for cells in sized.values() for size in cells))
        rows = [[label, *(cells.get(size, "") for size in sizes)] for label, cells in sized.items()]
        yield Table(caption, [["Method", *sizes], *rows])
    if others:
        header = ["Method", caption.split()[0]]
        yield Table(
            caption + ", of the methods that start from pixels" * bool(sized), [header, *others]
        )


def _accuracy(result: Result) -> str:
    text = percent(result.accuracy)
    if len(result.accuracies) > 1:
        text += f" ± {100 * stdev(result.accuracies):.2f}"
    return f"{text} ({percent(result.published)})" if result.published else text


def _settings(result: Result) -> str:
    texts = (
        ", ".join(f"{name.split('__')[-1]} {value:g}" for name, value in settings.items())
        for settings in result.settings
    )
    return Counter(texts).most_common(1)[0][0]


def _beyond_label(result: Result) -> Table:
    figures = result.beyond_label
    rows = [
        ["Mean probability of the chosen class", percent(figures["probability"])],
        ["Accuracy estimated from the training chips", percent(figures["estimate"])],
        ["Accuracy on the test chips", percent(result.accuracy)],
    ]
    if (error := figures["azimuth_median_error"]) is not None:
        rows.append(["Azimuths within 5°", percent(figures["azimuth_within_5"])])
        rows.append(["Median azimuth error", f"{error:.2f}°"])
    return Table("What the default recognizer says beyond a label", [["Measure", "Value"], *rows])


def _damaged(results: Sequence[Result]) -> Table:
    rows = [
        [
            str(Damage(points[0]["kind"], points[0]["amount"])),
            *(percent(point["accuracy"]) for point in points),
        ]
        for points in zip(*(result.damaged for result in results), strict=True)
    ]
    return Table("Accuracy after simulated damage", [["Damage", *map(full_name, results)], *rows])


def _areas(results: Sequence[Result]) -> Table:
    rows = [
        [f"{full_name(result)}, {score}", *(f"{area:.4f}" for area in areas.values())]
        for result in results
        for score, areas in result.auc.items()
    ]
    outliers = list(next(areas for result in results for areas in result.auc.values()))
    caption = "Area under the ROC curve of refusing each kind of outlier"
    return Table(_with_caveat(caption, outliers), [["Method and score", *outliers], *rows])


def _thresholds(result: Result) -> Table:
    kept, refused = result.thresholds[0]["kept"], result.thresholds[0]["refused"]
    header = ["keep", *(f"{name} kept" for name in kept), *(f"{name} refused" for name in refused)]
    rows = [
        [
            "default" if row["default"] else f"{row['keep']:g}",
            *map(percent, [*row["kept"].values(), *row["refused"].values()]),
        ]
        for row in result.thresholds
    ]
    caption = "The default recognizer's threshold, for each share of training chips to keep"
    return Table(_with_caveat(caption, list(refused)), [header, *rows])


def _with_caveat(caption: str, outliers: list[str]) -> str:
    return f"{caption}. {CLUTTER_CAVEAT.removesuffix('.')}" if "clutter" in outliers else caption
