"""`pyklr fit` on marked scenes."""

import argparse
from collections.abc import Sequence

from pyklr.chips import Convention
from pyklr.chips.spacing import describe_spacing
from pyklr.chips.spelling import merges, spellings
from pyklr.cli import options
from pyklr.cli.console import count, say, say_errors, scene_progress
from pyklr.cli.file_kinds import MODEL
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds
from pyklr.detection.detector import Detector
from pyklr.detection.learnt.training import n_passes
from pyklr.errors import SceneError
from pyklr.reports.wording import listing
from pyklr.runtime.threads import thread_map
from pyklr.scenes.marks import Marked, read_marks


def run(args: argparse.Namespace) -> int:
    check_writable(args.output)
    settings = {"pixels": args.pixels, "shadow": args.shadow, "backend": args.backend}
    detector = Detector(false_alarms=args.false_alarms, n_jobs=args.jobs, **settings)
    marked, files = read_marks(args.data)
    protect_inputs([args.output], [*files, *(each.source for each in marked)])
    protect_other_kinds(args.output, MODEL)
    sound = sound_scenes(marked, options.convention(args, Convention()), args.jobs)
    if (failed := len(marked) - len(sound)) and not (args.skip_bad and sound):
        raise SceneError(
            f"{failed:,} of {count(len(marked), 'scene')} cannot be used, so no model was written"
            + ": mend them, or add --skip-bad" * bool(sound)
        )
    labels = [mark.label for each in sound for mark in each.marks if not mark.doubtful]
    for merge in merges(chosen := spellings(labels)):
        say(merge)
    say(f"Fitting a detector to {count(len(labels), 'target')} in {count(len(sound), 'scene')}...")
    with scene_progress("Fitting", len(sound) * n_passes(len(set(chosen.values())))) as bar:
        detector.fit_marked(sound, args.spacing, bar.update)
    detector.save(args.output)
    _say_detector(args.output, detector)
    if failed:
        say(f"Left out {count(failed, 'scene')}.")
    return 1 if failed else 0


def sound_scenes(marked: Sequence[Marked], convention: Convention, n_jobs: int) -> list[Marked]:
    """Those that open, and whose marks fit them. The faults of all others are said."""

    def fault(each: Marked) -> str | None:
        try:
            each.open(convention, None)
        except SceneError as error:
            return str(error)
        return None

    say_errors(errors := thread_map(fault, marked, n_jobs), "scene")
    return [each for each, error in zip(marked, errors, strict=True) if not error]


def _say_detector(path: str, detector: Detector) -> None:
    facts = detector.describe()
    classes = listing([f"{name} ({total:,})" for name, total in facts["classes"].items()])
    shortest, longest = facts["target_lengths"]
    lengths = f"{shortest:.0f}" + f" to {longest:.0f}" * (round(shortest) != round(longest))
    at = f" at {describe_spacing(facts['spacing'])}" if facts["spacing"] else ""
    say(f"Wrote {path}, a detector of {classes}, which are {lengths} pixels long{at}.")
    say(
        f"In scenes of the same kind, expect its threshold of {detector.threshold_:.3f} to find "
        f"{facts['expected_found']:.0%} of the targets, with {facts['expected_false_alarms']:.2f} "
        f"false alarms a {facts['false_alarm_unit']}."
    )
