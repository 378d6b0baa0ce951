"""Draw a chip beside the training chips that carry its largest coefficients, with its residuals."""

import argparse
import os

from pyklr.cli import options
from pyklr.cli.console import print_table, say, visible
from pyklr.cli.file_kinds import EXPLANATION
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds
from pyklr.errors import ChipError, UsageError

_KINDS = ("png", "svg", "pdf")
_MOST_PICTURES = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file from pyklr fit")
    parser.add_argument("chip", metavar="CHIP", help="a chip file, or DATA with --index")
    parser.add_argument(
        "-o",
        "--output",
        default="explanation.png",
        metavar="FILE",
        help="a .png, .svg or .pdf file (default: %(default)s)",
    )
    parser.add_argument(
        "--index",
        type=options.checked(int, "a whole number from 0", lambda index: index >= 0),
        metavar="N",
        help="which chip of a stack, archive, folder or manifest, counting from 0",
    )
    parser.add_argument(
        "--count",
        type=options.checked(int, f"from 1 to {_MOST_PICTURES}", lambda n: 0 < n <= _MOST_PICTURES),
        default=8,
        metavar="N",
        help="training chips to show (default: %(default)s)",
    )
    options.add_convention(parser)
    options.add_spacing(parser)
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    from pyklr.reports.explanation import chip_names, verdict, write_explanation

    kind = os.path.splitext(args.output)[1][1:].lower()
    if kind not in _KINDS:
        raise UsageError(f"{args.output}: the output must end in .png, .svg or .pdf")
    check_writable(args.output)
    model = options.load_model(args.model, args)
    options.require_spacing(model, args)
    chips = options.list_chips([args.chip], labels=False, stated=args.spacing)
    protect_inputs([args.output], [args.model, *chips.files()])
    protect_other_kinds(args.output, EXPLANATION)
    index = args.index or 0
    if index >= len(chips) or (args.index is None and len(chips) > 1):
        raise UsageError(f"choose a chip of {args.chip} with --index, from 0 to {len(chips) - 1}")
    convention = options.convention(args, model.convention)
    chip = chips[index : index + 1]
    batch = model.trained.read(chip, convention, metadata=False)
    if batch.errors[0]:
        raise ChipError(batch.errors[0])
    explanation = model.explain_crop(batch.crops[0], args.count)
    write_explanation(args.output, kind, batch.names[0], batch.crops[0], explanation)
    say(f"Wrote {args.output}.")

    print(visible(f"{batch.names[0]}: {explanation.label}, {verdict(explanation)}"), end="\n\n")
    columns = explanation.classes, explanation.residuals, explanation.scores
    ranked = sorted(zip(*columns, strict=True), key=lambda row: (-row[2], row[1]))
    rows = [(name, f"{residual:.4g}", f"{chance:.4f}") for name, residual, chance in ranked]
    print_table([("Class", "Residual", "Probability"), *rows], 2)
    if explanation.chips is not None:
        print()
        shown = zip(
            chip_names(explanation), explanation.labels, explanation.coefficients, strict=True
        )
        rows = [(name, label, f"{size:+.3f}") for name, label, size in shown]
        print_table([("Training chip", "Class", "Coefficient"), *rows], 1)
    return 0
