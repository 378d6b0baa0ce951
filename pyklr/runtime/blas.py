"""One counted guard over the BLAS thread limit, which is process-wide for most libraries."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_limits: list[int] = []
_host_counts: dict[str, tuple[LibController, int]] = {}


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    """Hold BLAS to `limit` threads. The host's counts return when the last holder leaves."""
    shared, per_thread = _libraries("scipy.linalg" in sys.modules)
    own_counts = [(library, library.num_threads) for library in per_thread]
    limits = _limits
    try:
        with _lock:
            limits.append(limit)
            for library in shared:
                if library.filepath not in _host_counts:
                    _host_counts[library.filepath] = library, library.num_threads
            _apply_shared_limit()
        for library, count in own_counts:
            library.set_num_threads(min(count, limit))
        yield
    finally:
        for library, count in own_counts:
            library.set_num_threads(count)
        with _lock:
            if limit in limits:
                limits.remove(limit)
            _apply_shared_limit()


def usual_blas_threads() -> int:
    """The fewest threads that any loaded BLAS would use now, apart from 1."""
    shared, per_thread = _libraries("scipy.linalg" in sys.modules)
    counts = [library.num_threads for library in (*shared, *per_thread)]
    return min((count for count in counts if count > 1), default=1)


@lru_cache(maxsize=2)
def _libraries(scipy_loaded: bool) -> tuple[list[LibController], list[LibController]]:
    """Those with one limit for the process, and those with one for each thread.

    SciPy brings a BLAS of its own, so the slow search runs again once it has loaded.
    """
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    per_thread = [
        library
        for library in found
        if library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
    ]
    return [library for library in found if library not in per_thread], per_thread


def _apply_shared_limit() -> None:
    for library, count in _host_counts.values():
        library.set_num_threads(min([count, *_limits]))
    # threadpoolctl would otherwise ignore every other thread's limit from now on.
    OpenBLASController.clear_controlling_thread()
    if not _limits:
        _host_counts.clear()


def _release_in_child() -> None:
    """The threads that held the guard do not exist after a fork."""
    global _limits
    _limits = []
    _apply_shared_limit()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_release_in_child
    )
