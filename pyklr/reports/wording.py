"""An evaluation in words and table rows, the same in the terminal and on the page."""

from itertools import pairwise
from typing import Any

import numpy as np

from pyklr.chips.spacing import describe_spacing
from pyklr.recognition.evidence import TO_REFUSE
from pyklr.scoring.evaluation import Evaluation, Share

_MEASURES = {
    "accuracy": "Accuracy before rejection",
    "accuracy_outside_training": "Accuracy outside the training set",
    "accuracy_after_rejection": "Accuracy after rejection",
    "known_kept": "Known chips kept",
    "unknown_rejected": "Unknown chips rejected",
    "accepted_right": "Right of all accepted, unknowns too",
    "azimuth_within_5": "Azimuth within 5°",
}
_MOST_LISTED = 12
_PROBABILITIES = (0, 0.5, 0.8, 0.95, 0.99, 1)
ACCURACY_HEADER = ("Chips", "Accuracy", "95% interval", "Kept")


def percent(value: float | None) -> str:
    """A share with two decimals, or a dash where there were no chips."""
    return "–" if value is None else f"{value:.2%}"


def listing(names: list[str]) -> str:
    """The first few names."""
    return ", ".join(names[:_MOST_LISTED]) + (", …" if len(names) > _MOST_LISTED else "")


def interval(share: Share) -> str:
    """A share's 95% interval."""
    return " to ".join(map(percent, share.interval or (None,)))


def measure_table(evaluation: Evaluation) -> list[list[str]]:
    """A header, then the measures that say something of these chips."""
    shares = evaluation.measures()
    if not evaluation.in_training.any():
        del shares["accuracy_outside_training"]
    if evaluation.known.all() or not evaluation.known.any():
        del shares["accepted_right"]
    rows = [
        [
            _MEASURES[name],
            percent(share.value),
            interval(share),
            f"{share.hits:,} of {share.total:,}",
        ]
        for name, share in shares.items()
        if share.total
    ]
    if (chance := evaluation.mean_probability()) is not None:
        rows.append(["Mean probability of the label", percent(chance), "", ""])
    if (area := evaluation.reject_auc()) is not None:
        rows.append(["Reject AUC", f"{area:.4f}", "", ""])
    return [["Measure", "Value", "95% interval", "Chips"], *rows]


def label_table(evaluation: Evaluation) -> list[list[str]]:
    """A header, then each true label's accuracy and share accepted."""
    rows = [["Label", "Chips", "Accuracy", "Accepted"]]
    for label in evaluation.labels():
        among = evaluation.truth == label
        right, kept = Share.of(evaluation.right, among), Share.of(evaluation.accepted, among)
        accuracy = percent(right.value if label in evaluation.classes else None)
        rows.append([label, f"{right.total:,}", accuracy, percent(kept.value)])
    return rows


def accuracy_cells(evaluation: Evaluation, among: np.ndarray) -> list[str]:
    """The figures of the chips marked in `among`, to go under `ACCURACY_HEADER`."""
    right, kept = Share.of(evaluation.right, among), Share.of(evaluation.accepted, among)
    return [f"{right.total:,}", percent(right.value), interval(right), percent(kept.value)]


def depression_table(evaluation: Evaluation) -> list[list[str]]:
    """A header, then the known chips' figures at each depression. Empty if none states one."""
    rows = [
        ["not stated" if angle is None else f"{angle}°", *accuracy_cells(evaluation, among)]
        for angle, among in evaluation.depressions().items()
    ]
    return [["Depression", *ACCURACY_HEADER], *rows] if rows else []


def probability_table(evaluation: Evaluation) -> list[list[str]]:
    """A header, then how often the label was right in each range of its probability."""
    rows = [["Probability", "Chips", "Mean probability", "Accuracy"]]
    ranges = np.searchsorted(_PROBABILITIES[1:-1], evaluation.probability, "right")
    for number, (low, high) in enumerate(pairwise(_PROBABILITIES)):
        if (among := evaluation.known & (ranges == number)).any():
            right, mean = Share.of(evaluation.right, among), evaluation.probability[among].mean()
            rows.append(
                [
                    f"{low:.0%} to {high:.0%}",
                    f"{right.total:,}",
                    percent(mean),
                    percent(right.value),
                ]
            )
    return rows


def caveats(evaluation: Evaluation) -> list[str]:
    """What a reader must know before trusting the figures."""
    total, notes = len(evaluation.truth), [*evaluation.notes]
    if seen := int(evaluation.in_training.sum()):
        notes.append(
            f"Chips that were in the training set: {seen:,} of {total:,}. "
            "They flatter the model, and say nothing of new chips."
        )
    if unknown := [label for label in evaluation.labels() if label not in evaluation.classes]:
        names = listing(unknown)
        notes.append(
            f"Chips with a label that the model lacks ({names}): {(~evaluation.known).sum():,} of "
            f"{total:,}. They count as unknowns, to be rejected."
        )
    if evaluation.errors:
        notes.append(f"Chips left out as unreadable or unlabelled: {len(evaluation.errors):,}.")
    return notes


def setting_rows(settings: dict[str, Any]) -> list[list[str]]:
    """A row for each entry of a `describe()`."""
    worded: dict[str, Any] = {"spacing": describe_spacing, "expected": expectation}
    return [
        [name.replace("_", " "), worded[name](value) if value and name in worded else _plain(value)]
        for name, value in settings.items()
    ]


def expectation(expected: dict[str, float]) -> str:
    """What a threshold is expected to do, as in "keep 99.0% of known chips, and refuse ..."."""
    shares = {name: f"{share:.1%}" for name, share in expected.items()}
    kept = f"keep {shares.pop('known_kept')} of known chips" if "known_kept" in shares else ""
    refused = [f"{share} of {TO_REFUSE[name]}" for name, share in shares.items()]
    listed = " and ".join(filter(None, [", ".join(refused[:-1]), *refused[-1:]]))
    return ", and ".join(filter(None, [kept, listed and f"refuse {listed}"]))


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_plain(each)}" for name, each in value.items()) or "–"
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return "–" if value is None else str(value)
