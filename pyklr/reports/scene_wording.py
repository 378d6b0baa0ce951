"""An evaluation on scenes as table rows, the same in the terminal and on the page."""

from pyklr.reports.wording import interval, percent
from pyklr.scoring.scene_evaluation import SceneEvaluation

_SHARES = {"found": "Targets found", "found_and_named": "Found and rightly named"}


def measure_table(evaluation: SceneEvaluation) -> list[list[str]]:
    """A header, then the measures that say something of these scenes."""
    shares, area, alarms = evaluation.shares(), evaluation.area, evaluation.n_false_alarms
    if len(evaluation.classes) == 1:
        del shares["found_and_named"]
    rows = [
        [_SHARES[name], percent(share.value), interval(share), f"{share.hits:,} of {share.total:,}"]
        for name, share in shares.items()
        if share.total
    ]
    extent = f"{alarms:,} in {area.in_units:.3g} {area.unit}{'s' * (area.unit == 'megapixel')}"
    rows.append([f"False alarms a {area.unit}", f"{alarms / area.in_units:.3g}", "", extent])
    if len(evaluation.truth):
        rows.append(
            [f"Found at 1 false alarm a {area.unit}", percent(evaluation.found_at(1)), "", ""]
        )
        rows.append(["AP50, whatever the label", _three_decimals(evaluation.ap50()), "", ""])
    return [["Measure", "Value", "95% interval", "Count"], *rows]


def label_table(evaluation: SceneEvaluation) -> list[list[str]]:
    rows = [["Label", "Targets", "Found", "Found and named", "AP50"]]
    for label in evaluation.labels():
        found, named = evaluation.shares(label).values()
        precision = _three_decimals(evaluation.ap50(label) if named.total else None)
        rows.append(
            [str(label), f"{found.total:,}", percent(found.value), percent(named.value), precision]
        )
    return rows


def _three_decimals(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
