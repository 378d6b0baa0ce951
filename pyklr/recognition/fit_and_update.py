"""Fits and updates a recognizer's model.

Importing scikit-learn takes as long as a small default fit, so only the other fits load it.
"""

from dataclasses import replace
from typing import NamedTuple

from pyklr.chips.crop import centre
from pyklr.classifier.settings import Settings
from pyklr.errors import PyklrError
from pyklr.features.choice import narrowed
from pyklr.features.recipes import Recipe
from pyklr.recognition.calibration import recalibrate
from pyklr.recognition.compact_fit import fit_compactly
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.recognition.training_set import (
    Batches,
    Part,
    TrainingSet,
    checked,
)


class Compact(NamedTuple):
    """The settings of the default fit."""

    seed: int
    backend: str
    n_jobs: int | None


def train(
    recipe: Recipe,
    rejection: Rejection,
    settings: Settings | Compact,
    batches: Batches,
    keep_chips: bool,
) -> Trained:
    parts = checked(batches)
    if isinstance(settings, Compact):
        with TrainingSet.of(parts) as training:
            trained = _fit_compactly(recipe, rejection, settings, training, keep_chips)
    else:
        from pyklr.recognition.classifier_fit import fit_classifier

        trained = fit_classifier(recipe, rejection, settings, parts)
    return recalibrate(trained, settings.n_jobs)


def update(trained: Trained, batches: Batches, n_jobs: int | None) -> Trained:
    """An exact model extends its factorization. A compact one is learnt anew from all its chips.

    So is any model whose window must narrow, because a new class was cut smaller.
    """
    trained.require_whole("update")
    if trained.chips is None:
        kind = "a model with atoms" if trained.kind == "atoms" else "this model"
        raise PyklrError(f"{kind} keeps no chips, so it cannot be updated: fit it again")
    crops, numbers, notes = trained.chips
    parts = [Part(crops, trained.classes[numbers], notes), *checked(batches)]
    rejection, model = trained.rejection.chosen(), trained.model
    every = [crop for part in parts for crop in trained.recipe.require_crops(part.crops)]
    recipe = narrowed(trained.recipe, every, [str(n) for part in parts for n in part.labels])
    inside = (..., *centre(*crops.shape[-2:], recipe.window))
    parts = [part._replace(crops=part.crops[inside]) for part in parts]
    with TrainingSet.of(parts, trained.classes.tolist()) as training:
        if trained.kind == "compact":
            settings = Compact(trained.seed, model.requested_backend, n_jobs)
            grown = _fit_compactly(recipe, rejection, settings, training, keep_chips=True)
        else:
            from pyklr.recognition.classifier_fit import grow_exact

            grown = grow_exact(trained, recipe, rejection, training, n_jobs)
    known, unknown = (
        each if each is None else each[inside]
        for each in (trained.calibration_crops, trained.unknown_crops)
    )
    kept = replace(grown, spacing=trained.spacing, reason=trained.reason)
    kept = replace(kept, calibration_crops=known, unknown_crops=unknown)
    return recalibrate(kept, n_jobs)


def _fit_compactly(
    recipe: Recipe, rejection: Rejection, settings: Compact, training: TrainingSet, keep_chips: bool
) -> Trained:
    if keep_chips:
        training.require_room_to_keep()
    trained = fit_compactly(recipe, rejection, training, *settings)
    return replace(trained, seed=settings.seed, chips=training.kept() if keep_chips else None)
