"""Train a model on labelled chips, or add chips to one.

Nothing is written if any chip is unreadable or unlabelled, unless --skip-bad is given.
"""

import argparse
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from pyklr import backends
from pyklr.chips import Convention
from pyklr.cli import UsageError, options
from pyklr.cli.class_folders import check_class_folders
from pyklr.cli.console import count, say
from pyklr.cli.outputs import check_writable, protect_data, protect_inputs
from pyklr.cli.training import Crops, joined, require_known
from pyklr.errors import PyklrError
from pyklr.features.recipes import NAMES, make_recipe
from pyklr.reports.wording import listing

if TYPE_CHECKING:
    from pyklr.recognition.recognizer import Recognizer

_FIXED_BY_A_MODEL = ("features", "size", "gamma", "lam", "tune", "atoms", "reject", "tau")
_CONTRADICTIONS = (
    ("update", _FIXED_BY_A_MODEL, "the model's own settings stay"),
    ("tune", ("gamma", "lam"), "tuning chooses both γ and λ"),
    ("tune", ("atoms",), "tuning needs an exact fit"),
    ("tau", ("keep", "calibrate"), "τ is the threshold itself"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", metavar="DATA", help=options.DATA_HELP)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="e.g. model.klr")
    parser.add_argument("--update", metavar="MODEL", help="add the chips to this model")
    parser.add_argument(
        "--skip-bad", action="store_true", help="go on without unreadable or unlabelled chips"
    )

    add = parser.add_argument_group("the model").add_argument
    whole, number = options.positive_integer, options.positive_number
    add("--features", choices=NAMES, help="default: robust")
    add("--size", type=whole, metavar="N", help="the side of the paper's features (default: 10)")
    add("--gamma", type=number, metavar="G", help="the kernel's γ (default: suits the features)")
    add("--lam", type=number, metavar="L", help="the ridge term λ (default: suits the features)")
    add("--tune", action="store_true", help="choose γ and λ by leave-one-out")
    add(
        "--atoms",
        type=whole,
        metavar="M",
        help="learn M atoms and stream the files, for large sets",
    )

    add = parser.add_argument_group("rejection").add_argument
    share = options.checked(float, "above 0 and at most 1", lambda value: 0 < value <= 1)
    add("--keep", type=share, metavar="SHARE", help="known chips to accept (default: 0.99)")
    add(
        "--calibrate",
        action="append",
        metavar="DATA",
        help="set the threshold on these chips of known classes, which are not trained on",
    )
    add("--reject", choices=("novelty", "nmr"), help="the score to judge (default: novelty)")
    add("--tau", type=share, metavar="T", help="with --reject nmr, accept where NMR ≤ T")

    options.add_selection(parser)
    options.add_convention(parser, "magnitude, up; or as the updated model recorded")
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    _check_usage(args)
    check_writable(args.output)
    backends.resolve(args.backend)
    model = _new_model(args) if args.update is None else options.load_model(args.update, args)
    convention = options.convention(args, model.convention)

    training = calibration = None
    if args.data:
        chips = options.list_chips(args.data, options.selection(args))
        check_class_folders(chips, args.data, new_model=args.update is None)
        training = Crops(chips, model.window, convention, args.jobs, args.skip_bad)
    if args.calibrate:
        chips = options.list_chips(args.calibrate)
        calibration = Crops(
            chips, model.window, convention, args.jobs, args.skip_bad, labelled=False
        )
    sources = [crops for crops in (training, calibration) if crops is not None]
    protect_inputs([args.output], chain.from_iterable(crops.chips.files() for crops in sources))
    protect_data(args.output)

    # Calibration chips are read and checked before the fit, so that a fault costs no hours.
    held_out = joined(calibration) if calibration else None

    def batches(classes: Iterable[object]) -> Iterator[tuple[np.ndarray, list]]:
        known = set(map(str, classes))
        for crops, labels in training or ():
            known.update(labels)
            yield crops, labels
        if calibration:
            require_known(calibration.chips, known, args.calibrate)
        if training:
            say(f"Fitting {count(len(training.chips) - training.failed, 'chip')}...")

    if args.update is None:
        model.fit_batches(batches([]))
    elif added := list(batches(model.classes_)):
        crops, labels = joined(added)
        if repeats := int(model.trained_on(crops).sum()):
            say(f"The model already has {repeats:,} of these chips, which now count twice.")
        model.update_crops(crops, labels)
    if held_out:
        model.calibrate_crops(held_out[0], args.keep)
    model.save(args.output)

    say(f"Wrote {args.output}, from {_summary(model.describe())}")
    if left_out := sum(crops.failed for crops in sources):
        say(f"Left out {count(left_out, 'chip')}.")
    return 1 if left_out else 0


def _check_usage(args: argparse.Namespace) -> None:
    for name, others, reason in _CONTRADICTIONS:
        if options.given(args, name) and (clashes := options.given(args, *others)):
            raise UsageError(f"{clashes[0]} cannot go with --{name}: {reason}")
    if args.size is not None and args.features != "paper":
        raise UsageError("--size needs --features paper")
    if args.tau is not None and args.reject != "nmr":
        raise UsageError("--tau needs --reject nmr")
    if args.update is not None and args.keep is not None and not args.calibrate:
        raise UsageError("--keep cannot go with --update alone: add --calibrate")
    if not args.data:
        if args.update is None or not args.calibrate:
            raise UsageError("name the DATA to fit")
        if unused := options.given(args, *options.SELECTION):
            raise UsageError(f"{unused[0]} selects among DATA, and not among --calibrate's chips")
    try:
        make_recipe(args.features or "robust", args.size or 10)
    except PyklrError as error:
        raise UsageError(str(error)) from error


def _new_model(args: argparse.Namespace) -> "Recognizer":
    from pyklr.features.transformer import ChipFeatures
    from pyklr.recognition.recognizer import Recognizer

    def chosen(**settings: object) -> dict:
        return {name: value for name, value in settings.items() if value is not None}

    model = Recognizer(
        ChipFeatures(**chosen(kind=args.features, size=args.size), n_jobs=args.jobs),
        **chosen(keep=args.keep, reject=args.reject, tau=args.tau),
        **vars(options.convention(args, Convention())),
    )
    settings = chosen(gamma=args.gamma, lam=args.lam, n_atoms=args.atoms)
    model.classifier = model.default_classifier(
        args.tune, backend=args.backend, n_jobs=args.jobs, **settings
    )
    return model


def _summary(facts: dict[str, Any]) -> str:
    """The classes are named, so that a folder taken for one by mistake is seen."""
    classes = [f"{name} ({chips:,})" for name, chips in facts["classes"].items()]
    return (
        f"{count(facts['chips'], 'chip')} of {count(len(classes), 'class')}: {listing(classes)}.\n"
        f"It has {facts['features']} features, γ {facts['gamma']:.4g}, λ {facts['lam']:.4g} "
        f"and the {facts['reject']} threshold {facts['threshold']:.4g}."
    )
