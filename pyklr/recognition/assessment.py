"""What a training set says about its model: scores for the threshold, and its own odd chips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyklr.classifier.leave_out import informative_rows
from pyklr.recognition.threshold import Evidence, Rejection
from pyklr.recognition.trained import Trained
from pyklr.runtime.threads import split, thread_map

_MOST_SCRAMBLED = 240
_MOST_STAND_INS = 1000
_LARGEST_LEFT_OUT = 4000  # Leaving out a class solves a system of its size.
_TILES, _TILE = 4, 8  # The middle of a crop is cut into 4×4 tiles of 8 pixels.
# A chip looks mislabelled if its class explains less than a share of what another does. The share
# falls as more of the class is mistaken, which happens where it is small or like another.
_MISTAKEN, _LEAST_SHARES = (0.05, 0.25), (0.6, 0.02)
_JUDGED_AT_ONCE = 2**16


def by_leaving_out(trained: Trained, families: np.ndarray, n_jobs: int | None) -> Trained:
    """Each chip is scored as if it, its copies and all their views had been left out."""
    model, dictionary, labels = trained.model, trained.model.dictionary, trained.chip_labels
    n_views, score = len(dictionary) // len(labels), trained.rejection.score
    rows, row_families = dictionary.positions[::n_views], families[dictionary.order // n_views]
    blank = np.count_nonzero(dictionary.samples, axis=1)[rows] == 0

    def left_out(what: str, chips: np.ndarray, neighbours: int = 0) -> np.ndarray:
        return model.left_out(what, rows[chips], row_families, n_jobs, neighbours)

    tested = informative_rows(labels, families)
    tested = tested[~blank[tested]]
    judged = np.flatnonzero(np.isin(labels, labels[tested]) & ~blank)
    scores = np.zeros(len(labels))
    scores[judged] = left_out(score, judged)
    known = [left_out(score, tested, n) if n else scores[tested] for n in trained.recipe.neighbours]

    def scrambled(chips: np.ndarray | slice) -> np.ndarray:
        chosen = examples([trained.crops[chips]], [trained.digests[chips]])[0]
        return scrambled_scores(trained, chosen, n_jobs)

    evidence = Evidence(np.mean(known, axis=0), scores[tested], scrambled=scrambled(slice(None)))
    evidence = evidence.with_shapes(labels[tested])
    if evidence.shaped.any() and not evidence.shaped.all():
        # A scrambled background is still background, and so is no sample of junk.
        evidence = replace(evidence, scrambled=scrambled(tested[evidence.shaped]))
    features = dictionary.samples[rows[tested]]
    evidence = _with_stand_ins(evidence, trained, features, labels[tested], n_jobs)

    resembles = labels.copy()
    if len(doubted := judged[left_out("labels", judged) != labels[judged]]):
        resembles[doubted] = _far_likelier(left_out("gains", doubted), doubted, labels)
    resembles[blank | (scores > evidence.odd_above())] = -1
    suspects = _suspects(resembles, labels)
    if by_novelty := _judging_novelty(trained):
        suspects = by_leaving_out(by_novelty, families, n_jobs).suspects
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
    parts = [trained.judge(features[rows], n_jobs) for rows in split(len(labels), _JUDGED_AT_ONCE)]
    given, _, scores = map(np.concatenate, zip(*parts, strict=True))
    tested = tested[features[tested].any(axis=1)]
    evidence = Evidence(
        scores[tested], scores[tested], scrambled=scrambled_scores(trained, crops, n_jobs)
    ).with_shapes(labels[tested])
    evidence = _with_stand_ins(evidence, trained, features[tested], labels[tested], n_jobs)

    resembles = labels.copy()
    if len(doubted := np.flatnonzero(given != trained.classes[labels])):
        gains = trained.model.gains(features[doubted], n_jobs)
        resembles[doubted] = _far_likelier(gains, doubted, labels)
    resembles[scores > evidence.odd_above()] = -1
    suspects = _suspects(resembles, labels)
    if by_novelty := _judging_novelty(trained):
        suspects = by_holding_out(by_novelty, features, labels, tested, crops, n_jobs).suspects
    return replace(trained, evidence=evidence, suspects=suspects)


def examples(
    crops: Sequence[np.ndarray], digests: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """A few of some batches of crops, and their digests. The choice does not depend on order."""
    least = np.unique(np.concatenate(digests))[:_MOST_SCRAMBLED]
    chosen = [np.isin(part, least) for part in digests]
    found, first = np.unique(
        np.concatenate([part[rows] for part, rows in zip(digests, chosen, strict=True)]), True
    )
    pixels = np.concatenate([part[rows] for part, rows in zip(crops, chosen, strict=True)])
    return pixels[first], found


def scrambled_scores(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Scores of junk made from these crops: as bright as a target, but with no target's shape."""
    junk = np.resize(crops, (_MOST_SCRAMBLED, *crops.shape[1:]))
    side = _TILES * _TILE
    start = (junk.shape[1] - side) // 2
    middle = junk[:, start : start + side, start : start + side]
    tiles = middle.reshape(-1, _TILES, _TILE, _TILES, _TILE).swapaxes(2, 3)
    places = np.random.default_rng(0).random((len(junk), _TILES**2)).argsort(axis=1)
    shuffled = tiles[np.arange(len(junk))[:, None], *np.divmod(places, _TILES)]
    middle[:] = shuffled.reshape(tiles.shape).swapaxes(2, 3).reshape(middle.shape)
    return trained.reject_scores(junk, n_jobs)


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
    """With its whole class left out, a known chip stands in for a target of no class."""
    model, counts = trained.model, trained.model.dictionary.counts
    if len(counts) < 2:
        return evidence
    step = len(labels) // _MOST_STAND_INS + 1

    def of_class(label: int) -> np.ndarray:
        own = np.flatnonzero(labels == label)[::step]
        scores = model.without_class(trained.rejection.score, features[own], label)
        return scores if evidence.stands_in(evidence.typical[own], scores) else scores[:0]

    classes = [label for label in np.unique(labels) if counts[label] <= _LARGEST_LEFT_OUT]
    return replace(evidence, others=np.concatenate([[], *thread_map(of_class, classes, n_jobs)]))


def _far_likelier(gains: np.ndarray, doubted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each doubted chip, a class that explains far more of it than its own, or else its own."""
    own = labels[doubted]
    mistaken = np.bincount(own)[own] / np.bincount(labels)[own]
    least = np.interp(mistaken, _MISTAKEN, _LEAST_SHARES) * gains.max(axis=1)
    return np.where(gains[np.arange(len(own)), own] < least, gains.argmax(axis=1), own)


def _suspects(resembles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    chips = np.flatnonzero(resembles != labels)
    return np.column_stack([chips, resembles[chips]]).astype(np.int64)
