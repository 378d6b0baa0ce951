"""`pyklr evaluate` on marked scenes."""

import argparse
import json
import os

from pyklr.cli import options
from pyklr.cli.console import print_table, say, say_errors, scene_progress
from pyklr.cli.file_kinds import PAGE
from pyklr.cli.write_checks import protect_inputs, protect_other_kinds
from pyklr.detection import measures
from pyklr.errors import SceneError
from pyklr.reports import scene_wording
from pyklr.scenes.marks import read_marks
from pyklr.scoring.scene_evaluation import evaluate_scenes


def run(args: argparse.Namespace) -> int:
    options.refuse_for_scenes(args)
    detector = options.load_detector(args.model, args)
    marked, files = read_marks(args.data, "test")
    if args.report is not None:
        protect_inputs([args.report], [args.model, *files, *(each.source for each in marked)])
        protect_other_kinds(args.report, PAGE)
    fit = measures.by_centre if args.within is None else measures.within(args.within)
    with scene_progress("Evaluating", len(marked)) as bar:
        evaluation = evaluate_scenes(detector, marked, args.spacing, fit, bar.update)
    say_errors(evaluation.errors, "scene")
    if not evaluation.scenes:
        raise SceneError("no scene could be evaluated")
    # The page comes first, because printing ends the command if the reader has left.
    if args.report is not None:
        from pyklr.reports.scene_evaluation import scenes_page

        scenes_page(os.path.basename(args.model), detector, evaluation).write(args.report)
        say(f"Wrote {args.report}.")
    if args.json:
        print(json.dumps(evaluation.summary(), indent=2))
    else:
        print_table(scene_wording.measure_table(evaluation), numbers=3)
        if len(evaluation.labels()) > 1:
            print()
            print_table(scene_wording.label_table(evaluation), numbers=4)
    return 1 if evaluation.errors else 0
