"""Fits and updates a recognizer's model."""

from collections.abc import Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from pyklr.chips.bands import crop_shape
from pyklr.chips.crop import centre
from pyklr.classifier.angles import Angles
from pyklr.classifier.estimator import KLRClassifier
from pyklr.classifier.fitting import Fit, extend_model, fit_model, require_room
from pyklr.classifier.settings import Settings
from pyklr.errors import PyklrError
from pyklr.features.choice import narrowed
from pyklr.features.recipes import Recipe
from pyklr.recognition import assessment
from pyklr.recognition.calibration import recalibrate
from pyklr.recognition.compact_fit import fit_compactly
from pyklr.recognition.copies import Originals, digests, families_of
from pyklr.recognition.folds import group_numbers, units_of
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.recognition.training_set import (
    Batches,
    KeptChips,
    Notes,
    Part,
    TrainingSet,
    checked,
    spelt_once,
)
from pyklr.runtime.threads import split

_CHIPS_AT_ONCE = 2048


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
    elif settings.kernel == "precomputed":
        raise PyklrError("a Recognizer computes its own kernel, so it cannot be 'precomputed'")
    elif settings.n_atoms is None:
        with TrainingSet.of(_within_room(parts)) as training:
            trained = _fit_exactly(recipe, rejection, settings, training)
    else:
        trained = _fit_with_atoms(recipe, rejection, settings, parts)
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
        elif recipe is not trained.recipe:
            own = KLRClassifier.of_model(model, trained.classes, n_jobs).settings()
            grown = _fit_exactly(recipe, rejection, own, training)
        else:
            chips, labels = training.kept(), training.labels[len(crops) :]
            features = trained.features_of(chips.crops[len(crops) :], n_jobs)
            fit = extend_model(model, trained.classes, features, labels, model.rule, n_jobs)
            families = families_of(recipe, chips.crops, chips.labels, n_jobs)
            grown = _exact(recipe, rejection, fit, training, chips, families, n_jobs)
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


def _fit_exactly(
    recipe: Recipe, rejection: Rejection, settings: Settings, training: TrainingSet
) -> Trained:
    chips, n_jobs = training.kept(), settings.n_jobs
    families = families_of(recipe, chips.crops, chips.labels, n_jobs)
    units = units_of(families, group_numbers(chips.notes.groups, chips.labels))
    features = recipe.extract(chips.crops, n_jobs, settings.backend)
    fit = fit_model(settings, features, training.labels, units)
    return _exact(recipe, rejection, fit, training, chips, families, n_jobs)


def _exact(
    recipe: Recipe,
    rejection: Rejection,
    fit: Fit,
    training: TrainingSet,
    chips: KeptChips,
    families: np.ndarray,
    n_jobs: int | None,
) -> Trained:
    model, dictionary = fit.model, fit.model.dictionary
    samples = dictionary.samples, dictionary.labels, chips.notes.azimuths[dictionary.order]
    angles = Angles.fit(dictionary, *samples, model.requested_backend, n_jobs)
    facts = fit.classes, dictionary.counts, training.digests, chips, angles, training.likenesses
    return assessment.by_leaving_out(Trained(recipe, rejection, model, *facts), families, n_jobs)


def _fit_with_atoms(
    recipe: Recipe, rejection: Rejection, settings: Settings, parts: Iterator[Part]
) -> Trained:
    """Features wait in a temporary file. Chips that shape no atom set the threshold."""
    n_jobs, label_parts, note_parts, digest_parts = settings.n_jobs, [], [], []
    examples = np.empty((0, *crop_shape(recipe.window, recipe.bands)), np.uint8)
    example_digests = digests(examples)
    with TemporaryFile() as spool:
        for crops, labels, notes in parts:
            label_parts.append(labels)
            note_parts.append(notes)
            digest_parts.append(digests(crops))
            examples, example_digests = assessment.examples(
                (examples, crops), (example_digests, digest_parts[-1])
            )
            for rows in split(len(crops), _CHIPS_AT_ONCE):
                spool.write(recipe.extract(crops[rows], n_jobs, settings.backend).data)
        spool.flush()
        labels, notes = spelt_once(label_parts), Notes.join(note_parts)
        features = np.memmap(spool, np.float32, "r").reshape(len(labels), recipe.n_features)
        classes, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        tested, held_out = _hold_out(
            recipe, features, numbers, group_numbers(notes.groups, numbers), n_jobs
        )
        model, _, _, votes = fit_model(settings, features, labels, held_out=held_out)
        projected = model.projected(features, n_jobs)
        angles = Angles.fit(
            model.dictionary, projected, numbers, notes.azimuths, settings.backend, n_jobs
        )
        hashes = np.concatenate(digest_parts)
        trained = Trained(recipe, rejection, model, classes, counts, hashes, angles=angles)
        if votes is not None:
            trained = assessment.with_odds(
                trained, votes[np.cumsum(held_out)[tested] - 1], numbers[tested]
            )
        return assessment.by_holding_out(trained, features, numbers, tested, examples, n_jobs)


def _hold_out(
    recipe: Recipe, features: np.ndarray, labels: np.ndarray, groups: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Some chips to test, and a mask of them, their copies and their groups.

    Every class keeps some chips.
    """
    count = int(np.clip(len(labels) // 10, min(len(labels) // 3 + 1, 100), 1000))
    random, sizes = np.random.default_rng(0), np.bincount(groups)
    drawn = random.choice(len(sizes), min(count, len(sizes)), replace=False)
    members = np.flatnonzero(np.isin(groups, drawn[np.cumsum(sizes[drawn]) - sizes[drawn] < count]))
    tested = members[:: max(len(members) // count, 1)]
    originals = Originals(recipe, features[tested], labels[tested])
    held_out = originals.first_copied(features, n_jobs) >= 0
    held_out[members] = True
    held_out &= np.isin(labels, labels[~held_out])
    return tested[held_out[tested]], held_out


def _within_room(parts: Iterator[Part]) -> Iterator[Part]:
    """Reading stops as soon as an exact fit could not hold the chips."""
    total = 0
    for part in parts:
        require_room(total := total + len(part.crops), 0)
        yield part
