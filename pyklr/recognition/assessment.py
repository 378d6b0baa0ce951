"""What a training set says about its model: scores for the threshold, and its own odd chips."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pyklr.chips.crop import centre
from pyklr.classifier.compact.training import Training
from pyklr.classifier.leave_out import informative_rows
from pyklr.classifier.model import Judgement
from pyklr.classifier.probabilities import best_temperature
from pyklr.recognition.deciding import decide_crops
from pyklr.recognition.evidence import Evidence
from pyklr.recognition.folds import can_leave, group_numbers, units_of
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained
from pyklr.runtime.threads import split, thread_map

_MOST_SCRAMBLED = 240
_MOST_STAND_INS = 1000
_LARGEST_LEFT_OUT = 4000  # Leaving out a class solves a system of its size.
_TILES = 4  # The middle of a crop is cut into so many a side.
# A chip looks mislabelled if its class explains less than a share of what another does. The share
# falls as more of the class is mistaken, which happens where it is small or like another.
_MISTAKEN, _LEAST_SHARES = (0.05, 0.25), (0.6, 0.02)
_OUTSIDE_THE_SPHERE = 1.1
_JUDGED_AT_ONCE = 2**16


class CrossValidation(NamedTuple):
    """A compact fit, and one entry for each of its chips."""

    training: Training
    projected: np.ndarray
    labels: np.ndarray
    blank: np.ndarray
    judged: Judgement  # without the chip's fold
    explained: np.ndarray
    counted: np.ndarray  # the chips that give the estimate. New chips come in copies as these do.


def by_leaving_out(trained: Trained, families: np.ndarray, n_jobs: int | None) -> Trained:
    """An exact model scores each chip as if it, its copies and its group had been left out."""
    assert trained.chips
    crops, labels, notes = trained.chips
    model, dictionary, score = trained.model, trained.model.dictionary, trained.rejection.score
    rows, units = dictionary.positions, units_of(families, group_numbers(notes.groups, labels))
    features = trained.features_of(crops, n_jobs) if model.projection else dictionary.samples[rows]
    blank = np.count_nonzero(features, axis=1) == 0

    def left_out(what: str, chips: np.ndarray, neighbours: int = 0) -> np.ndarray:
        return model.left_out(what, rows[chips], units[dictionary.order], n_jobs, neighbours)

    tested = informative_rows(labels, families)
    tested = tested[(can_leave(labels, units) & ~blank)[tested]]
    judged = np.flatnonzero(np.isin(labels, labels[tested]) & ~blank)
    scores, votes = np.zeros(len(labels)), np.eye(len(trained.classes))[labels]
    scores[judged] = left_out(score, judged)
    votes[judged] = left_out("votes", judged).reshape(-1, len(trained.classes))
    known = [left_out(score, tested, n) if n else scores[tested] for n in trained.recipe.neighbours]

    evidence = Evidence(np.mean(known, axis=0), scores[tested])
    evidence = _with_junk(evidence, trained, crops, trained.digests, tested, labels[tested], n_jobs)
    samples = dictionary.samples[rows[tested]]
    evidence = _with_stand_ins(evidence, trained, samples, labels[tested], n_jobs)
    is_odd = blank | (scores > evidence.odd_above())
    suspects = _suspects(trained, labels, votes.argmax(axis=1), is_odd, partial(left_out, "gains"))
    if by_novelty := _judging_novelty(trained):
        suspects = by_leaving_out(by_novelty, families, n_jobs).suspects
    trained = with_odds(trained, votes[tested], labels[tested])
    return replace(trained, evidence=evidence, suspects=suspects)


def by_folds(
    trained: Trained,
    chips: CrossValidation,
    tested: np.ndarray,
    cropped: np.ndarray,
    crops: np.ndarray,
    n_jobs: int | None,
) -> Trained:
    """A compact model scores each chip without its fold.

    `crops` are those of the `cropped` chips, which are the `tested` ones if there are any.
    """
    training, projected, labels, blank, (_, scores, votes, _), explained, counted = chips
    evidence = Evidence(scores[tested], scores[tested])
    classes = np.intersect1d(labels[tested], training.spared)
    hashes, rows = trained.digests[cropped], np.arange(len(tested))
    evidence = _with_junk(evidence, trained, crops, hashes, rows, labels[tested], n_jobs)
    if len(classes):

        def without(label: int, own: np.ndarray) -> np.ndarray:
            return training.without_class(label, projected[tested[own]]).novelty

        others = [_stand_ins(evidence, labels[tested], without, label) for label in classes]
        evidence = replace(evidence, others=np.concatenate(others))
    is_odd = blank | (scores > evidence.odd_above())
    if len(tested):
        # Junk chips explain one another fairly well, but they lie far outside the sphere.
        is_outside = np.linalg.norm(projected[:, :-1], axis=1) > _OUTSIDE_THE_SPHERE
        is_odd |= is_outside & (scores > np.quantile(evidence.typical, 0.9))
    suspects = _suspects(trained, labels, votes.argmax(axis=1), is_odd, explained.__getitem__)
    trained = with_odds(trained, votes[counted], labels[counted])
    trained.model.temperature = trained.temperature  # for `classifier_`, which may be kept alone
    return replace(trained, evidence=evidence, suspects=suspects)


def by_holding_out(
    trained: Trained,
    features: np.ndarray,
    labels: np.ndarray,
    tested: np.ndarray,
    crops: np.ndarray,
    n_jobs: int | None,
) -> Trained:
    """The `tested` chips shaped no atom. `crops` are examples of them all."""
    model, given, scores = trained.model, np.empty_like(labels), np.empty(len(labels))
    for rows in split(len(labels), _JUDGED_AT_ONCE):
        (given[rows], *_), scores[rows] = trained.judge(features[rows], n_jobs)
    tested = tested[features[tested].any(axis=1)]
    evidence = Evidence(
        scores[tested], scores[tested], scrambled=scrambled_scores(trained, crops, n_jobs)
    ).with_shapes(labels[tested])
    projected = model.projected(features[tested], n_jobs)
    evidence = _with_stand_ins(evidence, trained, projected, labels[tested], n_jobs)
    is_odd = scores > evidence.odd_above()
    suspects = _suspects(
        trained, labels, given, is_odd, lambda rows: model.gains(features[rows], n_jobs)
    )
    if by_novelty := _judging_novelty(trained):
        suspects = by_holding_out(by_novelty, features, labels, tested, crops, n_jobs).suspects
    return replace(trained, evidence=evidence, suspects=suspects)


def with_odds(trained: Trained, votes: np.ndarray, labels: np.ndarray) -> Trained:
    """The accuracy to expect and the temperature, from the votes of chips that were left out."""
    if not len(labels):
        return trained
    estimate = float(np.mean(votes.argmax(axis=1) == labels))
    return replace(trained, estimate=estimate, temperature=best_temperature(votes, labels)[0])


def examples(
    crops: Sequence[np.ndarray], hashes: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A few of some batches of crops, and their digests. The choice does not depend on order."""
    least = np.unique(np.concatenate(hashes))[:_MOST_SCRAMBLED]
    chosen = [np.isin(part, least) for part in hashes]
    found, first = np.unique(
        np.concatenate([part[rows] for part, rows in zip(hashes, chosen, strict=True)]), True
    )
    pixels = np.concatenate([part[rows] for part, rows in zip(crops, chosen, strict=True)])
    return pixels[first], found


