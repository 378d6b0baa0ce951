"""Checks on an output, made before the work that fills it."""

import errno
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress

from pyklr.chips.manifest import is_manifest
from pyklr.chips.names import ARCHIVE, PICTURES, STACKS, extension, is_raw
from pyklr.cli import UsageError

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


def protect_data(output: str) -> None:
    """Keep a model from replacing data, as it would after `-o chips/*` with its name forgotten."""
    from pyklr.recognition.model_file import is_model

    name, ending = os.path.basename(output), extension(output)
    is_data = ending in {*PICTURES, *STACKS, ARCHIVE} or is_raw(name, ending) or is_manifest(output)
    if is_data and os.path.isfile(output) and os.path.getsize(output) and not is_model(output):
        raise UsageError(f"writing {output} would overwrite data: name a file like model.klr")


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
