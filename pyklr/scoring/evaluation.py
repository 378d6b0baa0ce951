"""A model's decisions beside the true labels, and the figures that follow from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr.chips import Batch, ChipList, Convention, read_batch
from pyklr.scoring.pipeline import blocks
from pyklr.scoring.scores import Scores, score_crops
from pyklr.scoring.stream import map_on_threads

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer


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
        from scipy.stats import binomtest

        if not self.total:
            return None
        low, high = binomtest(self.hits, self.total).proportion_ci(method="wilson")
        return float(low), float(high)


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
    serial: np.ndarray  # "" where unknown
    azimuth: np.ndarray  # NaN where unknown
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

    def measures(self) -> dict[str, Share]:
        """The headline figures."""
        known, right, accepted = self.known, self.right, self.accepted
        return {
            "accuracy": Share.of(right, known),
            "accuracy_outside_training": Share.of(right, known & ~self.in_training),
            "accuracy_after_rejection": Share.of(right, known & accepted),
            "known_kept": Share.of(accepted, known),
            "unknown_rejected": Share.of(~accepted, ~known),
            "accepted_right": Share.of(right, accepted),
        }

    def labels(self) -> list[str]:
        """The true labels that occur: the model's classes first, then the unknown ones."""
        return sorted(
            set(self.truth.tolist()), key=lambda label: (label not in self.classes, label)
        )

    def confusion(self) -> np.ndarray:
        """Counts before rejection: a row for each of `labels()`, a column for each class."""
        guesses = (self.predicted[self.truth == label] for label in self.labels())
        return np.array([[np.sum(guess == name) for name in self.classes] for guess in guesses])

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
        for name, share in self.measures().items():
            summary |= {name: share.value, f"{name}_interval": share.interval}
        rows = zip(self.labels(), self.confusion().tolist(), strict=True)
        return summary | {
            "reject_auc": self.reject_auc(),
            "confusion": {label: dict(zip(self.classes, row, strict=True)) for label, row in rows},
            "errors": self.errors,
        }


def roc(wanted: np.ndarray, reject_score: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The shares of unwanted and of wanted chips kept as the threshold rises, and the area."""
    from sklearn.metrics import auc, roc_curve

    unwanted_kept, wanted_kept, _ = roc_curve(wanted, -reject_score)
    return unwanted_kept, wanted_kept, float(auc(unwanted_kept, wanted_kept))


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
        serial=np.array([text or "" for text in batch.serials], str)[index],
        azimuth=np.array(batch.azimuths, float)[index],
        in_training=np.concatenate(in_training)[index],
        errors=[error for error in errors if error],
        notes=notes,
    )


def _judge(
    model: "Recognizer", convention: Convention, chips: ChipList
) -> tuple[Scores, Batch, np.ndarray]:
    batch = read_batch(chips, model.window, convention, spacing=model.spacing_)
    scores = score_crops(model, batch.names, batch.crops, batch.errors)
    return scores, Batch.join([batch]), model.trained_on(batch.crops)
