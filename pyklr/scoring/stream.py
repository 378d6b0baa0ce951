"""An ordered map that runs only a little ahead of its reader."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar
from weakref import WeakSet

from pyklr.runtime.threads import resolve_jobs, submit, thread_map, usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    start: Callable[[Item], Callable[[], Result]], items: Iterable[Item], ahead: Callable[[], int]
) -> Generator[Result, None, None]:
    """Each item's result, with at most `ahead()` started. `start` gives what waits for one."""
    waits: deque[Callable[[], Result]] = deque()
    for item in items:
        waits.append(start(item))
        while len(waits) >= ahead():
            yield waits.popleft()()
    while waits:
        yield waits.popleft()()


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
    # Whatever waits in the pool may run, so there is a queue only where all of it is to be used.
    ahead = 3 * threads if threads == usable_cores() else threads
    started: WeakSet[Future[Result]] = WeakSet()

    def start(item: Item) -> Callable[[], Result]:
        started.add(future := submit(on_one_thread, work, item))
        # Other callers may be holding every thread of the pool.
        return lambda: on_one_thread(work, item) if future.cancel() else future.result()

    try:
        yield from in_order(start, items, lambda: ahead)
    finally:
        for future in list(started):  # Ctrl-C must not wait for a block that is on a slow disk.
            future.cancel()
