"""Options that several commands share, and what they load."""

import argparse
import math
import os
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pyklr.chips import ChipList, Selection, find_chips
from pyklr.chips.convention import PIXELS, SHADOWS, Convention
from pyklr.chips.label_pattern import as_label_pattern
from pyklr.chips.names import extension
from pyklr.chips.spacing import SPACING_AS_TEXT, Spacing, parse_spacing
from pyklr.cli.console import say
from pyklr.errors import ChipError, PyklrError, UsageError

if TYPE_CHECKING:
    from pyklr.detection.detector import Detector
    from pyklr.recognition.recognizer import Recognizer

# Each option, and its field of a Selection.
SELECTION = {"depression": "depression", "serial": "serial", "scene": "scene", "class": "label"}
DATA_HELP = "a chip file, a folder, a zip archive, a manifest (CSV) or a stack of chips"
MARKS_HELP = "the marks of scenes: a manifest with boxes, or COCO, VOC or YOLO annotations"


def checked(
    convert: Callable[[str], Any], wanted: str, allowed: Callable[[Any], bool]
) -> Callable[[str], Any]:
    """An argparse type that says what it wanted."""

    def parse(text: str) -> Any:
        try:
            if allowed(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")

    return parse


positive_integer = checked(int, "a whole number above 0", lambda value: value > 0)
positive_number = checked(float, "a number above 0", lambda value: 0 < value < math.inf)
spacing = checked(parse_spacing, SPACING_AS_TEXT, bool)


def add_selection(parser: argparse.ArgumentParser) -> None:
    """Add --depression, --serial, --scene and --class, and the --label-pattern that it obeys."""
    group = parser.add_argument_group("selecting chips (repeat an option, or use commas)")
    for name, kind, metavar, meaning in (
        ("depression", checked(float, "a number", math.isfinite), "DEGREES", "angles, e.g. 15,17"),
        ("serial", checked(str, "a serial number", bool), "SERIAL", "vehicles, e.g. 9563,C71"),
        ("scene", positive_integer, "N", "scenes, e.g. 1"),
        ("class", checked(str, "the name of a class", bool), "CLASS", "classes, e.g. BMP2,T72"),
    ):
        group.add_argument(
            f"--{name}",
            type=_each(kind),
            action="extend",
            metavar=metavar,
            help=f"only these {meaning}",
        )
    parser.add_argument_group("labels").add_argument(
        "--label-pattern",
        type=_label_pattern,
        metavar="REGEX",
        help="take labels from file names, e.g. '^[^_]+' for T72_001.png: the group named label, "
        "else the first group, else the whole match",
    )


def add_convention(parser: argparse.ArgumentParser, default: str = "as the model recorded") -> None:
    """Add --pixels and --shadow."""
    group = parser.add_argument_group(f"reading pictures and arrays (default: {default})")
    group.add_argument("--pixels", choices=PIXELS, help="what the pixel values are")
    group.add_argument("--shadow", choices=SHADOWS, help="which way shadows fall")


def add_spacing(parser: argparse.ArgumentParser, inputs: str = "chips") -> None:
    """Add the --spacing of a command that runs a model."""
    parser.add_argument(
        "--spacing",
        type=spacing,
        metavar="METRES",
        help=f"of a pixel, for {inputs} that state none (default: the model's)",
    )


def add_backend(parser: argparse.ArgumentParser) -> None:
    """Add --backend and --jobs."""
    group = parser.add_argument_group("computing")
    group.add_argument(
        "--backend",
        choices=("auto", "native", "numba", "numpy"),
        default="auto",
        help="default: auto, the fastest one installed",
    )
    group.add_argument(
        "--jobs",
        type=checked(int, "a whole number other than 0", bool),
        default=-1,
        metavar="N",
        help="threads (default: -1, every core)",
    )


def add_model_and_data(parser: argparse.ArgumentParser, data_help: str = DATA_HELP) -> None:
    """Add what a command needs to run a model over chips."""
    parser.add_argument("model", metavar="MODEL", help="a model file from pyklr fit")
    parser.add_argument("data", nargs="+", metavar="DATA", help=data_help)
    add_selection(parser)
    add_convention(parser)
    add_spacing(parser)
    add_backend(parser)


def given(args: argparse.Namespace, *names: str) -> list[str]:
    """Those of the named options that the user gave, as they are typed."""
    values = {name: getattr(args, name) for name in names}
    return [
        f"--{name.replace('_', '-')}"
        for name, value in values.items()
        if value is not None and value is not False
    ]


def selection(args: argparse.Namespace) -> Selection:
    """The chips that the options ask for."""
    return Selection(**{field: getattr(args, name) for name, field in SELECTION.items()})


def convention(args: argparse.Namespace, default: Convention) -> Convention:
    """`default`, but for what the options declare."""
    return Convention(args.pixels or default.pixels, args.shadow or default.shadow)


def load_model(path: str, args: argparse.Namespace) -> "Recognizer":
    """Open a model on the back end and threads that the options ask for."""
    from pyklr.recognition.recognizer import Recognizer

    return Recognizer.load(path, backend=args.backend, n_jobs=args.jobs)


def load_detector(path: str, args: argparse.Namespace) -> "Detector":
    """As `load_model`, for scenes, and with the convention that the options declare."""
    from pyklr.detection.detector import Detector

    detector = Detector.load(path, backend=args.backend, n_jobs=args.jobs)
    return detector.set_params(pixels=args.pixels, shadow=args.shadow)


def require_spacing(model: "Recognizer", args: argparse.Namespace) -> None:
    """--spacing could do nothing for a model that does not know its own."""
    if args.spacing and model.spacing_ is None:
        raise PyklrError(
            f"{args.model}: the model records no spacing to bring chips to: give it one with "
            "pyklr fit --update MODEL --spacing METRES"
        )


def are_marks(data: Sequence[str]) -> bool:
    """Whether DATA stands for marked scenes. They cannot go together with chips."""
    from pyklr.scenes.marks import holds_marks

    for path in data:
        if extension(path) in ("csv", "json", "yaml") and not os.path.lexists(path):
            raise ChipError(f"{path}: no such file or directory")
    marks = [path for path in data if holds_marks(path)]
    if marks and (others := [path for path in data if path not in marks and os.path.lexists(path)]):
        raise UsageError(f"{marks[0]} marks targets in scenes, and {others[0]} does not")
    return bool(marks)


def refuse_for_scenes(args: argparse.Namespace, *names: str) -> None:
    if unused := given(args, *names, *SELECTION, "label_pattern"):
        raise UsageError(f"{unused[0]} is for chips, and {args.data[0]} marks targets in scenes")


def list_chips(
    data: Sequence[str],
    wanted: Selection | None = None,
    labels: bool = True,
    label_pattern: re.Pattern[str] | None = None,
    stated: Spacing | None = None,
) -> ChipList:
    """Find the chips in `data`, and say what was passed over. Finding none is an error."""
    chips = find_chips(data, wanted or Selection(), labels, label_pattern, stated)
    return require_some(chips, data, "chip", " that match the selection" if wanted else "")


def require_some(chips: ChipList, data: Sequence[str], noun: str, matching: str = "") -> ChipList:
    """Say what was passed over. A list that is empty, or has no file that exists, is an error."""
    if chips.skipped:
        say(f"Skipped {chips.skipped}.")
    if not len(chips):
        raise ChipError(f"{', '.join(data)}: no {noun}s found{matching}")
    # A mistyped name or an absent disk must not replace an earlier output with rows of errors.
    if not any(os.path.lexists(chips[i : i + 1].files()[0]) for i in range(len(chips))):
        others = f", nor does any other {noun}" if len(chips) > 1 else ""
        raise ChipError(f"{chips.names[0]}: does not exist{others}")
    return chips


def _label_pattern(text: str) -> re.Pattern[str]:
    try:
        return as_label_pattern(text)
    except PyklrError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _each(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [kind(part.strip()) for part in text.split(",")]
