"""Label chips.

Each gets one row: path, label, accepted, novelty, reject_score, error, probability, azimuth.
"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from pyklr.cli import long_runs, options
from pyklr.cli.console import ErrorLog, count, progress, say
from pyklr.cli.file_kinds import RESULTS
from pyklr.errors import UsageError
from pyklr.scoring import score_paths
from pyklr.scoring.formats import FORMATS, format_of
from pyklr.scoring.job import Job
from pyklr.scoring.results_file import Results, Tally, results_file
from pyklr.scoring.scores import columns_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_and_data(parser)
    long_runs.add_arguments(parser, ".csv, .jsonl or .parquet")
    parser.add_argument(
        "--top",
        type=options.positive_integer,
        default=1,
        metavar="N",
        help="give the N likeliest classes, as label_2, probability_2 and so on (default: 1)",
    )


def run(args: argparse.Namespace) -> int:
    to_file = long_runs.check_usage(args, FORMATS)
    if args.label_pattern and not options.given(args, "class"):
        raise UsageError("--label-pattern has no effect without --class")
    if args.resume and not (to_file and format_of(args.output).resumable):
        raise UsageError("--resume needs -o with a .csv or .jsonl file")
    with ExitStack() as stack:
        client = stack.enter_context(long_runs.cluster(args.scheduler))
        model = options.load_model(args.model, args)
        wanted, pattern = options.selection(args), args.label_pattern
        options.require_spacing(model, args)
        chips = options.list_chips(args.data, wanted, False, pattern, args.spacing)
        top = min(args.top, len(model.classes_))
        job = Job(model, chips, options.convention(args, model.convention), columns_for(top))
        results = stack.enter_context(_file(args, job) if to_file else _stream(args.output, job))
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
            results.write(long_runs.for_screen(scores) if on_screen else scores)
            bar.update(len(scores))
    say(_summary(tally))
    return 1 if tally.failed else 0


def _summary(tally: Tally) -> str:
    rejected = tally.rows - tally.accepted - tally.failed
    failures = f", {tally.failed:,} failed (see the error column)" if tally.failed else ""
    outcomes = f"{tally.accepted:,} accepted, {rejected:,} rejected{failures}"
    return f"{count(tally.rows, 'chip')}: {outcomes}."


@contextmanager
def _file(args: argparse.Namespace, job: Job) -> Iterator[Results]:
    partial = long_runs.protect_files(args, job, RESULTS)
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
def _stream(path: str, job: Job) -> Iterator[Results]:
    with long_runs.stream_writer(path, job, FORMATS) as (writer, name):
        results = Results(writer, name)
        yield results
        results.end()
