import threading
import time

import pytest
from threadpoolctl import threadpool_info

from pyklr.runtime.threads import resolve_jobs
from pyklr.scoring.stream import map_on_threads


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_results_come_in_order_however_long_each_takes(n_jobs):
    def work(item):
        time.sleep(0.002 * (item % 3 == 0))
        return -item

    assert list(map_on_threads(work, range(40), n_jobs)) == [-item for item in range(40)]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_it_takes_only_a_few_items_ahead_of_its_reader(n_jobs):
    items = iter(range(10_000))
    results = map_on_threads(str, items, n_jobs)
    assert next(results) == "0"
    results.close()
    assert next(items) <= 3 * n_jobs


def test_nested_calls_start_no_threads():
    assert set(map_on_threads(lambda _: resolve_jobs(-1), range(8), -1)) == {1}


def test_blas_keeps_to_one_thread():
    def counts(_):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    for n_jobs in (1, 2):
        assert set(map_on_threads(counts, range(4), n_jobs)) == {1}


def test_one_job_stays_on_the_calling_thread():
    assert set(map_on_threads(lambda _: threading.get_ident(), range(8), 1)) == {
        threading.get_ident()
    }


def test_an_error_arrives_after_the_results_before_it():
    results = map_on_threads(lambda item: 1 / item, [1, 2, 0, 4], 2)
    assert [next(results), next(results)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(results)
