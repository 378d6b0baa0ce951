"""Train a model on labelled chips, or add chips to one, or train a detector on marked scenes.

Nothing is written if any chip is unreadable or unlabelled, unless --skip-bad is given.
"""

import argparse
import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr import backends
from pyklr.chips import Convention, crop_chips
from pyklr.chips.spacing import Spacing, training_spacing
from pyklr.cli import fit_report, options
from pyklr.cli.console import count, say
from pyklr.cli.file_kinds import MODEL
from pyklr.cli.fit_input import ChipSet, Reading
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds
from pyklr.errors import PyklrError, UsageError
from pyklr.features.choice import Choice
from pyklr.features.recipes import AUTO, NAMES, make_recipe

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

_FIXED_BY_A_MODEL = ("features", "size", "gamma", "lam", "tune", "atoms", "exact", "reject", "tau")
_CONTRADICTIONS = (
    ("update", _FIXED_BY_A_MODEL, "the model's own settings stay"),
    ("tune", ("gamma", "lam"), "tuning chooses both γ and λ"),
    ("tune", ("atoms",), "tuning needs an exact fit"),
    ("exact", ("atoms",), "an exact fit keeps every chip in place of atoms"),
    ("tau", ("keep", "calibrate", "unknown"), "τ is the threshold itself"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="*", metavar="DATA", help=f"{options.DATA_HELP}; or {options.MARKS_HELP}"
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="e.g. model.klr")
    parser.add_argument("--update", metavar="MODEL", help="add the chips to this model")
    parser.add_argument(
        "--skip-bad", action="store_true", help="go on without unreadable or unlabelled chips"
    )

    add = parser.add_argument_group("the model").add_argument
    whole, number = options.positive_integer, options.positive_number
    add("--features", choices=NAMES, help="default: auto, which chooses by the chips")
    add("--size", type=whole, metavar="N", help="the side of the paper's features (default: 10)")
    add(
        "--exact",
        action="store_true",
        help="use every chip as it is, in place of a compact model learnt from views of them",
    )
    add("--gamma", type=number, metavar="G", help="the kernel's γ, for an exact fit or --atoms")
    add("--lam", type=number, metavar="L", help="the ridge term λ, for an exact fit or --atoms")
    add("--tune", action="store_true", help="fit exactly, and choose γ and λ by leave-one-out")
    add(
        "--atoms",
        type=whole,
        metavar="M",
        help="learn M atoms from the chips as they are, and stream the files",
    )
    add(
        "--no-chips",
        action="store_true",
        help="leave the chips and their names out of the file; it then cannot be updated",
    )
    add(
        "--spacing",
        type=options.spacing,
        metavar="METRES",
        help="of a pixel, for chips that state none; the model records it (default: as they state)",
    )

    add = parser.add_argument_group("rejection").add_argument
    share = options.checked(float, "above 0 and at most 1", lambda value: 0 < value <= 1)
    add(
        "--keep",
        type=share,
        metavar="SHARE",
        help="known chips to accept (default: about 0.99, while other targets are refused)",
    )
    add(
        "--calibrate",
        action="append",
        metavar="DATA",
        help="set the threshold on these chips of known classes, which are not trained on",
    )
    add(
        "--unknown",
        action="append",
        metavar="DATA",
        help="confusers or clutter that the threshold should refuse",
    )
    add("--reject", choices=("novelty", "nmr"), help="the score to judge (default: novelty)")
    add("--tau", type=share, metavar="T", help="with --reject nmr, accept where NMR ≤ T")

    parser.add_argument_group("marked scenes").add_argument(
        "--false-alarms",
        type=options.checked(float, "a number from 0", lambda value: 0 <= value < math.inf),
        metavar="N",
        help="to allow a km², or a megapixel without a spacing (default: up to 1 a megapixel)",
    )
    options.add_selection(parser)
    options.add_convention(parser, "magnitude, up; or as the updated model recorded")
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    if options.are_marks(args.data):
        from pyklr.cli import fit_scenes

        options.refuse_for_scenes(
            args, *_FIXED_BY_A_MODEL, "update", "keep", "calibrate", "unknown", "no_chips"
        )
        return fit_scenes.run(args)
    _check_usage(args)
    check_writable(args.output)
    backends.resolve(args.backend)
    model = _new_model(args) if args.update is None else options.load_model(args.update, args)
    convention = options.convention(args, model.convention)
    reading = Reading(
        model.recipe, convention, args.jobs, args.skip_bad, args.spacing, args.label_pattern
    )
    training = ChipSet(args.data, reading, options.selection(args)) if args.data else None
    known, unknown = (data and ChipSet(data, reading) for data in (args.calibrate, args.unknown))
    sets = [chips for chips in (training, known, unknown) if chips]
    protect_inputs([args.output], chain.from_iterable(each.chips.files() for each in sets))
    protect_other_kinds(args.output, MODEL)

    classes = [] if args.update is None else model.classes_.tolist()
    if training:
        classes += training.settle_labels(classes)
    _choose_spacing(args, model, reading, training, any(sets))
    choice = None
    if training and args.update is None:
        choice = training.choose_recipe(model.recipe if args.features not in (None, AUTO) else AUTO)
        reading.recipe = choice.recipe
        settings = _chosen(gamma=args.gamma, lam=args.lam, n_atoms=args.atoms)
        if settings or args.tune:
            model.classifier = model.classifier_for(choice.recipe, args.tune, **settings)
    # These are read and checked before the fit, so that a fault in them costs no hours.
    held_out = [
        chips.unlabelled_crops(classes, chips is known) if chips else None
        for chips in (known, unknown)
    ]
    if training:
        _train(model, training, reading.spacing, choice)
    if known or unknown:
        cut = partial(crop_chips, window=model.window, bands=model.bands)  # It may have narrowed.
        held_out = [crops if crops is None else cut(crops) for crops in held_out]
        model.calibrate_crops(held_out[0], args.keep, held_out[1])
    model.set_params(keep_chips=not args.no_chips).save(args.output)

    fit_report.say_model(args.output, model)
    if training:
        fit_report.say_suspects(model, training.used_names)
        fit_report.say_losses(training.losses())
    if left_out := sum(chips.failed for chips in sets):
        say(f"Left out {count(left_out, 'chip')}.")
    return 1 if left_out else 0


def _choose_spacing(
    args: argparse.Namespace,
    model: "Recognizer",
    reading: Reading,
    training: ChipSet | None,
    any_chips: bool,
) -> None:
    """--spacing speaks of the chips that come with it. With none, it corrects the model."""
    if args.update is None:
        assert training
        reading.spacing = reading.convention.turned(args.spacing) or training_spacing(
            training.described.spacings, training.described.presumed_spacings
        )
        return
    if args.spacing and (model.spacing_ is None or not any_chips):
        model.record_spacing(args.spacing)
    reading.spacing = model.spacing_


def _train(
    model: "Recognizer", training: ChipSet, spacing: Spacing | None, choice: Choice | None
) -> None:
    """A model that has no `choice` of features is being updated."""

    def batches() -> Iterator[tuple[Any, ...]]:
        yield from training.batches()
        say(f"Fitting {count(len(training.used_names), 'chip')}...")

    if choice:
        model.fit_batches(batches(), spacing, choice)
        return
    parts, *facts = zip(*batches(), strict=True)
    crops = np.concatenate(parts)
    if repeats := int(model.trained_on(crops).sum()):
        say(f"The model already has {repeats:,} of these chips, which now count twice.")
    model.update_crops(crops, *([*chain(*column)] for column in facts))


def _check_usage(args: argparse.Namespace) -> None:
    for name, others, reason in _CONTRADICTIONS:
        if options.given(args, name) and (clashes := options.given(args, *others)):
            raise UsageError(f"{clashes[0]} cannot go with --{name}: {reason}")
    if args.false_alarms is not None:
        raise UsageError("--false-alarms needs marked scenes, with xmin, ymin, xmax and ymax")
    if args.size is not None and args.features != "paper":
        raise UsageError("--size needs --features paper")
    if args.tau is not None and args.reject != "nmr":
        raise UsageError("--tau needs --reject nmr")
    if args.update is not None and args.keep is not None and not (args.calibrate or args.unknown):
        raise UsageError("--keep cannot go with --update alone: add --calibrate")
    if not args.data:
        if args.update is None or not options.given(
            args, "calibrate", "unknown", "spacing", "no_chips"
        ):
            raise UsageError("name the DATA to fit")
        if unused := options.given(args, *options.SELECTION):
            raise UsageError(f"{unused[0]} selects among DATA, and not among --calibrate's chips")
    try:
        make_recipe(args.features or AUTO, args.size or 10)
    except PyklrError as error:
        raise UsageError(str(error)) from error


def _new_model(args: argparse.Namespace) -> "Recognizer":
    from pyklr.recognition.recognizer import Recognizer

    return Recognizer(
        make_recipe(args.features, args.size) if args.size else args.features or AUTO,
        **_chosen(keep=args.keep, reject=args.reject, tau=args.tau),
        **vars(options.convention(args, Convention())),
        exact=args.exact,
        # Chips that calibrate the threshold are told from the training chips by these.
        keep_chips=not args.no_chips or bool(args.calibrate or args.unknown),
        backend=args.backend,
        n_jobs=args.jobs,
    )


def _chosen(**settings: object) -> dict:
    return {name: value for name, value in settings.items() if value is not None}
