"""Probabilities from scores, by one temperature that is fitted on left-out training samples."""

import numpy as np

from pyklr.classifier.leave_out import duplicate_families, informative_rows
from pyklr.classifier.model import Model


def probabilities(scores: np.ndarray, temperature: float, labels: np.ndarray) -> np.ndarray:
    """softmax(scores / T). Where they round to equal, that of each label stays the largest."""
    shares = np.exp((scores - scores.max(axis=1, keepdims=True)) / temperature)
    shares /= shares.sum(axis=1, keepdims=True)
    best = np.arange(len(scores)), labels
    shares[best] = np.nextafter(shares[best], 1)
    return shares


def fit_temperature(model: Model, n_jobs: int | None) -> float:
    """The T for which softmax(scores / T) has the least log loss. It never changes a label."""
    dictionary = model.dictionary
    families = duplicate_families(dictionary.samples)
    rows = informative_rows(dictionary.labels, families)
    if not len(rows):
        return 1.0
    scores = model.left_out("scores", rows, families, n_jobs)
    return best_temperature(scores, dictionary.labels[rows])[0]


def best_temperature(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The temperature, and the log loss that it leaves."""
    from scipy.optimize import minimize_scalar  # Scoring starts faster without SciPy.
    from scipy.special import log_softmax

    unit = float(np.ptp(scores, axis=1).mean()) or 1.0
    # As in Platt scaling, a set with no mistakes counts as if the next sample might be one.
    doubt = 1 / (len(labels) + 2)

    def log_loss(log_temperature: float) -> float:
        logs = log_softmax(scores / (unit * np.exp(log_temperature)), axis=1)
        own = logs[np.arange(len(labels)), labels]
        return -float((1 - doubt) * own.mean() + doubt * logs.mean())

    best = minimize_scalar(log_loss, bounds=(-8, 5), method="bounded", options={"xatol": 1e-3})
    return unit * float(np.exp(best.x)), float(best.fun)
