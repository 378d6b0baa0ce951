"""What a recognizer says of chips."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np


class _Verdicts(NamedTuple):
    label: np.ndarray
    accepted: np.ndarray
    novelty: np.ndarray
    reject_score: np.ndarray


class Decisions(_Verdicts):
    """One entry a chip. It unpacks as its first four attributes.

    Attributes
    ----------
    label : the likeliest class, which a rejected chip keeps
    accepted : whether the reject score is at most the threshold
    novelty : near 0 for a chip like those of its class, and 1 for one unlike any
    reject_score : what the threshold judges: novelty, or NMR
    scores : (chips, classes) probabilities, given that the chip is of a known class
    azimuth : degrees from 0 up to 360; NaN where the label's training chips had none
    """

    scores: np.ndarray
    azimuth: np.ndarray

    @classmethod
    def of(cls, *columns: np.ndarray) -> Self:
        """From all six attributes, in the order above."""
        decisions = cls(*columns[:4])
        decisions.scores, decisions.azimuth = columns[4:]
        return decisions

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        rows = [(*block, block.scores, block.azimuth) for block in blocks]
        return cls.of(*map(np.concatenate, zip(*rows, strict=True)))

    def _replace(self, /, **changes: Any) -> Self:
        others = {name: changes.pop(name, value) for name, value in vars(self).items()}
        vars(changed := super()._replace(**changes)).update(others)
        return changed


class Suspect(NamedTuple):
    """A training chip that looks mislabelled or junk. `chip` counts them in the order given."""

    chip: int
    resembles: Any  # the class that it is like, or None if it is like none


@dataclass(frozen=True)
class Explanation:
    """Why one chip got its label.

    `residuals` and `scores` have an entry for each of `classes`. `coefficients` holds the largest
    ones, and `labels`, `crops`, `chips` and `names` say whose they are.
    """

    label: Any
    accepted: bool
    novelty: float
    classes: np.ndarray
    residuals: np.ndarray
    coefficients: np.ndarray
    labels: np.ndarray
    crops: np.ndarray | None  # None if the model keeps no chips
    chips: np.ndarray | None  # their places in the training set; None for atoms
    names: list[str | None]  # their files, where the model knows them
    scores: np.ndarray
    azimuth: float
    reject_score: float
    threshold: float
