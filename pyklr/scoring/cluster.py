"""The ordered map of `stream`, on the workers of a Dask cluster."""

import ctypes
import logging
import os
import platform
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import accumulate
from math import isnan
from typing import TYPE_CHECKING, Any

from pyklr.errors import PyklrError, import_extra
from pyklr.scoring.stream import in_order, on_one_thread

if TYPE_CHECKING:
    import distributed
    from distributed import Client
else:
    distributed = import_extra("distributed", "dask")

_CONNECT_SECONDS = 10
_TASKS_A_THREAD = 4
_TRIM_VARIABLE, _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = "MALLOC_TRIM_THRESHOLD_", -1, -3


class _Resident(distributed.WorkerPlugin):
    """Keeps a job's function, and so its model, on every worker.

    The scheduler holds a plugin and gives it once to each worker, those that join later too, so
    no worker's death loses it, and no worker is favoured for having it.
    """

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self.work = work

    def setup(self, worker: Any) -> None:
        # Dask has glibc hand freed memory back at once, so that every block would fault its
        # arrays in again, at half the speed.
        _tune_malloc(trim_above=2**28, map_above=2**25)

    def teardown(self, worker: Any) -> None:
        if not any(isinstance(plugin, _Resident) for plugin in worker.plugins.values()):
            _tune_malloc(int(os.environ.get(_TRIM_VARIABLE) or 0), map_above=2**17)


def _tune_malloc(trim_above: int, map_above: int) -> None:
    """Only where Dask has set glibc's thresholds. Left alone, they adapt by themselves."""
    if _TRIM_VARIABLE in os.environ and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, trim_above)
        mallopt(_M_MMAP_THRESHOLD, map_above)


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    """A client for the command line, which reports faults itself and so silences Dask's log."""
    try:
        host, port = distributed.comm.get_address_host_port(address)
    except (ValueError, NotImplementedError):
        host, port = "", 0
    # Given a malformed address, a client hangs when the program exits.
    if not (host and 0 < port < 2**16):
        raise PyklrError(f"{address!r} is not a scheduler's address, such as tcp://127.0.0.1:8786")
    logging.disable(logging.CRITICAL)
    try:
        try:
            client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise PyklrError(f"{address}: cannot reach a Dask scheduler ({error})") from error
        with client:
            yield client
    finally:
        logging.disable(logging.NOTSET)


def map_on_cluster(
    work: Callable[[Any], Any], items: Any, client: "Client", least: int, most: int
) -> Generator[Any, None, None]:
    """`work` on consecutive slices of `items`, in order. `work` travels once a worker.

    A task costs the client and the scheduler milliseconds, so slices start as long as `most`. They
    shrink to `least` as the end nears, so that all workers finish together.
    """

    @lru_cache(maxsize=1)
    def count_threads(second: int) -> int:
        """Workers come and go, but counting them costs a round trip."""
        return max(sum(client.nthreads().values()), 1)

    def ahead() -> int:
        return _TASKS_A_THREAD * count_threads(int(time.monotonic()))

    def slices() -> Iterator[Any]:
        start = 0
        while start < len(items):
            size = min(max((len(items) - start) // ahead() // least, 1) * least, most)
            yield items[start : start + size]
            start += size

    with _resident(work, client) as task:
        yield from in_order(
            lambda part: client.submit(task, part, key=f"pyklr-{uuid.uuid4().hex}").result,
            slices(),
            ahead,
        )


def map_chunks(
    work: Callable[[Any], Any], array: Any, client: "Client"
) -> Generator[Any, None, None]:
    """`work((first index, chunk))` for each chunk along the first axis of a Dask array."""
    from dask import delayed

    if any(map(isnan, array.shape)):
        raise PyklrError("the array's chunk sizes are unknown: call compute_chunk_sizes() first")
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    chunks = zip(accumulate(array.chunks[0], initial=0), array.to_delayed().ravel(), strict=False)
    with _resident(work, client) as task:
        # One graph, so that steps which chunks share run once. Dask paces it by itself.
        futures = client.compute([delayed(task)(chunk) for chunk in chunks])
        while futures:
            yield futures.pop(0).result()


@contextmanager
def _resident(work: Callable[[Any], Any], client: "Client") -> Iterator[Callable[[Any], Any]]:
    """Put `work` on the workers, and yield a small function that calls it there."""
    name = f"pyklr-{uuid.uuid4().hex}"
    try:
        try:
            client.register_plugin(_Resident(work), name=name)
        except OSError:  # A worker died just then, and the others may not have it yet.
            client.register_plugin(_Resident(work), name=name)
        yield partial(_call_resident, name)
    except ImportError as error:
        raise PyklrError(f"every Dask worker needs this release of pyklr ({error})") from error
    except distributed.KilledWorker as error:
        raise PyklrError("several Dask workers died on the same block of chips") from error
    except (CancelledError, distributed.comm.CommClosedError) as error:
        raise PyklrError("the connection to the Dask scheduler was lost") from error
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(name)


def _call_resident(name: str, item: Any) -> Any:
    plugin: Any = distributed.get_worker().plugins[name]
    return on_one_thread(plugin.work, item)
