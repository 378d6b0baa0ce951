"""Sets a model's threshold, from its training set's scores or from chips that the user gives."""

from dataclasses import replace

import numpy as np

from pyklr.errors import ChipError
from pyklr.recognition import assessment
from pyklr.recognition.copies import (
    Originals,
    compact,
    digests,
    families_of,
    likenesses,
    signatures,
)
from pyklr.recognition.deciding import decide_crops
from pyklr.recognition.threshold import Rejection
from pyklr.recognition.trained import Trained


def calibrate(
    trained: Trained, known: np.ndarray | None, unknown: np.ndarray | None, n_jobs: int | None
) -> Trained:
    """Use these crops from now on. Where None is given, the model keeps those that it has."""
    trained.require_whole("calibrate")
    if known is not None:
        trained = replace(
            trained, calibration_crops=_checked(trained, known, "calibration", n_jobs)
        )
    if unknown is not None:
        trained = replace(trained, unknown_crops=_checked(trained, unknown, "unknown", n_jobs))
    if not len(trained.evidence.scrambled):
        trained = _completed(trained, n_jobs)
    return _with_threshold(trained, n_jobs)


def recalibrate(trained: Trained, n_jobs: int | None) -> Trained:
    """Set the threshold of a model that was just fitted or grown. It may now hold kept crops."""

    def still_usable(crops: np.ndarray | None) -> np.ndarray | None:
        usable = crops if crops is None else crops[_usable(trained, crops, n_jobs)]
        return usable if usable is not None and len(usable) else None

    known, unknown = still_usable(trained.calibration_crops), still_usable(trained.unknown_crops)
    return _with_threshold(replace(trained, calibration_crops=known, unknown_crops=unknown), n_jobs)


def _with_threshold(trained: Trained, n_jobs: int | None) -> Trained:
    evidence, count = trained.evidence, trained.calibrated_on
    if (known := trained.calibration_crops) is not None:
        if not count:
            plain = replace(trained, evidence=replace(evidence, unknown=np.empty(0)))
            usual = plain.threshold_by(Rejection(trained.rejection.score))
            trained = replace(trained, uncalibrated=usual)
        evidence = evidence.with_known(decide_crops(trained, known, n_jobs).reject_score)
        count = len(known)
    if (unknown := trained.unknown_crops) is not None:
        evidence = replace(evidence, unknown=decide_crops(trained, unknown, n_jobs).reject_score)
    trained = replace(trained, evidence=evidence, calibrated_on=count)
    return replace(trained, threshold=trained.threshold_by(trained.rejection))


def _completed(trained: Trained, n_jobs: int | None) -> Trained:
    """A file of format 1 has the scores of known chips alone."""
    if chips := trained.chips:
        families = families_of(trained.recipe, chips.crops, chips.labels, n_jobs)
        return assessment.by_leaving_out(replace(trained, calibrated_on=0), families, n_jobs)
    evidence = replace(trained.evidence, typical=trained.evidence.known)
    if (known := trained.calibration_crops) is not None:
        evidence = replace(evidence, scrambled=assessment.scrambled_scores(trained, known, n_jobs))
    return replace(trained, evidence=evidence)


def _checked(trained: Trained, crops: np.ndarray, kind: str, n_jobs: int | None) -> np.ndarray:
    if not len(crops):
        raise ChipError(f"there are no {kind} chips")
    usable = _usable(trained, crops, n_jobs)
    if usable.mean() < 0.5:
        raise ChipError(
            f"{(~usable).sum()} of the {len(crops)} {kind} chips are blank or look like "
            "copies from the training set, and so say nothing about new chips"
        )
    return compact(crops[usable])


def _usable(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """A blank chip would switch rejection off, and a training chip would make it reject all."""
    usable = trained.features_of(crops, n_jobs).any(axis=1)
    if trained.chips is None:
        is_copy = np.isin(likenesses(crops), trained.likenesses)
        return usable & ~is_copy & ~np.isin(digests(crops), trained.digests)
    recipe, (kept, labels, _) = trained.recipe, trained.chips
    originals = Originals(recipe, signatures(recipe, kept, n_jobs), labels)
    return usable & (originals.first_copied(signatures(recipe, crops, n_jobs), n_jobs) < 0)
