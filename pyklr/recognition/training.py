"""Fits, updates and calibrates a recognizer's model, with the scores that set its threshold."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr.classifier.leave_out import informative_rows
from pyklr.classifier.model import Model, require_room
from pyklr.errors import ChipError, PyklrError
from pyklr.features.recipes import Recipe
from pyklr.recognition.copies import Originals, signatures
from pyklr.recognition.trained import Rejection, Trained
from pyklr.runtime.threads import split

if TYPE_CHECKING:
    from pyklr.classifier.estimator import KLRClassifier

Batches = Iterable[tuple[np.ndarray, Any]]
_CHIPS_AT_ONCE = 2048


def train(
    recipe: Recipe, rejection: Rejection, classifier: "KLRClassifier", batches: Batches
) -> Trained:
    from sklearn.base import clone

    classifier = clone(classifier)
    if classifier.kernel == "precomputed":
        raise PyklrError("a Recognizer computes its own kernel, so it cannot be 'precomputed'")
    fit = _fit_exactly if classifier.n_atoms is None else _fit_with_atoms
    return fit(recipe, rejection, classifier, _checked(batches))


def update(trained: Trained, crops: np.ndarray, labels: Any, n_jobs: int | None) -> Trained:
    if trained.crops is None:
        raise PyklrError("a model with atoms keeps no chips, so it cannot be updated: fit it again")
    crops, labels = _joined(_checked([(crops, labels)]))
    views = _views(trained.recipe, crops, n_jobs)
    classifier = trained.estimator(n_jobs).partial_fit(*_rows(views, labels))
    crops = np.concatenate([trained.crops, crops])
    families = _originals(crops, _chip_labels(classifier.model_, len(crops)), n_jobs).families(
        n_jobs
    )
    updated = _exact(trained.recipe, trained.rejection, classifier, crops, families)
    if trained.calibration_crops is None:
        return updated
    usable = _usable(updated, trained.calibration_crops, n_jobs)
    return (
        _calibrated(updated, trained.calibration_crops[usable], n_jobs) if usable.any() else updated
    )


def calibrate(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> Trained:
    if not len(crops):
        raise ChipError("there are no chips to calibrate on")
    usable = _usable(trained, crops, n_jobs)
    if usable.mean() < 0.5:
        raise ChipError(
            f"{(~usable).sum()} of the {len(crops)} calibration chips are blank or come from the "
            "training set, and so say nothing about new chips"
        )
    return _calibrated(trained, crops[usable], n_jobs)


def _usable(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """A blank chip would switch rejection off, and a training chip would make it reject all."""
    usable = trained.recipe.extract(crops, n_jobs).any(axis=1)
    if trained.crops is None:
        return usable & ~np.isin(digests(crops), trained.digests)
    known = _originals(trained.crops, _chip_labels(trained.model, len(trained.crops)), n_jobs)
    return usable & (known.first_copied(signatures(crops, n_jobs), n_jobs) < 0)


def _calibrated(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> Trained:
    scores = trained.judge(trained.recipe.extract(crops, n_jobs), n_jobs)[2]
    return replace(trained, known_scores=scores, calibration_crops=_compact(crops))


def digests(crops: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each crop's pixels."""
    with np.errstate(over="ignore"):
        hashes = [hashlib.sha256(crop.astype("<f4", order="C").data).digest()[:8] for crop in crops]
    return np.frombuffer(b"".join(hashes), "<u8")


def _fit_exactly(
    recipe: Recipe, rejection: Rejection, classifier: "KLRClassifier", batches: Batches
) -> Trained:
    crops, labels = _joined(batches)
    views = _views(recipe, crops, classifier.n_jobs)
    families = _originals(crops, labels, classifier.n_jobs).families(classifier.n_jobs)
    classifier._fit(*_rows(views, labels), families=np.repeat(families, views.shape[1]))
    return _exact(recipe, rejection, classifier, crops, families)


def _exact(
    recipe: Recipe,
    rejection: Rejection,
    classifier: "KLRClassifier",
    crops: np.ndarray,
    families: np.ndarray,
) -> Trained:
    """Each chip is scored as if it, its copies and all their views had been left out."""
    model, dictionary = classifier.model_, classifier.model_.dictionary
    n_views, labels = len(dictionary) // len(crops), _chip_labels(model, len(crops))
    rows = dictionary.positions[n_views * informative_rows(labels, families)]
    rows = rows[dictionary.samples[rows].any(axis=1)]
    row_families = families[dictionary.order // n_views]
    scores = np.mean(
        [
            model.left_out(rejection.score, rows, row_families, classifier.n_jobs, count)
            for count in recipe.neighbours
        ],
        axis=0,
    )
    counts = np.bincount(labels)
    return Trained(
        recipe, rejection, model, classifier.classes_, counts, digests(crops), crops, scores
    )


def _fit_with_atoms(
    recipe: Recipe, rejection: Rejection, classifier: "KLRClassifier", batches: Batches
) -> Trained:
    """Features wait in a temporary file. Chips that shape no atom set the threshold."""
    n_jobs, label_parts, digest_parts = classifier.n_jobs, [], []
    with TemporaryFile() as spool:
        for crops, labels in batches:
            label_parts.append(labels)
            digest_parts.append(digests(crops))
            for rows in split(len(crops), _CHIPS_AT_ONCE):
                spool.write(_views(recipe, crops[rows], n_jobs).data)
        spool.flush()
        labels = np.concatenate(label_parts)
        views = np.memmap(spool, np.float32, "r").reshape(len(labels), -1, recipe.n_features)
        classes, numbers, counts = np.unique(labels, return_inverse=True, return_counts=True)
        tested, held_out = _hold_out(views[:, 0], numbers, n_jobs)
        classifier._fit(*_rows(views, labels), held_out=np.repeat(held_out, views.shape[1]))
        features = views[tested, 0]
    hashes = np.concatenate(digest_parts)
    trained = Trained(
        recipe, rejection, classifier.model_, classes, counts, hashes, None, np.empty(0)
    )
    return replace(trained, known_scores=trained.judge(features[features.any(axis=1)], n_jobs)[2])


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


def _originals(crops: np.ndarray, labels: np.ndarray, n_jobs: int | None) -> Originals:
    return Originals(signatures(crops, n_jobs), labels)


def _chip_labels(model: Model, n_chips: int) -> np.ndarray:
    return model.dictionary.labels[model.dictionary.positions].reshape(n_chips, -1)[:, 0]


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


def _joined(batches: Batches) -> tuple[np.ndarray, np.ndarray]:
    """All crops and labels. Reading stops as soon as an exact fit could not hold them."""
    parts, total = [], 0
    for crops, labels in batches:
        total += len(crops)
        require_room(total, 0)
        parts.append((_compact(crops), labels))
    crops, labels = map(np.concatenate, zip(*parts, strict=True))
    return crops, labels


def _compact(crops: np.ndarray) -> np.ndarray:
    """A copy in the smallest type that loses nothing."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.uint16, np.float32):
            if all(np.array_equal(part.astype(dtype), part) for part in (crops[:1], crops)):
                return crops.astype(dtype)
    return crops.astype(np.float64)
