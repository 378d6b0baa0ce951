"""Describe this installation or, given paths, models and data sets. Checksums are verified."""

import argparse
import platform
from collections import Counter
from functools import partial
from typing import Any

from pyklr import backends
from pyklr.chips import Convention, describe_chips
from pyklr.chips.spelling import merges, spellings
from pyklr.cli import options
from pyklr.cli.console import ErrorLog, count, print_table, progress, say
from pyklr.errors import UsageError
from pyklr.reports.wording import setting_rows
from pyklr.runtime.threads import resolve_jobs
from pyklr.scoring.pipeline import blocks
from pyklr.scoring.stream import map_on_threads
from pyklr.version import __version__


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help=f"a model, or {options.DATA_HELP}")
    options.add_selection(parser)
    options.add_convention(parser, "magnitude, up")
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    from pyklr.recognition.archive import is_model

    models = [path for path in args.paths if is_model(path)]
    marks = [path for path in args.paths if path not in models and options.are_marks([path])]
    data = [path for path in args.paths if path not in models + marks]
    unused = options.given(args, *options.SELECTION, "label_pattern", "pixels", "shadow")
    if unused and not (data or marks):
        raise UsageError(f"{unused[0]} has no effect without a data set")
    if not args.paths:
        _installation(args)
    for number, path in enumerate(models, 1):
        print_table(setting_rows({"model": path, **options.load_detector(path, args).describe()}))
        if number < len(args.paths):
            print()
    return max(_marks(marks, args) if marks else 0, _data_set(data, args) if data else 0)


def _marks(data: list[str], args: argparse.Namespace) -> int:
    from pyklr.cli.fit_scenes import sound_scenes
    from pyklr.scenes.marks import read_marks

    marked = read_marks(data, "all")[0]
    sound = sound_scenes(marked, options.convention(args, Convention()), args.jobs)
    labels = [mark.label for each in sound for mark in each.marks if not mark.doubtful]
    chosen = spellings(labels)
    print_table([("Class", "Targets"), *sorted(Counter(map(chosen.get, labels)).items())], 1)
    print(f"\n{count(len(sound), 'marked scene')} opened; {len(marked) - len(sound):,} unusable.")
    return 0 if len(sound) == len(marked) else 1


def _installation(args: argparse.Namespace) -> None:
    facts = {"pyklr": __version__, "Python": platform.python_version(), **backends.describe()}
    facts |= {"backend": backends.resolve(args.backend), "threads": resolve_jobs(args.jobs)}
    print_table(setting_rows(facts))


def _data_set(data: list[str], args: argparse.Namespace) -> int:
    chips = options.list_chips(data, options.selection(args), label_pattern=args.label_pattern)
    read = partial(describe_chips, verify=True, convention=options.convention(args, Convention()))
    groups: Counter[tuple[Any, Any, Any]] = Counter()
    with ErrorLog() as log, progress("Checking", len(chips)) as bar:
        for batch in map_on_threads(read, blocks(chips), args.jobs):
            log.add(batch.errors)
            rows = zip(batch.labels, batch.serials, batch.depressions, batch.errors, strict=True)
            groups.update(
                (label or "", serial or "", None if angle is None else round(angle))
                for label, serial, angle, error in rows
                if not error
            )
            bar.update(len(batch))
    groups = _by_class(groups)
    sound, classes = groups.total(), len({label for label, _, _ in groups} - {""})
    if sound:
        _print_groups(groups)
        print()
    print(f"{count(sound, 'chip')} of {count(classes, 'class')} read in full, ", end="")
    print(f"with any Phoenix checksums verified; {len(chips) - sound:,} damaged or unreadable.")
    return 0 if sound == len(chips) else 1


def _by_class(groups: Counter[tuple[Any, Any, Any]]) -> Counter[tuple[Any, Any, Any]]:
    """The same counts, with one spelling a class."""
    chosen = spellings(label for label, _, _ in groups.elements())
    for merge in merges(chosen):
        say(merge)
    return Counter((chosen[label], serial, angle) for label, serial, angle in groups.elements())


def _print_groups(groups: Counter[tuple[Any, Any, Any]]) -> None:
    """A row for each class and serial, and a column for each depression."""
    angles = sorted({angle for _, _, angle in groups}, key=lambda angle: (angle is None, angle))
    rows: list[list[Any]] = [
        ["Class", "Serial", *("unknown" if a is None else f"{a}°" for a in angles), "All"]
    ]
    for label, serial in sorted({key[:2] for key in groups}):
        counts = [groups[label, serial, angle] for angle in angles]
        rows.append([label or "–", serial or "–", *(n or "" for n in counts), sum(counts)])
    totals = [sum(n for key, n in groups.items() if key[2] == angle) for angle in angles]
    print_table([*rows, ["All", "", *totals, groups.total()]], numbers=len(angles) + 1)
