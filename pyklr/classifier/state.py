"""Brings back any kind of model from its settings and arrays. Pickles of 0.1.0 name this."""

from typing import Any

import numpy as np

from pyklr.classifier.compact.model import CompactModel
from pyklr.classifier.model import Model


def restore(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], backend: str, n_jobs: int | None
) -> Model:
    """The model that has this `state`."""
    kind = CompactModel if "blend" in settings else Model
    return kind.restore(settings, arrays, backend, n_jobs)
