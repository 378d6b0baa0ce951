"""The scheduler of Python's own work: blocks, handed to plain threads that run without the GIL.

All callers share one pool and work alongside it, so concurrent and nested calls do not multiply
threads. There is no OpenMP, which hangs after `fork`.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pyklr.errors import PyklrError
from pyklr.runtime.blas import blas_threads, usual_blas_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs == 0:
        raise PyklrError("n_jobs must not be 0: use 1 for one thread or -1 for every core")


def resolve_jobs(n_jobs: int | None) -> int:
    """The number of threads that `n_jobs` means here: -1 is every usable core, -2 all but one."""
    check_jobs(n_jobs)
    if n_jobs is None or n_jobs == 1 or getattr(_thread, "busy", False):
        return 1
    cores = usable_cores()
    if n_jobs > 0:
        return min(n_jobs, cores)
    # joblib and Dask tell each worker process its share of the cores through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit():
        cores = min(cores, int(share))
    return max(cores + 1 + n_jobs, 1)


def symmetric_jobs(n_jobs: int | None, n: int) -> int:
    """BLAS threads for a symmetric product or a Cholesky factor of order n.

    OpenBLAS's threaded `syrk` overruns its buffer, and crashes, once a thread's share of the
    columns passes about 11,000. Its single-threaded one has no such limit.
    """
    threads = resolve_jobs(n_jobs)
    return threads if n <= 9500 * min(threads, usual_blas_threads()) ** 0.5 else 1


def split(n_rows: int, most: int, n_jobs: int | None = 1, least: int = 1) -> list[slice]:
    """Even blocks of at most `most` rows: a whole number a thread, if each gets `least` rows."""
    count = -(-n_rows // most)
    if n_rows >= 2 * least:
        threads = resolve_jobs(n_jobs)
        count = max(count, min(-(-count // threads) * threads, n_rows // least))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def thread_map(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """`work` on every item, with BLAS on one thread. Ctrl-C or an error stops between items."""
    if getattr(_thread, "busy", False):
        return [work(item) for item in items]
    results: dict[int, Result] = {}
    waiting = list(reversed(range(len(items))))
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            _thread.busy, _thread.failures = True, failures
            while not failures and (index := _take(waiting)) is not None:
                results[index] = work(items[index])
        except BaseException as error:
            failures.append(error)
        finally:
            _thread.busy, _thread.failures = False, None

    def help_out() -> None:
        with blas_threads(1):  # Some libraries keep a limit for each thread.
            drain()

    threads = min(resolve_jobs(n_jobs), len(items)) if len(items) > 1 else 1
    with blas_threads(1):
        helpers = []
        # Once the main thread has ended, the pool takes no more work and the caller does it all.
        with suppress(RuntimeError):
            for _ in range(threads - 1):
                helpers.append(submit(help_out))
        try:
            drain()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def submit(work: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Start work on the shared pool, which has a thread for every usable core."""
    return _pool(usable_cores()).submit(work, *arguments)


def usable_cores() -> int:
    return _usable_cores(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)


def stop_if_cancelled() -> None:
    """Lets a long piece of work end early once another has failed or Ctrl-C was pressed."""
    if getattr(_thread, "failures", None):
        raise CancelledError


def _take(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


@cache
def _usable_cores(affinity: int) -> int:
    """Cores within the affinity mask and the container's quota, read again if the mask changes."""
    from joblib import cpu_count

    return cpu_count()


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(workers, thread_name_prefix="pyklr")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
