"""What `score` and `detect` share: an output that may be a stream, resuming, and a cluster."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pyklr.cli.console import say, visible
from pyklr.cli.write_checks import check_writable, is_stream, protect_inputs, protect_other_kinds
from pyklr.errors import PyklrError, UsageError
from pyklr.scoring.formats import Csv, Format, format_of
from pyklr.scoring.job import Job
from pyklr.scoring.scores import Table
from pyklr.scoring.unfinished import work_files

if TYPE_CHECKING:
    from distributed import Client

Rows = TypeVar("Rows", bound=Table)
Formats = dict[str, type[Format]]


def add_arguments(parser: argparse.ArgumentParser, endings: str) -> None:
    """Add -o, --resume and --scheduler."""
    parser.add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help=f"a {endings} file (default: CSV on standard output)",
    )
    parser.add_argument("--resume", action="store_true", help="finish a job that was stopped")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster, e.g. tcp://127.0.0.1:8786"
    )


def check_usage(args: argparse.Namespace, formats: Formats) -> bool:
    """Returns whether the output is a file, and not a stream."""
    if args.scheduler is not None and args.jobs != -1:
        raise UsageError("--jobs has no effect with --scheduler: workers have their own threads")
    if args.output == "-" or is_stream(args.output):
        return False
    protect_inputs([args.output], [args.model, *args.data])
    check_writable(args.output)
    try:
        format_of(args.output, formats)
    except PyklrError as error:
        raise UsageError(str(error)) from error
    return True


def protect_files(args: argparse.Namespace, job: Job, kind: str) -> Path:
    """Refuse an output that would replace an input or a file of another kind. Gives its partial."""
    outputs = [args.output, *work_files(args.output)]
    protect_inputs(outputs, [args.model, *job.files_like(outputs)])
    protect_other_kinds(args.output, kind)
    return outputs[1]


@contextmanager
def cluster(address: str | None) -> Iterator["Client | None"]:
    if address is None:
        yield None
        return
    from pyklr.scoring.cluster import connect

    with connect(address) as client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        yield client


@contextmanager
def stream_writer(path: str, job: Job, formats: Formats) -> Iterator[tuple[Format, str]]:
    """For standard output, a pipe or a device, with the name that errors give it."""
    if path == "-":
        yield Csv(sys.stdout.buffer, job.columns), "standard output"
        return
    kind = format_of(path, formats) if path.lower().endswith(tuple(formats)) else Csv
    stream = open(path, "wb")  # noqa: SIM115
    try:
        yield kind(stream, job.columns), path
    finally:
        # After a failed write, closing fails again, and that error would not name the file.
        with suppress(OSError):
            stream.close()


def for_screen(rows: Rows) -> Rows:
    def shown(column: Any) -> Any:
        if not isinstance(column, list):
            return column
        return [visible(text) if isinstance(text, str) else text for text in column]

    return type(rows)(**{name: shown(column) for name, column in vars(rows).items()})
