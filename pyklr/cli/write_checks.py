"""Checks on an output, made before the work that fills it."""

import errno
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress

from pyklr.cli.file_kinds import kind_of_file
from pyklr.errors import UsageError

Path = str | os.PathLike[str]


def is_stream(path: Path) -> bool:
    """Whether `path` is a device or a pipe, which is written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def check_writable(path: str) -> None:
    """Raise now the error that writing `path` would raise later."""
    if path == "-":
        raise UsageError("the output must be a file, not standard output")
    if not os.path.basename(path) or os.path.isdir(path):
        raise UsageError(f"the output must be a file, not the folder {path!r}")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), path)
    if is_stream(path):
        return
    folder, name = os.path.split(os.path.realpath(path))
    try:
        # The name is as long as that of the draft which is renamed to the output.
        with tempfile.NamedTemporaryFile(dir=folder, prefix=f".{name}.", suffix=".tmp") as probe:
            os.write(probe.fileno(), b"\n")
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error


def protect_other_kinds(output: Path, kind: str) -> None:
    """Refuse to replace a file with one of another kind, as `-o chips/*` with no name would."""
    found = kind_of_file(os.fspath(output)) if os.path.isfile(output) else None
    if found not in (None, kind):
        raise UsageError(
            f"writing {output} would overwrite data, since it is {found}: "
            "name another file, or remove it first"
        )


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    existing = {_identity(path): path for path in outputs if os.path.isfile(path)}
    for path in inputs if existing else ():
        with suppress(OSError, ValueError):  # An input that cannot be opened is reported later.
            if (output := existing.get(_identity(path))) is not None:
                break
    else:
        return
    raise UsageError(f"writing {output} would overwrite the input {path}")


def _identity(path: Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino
