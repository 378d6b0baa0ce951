"""Choosing a method's open settings, on training samples alone."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, StratifiedKFold, cross_val_score

from pyklr.reproduce.methods import Grid
from pyklr.runtime.threads import thread_map

_FOLDS = 3
_ENOUGH_HELD_OUT = 600


def choose(
    estimator: Any, grid: Grid, X: np.ndarray, y: np.ndarray, n_jobs: int, **fit_params: Any
) -> dict[str, Any]:
    """The settings that label held-out samples best; of equals, the first in the grid.

    They are tried on three folds, or on as few of those as hold out 600 samples.
    """
    candidates = list(ParameterGrid(grid))
    if len(candidates) == 1:
        return candidates[0]
    folds = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(X, y))
    folds = folds[: -(-_ENOUGH_HELD_OUT * _FOLDS // len(X))]

    def accuracy(settings: dict[str, Any]) -> float:
        model = clone(estimator).set_params(**settings)
        scores = cross_val_score(model, X, y, cv=folds, params=fit_params, error_score="raise")
        return float(np.average(scores, weights=[len(held_out) for _, held_out in folds]))

    return candidates[np.round(thread_map(accuracy, candidates, n_jobs), 9).argmax()]
