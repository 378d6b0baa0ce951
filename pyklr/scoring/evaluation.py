"""A model's decisions beside the true labels, and the figures that follow from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr.chips import Batch, ChipList, Convention
from pyklr.scoring.pipeline import blocks
from pyklr.scoring.scores import Scores, scores_of
from pyklr.scoring.stream import map_on_threads

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Share:
    """`hits` chips out of `total`."""

    hits: int
    total: int

    @classmethod
    def of(cls, hit: np.ndarray, among: np.ndarray) -> "Share":
        """The chips marked in `hit`, among those marked in `among`."""
        return cls(int((hit & among).sum()), int(among.sum()))

    @property
    def value(self) -> float | None:
        """From 0 to 1, or None of no chips."""
        return self.hits / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval, which takes the chips to be independent."""
        if not self.total:
            return None
        # Importing SciPy's statistics would take longer than evaluating thousands of chips.
        hits, misses = self.hits, self.total - self.hits
        margin = _Z * math.sqrt(hits * misses / self.total + _Z**2 / 4) - _Z**2 / 2
        whole = self.total + _Z**2
        return max(hits - margin, 0) / whole, 1 - max(misses - margin, 0) / whole


@dataclass(frozen=True)
class Evaluation:
    """Arrays with one entry for each chip that has a label and could be scored.

    A chip is known if its label is one of the model's classes, and otherwise ought to be rejected.
    """

    classes: list[str]
    index: np.ndarray  # The chip's place in the ChipList.
    truth: np.ndarray
    predicted: np.ndarray
    accepted: np.ndarray
    reject_score: np.ndarray
    probability: np.ndarray  # of the predicted class
    predicted_azimuth: np.ndarray
    serial: np.ndarray  # "" where unknown
    azimuth: np.ndarray  # NaN where unknown
    depression: np.ndarray  # NaN where unknown
    in_training: np.ndarray
    errors: list[str]  # One for each chip that is left out.
    notes: list[str] = field(default_factory=list)  # On the labels.

    @property
    def known(self) -> np.ndarray:
        """Which chips have a label that the model has."""
        return np.isin(self.truth, self.classes)

    @property
    def right(self) -> np.ndarray:
        """Which chips got their own label, accepted or not."""
        return self.truth == self.predicted

    @property
    def azimuth_errors(self) -> np.ndarray:
        """Degrees from 0 to 180. NaN for an unknown chip, and where either azimuth is missing."""
        gaps = np.abs((self.predicted_azimuth - self.azimuth + 180) % 360 - 180)
        return np.where(self.known, gaps, np.nan)

    def mean_probability(self) -> float | None:
        """Over the known chips. It matches their accuracy if the probabilities are honest."""
        return float(self.probability[self.known].mean()) if self.known.any() else None

    def measures(self) -> dict[str, Share]:
        """The headline figures."""
        known, right, accepted = self.known, self.right, self.accepted
        errors = self.azimuth_errors
        return {
            "accuracy": Share.of(right, known),
            "accuracy_outside_training": Share.of(right, known & ~self.in_training),
            "accuracy_after_rejection": Share.of(right, known & accepted),
            "known_kept": Share.of(accepted, known),
            "unknown_rejected": Share.of(~accepted, ~known),
            "accepted_right": Share.of(right, accepted),
            "azimuth_within_5": Share.of(errors <= 5, np.isfinite(errors)),
        }

    def labels(self) -> list[str]:
        """The true labels that occur: the model's classes first, then the unknown ones."""
        return sorted(
            set(self.truth.tolist()), key=lambda label: (label not in self.classes, label)
        )

    def confusion(self) -> np.ndarray:
        """Counts before rejection: a row for each of `labels()`, a column for each class."""
        return self._counts(np.ones_like(self.accepted))

    def confusion_with_rejected(self) -> np.ndarray:
        """As `confusion`, but rejected chips count in a last column, and not under a class."""
        return np.column_stack([self._counts(self.accepted), self._counts(~self.accepted).sum(1)])

    def depressions(self) -> dict[int | None, np.ndarray]:
        """Which known chips are at each whole degree, and then, under None, which state no angle.

        It is empty if no known chip has a depression.
        """
        degrees, known = self.depression.round(), self.known
        angles = np.unique(degrees[known & np.isfinite(degrees)])
        among: dict[int | None, np.ndarray] = {int(a): known & (degrees == a) for a in angles}
        if among and (rest := known & np.isnan(degrees)).any():
            among[None] = rest
        return among

    def reject_auc(self) -> float | None:
        """The chance that an unknown chip has a higher reject score than a known one."""
        if self.known.all() or not self.known.any():
            return None
        return roc(self.known, self.reject_score)[2]

    def summary(self) -> dict[str, Any]:
        """Everything as plain values, for JSON."""
        known = int(self.known.sum())
        summary: dict[str, Any] = {
            "n_chips": len(self.truth) + len(self.errors),
            "n_known": known,
            "n_unknown": len(self.truth) - known,
            "n_failed": len(self.errors),
            "n_in_training": int(self.in_training.sum()),
        }
        # The rejected have a key of their own, because any name for their column may be a class.
        decided = self.confusion_with_rejected()
        return summary | {
            **_with_intervals(self.measures()),
            "reject_auc": self.reject_auc(),
            "mean_probability": self.mean_probability(),
            "by_depression": [self._at(*entry) for entry in self.depressions().items()],
            "confusion": self._by_name(self.confusion()),
            "confusion_accepted": self._by_name(decided[:, :-1]),
            "rejected": dict(zip(self.labels(), decided[:, -1].tolist(), strict=True)),
            "errors": self.errors,
        }

    def _counts(self, among: np.ndarray) -> np.ndarray:
        guesses = (self.predicted[among & (self.truth == label)] for label in self.labels())
        counts = [[np.sum(guess == name) for name in self.classes] for guess in guesses]
        return np.array(counts, int).reshape(-1, len(self.classes))

    def _by_name(self, counts: np.ndarray) -> dict[str, dict[str, int]]:
        rows = zip(self.labels(), counts.tolist(), strict=True)
        return {label: dict(zip(self.classes, row, strict=True)) for label, row in rows}

    def _at(self, depression: int | None, among: np.ndarray) -> dict[str, Any]:
        right, kept = Share.of(self.right, among), Share.of(self.accepted, among)
        shares = _with_intervals({"accuracy": right, "known_kept": kept})
        return {"depression": depression, "n_known": right.total, **shares}


