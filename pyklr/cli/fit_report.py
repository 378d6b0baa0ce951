"""What `fit` says of the model that it wrote."""

from typing import TYPE_CHECKING, Any

from pyklr.chips.spacing import describe_spacing
from pyklr.cli.console import count, say
from pyklr.reports.wording import expectation, listing

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

_MOST_SUSPECTS = 40
_LARGE_BYTES = 200_000_000
_KINDS = {
    "compact": "a compact model of {atoms:,} atoms",
    "exact": "an exact model",
    "atoms": "a model of {atoms:,} atoms",
}


def say_model(path: str, model: "Recognizer") -> None:
    """The classes are named, so that a folder taken for one by mistake is seen."""
    facts = model.describe()
    classes = [f"{name} ({size:,})" for name, size in facts["classes"].items()]
    size = f"{count(facts['chips'], 'chip')} of {count(len(classes), 'class')}"
    say(f"Wrote {path}, from {size}: {listing(classes)}.")
    kind = _KINDS[facts["kind"]].format(**facts)
    say(
        f"It is {kind}, with {facts['features']} features, γ {facts['gamma']:.4g}, "
        f"λ {facts['lam']:.4g} and the {facts['reject']} threshold {facts['threshold']:.4g}."
    )
    if reason := facts.get("chosen_because"):
        window = f"{facts['crop']}×{facts['crop']}"
        say(f"It takes the {facts['features']} features of the central {window} pixels: {reason}.")
    if facts["estimate"] is not None:
        say(f"Expect {facts['estimate']:.1%} of new chips of the same kind to get the right label.")
    if facts["spacing"]:
        say(f"Its pixel spacing is {describe_spacing(facts['spacing'])}.")
    else:
        say("It records no pixel spacing, so it resamples no chip. --spacing gives it one.")
    if facts["expected"]:
        say(f"The threshold is expected to {expectation(facts['expected'])}.")
    chips = model.trained.chips
    if chips and model.keep_chips and chips.crops.nbytes > _LARGE_BYTES:
        say(f"{chips.crops.nbytes / 1e6:,.0f} MB of it are the chips. --no-chips leaves them out.")
    if caution := model.trained.caution():
        say(f"pyklr: warning: {caution}")


def say_suspects(model: "Recognizer", names: list[str]) -> None:
    """Name the odd chips among the last `names` that the model was trained on."""
    first = len(model.trained.digests) - len(names)
    suspects = [suspect for suspect in model.suspects_ if suspect.chip >= first]
    if suspects:
        say(f"{count(len(suspects), 'training chip')} may be mislabelled or junk:")
    for chip, resembles in suspects[:_MOST_SUSPECTS]:
        verdict = "is unlike every class" if resembles is None else f"looks like {resembles}"
        say(f"  {names[chip - first]} {verdict}")
    if (more := len(suspects) - _MOST_SUSPECTS) > 0:
        say(f"  and {more:,} more")


def say_losses(losses: dict[Any, tuple[int, int]]) -> None:
    """Say what --skip-bad left of each class that lost chips, the worst first."""
    for label, (left, had) in sorted(losses.items(), key=lambda item: item[1][0] / item[1][1]):
        warning = "pyklr: warning: only " if 2 * left < had else ""
        say(f"{warning}{left:,} of the {count(had, 'chip')} of {label} could be used.")
