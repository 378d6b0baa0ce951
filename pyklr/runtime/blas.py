"""One counted guard over the BLAS thread limit, which is process-wide."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_limits: list[int] = []
_host_counts: dict[str, tuple[LibController, int]] = {}


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    """Hold BLAS to `limit` threads. The host's counts return when the last holder leaves."""
    limits = _limits
    try:
        with _lock:
            limits.append(limit)
            _apply()
        yield
    finally:
        with _lock:
            limits.remove(limit)
            _apply()


@lru_cache(maxsize=2)
def _libraries(scipy_loaded: bool) -> list[LibController]:
    """SciPy brings a BLAS of its own, so the slow search runs again once it has loaded."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _apply() -> None:
    if _limits:
        for library in _libraries("scipy.linalg" in sys.modules):
            _host_counts.setdefault(library.filepath, (library, library.num_threads))
    for library, count in _host_counts.values():
        library.set_num_threads(min([count, *_limits]))
    if not _limits:
        _host_counts.clear()


def _release_in_child() -> None:
    """The threads that held the guard do not exist after a fork."""
    global _lock, _limits
    _lock, _limits = threading.Lock(), []
    _apply()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_in_child)
