"""The decision rules. To add one, give it an entry in `RULES`.

A rule is written once, on the quantities that a block of samples offers. The reference, the fast
solvers and tuning each compute those quantities in their own way.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

RESIDUALS, GAINS, RIDGE = "residuals", "gains", "ridge"
# Scores keep their order down to this scale, where the true ones would all underflow to zero.
_LEAST_SCALE = 1e-140


class Quantities(Protocol):
    """What is known of some samples' kernel vectors k. The true vectors are k times `scale`."""

    norms: np.ndarray  # ‖k‖²
    scale: np.ndarray

    def residuals(self) -> np.ndarray:
        """Eq. 13, with a row for each sample and a column for each class."""

    def gains(self) -> np.ndarray:
        """2kᵢ·αᵢ − αᵢᵀΦᵢᵢαᵢ, which is κ(y,y) less the class's residual in feature space."""

    def ridge_scores(self) -> np.ndarray:
        """Σαᵢ, or with atoms the scores of their ridge weights."""


class Rule(NamedTuple):
    """`scores` gives each class's score, and the largest one is the label.

    If that is always the class of the least residual, or of the largest gain or ridge score,
    `ranking` says which. Labels then take the shortcuts: float32, the screen, the core's one call
    and ONNX. A rule without one runs in float64.
    """

    scores: Callable[[Quantities], np.ndarray]
    ranking: str | None = None


def _gram(block: Quantities) -> np.ndarray:
    """−√eᵢ / ‖k‖, which does not change when k is scaled."""
    norms = np.where(block.norms > 0, block.norms, 1)[:, None]
    return -np.sqrt(np.maximum(block.residuals(), 0) / norms)


def _feature(block: Quantities) -> np.ndarray:
    return block.gains() * _scale(block) ** 2


def _ridge(block: Quantities) -> np.ndarray:
    return block.ridge_scores() * _scale(block)


RULES = {
    "gram": Rule(_gram, RESIDUALS),
    "feature": Rule(_feature, GAINS),
    "ridge": Rule(_ridge, RIDGE),
}


def best_class(block: Quantities, ranking: str) -> np.ndarray:
    """The definition of each ranking."""
    if ranking == RESIDUALS:
        return block.residuals().argmin(axis=1)
    return (block.gains() if ranking == GAINS else block.ridge_scores()).argmax(axis=1)


def _scale(block: Quantities) -> np.ndarray:
    return np.maximum(block.scale, _LEAST_SCALE)[:, None]
