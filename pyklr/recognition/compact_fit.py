"""The default fit: a compact model, learnt from views of each chip.

A sample of the chips, which is all of a set of usual size, shapes the projection and the atoms. The
rest stream past and add to the ridge weights, so memory does not grow with their views.
"""

import numpy as np

from pyklr import backends
from pyklr.classifier.angles import Angles
from pyklr.classifier.compact.metric import learn_projection
from pyklr.classifier.compact.training import Training
from pyklr.classifier.leave_out import informative_rows
from pyklr.features.recipes import Recipe
from pyklr.features.views.aspect import azimuths_of
from pyklr.features.views.making import Views, make_views, view_counts
from pyklr.recognition import assessment
from pyklr.recognition.copies import Originals
from pyklr.recognition.folds import Folds
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.recognition.training_set import TrainingSet

_MOST_VIEWS, _FEWEST_CHIPS = 64_000, 8  # in the sample, and of each class in it
_MOST_SPARED = 5  # Each class that can be left out costs a matrix and a solve.
_BARE_IN_A_BACKGROUND = 0.3
_FOLDS, _FOLDS_WHEN_SMALL, _SMALL_SET = 5, 10, 200


def fit_compactly(
    recipe: Recipe,
    rejection: Rejection,
    chips: TrainingSet,
    seed: int,
    backend: str,
    n_jobs: int | None,
) -> Trained:
    """The chips' order does not matter, as long as all are in the sample."""
    classes, labels, counts = np.unique(chips.labels, return_inverse=True, return_counts=True)
    distinct = _distinct(labels, chips)
    sizes, kernels = np.bincount(labels[distinct]), backends.load(backend)
    usual_size, sample = float(np.median(sizes)), _sample(distinct, labels, view_counts(sizes))

    def views_of(which: np.ndarray, crops: np.ndarray) -> Views:
        seeds = chips.likenesses[which] ^ np.uint64(seed)
        return make_views(recipe, crops, sizes[labels[which]], seeds, n_jobs, backend)

    views = views_of(sample, crops := chips.crops(sample))
    source = sample[views.chip]
    _blank_strays(views.features, recipe.show_no_target(views.features), labels[source])
    n_folds = _FOLDS_WHEN_SMALL if len(distinct) <= _SMALL_SET else _FOLDS
    originals = Originals(recipe, views.features[views.firsts], labels[sample])
    folds = Folds(n_folds, sample, originals, labels, chips.notes.groups, n_jobs)
    sphere = learn_projection(
        views.features,
        labels[source],
        views.is_first,
        views.like,
        views.is_steep,
        usual_size,
        n_jobs,
    )
    projected = sphere.apply(views.features, kernels, n_jobs)
    own, blank = np.empty((len(labels), sphere.width), projected.dtype), np.zeros(len(labels), bool)
    own[sample], blank[sample] = projected[views.firsts], ~views.features[views.firsts].any(axis=1)
    tested = informative_rows(labels[sample], folds.families)
    tested = tested[(folds.can_leave & ~blank)[sample[tested]]]
    spared = _spared(labels[sample[tested]], len(classes))
    training = Training(
        projected,
        labels[source],
        folds.of[source],
        n_folds,
        spared,
        usual_size,
        recipe.most_compact_gamma,
        seed,
        backend,
        n_jobs,
    )
    for which, part in chips.stream(folds.of < 0):
        more = views_of(which, part)
        folds.place(which, features := more.features[more.firsts])
        rows = sphere.apply(more.features, kernels, n_jobs)
        training.add(rows, labels[which][more.chip], folds.of[which][more.chip])
        own[which], blank[which] = rows[more.firsts], ~features.any(axis=1)

    model, judged, explained = training.finish(
        sphere, own, labels, np.where(folds.can_leave, folds.of, -1)
    )
    degrees = azimuths_of(views, chips.notes.azimuths[sample])
    angles = Angles.fit(model.dictionary, projected, labels[source], degrees, backend, n_jobs)
    trained = Trained(
        recipe, rejection, model, classes, counts, chips.digests, None, angles, chips.likenesses
    )
    counted = sample[np.isin(labels[sample], labels[sample[tested]]) & ~blank[sample]]
    outcome = assessment.CrossValidation(training, own, labels, blank, judged, explained, counted)
    shown = tested if len(tested) else np.arange(len(sample))
    return assessment.by_folds(
        trained, outcome, sample[tested], sample[shown], crops[shown], n_jobs
    )


def _blank_strays(features: np.ndarray, is_bare: np.ndarray, labels: np.ndarray) -> None:
    """A few views of bare ground among a class's targets would teach it to accept all ground."""
    is_background = np.bincount(labels, is_bare) > _BARE_IN_A_BACKGROUND * np.bincount(labels)
    features[is_bare & ~is_background[labels]] = 0


def _spared(tested: np.ndarray, n_classes: int) -> np.ndarray:
    """A few of the tested chips' classes, each of which will stand in for an unknown target."""
    classes = np.unique(tested) if n_classes > 1 else tested[:0]
    return classes[:: max(len(classes) - 1, 0) // _MOST_SPARED + 1]


def _distinct(labels: np.ndarray, chips: TrainingSet) -> np.ndarray:
    """One of each set of equal chips, by class and then in an order that is random but repeats."""
    mixed = chips.likenesses * np.uint64(0x9E3779B97F4A7C15)  # It spreads every bit upward.
    order = np.lexsort((chips.digests, mixed, labels))
    is_new = (np.diff(labels[order]) != 0) | (np.diff(mixed[order]) != 0)
    return order[np.concatenate([[True], is_new])]


def _sample(distinct: np.ndarray, labels: np.ndarray, views_a_chip: np.ndarray) -> np.ndarray:
    """The first chips of each class, as far as its share of the views goes."""
    own = labels[distinct]
    most = np.maximum(_MOST_VIEWS // len(views_a_chip) // views_a_chip, _FEWEST_CHIPS)
    return distinct[np.arange(len(own)) - np.searchsorted(own, own) < most[own]]
