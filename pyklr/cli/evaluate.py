"""Measure a model on labelled chips, or on marked scenes.

A chip whose label the model lacks counts as unknown.
"""

import argparse
import json
import os
from itertools import chain

from pyklr.cli import options
from pyklr.cli.console import print_table, progress, say, say_errors
from pyklr.cli.file_kinds import PAGE
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds
from pyklr.errors import ChipError, UsageError
from pyklr.reports import wording
from pyklr.scoring.evaluation import evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_and_data(parser, f"{options.DATA_HELP}; or {options.MARKS_HELP}")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--report", metavar="FILE", help="also write one self-contained HTML page")
    parser.add_argument_group("marked scenes").add_argument(
        "--within",
        type=options.positive_number,
        metavar="PIXELS",
        help="a box finds a target if their centres are so near (default: centred inside its mark)",
    )


def run(args: argparse.Namespace) -> int:
    reports = [] if args.report is None else [args.report]
    for report in reports:
        check_writable(report)
    if options.are_marks(args.data):
        from pyklr.cli import evaluate_scenes

        return evaluate_scenes.run(args)
    if args.within is not None:
        raise UsageError("--within needs marked scenes, with xmin, ymin, xmax and ymax")
    model = options.load_model(args.model, args)
    options.require_spacing(model, args)
    wanted = options.selection(args)
    chips = options.list_chips(args.data, wanted, True, args.label_pattern, args.spacing)
    protect_inputs(reports, chain([args.model], args.data, chips.files()))
    for report in reports:
        protect_other_kinds(report, PAGE)
    convention = options.convention(args, model.convention)
    with progress("Evaluating", len(chips)) as bar:
        evaluation = evaluate(model, chips, convention, args.jobs, bar.update)
    say_errors(evaluation.errors)
    if not len(evaluation.truth):
        raise ChipError("no chip could be evaluated")
    for caveat in wording.caveats(evaluation):
        say(caveat)
    # The page comes first, because printing ends the command if the reader has left.
    for report in reports:
        from pyklr.reports.evaluation import evaluation_page

        name = os.path.basename(args.model)
        evaluation_page(name, model, chips, convention, evaluation).write(report)
        say(f"Wrote {report}.")
    if args.json:
        print(json.dumps(evaluation.summary(), indent=2))
    else:
        print_table(wording.measure_table(evaluation), numbers=3)
        print()
        print_table(wording.label_table(evaluation), numbers=3)
        if by_depression := wording.depression_table(evaluation):
            print()
            print_table(by_depression, numbers=4)
    return 1 if evaluation.errors else 0
