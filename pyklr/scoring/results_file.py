"""A results file that appears only when whole, and the partial file from which a job resumes.

Rows go to NAME.partial, and NAME.job records what they were scored with. The last step renames
NAME.partial to NAME, so an earlier NAME survives any fault.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pyklr.errors import PyklrError
from pyklr.runtime.atomic import atomic_write
from pyklr.scoring.formats import Format, format_of
from pyklr.scoring.job import Job
from pyklr.scoring.scores import Scores


@dataclass
class Tally:
    """How many rows there are, and what became of their chips."""

    rows: int = 0
    accepted: int = 0
    failed: int = 0


class Results:
    """Rows on their way to a stream. `tally` counts those of an earlier run too."""

    def __init__(self, writer: Format, name: str, tally: Tally | None = None) -> None:
        self.tally = tally or Tally()
        self.on_terminal = writer.stream.isatty()
        self._writer, self._name = writer, name
        if not self.tally.rows:
            with _blaming(name):
                writer.begin()

    def write(self, scores: Scores) -> None:
        """Add a block of rows, and hand them to the system so that a kill loses none."""
        with _blaming(self._name):
            self._writer.write(scores)
            self._writer.stream.flush()
        self.tally.rows += len(scores)
        self.tally.accepted += int(scores.accepted.sum())
        self.tally.failed += len(scores) - scores.error.count(None)

    def end(self) -> None:
        """Finish the stream after its last row."""
        with _blaming(self._name):
            self._writer.end()
            self._writer.stream.flush()


def work_files(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The partial file and the job record that belong to an output."""
    target = Path(os.path.realpath(path))
    return target.with_name(f"{target.name}.partial"), target.with_name(f"{target.name}.job")


@contextmanager
def results_file(path: str | os.PathLike[str], job: Job, resume: bool = False) -> Iterator[Results]:
    """Yield the results of `job`, which replace `path` if the block ends without an error.

    With `resume`, the whole rows of an earlier run are kept, and `tally.rows` says how many.
    """
    name, kind = os.fspath(path), format_of(path)
    target = Path(os.path.realpath(path))
    partial, record = work_files(path)
    stream = _open_locked(partial, name)
    try:
        writer, tally, end = kind(stream, job.top), Tally(), 0
        if resume and os.fstat(stream.fileno()).st_size:
            _check_same_job(job, record, name)
            for end, accepted, failed in writer.whole_rows():  # noqa: B007
                tally = Tally(tally.rows + 1, tally.accepted + accepted, tally.failed + failed)
            if tally.rows > len(job.chips):
                raise PyklrError(f"{partial}: holds more rows than there are chips")
        with _blaming(name):
            stream.seek(end)
            stream.truncate()
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
            if not tally.rows:
                # Old rows must be gone for good before a record vouches for the file.
                os.fsync(stream.fileno())
                with atomic_write(record) as file:
                    file.write(json.dumps(job.identity()).encode())
        try:
            results = Results(writer, name, tally)
            yield results
            results.end()
        except BaseException:
            if not (kind.resumable and tally.rows):
                record.unlink()
                partial.unlink()
            raise
        with _blaming(name):
            os.fsync(stream.fileno())
            partial.replace(target)
            record.unlink(missing_ok=True)
    finally:
        # After a full disk, closing fails again on the same unwritten bytes.
        with suppress(OSError):
            stream.close()


def _open_locked(partial: Path, name: str) -> BinaryIO:
    """The lock belongs to the process, so a killed run never leaves a stale one."""
    import fcntl

    with _blaming(name):
        descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    stream = os.fdopen(descriptor, "r+b")
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The other run may have finished, and renamed the file, since it was opened.
        if os.path.samestat(os.fstat(descriptor), partial.stat()):
            return stream
    except (BlockingIOError, FileNotFoundError):
        pass
    stream.close()
    raise PyklrError(f"{name}: another run is writing this file")


def _check_same_job(job: Job, record: Path, name: str) -> None:
    try:
        difference = job.difference(json.loads(record.read_bytes()), record.stat().st_mtime)
    except (FileNotFoundError, ValueError):
        difference = f"{record.name} is missing or damaged"
    if difference:
        raise PyklrError(
            f"{name}: cannot resume, because {difference}; leave out --resume to start again"
        )


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Have an error from the system name the output as the user knows it."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from error
