"""The fits that take a classifier's settings: exact, or with atoms. They need scikit-learn."""

from collections.abc import Iterator
from tempfile import TemporaryFile

import numpy as np

from pyklr.chips.bands import crop_shape
from pyklr.classifier.angles import Angles
from pyklr.classifier.estimator import KLRClassifier
from pyklr.classifier.fitting import Fit, extend_model, fit_model, require_room
from pyklr.classifier.settings import Settings
from pyklr.errors import PyklrError
from pyklr.features.recipes import Recipe
from pyklr.recognition import assessment
from pyklr.recognition.copies import Originals, digests, families_of
from pyklr.recognition.folds import group_numbers, units_of
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.recognition.training_set import (
    KeptChips,
    Notes,
    Part,
    TrainingSet,
    spelt_once,
)
from pyklr.runtime.threads import split

_CHIPS_AT_ONCE = 2048


def fit_classifier(
    recipe: Recipe, rejection: Rejection, settings: Settings, parts: Iterator[Part]
) -> Trained:
    if settings.kernel == "precomputed":
        raise PyklrError("a Recognizer computes its own kernel, so it cannot be 'precomputed'")
    if settings.n_atoms is not None:
        return _fit_with_atoms(recipe, rejection, settings, parts)
    with TrainingSet.of(_within_room(parts)) as training:
        return _fit_exactly(recipe, rejection, settings, training)


def grow_exact(
    trained: Trained,
    recipe: Recipe,
    rejection: Rejection,
    training: TrainingSet,
    n_jobs: int | None,
) -> Trained:
    """`training` begins with the model's own chips. With another recipe, it is fitted anew."""
    model, n_old = trained.model, len(trained.digests)
    if recipe is not trained.recipe:
        settings = KLRClassifier.of_model(model, trained.classes, n_jobs).settings()
        return _fit_exactly(recipe, rejection, settings, training)
    chips, labels = training.kept(), training.labels[n_old:]
    features = trained.features_of(chips.crops[n_old:], n_jobs)
    fit = extend_model(model, trained.classes, features, labels, model.rule, n_jobs)
    families = families_of(recipe, chips.crops, chips.labels, n_jobs)
    return _exact(recipe, rejection, fit, training, chips, families, n_jobs)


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
