"""Fits and updates a recognizer's model."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from pyklr.chips.spelling import merges, require_one_type, spellings
from pyklr.classifier.fitting import Fit, extend_model, fit_model, require_room
from pyklr.classifier.settings import Settings
from pyklr.errors import ChipError, PyklrError
from pyklr.features.recipes import Recipe
from pyklr.recognition import assessment
from pyklr.recognition.calibration import recalibrate
from pyklr.recognition.copies import Originals, compact, digests, families_of
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.runtime.threads import split

Batches = Iterable[tuple[np.ndarray, Any]]
_CHIPS_AT_ONCE = 2048


def train(recipe: Recipe, rejection: Rejection, settings: Settings, batches: Batches) -> Trained:
    if settings.kernel == "precomputed":
        raise PyklrError("a Recognizer computes its own kernel, so it cannot be 'precomputed'")
    fit = _fit_exactly if settings.n_atoms is None else _fit_with_atoms
    return recalibrate(fit(recipe, rejection, settings, _checked(batches)), settings.n_jobs)


def update(trained: Trained, crops: np.ndarray, labels: Any, n_jobs: int | None) -> Trained:
    if trained.has_atoms:
        raise PyklrError("a model with atoms keeps no chips, so it cannot be updated: fit it again")
    trained.require_chips("update")
    crops, labels = _joined(_checked([(crops, labels)]), trained.classes.tolist())
    views = _views(trained.recipe, crops, n_jobs)
    model = trained.model
    fit = extend_model(model, trained.classes, *_rows(views, labels), model.rule, n_jobs)
    crops = np.concatenate([trained.crops, crops])
    grown = _exact(trained.recipe, trained.rejection.chosen(), fit, crops)
    kept = replace(
        assessment.by_leaving_out(grown, families_of(crops, grown.chip_labels, n_jobs), n_jobs),
        spacing=trained.spacing,
        calibration_crops=trained.calibration_crops,
        unknown_crops=trained.unknown_crops,
    )
    return recalibrate(kept, n_jobs)


def _fit_exactly(
    recipe: Recipe, rejection: Rejection, settings: Settings, batches: Batches
) -> Trained:
    crops, labels = _joined(batches)
    views = _views(recipe, crops, settings.n_jobs)
    families = families_of(crops, labels, settings.n_jobs)
    fit = fit_model(settings, *_rows(views, labels), families=np.repeat(families, views.shape[1]))
    return assessment.by_leaving_out(
        _exact(recipe, rejection, fit, crops), families, settings.n_jobs
    )


def _exact(recipe: Recipe, rejection: Rejection, fit: Fit, crops: np.ndarray) -> Trained:
    dictionary = fit.model.dictionary
    counts = dictionary.counts // (len(dictionary) // len(crops))
    return Trained(recipe, rejection, fit.model, fit.classes, counts, digests(crops), crops)


def _fit_with_atoms(
    recipe: Recipe, rejection: Rejection, settings: Settings, batches: Batches
) -> Trained:
    """Features wait in a temporary file. Chips that shape no atom set the threshold."""
    n_jobs, label_parts, digest_parts = settings.n_jobs, [], []
    examples = np.empty((0, recipe.window, recipe.window), np.uint8)
    example_digests = digests(examples)
    with TemporaryFile() as spool:
        for crops, labels in batches:
            label_parts.append(labels)
            digest_parts.append(digests(crops))
            examples, example_digests = assessment.examples(
                (examples, crops), (example_digests, digest_parts[-1])
            )
            for rows in split(len(crops), _CHIPS_AT_ONCE):
                spool.write(_views(recipe, crops[rows], n_jobs).data)
        spool.flush()
        labels = _spelt_once(np.concatenate(label_parts))
        views = np.memmap(spool, np.float32, "r").reshape(len(labels), -1, recipe.n_features)
        classes, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        tested, held_out = _hold_out(views[:, 0], numbers, n_jobs)
        fit = fit_model(
            settings, *_rows(views, labels), held_out=np.repeat(held_out, views.shape[1])
        )
        hashes = np.concatenate(digest_parts)
        trained = Trained(recipe, rejection, fit.model, classes, counts, hashes)
        return assessment.by_holding_out(trained, views[:, 0], numbers, tested, examples, n_jobs)


def _hold_out(
    features: np.ndarray, labels: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Some chips to test, and a mask of them and their copies. Every class keeps some chips."""
    count = int(np.clip(len(labels) // 10, min(len(labels) // 3 + 1, 100), 1000))
    tested = np.sort(np.random.default_rng(0).choice(len(labels), count, replace=False))
    held_out = Originals(features[tested], labels[tested]).first_copied(features, n_jobs) >= 0
    held_out[tested] = True
    held_out &= np.isin(labels, labels[~held_out])
    return tested[held_out[tested]], held_out


def _views(recipe: Recipe, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """(chips, views, features)."""
    return np.ascontiguousarray(recipe.training_views(crops, n_jobs).transpose(1, 0, 2))


def _rows(views: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return views.reshape(-1, views.shape[2]), np.repeat(labels, views.shape[1])


def _checked(batches: Batches) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    total = 0
    for crops, given in batches:
        labels = _labels(given)
        if labels.shape != (len(crops),):
            raise ChipError(f"{len(crops)} chips need as many labels, not shape {labels.shape}")
        total += len(crops)
        if len(crops):
            yield crops, labels
    if not total:
        raise ChipError("there are no chips to fit")


def _labels(given: Any) -> np.ndarray:
    """NumPy alone would turn a gap among names into a class called "nan"."""
    labels = np.asarray(given, None if isinstance(given, np.ndarray) else object)
    if labels.dtype != object:
        return labels
    is_text = [isinstance(label, str) for label in labels.flat]
    plain = np.array(labels.tolist())
    if plain.dtype == object or (any(is_text) and not all(is_text)):
        raise ChipError("every chip needs a label, and the labels must be of one type")
    return plain


def _spelt_once(labels: np.ndarray, classes: Iterable[Any] = ()) -> np.ndarray:
    """The labels with one spelling a class, which is a model's own if it has the class."""
    given = labels.tolist()
    chosen = spellings(given, classes)
    require_one_type(chosen.values(), classes)
    for merge in merges(chosen):
        warnings.warn(merge, stacklevel=2)
    if all(type(name) is type(label) and name == label for label, name in chosen.items()):
        return labels
    return np.array([chosen[label] for label in given])


def _joined(batches: Batches, classes: Iterable[Any] = ()) -> tuple[np.ndarray, np.ndarray]:
    """All crops and labels. Reading stops as soon as an exact fit could not hold them."""
    parts, total = [], 0
    for crops, labels in batches:
        total += len(crops)
        require_room(total, 0)
        parts.append((compact(crops), labels))
    crops, labels = map(np.concatenate, zip(*parts, strict=True))
    return crops, _spelt_once(labels, classes)
