"""Checks of the input that the baselines share."""

from math import isqrt
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pyklr.errors import PyklrError


def training_set(estimator: BaseEstimator, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Set the estimator's `classes_`, and give X in float64 with each row's class number."""
    X, y = validate_data(estimator, X, y, dtype=np.float64)
    check_classification_targets(y)
    estimator.classes_, codes = np.unique(y, return_inverse=True)
    return X, codes


def samples(estimator: BaseEstimator, X: Any) -> np.ndarray:
    """X in float64, if it suits the fitted estimator."""
    check_is_fitted(estimator)
    return validate_data(estimator, X, dtype=np.float64, reset=False)


def square_images(X: np.ndarray) -> np.ndarray:
    """Rows of pixels as the square images that they were flattened from."""
    side = isqrt(X.shape[1])
    if side**2 != X.shape[1]:
        raise PyklrError(f"each row must be a flattened square image, not {X.shape[1]} pixels")
    return X.reshape(len(X), side, side)
