"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once it is complete and on disk."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        # A device or a pipe must be written to, never replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        mode = target.stat().st_mode if target.exists() else _mode_of_new(draft)
        # A kill leaves the draft behind, and a model's holds its training chips.
        with open(draft, "xb", opener=partial(os.open, mode=0o600)) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        with suppress(PermissionError):  # Some file systems have no permissions to set.
            draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def _mode_of_new(path: Path) -> int:
    """Reading the umask would change it for every thread, and a folder may override it."""
    path.touch(exist_ok=False)
    mode = path.stat().st_mode
    path.unlink()
    return mode
