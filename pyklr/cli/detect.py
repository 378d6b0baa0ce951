"""Find and name the targets in whole scenes, with a model of chips or of marked scenes.

Each gets one row: path, label, accepted, score, xmin, ymin, xmax, ymax, probability, azimuth.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import PurePath
from typing import Any

from pyklr.chips.spacing import Spacing, describe_spacing
from pyklr.cli import long_runs, options
from pyklr.cli.console import ErrorLog, count, say, scene_progress
from pyklr.cli.file_kinds import DETECTIONS, OVERLAY
from pyklr.cli.write_checks import check_writable, protect_other_kinds
from pyklr.detection.detector import Detector
from pyklr.errors import PyklrError, SceneError, UsageError, import_extra
from pyklr.reports.overlay import overlay
from pyklr.runtime.atomic import atomic_write
from pyklr.scenes.find import OVERLAY_ENDING, find_scenes
from pyklr.scoring.detections_file import Journal, Tally, detections_file
from pyklr.scoring.formats import DETECTION_FORMATS, Format
from pyklr.scoring.job import Job
from pyklr.scoring.scene_results import detect_paths
from pyklr.scoring.scores import DETECTION_COLUMNS, Table
from pyklr.scoring.unfinished import naming


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file from pyklr fit")
    parser.add_argument(
        "data", nargs="+", metavar="SCENE", help="an image, a folder, a zip archive or a manifest"
    )
    long_runs.add_arguments(parser, ".csv, .jsonl, .parquet or .geojson")
    parser.add_argument("--all", action="store_true", help="also list the refused candidates")
    parser.add_argument(
        "--overlay", metavar="FOLDER", help="draw each scene with its boxes, as NAME-found.png"
    )
    options.add_convention(parser)
    options.add_spacing(parser, "scenes")
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    to_file = long_runs.check_usage(args, DETECTION_FORMATS)
    if args.resume and not to_file:
        raise UsageError("--resume needs -o with a file")
    if args.output.lower().endswith(".parquet"):
        import_extra("pyarrow", "parquet")
    with ExitStack() as stack:
        client = stack.enter_context(long_runs.cluster(args.scheduler))
        detector = options.load_detector(args.model, args)
        if detector.recognizer:
            options.require_spacing(detector.recognizer, args)
        elif args.spacing and detector.spacing_ is None:
            raise PyklrError(
                f"{args.model}: the detector records no spacing to bring scenes to: "
                "leave out --spacing, or fit it with one"
            )
        scenes = options.require_some(find_scenes(args.data, args.spacing), args.data, "scene")
        pictures = [] if args.overlay is None else _overlay_paths(args.overlay, scenes.paths)
        job = Job(
            detector, scenes, detector.convention, DETECTION_COLUMNS, (args.all, args.overlay)
        )
        opening: Any = _file(args, job) if to_file else _stream(args.output, job)
        output: Journal | _Stream = stack.enter_context(opening)
        tally, log = output.tally, stack.enter_context(ErrorLog("scene"))
        log.add(tally.errors)
        is_hidden = isinstance(output, _Stream) and output.on_screen  # A bar would cut into rows.
        bar = stack.enter_context(scene_progress("Detecting", len(scenes), tally.scenes, is_hidden))
        results = detect_paths(
            detector,
            scenes[tally.scenes :],
            refused=args.all,
            on_map=args.output.lower().endswith(".geojson"),
            draw=overlay if pictures else None,
            client=client,
            advance=bar.update,
        )
        for result in stack.enter_context(closing(results)):
            log.add([result.error])
            if result.picture:
                with atomic_write(pictures[tally.scenes]) as file:
                    file.write(result.picture)
            output.write(result.table(), result.error)
        if to_file and len(tally.errors) == len(scenes):  # An earlier output is worth more.
            raise SceneError(f"no scene could be searched, so {args.output} was not written")
    if not tally.accepted and len(tally.errors) < len(scenes):
        say(_assumptions(detector, args.spacing))
    say(_summary(tally))
    return 1 if tally.errors else 0


def _assumptions(detector: Detector, stated: Spacing | None) -> str:
    """A wrong one is the usual reason for finding nothing."""
    convention = detector.convention
    spacing = stated or detector.search.spacing_for(convention)
    at = f", at a spacing of {describe_spacing(spacing)}" if spacing else ""
    return (
        "If you expected targets, check how the scenes were read. Where a file does not say, it "
        f"was read with --pixels {convention.pixels} and --shadow {convention.shadow}{at}."
    )


def _summary(tally: Tally) -> str:
    failed, refused = len(tally.errors), tally.rows - tally.accepted
    others = f" and {count(refused, 'refused candidate')}" if refused else ""
    failures = f"; {count(failed, 'scene')} failed" if failed else ""
    searched = count(tally.scenes - failed, "scene")
    return f"{count(tally.accepted, 'target')}{others} in {searched}{failures}."


def _overlay_paths(folder: str, scenes: list[str]) -> list[str]:
    """Scenes that share a name are told apart by their places in the list."""
    if not folder or (os.path.exists(folder) and not os.path.isdir(folder)):
        raise UsageError(f"--overlay needs a folder, and {folder!r} is none")
    os.makedirs(folder, exist_ok=True)
    stems = [PurePath(path).stem for path in scenes]
    counts = Counter(stem.casefold() for stem in stems)
    if max(counts.values()) > 1:
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    paths = [os.path.join(folder, stem + OVERLAY_ENDING) for stem in stems]
    check_writable(paths[0])
    for path in paths:
        protect_other_kinds(path, OVERLAY)
    return paths


@contextmanager
def _file(args: argparse.Namespace, job: Job) -> Iterator[Journal]:
    partial = long_runs.protect_files(args, job, DETECTIONS)
    unfinished = partial.exists()
    with detections_file(args.output, job, args.resume) as journal:
        tally = journal.tally
        if tally.scenes:
            say(f"Resuming after {count(tally.scenes, 'scene')}.")
        elif unfinished and not args.resume:
            say(f"Starting again: --resume would have continued the unfinished {args.output}.")
        try:
            yield journal
        except BaseException:
            if tally.scenes > len(tally.errors):
                say(f"{partial.name} holds {count(tally.scenes, 'scene')}: add --resume to go on.")
            raise


class _Stream:
    """Rows that go out scene by scene."""

    def __init__(self, writer: Format, name: str) -> None:
        self.tally, self.on_screen = Tally(), writer.stream.isatty()
        self._writer, self._name = writer, name

    def write(self, rows: Table, error: str | None) -> None:
        if len(rows):
            with naming(self._name):
                self._writer.write(long_runs.for_screen(rows) if self.on_screen else rows)
                self._writer.stream.flush()
        self.tally.add(rows, error)


@contextmanager
def _stream(path: str, job: Job) -> Iterator[_Stream]:
    with long_runs.stream_writer(path, job, DETECTION_FORMATS) as (writer, name):
        writer.begin()
        yield _Stream(writer, name)
        with naming(name):
            writer.end()
            writer.stream.flush()
