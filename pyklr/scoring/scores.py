"""The results for a block of chips."""

from collections.abc import Iterable
from itertools import chain
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    from pyklr.recognition.answers import Decisions

# Every release's results begin with these.
FIRST_COLUMNS = {
    "path": str,
    "label": str,
    "accepted": bool,
    "novelty": float,
    "reject_score": float,
    "error": str,
}

DETECTION_COLUMNS = {"path": str, "label": str, "accepted": bool} | dict.fromkeys(
    ("score", "xmin", "ymin", "xmax", "ymax", "probability", "azimuth"), float
)


def columns_for(top: int) -> dict[str, type]:
    """The name and type of each column of results that give the `top` likeliest classes."""
    columns = FIRST_COLUMNS | {"probability": float, "azimuth": float}
    for place in range(2, top + 1):
        columns |= {f"label_{place}": str, f"probability_{place}": float}
    return columns


class Table(SimpleNamespace):
    """Columns of one length, which begin with `path`. Those of text are lists."""

    path: list[str]

    def __len__(self) -> int:
        return len(self.path)

    @classmethod
    def join(cls, blocks: Iterable[Self]) -> Self:
        """All of `blocks` as one."""
        parts = [vars(block) for block in blocks]

        def joined(values: list[Any]) -> Any:
            return list(chain(*values)) if isinstance(values[0], list) else np.concatenate(values)

        return cls(**{name: joined([part[name] for part in parts]) for name in parts[0]})


class Scores(Table):
    """The results for some chips, in order. `pandas.DataFrame(vars(scores))` makes a table of them.

    If more than one class was asked for, `label_2`, `probability_2` and so on follow.

    Attributes
    ----------
    path, label : list
        Each chip's name, and its likeliest class.
    accepted, novelty, reject_score, azimuth : (chips,) arrays
        As in `Decisions`.
    probability : (chips,) array
        That of the label.
    error : list
        Why a chip failed, or None. Such a chip has no label, and NaN for its numbers.

    Examples
    --------
    >>> from pyklr.scoring import score_paths
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> model = Recognizer(exact=True).fit(chips)
    >>> scores = Scores.join(score_paths(model, "absent.png"))
    >>> scores.label, scores.error
    ([None], ['absent.png: no such file or directory'])
    """

    label: list[Any]
    accepted: np.ndarray
    novelty: np.ndarray
    reject_score: np.ndarray
    error: list[str | None]
    probability: np.ndarray
    azimuth: np.ndarray

    @classmethod
    def join(cls, blocks: Iterable[Self]) -> Self:
        columns = columns_for(1).items()
        empty: dict[str, Any] = {
            name: [] if kind is str else np.empty(0, kind) for name, kind in columns
        }
        return super().join(list(blocks) or [cls(**empty)])


def scores_of(
    decisions: "Decisions",
    classes: np.ndarray,
    names: list[str],
    errors: list[str | None],
    top: int = 1,
) -> Scores:
    """The decisions on those chips that have no error."""
    good = np.array([error is None for error in errors], bool)

    def numbers(values: np.ndarray) -> np.ndarray:
        return np.where(good, values, np.nan).astype(np.float64)

    def labels(values: np.ndarray) -> list[Any]:
        return np.where(good, values.astype(object), np.array(None)).tolist()

    columns = [names, labels(decisions.label), decisions.accepted & good]
    columns += [numbers(decisions.novelty), numbers(decisions.reject_score), errors]
    columns += [numbers(decisions.scores.max(axis=1)), numbers(decisions.azimuth)]
    if top > 1:
        for ranked in np.argsort(-decisions.scores, axis=1, kind="stable").T[1:top]:
            chances = decisions.scores[np.arange(len(names)), ranked]
            columns += [labels(classes[ranked]), numbers(chances)]
    return Scores(**dict(zip(columns_for(top), columns, strict=True)))
