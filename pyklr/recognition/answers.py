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
    """What `Recognizer.recognize` says of each chip. It unpacks as its first four attributes.

    Attributes
    ----------
    label : (chips,) array
        The likeliest class, which a rejected chip keeps.
    accepted : (chips,) bool array
        Whether the reject score is at most the threshold.
    novelty : (chips,) array
        From 0 to 1, and larger for a chip that is less like its class.
    reject_score : (chips,) array
        What the threshold judges, which is novelty or NMR.
    scores : (chips, classes) array
        Probabilities, given that the chip is of a known class, with columns as in `classes_`.
    azimuth : (chips,) array
        Degrees from 0 up to 360. It is NaN where the label's training chips had none.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> recognizer = Recognizer(exact=True).fit(simulate_chips(12, n_classes=2))
    >>> label, accepted, novelty, _ = recognizer.recognize(np.zeros((1, 128, 128)))
    >>> accepted.tolist(), novelty.tolist()
    ([False], [1.0])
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
    """Why one chip got its label, as `Recognizer.explain` gives it.

    Attributes
    ----------
    label, accepted, novelty, azimuth, reject_score
        As in `Decisions`, for this chip.
    threshold : float
        The highest reject score that is accepted.
    classes, residuals, scores : (classes,) arrays
        Each class, what it leaves unexplained of the chip, and its probability.
    coefficients, labels : (count,) arrays
        The largest coefficients of training chips, and those chips' classes.
    crops : (count, window, window) array
        Their pixels, or None if the model keeps no chips.
    chips, names
        Their places in the training set, and their files where the model knows them.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> from pyklr.chips.simulate import simulate_chips
    >>> chips = simulate_chips(12, n_classes=2)
    >>> why = Recognizer(exact=True).fit(chips).explain(chips[3], count=2)
    >>> int(why.chips[0]), why.crops.shape
    (3, (2, 88, 88))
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