def _with_intervals(shares: dict[str, Share]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, share in shares.items():
        values |= {name: share.value, f"{name}_interval": share.interval}
    return values


def roc(wanted: np.ndarray, reject_score: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The shares of unwanted and of wanted chips kept as the threshold rises, and the area."""
    # As scikit-learn's `roc_curve`, whose import takes a second.
    bars = np.unique(reject_score)
    kept = np.array(
        [np.sort(reject_score[own]).searchsorted(bars, "right") for own in (~wanted, wanted)]
    )
    is_corner = np.ones(len(bars), bool)
    is_corner[1:-1] = np.diff(kept, 2).any(axis=0)
    unwanted_kept, wanted_kept = np.pad(kept[:, is_corner], [(0, 0), (1, 0)]) / kept[:, -1:]
    return unwanted_kept, wanted_kept, float(np.trapezoid(wanted_kept, unwanted_kept))


def evaluate(
    model: "Recognizer",
    chips: ChipList,
    convention: Convention,
    n_jobs: int | None = -1,
    advance: Callable[[int], object] = lambda count: None,
) -> Evaluation:
    """Score `chips` block by block, telling `advance` the size of each. No pixels are kept."""
    parts = []
    for part in map_on_threads(partial(_judge, model, convention), blocks(chips), n_jobs):
        parts.append(part)
        advance(len(part[0]))
    scored, batches, in_training = zip(*parts, strict=True)
    scores, batch = Scores.join(scored), Batch.join(batches)
    truth, errors, notes = batch.settled(model.classes_.tolist())
    index = np.flatnonzero([error is None for error in errors])
    return Evaluation(
        classes=[str(name) for name in model.classes_.tolist()],
        index=index,
        truth=np.array(truth, object)[index].astype(str),
        predicted=np.array(scores.label, object)[index].astype(str),
        accepted=scores.accepted[index],
        reject_score=scores.reject_score[index],
        probability=scores.probability[index],
        predicted_azimuth=scores.azimuth[index],
        serial=np.array([text or "" for text in batch.serials], str)[index],
        azimuth=np.array(batch.azimuths, float)[index],
        depression=np.array(batch.depressions, float)[index],
        in_training=np.concatenate(in_training)[index],
        errors=[error for error in errors if error],
        notes=notes,
    )


def _judge(
    model: "Recognizer", convention: Convention, chips: ChipList
) -> tuple[Scores, Batch, np.ndarray]:
    batch = model.trained.read(chips, convention)
    scores = scores_of(
        model.recognize_crops(batch.crops), model.classes_, batch.names, batch.errors
    )
    return scores, Batch.join([batch]), model.trained_on(batch.crops)
