"""The page that `pyklr evaluate --report` writes."""

import os
from typing import TYPE_CHECKING

import numpy as np

from pyklr.chips import Batch, ChipList, Convention
from pyklr.reports import plots, wording
from pyklr.reports.page import Page
from pyklr.reports.style import house_style, short
from pyklr.scoring.evaluation import Evaluation, Share

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

_MOST_MISTAKES = 12
_MOST_ERRORS = 100


def evaluation_page(
    name: str, model: "Recognizer", chips: ChipList, convention: Convention, evaluation: Evaluation
) -> Page:
    """The report on the model called `name`. The worst mistakes are read again from `chips`."""
    page = Page(f"Evaluation of {name}")
    with house_style():
        _summary(page, evaluation)
        page.heading("Confusion matrix")
        page.figure(
            plots.confusion_matrix(evaluation),
            "Accepted chips by true and given label, with the rejected ones in the last column. "
            "Blue is the right outcome, orange a wrong label, and grey a known chip that was "
            "rejected. The shade shows the share of a row.",
        )
        page.paragraph("The accuracy of each label counts its rejected chips by their best class.")
        _table(page, wording.label_table(evaluation))
        _by_depression(page, evaluation)
        _by_azimuth(page, evaluation)
        _by_serial(page, evaluation)
        _probabilities(page, evaluation)
        _rejection(page, evaluation, model.threshold_)
        _mistakes(page, evaluation, chips, model, convention)
    if evaluation.errors:
        page.heading("Chips left out")
        page.table(["Cause"], [[error] for error in evaluation.errors[:_MOST_ERRORS]])
        if len(evaluation.errors) > _MOST_ERRORS:
            page.paragraph(f"These are the first {_MOST_ERRORS}. evaluate --json lists them all.")
    page.heading("Model")
    page.table(["Setting", "Value"], wording.setting_rows(model.describe()))
    return page


def _table(page: Page, rows: list[list[str]]) -> None:
    page.table(rows[0], rows[1:])


def _summary(page: Page, evaluation: Evaluation) -> None:
    page.heading("Accuracy")
    for caveat in wording.caveats(evaluation):
        page.paragraph(caveat)
    _table(page, wording.measure_table(evaluation))
    page.paragraph(
        "Accuracy is the share of known chips that got their own label; after rejection, only "
        "accepted chips count. The intervals are Wilson's. They take chips to be independent, "
        "which neighbouring views of one vehicle are not, so read them as a little narrow."
    )


def _by_depression(page: Page, evaluation: Evaluation) -> None:
    page.heading("Accuracy by depression")
    if rows := wording.depression_table(evaluation):
        _table(page, rows)
    else:
        page.paragraph("No known chip has a depression in its header, its folders or a manifest.")


def _by_azimuth(page: Page, evaluation: Evaluation) -> None:
    page.heading("Accuracy by azimuth")
    shown = Share.of(np.isfinite(evaluation.azimuth), evaluation.known)
    if not shown.hits:
        page.paragraph("No known chip has an azimuth in its header or in a manifest.")
        return
    page.figure(
        plots.accuracy_by_azimuth(evaluation),
        f"Accuracy before rejection, and the share kept, in sectors of {plots.SECTOR_DEGREES}°. "
        f"Known chips with an azimuth: {shown.hits:,} of {shown.total:,}.",
    )


def _by_serial(page: Page, evaluation: Evaluation) -> None:
    page.heading("Accuracy by serial")
    truth, serials, known = evaluation.truth, evaluation.serial, evaluation.known
    if not (serials[known] != "").any():
        page.paragraph("No known chip has a serial number.")
        return
    rows = []
    for label, serial in sorted(set(zip(truth[known], serials[known], strict=True))):
        among = (truth == label) & (serials == serial)
        rows.append([label, serial or "–", *wording.accuracy_cells(evaluation, among)])
    page.table(["Label", "Serial", *wording.ACCURACY_HEADER], rows)


def _probabilities(page: Page, evaluation: Evaluation) -> None:
    if evaluation.known.any():
        page.heading("Probabilities")
        page.paragraph("Where the probabilities are honest, the last two columns agree.")
        _table(page, wording.probability_table(evaluation))


def _rejection(page: Page, evaluation: Evaluation, threshold: float) -> None:
    page.heading("Reject ROC")
    known, right = evaluation.known, evaluation.right
    if known.any() and not known.all():
        wanted, kinds = known, ("Known chips", "Unknown chips")
    elif right.any() and not right.all():
        wanted, kinds = right, ("Right labels", "Wrong labels")
        page.paragraph(
            "Every chip's label is one that the model has, so this shows how well rejection "
            "catches wrong labels. Add confusers or clutter to see how it refuses unknown things."
        )
    else:
        page.paragraph(
            "The curve needs chips to keep and chips to refuse: known ones beside confusers or "
            "clutter, or right labels beside wrong ones. These chips are all of one kind."
        )
        return
    page.figure(
        plots.rejection(evaluation, wanted, kinds, threshold),
        "Left: what each threshold would keep. Right: the scores. Chips above the threshold are "
        "rejected.",
    )


def _mistakes(
    page: Page, evaluation: Evaluation, chips: ChipList, model: "Recognizer", convention: Convention
) -> None:
    page.heading("Worst mistakes")
    known = evaluation.known
    # Apart, so that many accepted confusers do not hide the wrong labels.
    kinds = {
        "Known chips with a wrong label": np.flatnonzero(known & ~evaluation.right),
        "Unknown chips that were accepted": np.flatnonzero(~known & evaluation.accepted),
    }
    if not any(map(len, kinds.values())):
        page.paragraph("No known chip got a wrong label, and no unknown chip was accepted.")
    for kind, wrong in kinds.items():
        if len(wrong):
            worst = wrong[
                np.argsort(evaluation.reject_score[wrong], kind="stable")[:_MOST_MISTAKES]
            ]
            page.paragraph(
                f"{kind}: {len(wrong):,}. Those that the model was surest of come first."
            )
            shown = chips.take(evaluation.index[worst].tolist())
            batch = model.trained.read(shown, convention)
            _gallery(page, evaluation, worst, batch)


def _gallery(page: Page, evaluation: Evaluation, worst: np.ndarray, batch: Batch) -> None:
    try:
        folder = os.path.commonpath([os.path.dirname(name) for name in batch.names])
    except ValueError:  # Some names are absolute and some are not.
        folder = ""
    titles, rows = [], []
    for number, (chip, name) in enumerate(zip(worst, batch.names, strict=True), 1):
        truth, predicted = evaluation.truth[chip], evaluation.predicted[chip]
        verdict = "accepted" if evaluation.accepted[chip] else "rejected"
        score = f"{evaluation.reject_score[chip]:.3f}"
        titles.append(f"{number}. {short(truth, 9)} → {short(predicted, 9)}\n{verdict}, {score}")
        file = os.path.relpath(name, folder) if folder else name
        rows.append([number, truth, predicted, f"{evaluation.probability[chip]:.3f}", file])
    page.figure(
        plots.gallery(batch.crops, titles, evaluation.accepted[worst]),
        "True label → label given, the decision and the reject score."
        + (f" The files are in {folder}." if folder else ""),
    )
    page.table(["", "True", "Given", "Probability", "File"], rows)
