"""Label chips.

Each gets one row: path, label, accepted, novelty, reject_score, error, probability, azimuth.
"""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pyklr.cli import options
from pyklr.cli.console import ErrorLog, count, progress, say, visible
from pyklr.cli.file_kinds import RESULTS
from pyklr.cli.write_checks import check_writable, is_stream, protect_inputs, protect_other_kinds
from pyklr.errors import PyklrError, UsageError
from pyklr.scoring import Scores, score_paths
from pyklr.scoring.formats import FORMATS, Csv, Format, format_of
from pyklr.scoring.job import Job
from pyklr.scoring.results_file import Results, Tally, results_file, work_files

if TYPE_CHECKING:
    from distributed import Client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_and_data(parser)
    parser.add_argument(
        "-o",
        "--output",
        default="-",
        metavar="FILE",
        help="a .csv, .jsonl or .parquet file (default: CSV on standard output)",
    )
    parser.add_argument(
        "--top",
        type=options.positive_integer,
        default=1,
        metavar="N",
        help="give the N likeliest classes, as label_2, probability_2 and so on (default: 1)",
    )
    parser.add_argument(
        "--resume", action="store_true", help="finish a CSV or JSON Lines job that was stopped"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="score on a Dask cluster, e.g. tcp://127.0.0.1:8786"
    )


def run(args: argparse.Namespace) -> int:
    to_file = args.output != "-" and not is_stream(args.output)
    _check_usage(args, to_file)
    with ExitStack() as stack:
        client = None if args.scheduler is None else stack.enter_context(_cluster(args.scheduler))
        model = options.load_model(args.model, args)
        wanted, pattern = options.selection(args), args.label_pattern
        options.require_spacing(model, args)
        chips = options.list_chips(args.data, wanted, False, pattern, args.spacing)
        top = min(args.top, len(model.classes_))
        job = Job(model, chips, options.convention(args, model.convention), top)
        results = stack.enter_context(_file(args, job) if to_file else _stream(args.output, top))
        tally = results.tally
        on_screen = results.on_terminal
        log = stack.enter_context(ErrorLog())
        # On a terminal, a bar would cut into the rows.
        bar = stack.enter_context(progress("Scoring", len(chips), tally.rows, on_screen))
        blocks = score_paths(
            model,
            chips[tally.rows :],
            convention=job.convention,
            n_jobs=args.jobs,
            client=client,
            top=top,
        )
        for scores in stack.enter_context(closing(blocks)):
            if to_file:
                log.add(scores.error)
            results.write(_for_screen(scores) if on_screen else scores)
            bar.update(len(scores))
    say(_summary(tally))
    return 1 if tally.failed else 0


def _for_screen(scores: Scores) -> Scores:
    def shown(column: Any) -> Any:
        if not isinstance(column, list):
            return column
        return [visible(text) if isinstance(text, str) else text for text in column]

    return Scores(**{name: shown(column) for name, column in vars(scores).items()})


def _summary(tally: Tally) -> str:
    rejected = tally.rows - tally.accepted - tally.failed
    failures = f", {tally.failed:,} failed (see the error column)" if tally.failed else ""
    outcomes = f"{tally.accepted:,} accepted, {rejected:,} rejected{failures}"
    return f"{count(tally.rows, 'chip')}: {outcomes}."


def _check_usage(args: argparse.Namespace, to_file: bool) -> None:
    if args.scheduler is not None and args.jobs != -1:
        raise UsageError("--jobs has no effect with --scheduler: workers have their own threads")
    if args.label_pattern and not options.given(args, "class"):
        raise UsageError("--label-pattern has no effect without --class")
    resumable = False
    if to_file:
        protect_inputs([args.output], [args.model, *args.data])
        check_writable(args.output)
        try:
            resumable = format_of(args.output).resumable
        except PyklrError as error:
            raise UsageError(str(error)) from error
    if args.resume and not resumable:
        raise UsageError("--resume needs -o with a .csv or .jsonl file")


@contextmanager
def _cluster(address: str) -> Iterator["Client"]:
    from pyklr.scoring.cluster import connect

    with connect(address) as client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        yield client


@contextmanager
def _file(args: argparse.Namespace, job: Job) -> Iterator[Results]:
    partial, record = work_files(args.output)
    outputs = [args.output, partial, record]
    protect_inputs(outputs, [args.model, *job.files_like(outputs)])
    protect_other_kinds(args.output, RESULTS)
    unfinished = partial.exists()
    with results_file(args.output, job, args.resume) as results:
        if results.tally.rows:
            say(f"Resuming after {count(results.tally.rows, 'chip')}.")
        elif args.resume:
            say(f"{args.output} has no unfinished rows, so scoring starts from the first chip.")
        elif unfinished:
            say(f"Starting again: --resume would have continued the unfinished {args.output}.")
        try:
            yield results
        except BaseException:
            if (rows := results.tally.rows) and format_of(args.output).resumable:
                say(f"{partial.name} holds {count(rows, 'row')}: add --resume to go on.")
            raise


@contextmanager
def _stream(path: str, top: int) -> Iterator[Results]:
    with ExitStack() as stack:
        if path == "-":
            writer: Format = Csv(sys.stdout.buffer, top)
        else:
            kind = format_of(path) if path.lower().endswith(tuple(FORMATS)) else Csv
            writer = kind(open(path, "wb"), top)  # noqa: SIM115
            # After a failed write, closing fails again, and that error would not name the file.
            stack.callback(_close_quietly, writer)
        results = Results(writer, "standard output" if path == "-" else path)
        yield results
        results.end()


def _close_quietly(writer: Format) -> None:
    with suppress(OSError):
        writer.stream.close()
