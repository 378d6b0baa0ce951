"""Rerun the published experiments on your copy of MSTAR, and print measured beside published."""

import argparse
import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from pyklr.cli import file_kinds, options
from pyklr.cli.console import print_table, say, say_errors
from pyklr.cli.write_checks import check_writable, protect_inputs, protect_other_kinds
from pyklr.errors import PyklrError
from pyklr.reproduce.dataset import Dataset
from pyklr.reproduce.protocols import METHODS, PROTOCOLS
from pyklr.reproduce.result import Result, as_json
from pyklr.runtime.atomic import atomic_write
from pyklr.runtime.threads import resolve_jobs

if TYPE_CHECKING:
    from pyklr.reproduce.study import Study

PAGE, RESULTS = "index.html", "results.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument(
        "protocols",
        nargs="*",
        type=_one_of(PROTOCOLS),
        metavar="PROTOCOL",
        help=f"{', '.join(PROTOCOLS)} (default: every one whose chips are all there)",
    )
    parser.add_argument(
        "--data",
        required=True,
        action="append",
        help="a folder or zip archive of the discs, raw or JPEG, or of SAR-ACD, or a manifest; "
        "may be repeated",
    )
    parser.add_argument("--clutter", metavar="DIR", help="clutter chips, for the rejection tests")
    parser.add_argument(
        "--method",
        nargs="+",
        action="extend",
        type=lambda text: [*map(_one_of((*METHODS, "all")), text.split(","))],
        help=f"{', '.join(METHODS)}, or all: those of each protocol's study (default: klr)",
    )
    parser.add_argument(
        "--features",
        choices=("robust", "paper"),
        help="only the default recognizer, or only the studies' own features (default: both)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON list, not tables")
    parser.add_argument("--report", metavar="DIR", help=f"also write {PAGE} and {RESULTS} there")
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    """Run the experiments. The status is 1 if a named one could not run, or a chip is bad."""
    from pyklr.backends import resolve
    from pyklr.reproduce.study import Study

    backend = resolve(args.backend)
    chips = options.list_chips(args.data)
    clutter = None if args.clutter is None else options.list_chips([args.clutter])
    dataset = Dataset(chips)
    say_errors(dataset.errors)
    study = Study(dataset, clutter, args.backend, args.jobs)
    names = [name for listed in args.method or [["klr"]] for name in listed]
    study.add([PROTOCOLS[name] for name in dict.fromkeys(args.protocols)], names, args.features)
    for note in study.notes:
        say(note)
    if not any(study.plan.values()):
        if args.json:
            print("[]")
        raise PyklrError(f"{', '.join(args.data)}: nothing that was asked for can run on this data")
    if args.report is not None:
        outputs = [os.path.join(args.report, name) for name in (PAGE, RESULTS)]
        protect_inputs(outputs, chips.files() + (clutter.files() if clutter else []))
        os.makedirs(args.report, exist_ok=True)
        for output, kind in zip(outputs, (file_kinds.PAGE, file_kinds.STUDY), strict=True):
            check_writable(output)
            protect_other_kinds(output, kind)

    setting = f"Back end: {backend}. Threads: {resolve_jobs(args.jobs)}."
    say(setting)
    results = _measure(study)
    try:
        if args.report is not None:
            setting = f"Data: {', '.join(args.data)}. {setting}"
            _write_report(args.report, results, study.notes, setting)
    finally:  # Neither a full disk nor a closed pipe may cost both copies of a long run.
        if args.json:
            print(as_json(results), end="")
        else:
            _print_tables(results)
    return int(study.failed or bool(dataset.errors))


def _one_of(names: Collection[str]) -> Any:
    return options.checked(str.lower, f"one of {', '.join(names)}", names.__contains__)


def _measure(study: "Study") -> list[Result]:
    from tqdm import tqdm

    results, said = [], len(study.notes)
    total = sum(map(len, study.plan.values()))
    with tqdm(total=total, unit=" runs", leave=False, disable=None, smoothing=0) as bar:
        for result in study.run(bar.set_description):
            results.append(result)
            bar.update()
    for note in study.notes[said:]:
        say(note)
    return results


def _print_tables(results: Sequence[Result]) -> None:
    from pyklr.reproduce.sections import by_protocol, introduction, tables

    for name, group in by_protocol(results):
        print(f"== {name} ==\n{introduction(group)}\n")
        for table in tables(group):
            print(f"{table.caption}:")
            print_table(table.rows, numbers=len(table.rows[0]) - 1)
            print()


def _write_report(folder: str, results: list[Result], notes: list[str], setting: str) -> None:
    from pyklr.reproduce.report import report

    with atomic_write(os.path.join(folder, RESULTS)) as stream:
        stream.write(as_json(results).encode())
    report(results, notes, setting).write(os.path.join(folder, PAGE))
    say(f"Wrote {os.path.join(folder, PAGE)} and {RESULTS}.")