def scrambled_scores(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Scores of junk made from these crops: as bright as a target, but with no target's shape."""
    junk = np.resize(crops, (_MOST_SCRAMBLED, *crops.shape[1:]))
    tile = min(trained.recipe.target_side, trained.recipe.window) // _TILES
    rows, columns = centre(*junk.shape[-2:], _TILES * tile)
    middle = junk.reshape(len(junk), -1, *junk.shape[-2:])[..., rows, columns]
    axes = len(junk), -1, _TILES, tile, _TILES, tile
    tiles = middle.reshape(axes).transpose(0, 2, 4, 1, 3, 5)
    places = np.random.default_rng(0).random((len(junk), _TILES**2)).argsort(axis=1)
    shuffled = tiles[np.arange(len(junk))[:, None], *np.divmod(places, _TILES)]
    middle[:] = shuffled.reshape(tiles.shape).transpose(0, 3, 1, 4, 2, 5).reshape(middle.shape)
    return decide_crops(trained, junk, n_jobs).reject_score


def _with_junk(
    evidence: Evidence,
    trained: Trained,
    crops: np.ndarray,
    hashes: np.ndarray,
    tested: np.ndarray,
    labels: np.ndarray,
    n_jobs: int | None,
) -> Evidence:
    """With the scores of scrambled crops. `labels` are those of the `tested` ones."""

    def scrambled(rows: np.ndarray | slice) -> np.ndarray:
        return scrambled_scores(trained, examples([crops[rows]], [hashes[rows]])[0], n_jobs)

    evidence = replace(evidence, scrambled=scrambled(slice(None))).with_shapes(labels)
    if evidence.shaped.any() and not evidence.shaped.all():
        # A scrambled background is still background, and so is no sample of junk.
        return replace(evidence, scrambled=scrambled(tested[evidence.shaped]))
    return evidence


def _judging_novelty(trained: Trained) -> Trained | None:
    """A twin that can name odd chips, if the model judges NMR, which many sound chips fail."""
    if trained.rejection.score == "novelty" or not trained.model.dictionary.kernel.definite:
        return None
    return replace(trained, rejection=Rejection("novelty"))


def _with_stand_ins(
    evidence: Evidence,
    trained: Trained,
    features: np.ndarray,
    labels: np.ndarray,
    n_jobs: int | None,
) -> Evidence:
    """With the scores of each class left out, where a model has the inverse that gives them."""
    model, counts = trained.model, trained.model.dictionary.counts
    if len(counts) < 2:
        return evidence

    def without(label: int, own: np.ndarray) -> np.ndarray:
        return model.without_class(trained.rejection.score, features[own], label)

    classes = [label for label in np.unique(labels) if counts[label] <= _LARGEST_LEFT_OUT]
    others = thread_map(partial(_stand_ins, evidence, labels, without), classes, n_jobs)
    return replace(evidence, others=np.concatenate([[], *others]))


def _stand_ins(
    evidence: Evidence,
    labels: np.ndarray,
    without: Callable[[int, np.ndarray], np.ndarray],
    label: int,
) -> np.ndarray:
    """With its whole class left out, a known chip stands in for a target of no class."""
    own = np.flatnonzero(labels == label)[:: len(labels) // _MOST_STAND_INS + 1]
    scores = without(label, own)
    return scores if evidence.stands_in(evidence.typical[own], scores) else scores[:0]


def _suspects(
    trained: Trained,
    labels: np.ndarray,
    given: np.ndarray,
    is_odd: np.ndarray,
    gains_of: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The odd chips, and those `given` a class that explains far more of them than their own.

    So are chips whose very pixels are also in another class, which no model can tell apart.
    """
    resembles = labels.copy()
    if len(doubted := np.flatnonzero(given != labels)):
        gains, own = gains_of(doubted), labels[doubted]
        mistaken = np.bincount(own)[own] / np.bincount(labels)[own]
        least = np.interp(mistaken, _MISTAKEN, _LEAST_SHARES) * gains.max(axis=1)
        is_far = gains[np.arange(len(own)), own] < least
        resembles[doubted] = np.where(is_far, gains.argmax(axis=1), own)
    order = np.lexsort((labels, trained.digests))
    for way in order, order[::-1]:  # A picture's first label, and then its last.
        pictures, firsts = np.unique(trained.digests[way], return_index=True)
        rival = labels[way[firsts]][np.searchsorted(pictures, trained.digests)]
        resembles = np.where(rival != labels, rival, resembles)
    resembles[is_odd] = -1
    chips = np.flatnonzero(resembles != labels)
    return np.column_stack([chips, resembles[chips]]).astype(np.int64)
