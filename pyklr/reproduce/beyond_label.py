"""What the default recognizer says beyond a label, set against the truth."""

from collections.abc import Sequence

import numpy as np

from pyklr.recognition.recognizer import Recognizer
from pyklr.reproduce.trial import Split

_CLOSE_DEGREES = 5


def beyond_label(model: Recognizer, split: Split) -> dict[str, float]:
    """Its confidence, its own estimate of its accuracy, and how good its azimuths are, or NaN."""
    out = model.recognize(split.X_test)
    errors = azimuth_errors(out.azimuth, split.azimuth_test)
    return {
        "probability": float(out.scores.max(axis=1).mean()),
        "estimate": model.estimate_,
        "azimuth_within_5": float(np.mean(errors <= _CLOSE_DEGREES)) if len(errors) else np.nan,
        "azimuth_median_error": float(np.median(errors)) if len(errors) else np.nan,
    }


def azimuth_errors(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Degrees the short way round, where both are known. Back to front is an error of 180."""
    errors = np.abs((found - true + 180) % 360 - 180)
    return errors[np.isfinite(errors)]


def mean_over_splits(splits: Sequence[dict[str, float]]) -> dict[str, float | None]:
    """Each figure's mean, or None if a split lacks it, since JSON has no NaN."""
    means = {name: float(np.mean([split[name] for split in splits])) for name in splits[0]}
    return {name: None if np.isnan(mean) else mean for name, mean in means.items()}
