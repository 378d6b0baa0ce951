"""An ordered map that runs only a little ahead of its reader."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pyklr.runtime.threads import resolve_jobs, thread_map

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    submit: Callable[[Item], Any], items: Iterable[Item], ahead: Callable[[], int]
) -> Generator[Any, None, None]:
    """The result of each item's future, with at most `ahead()` futures outstanding."""
    futures: deque[Any] = deque()
    for item in items:
        futures.append(submit(item))
        while len(futures) >= ahead():
            yield futures.popleft().result()
    while futures:
        yield futures.popleft().result()


def on_one_thread(work: Callable[[Item], Result], item: Item) -> Result:
    """`work(item)`, with BLAS and every nested call kept to the calling thread."""
    return thread_map(work, [item], 1)[0]


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Generator[Result, None, None]:
    """`work` on every item, in order, while the caller deals with earlier results."""
    threads = resolve_jobs(n_jobs)
    if threads == 1:
        yield from (on_one_thread(work, item) for item in items)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="pyklr-stream")
    try:
        yield from in_order(
            lambda item: pool.submit(on_one_thread, work, item), items, lambda: 3 * threads
        )
    finally:
        # Ctrl-C must not wait for a block that is stuck on a slow disk.
        pool.shutdown(wait=False, cancel_futures=True)
