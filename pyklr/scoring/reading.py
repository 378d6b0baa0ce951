"""Files to features. The core takes what it can straight from the files' bytes."""

import numpy as np

from pyklr.backends.native import Native
from pyklr.chips import ChipList, Convention
from pyklr.chips.quick import QuickReader
from pyklr.chips.reader import NoteSize
from pyklr.recognition.trained import Trained


def read_features(
    trained: Trained, chips: ChipList, convention: Convention, note_size: NoteSize | None = None
) -> tuple[np.ndarray, list[str | None]]:
    """On one thread. A chip that has an error gets zeros."""
    recipe, kernels = trained.recipe, trained.model.kernels
    features = np.empty((len(chips), recipe.n_features), np.float32)
    is_left = np.ones(len(chips), bool)
    if isinstance(kernels, Native) and (compiled := recipe.compiled(kernels.name)):
        reader = QuickReader(
            recipe.window, convention, trained.spacing, chips.spacing, kernels, note_size
        )
        for rows, raw in reader.groups(chips):
            if done := compiled.run(*raw, 1):
                where = np.array(rows)
                features[where], is_left[where] = done
    errors: list[str | None] = [None] * len(chips)
    if left := np.flatnonzero(is_left).tolist():
        batch = trained.read(chips.take(left), convention, False, note_size)
        features[left] = trained.features_of(batch.crops, 1)
        for row, error in zip(left, batch.errors, strict=True):
            errors[row] = error
    return features, errors
