"""Which training chips represent a chip."""

import numpy as np

from pyklr.recognition.answers import Explanation
from pyklr.recognition.deciding import decide_crops
from pyklr.recognition.trained import Trained
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split

_NEAREST, _CHIPS_AT_ONCE = 256, 4096


def explain(trained: Trained, crop: np.ndarray, count: int, n_jobs: int | None) -> Explanation:
    model, kept, features = trained.model, trained.chips, trained.features_of(crop[None], 1)
    if trained.kind == "compact" and kept:
        coefficients, labels = _over_chips(trained, kept.crops, features, n_jobs), kept.labels
    else:
        coefficients = model.coefficients(features, n_jobs)[0]
        labels = model.dictionary.labels[model.dictionary.positions]
    largest = np.argsort(-coefficients, kind="stable")[:count]
    decision = decide_crops(trained, crop[None], n_jobs)
    return Explanation(
        label=decision.label.tolist()[0],
        accepted=bool(decision.accepted[0]),
        novelty=float(decision.novelty[0]),
        classes=trained.classes,
        residuals=model.deciding_residuals(features, n_jobs)[0],
        coefficients=coefficients[largest],
        labels=trained.classes[labels[largest]],
        crops=kept.crops[largest].astype(np.float32) if kept else None,
        chips=largest if kept or trained.kind == "exact" else None,
        names=[kept.notes.name_of(chip) if kept else None for chip in largest],
        scores=decision.scores[0],
        azimuth=float(decision.azimuth[0]),
        reject_score=float(decision.reject_score[0]),
        threshold=trained.threshold,
    )


def _over_chips(
    trained: Trained, crops: np.ndarray, features: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Atoms are no chips, so this solves for the nearest chips, under the model's kernel."""
    model, dictionary = trained.model, trained.model.dictionary
    parts = (trained.features_of(crops[rows], n_jobs) for rows in split(len(crops), _CHIPS_AT_ONCE))
    samples = np.vstack([model.projected(part, n_jobs) for part in parts])
    coefficients = np.zeros(len(crops))
    with blas_threads(1):
        k = dictionary.kernel.matrix(model.projected(features, 1), samples)[0]
        nearest = np.argsort(-k, kind="stable")[:_NEAREST]
        gram = dictionary.kernel.matrix(samples[nearest], samples[nearest])
        coefficients[nearest] = np.linalg.solve(
            gram + dictionary.lam * np.eye(len(gram)), k[nearest]
        )
    return coefficients
