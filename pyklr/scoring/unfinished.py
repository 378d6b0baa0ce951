"""The files of a job that is under way, from which it can resume.

Finished work goes to NAME.partial, and NAME.job records what it was done with. NAME itself is
replaced only by the last step, so an earlier one survives any fault.
"""

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pyklr.errors import PyklrError
from pyklr.runtime.atomic import atomic_write
from pyklr.scoring.job import Job

_OPEN = os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


def work_files(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The partial file and the job record that belong to an output."""
    target = Path(os.path.realpath(path))
    return target.with_name(f"{target.name}.partial"), target.with_name(f"{target.name}.job")


class Unfinished:
    """The partial file of an output, which no other run can open until it is closed."""

    def __init__(self, path: str | os.PathLike[str], job: Job) -> None:
        self.name, self._target, self._job = os.fspath(path), Path(os.path.realpath(path)), job
        self.partial, self._record = work_files(path)
        self.stream = _open_locked(self.partial, self.name)

    def has_earlier_rows(self) -> bool:
        """Those of another job are an error."""
        if not os.fstat(self.stream.fileno()).st_size:
            return False
        try:
            recorded, began = json.loads(self._record.read_bytes()), self._record.stat().st_mtime
            difference = self._job.difference(recorded, began)
        except (FileNotFoundError, ValueError):
            difference = f"{self._record.name} is missing or damaged"
        if difference:
            raise PyklrError(
                f"{self.name}: cannot resume, because {difference}; "
                "leave out --resume to start again"
            )
        return True

    def go_on_from(self, end: int) -> None:
        """Keep so many bytes. With none, the job begins."""
        with naming(self.name):
            self.stream.seek(end)
            self.stream.truncate()
            if self._target.exists():
                self.partial.chmod(stat.S_IMODE(self._target.stat().st_mode) | stat.S_IWUSR)
            if not end:
                # Old rows must be gone for good before a record vouches for the file.
                os.fsync(self.stream.fileno())
                with atomic_write(self._record) as file:
                    file.write(json.dumps(self._job.identity()).encode())

    def become_output(self) -> None:
        with naming(self.name):
            os.fsync(self.stream.fileno())
            self._let_go()
            self.partial.replace(self._target)
            self._record.unlink(missing_ok=True)

    def remove(self) -> None:
        self._record.unlink(missing_ok=True)
        self._let_go()
        self.partial.unlink()

    def _let_go(self) -> None:
        if sys.platform == "win32":  # It neither renames nor removes a file that is open.
            self.close()

    def close(self) -> None:
        # After a full disk, closing fails again on the same unwritten bytes.
        with suppress(OSError):
            self.stream.close()


def _open_locked(partial: Path, name: str) -> BinaryIO:
    with naming(name):
        stream = os.fdopen(descriptor := os.open(partial, _OPEN, 0o666), "r+b")
    # The other run may have finished, and renamed the file, since it was opened.
    with suppress(FileNotFoundError):
        if _lock(descriptor) and os.path.samestat(os.fstat(descriptor), partial.stat()):
            return stream
    stream.close()
    raise PyklrError(f"{name}: another run is writing this file")


def _lock(descriptor: int) -> bool:
    """The lock belongs to the process, so a killed run never leaves a stale one."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Have an error from the system name the output as the user knows it."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from error
