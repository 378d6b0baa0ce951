"""The results for a block of chips."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer


@dataclass(frozen=True)
class Scores:
    """One entry a chip, in order. `pandas.DataFrame(vars(scores))` makes a table of it.

    A chip that failed has its `error`, no label, NaN for its numbers and `accepted` false.
    `reject_score` is what the model's threshold judges: novelty, or NMR.
    """

    path: list[str]
    label: list[Any]
    accepted: np.ndarray
    novelty: np.ndarray
    reject_score: np.ndarray
    error: list[str | None]

    def __len__(self) -> int:
        return len(self.path)

    @classmethod
    def join(cls, blocks: Iterable["Scores"]) -> "Scores":
        """All of `blocks` as one."""
        parts = [_failed([], []), *blocks]
        columns: list[Any] = []
        for field in fields(cls):
            values = [getattr(part, field.name) for part in parts]
            is_list = isinstance(values[0], list)
            columns.append(list(chain(*values)) if is_list else np.concatenate(values))
        return cls(*columns)


def score_crops(
    model: "Recognizer", names: list[str], crops: np.ndarray, errors: list[str | None]
) -> Scores:
    """Score the crops that have no error."""
    if all(errors):
        return _failed(names, errors)
    decisions = model.recognize_crops(crops)
    good = np.array([error is None for error in errors])
    return Scores(
        names,
        np.where(good, decisions.label.astype(object), np.array(None)).tolist(),
        decisions.accepted & good,
        np.where(good, decisions.novelty, np.nan).astype(np.float64),
        np.where(good, decisions.reject_score, np.nan).astype(np.float64),
        errors,
    )


def _failed(names: list[str], errors: list[str | None]) -> Scores:
    count = len(names)
    novelty, reject_score = np.full((2, count), np.nan)
    return Scores(names, [None] * count, np.zeros(count, bool), novelty, reject_score, errors)
