"""The `pyklr` command. Each subcommand is a module with `add_arguments` and `run`.

Results go to standard output, and progress and messages to standard error. The exit status is 0
when all is done, 1 when some or all input failed, and 2 for wrong usage.
"""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pyklr.cli.console import say, visible
from pyklr.errors import PyklrError, UsageError
from pyklr.version import __version__

COMMANDS = {
    "demo": "simulate chips and a scene, then fit, score and detect",
    "fit": "train a model on labelled chips or marked scenes, or update one",
    "score": "label chips, one row each",
    "detect": "find and name the targets in whole scenes",
    "evaluate": "measure a model on labelled chips or marked scenes",
    "explain": "draw why a chip got its label",
    "info": "describe this installation, a data set or a model",
    "export": "write a model for the C++ library, or as ONNX",
    "reproduce": "rerun the published experiments on MSTAR",
}
_BROKEN_PIPE_STATUS = 141  # What a shell reports for any program whose reader has left.


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {visible(message)} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"pyklr: warning: {message}")
            try:
                status = _dispatch(sys.argv[1:] if argv is None else list(argv))
            except SystemExit as leaving:  # From argparse, whose help is still to be flushed.
                status = int(leaving.code or 0)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        say("pyklr: interrupted")
        # Dying of the signal waits for no thread, and stops a shell loop around the command too.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        raise
    except BrokenPipeError:
        _abandon_stdout()
        return _BROKEN_PIPE_STATUS
    except (PyklrError, OSError, MemoryError) as error:
        say(f"pyklr: {_sentence(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_stdout()
        return 1


def _dispatch(words: list[str]) -> int:
    """Import only the command that is asked for, and run it."""
    name = _overview().parse_args(words[:1]).command
    command = import_module(f"pyklr.cli.{name}")
    parser = _Parser(prog=f"pyklr {name}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    try:
        return command.run(parser.parse_intermixed_args(words[1:]))
    except UsageError as error:
        parser.error(str(error))


def _overview() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pyklr",
        description="Find and classify targets in SAR images with Kernel Linear Representation.",
        epilog="Run pyklr COMMAND --help for a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"pyklr {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _sentence(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError) and not isinstance(error, PyklrError):
        return "out of memory"
    return str(error)


def _abandon_stdout() -> None:
    """Keep Python from failing again, with a traceback, when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
