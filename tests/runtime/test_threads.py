import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

import pyklr
from pyklr import KLRClassifier, PyklrError
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import (
    resolve_jobs,
    split,
    stop_if_cancelled,
    submit,
    symmetric_jobs,
    thread_map,
    usable_cores,
)
from pyklr.scoring.stream import map_on_threads
from tests.support import FAST_BACKENDS, curves

X, Y = curves(480)
TESTS = curves(3000, seed=1, noise=0.8)[0]
two_cores = pytest.mark.skipif(resolve_jobs(2) < 2, reason="needs two cores")
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def blas_counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@given(st.integers(0, 5000), st.integers(1, 600), st.sampled_from([1, 2, -1]), st.integers(1, 99))
def test_blocks_cover_every_row_once(n, most, n_jobs, least):
    blocks = [range(n)[rows] for rows in split(n, most, n_jobs, least)]
    assert [row for block in blocks for row in block] == list(range(n))
    assert all(0 < len(block) <= most for block in blocks)


@two_cores
def test_work_runs_at_once_in_order_and_nested_calls_stay_on_their_thread():
    together = threading.Barrier(2, timeout=60)

    def work(item):
        together.wait()
        inner = thread_map(lambda _: threading.get_ident(), range(5), -1)
        return item, set(inner) == {threading.get_ident()}, set(blas_counts())

    assert thread_map(work, "ab", 2) == [("a", True, {1}), ("b", True, {1})]


@two_cores
def test_ctrl_c_stops_work_that_is_under_way():
    together, started = threading.Barrier(2, timeout=60), []

    def work(item):
        started.append(item)
        together.wait()
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        for _ in range(6000):
            stop_if_cancelled()
            threading.Event().wait(0.01)
        started.append("ran to its end")

    with pytest.raises(KeyboardInterrupt):
        thread_map(work, range(100), 2)
    assert sorted(started) == [0, 1]


@two_cores
def test_the_hosts_blas_threads_return_when_the_last_caller_leaves():
    with threadpool_limits(2, "blas"):
        first, second = blas_threads(1), blas_threads(1)
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert set(blas_counts()) == {1}
        second.__exit__(None, None, None)
        with pytest.raises(ZeroDivisionError):
            thread_map(lambda item: 1 / item, [1, 0, 2], 2)
        assert set(blas_counts()) == {2}


@two_cores
def test_the_guard_works_from_whichever_thread_takes_it():
    def counts_inside():
        with blas_threads(1):
            return set(blas_counts())

    before = blas_counts()
    with ThreadPoolExecutor(1) as pool:
        assert counts_inside() == pool.submit(counts_inside).result() == counts_inside() == {1}
    assert blas_counts() == before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_affinity_and_quotas(monkeypatch):
    cores = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(cores)})
        assert resolve_jobs(-1) == resolve_jobs(8) == 1
    finally:
        os.sched_setaffinity(0, cores)
    # joblib reads this limit where it reads a container's quota.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    code = "from pyklr.runtime.threads import resolve_jobs; print(resolve_jobs(-1))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
    with pytest.raises(PyklrError, match="must not be 0"):
        resolve_jobs(0)


@two_cores
def test_matrices_that_crash_openblas_on_two_threads_get_one():
    with threadpool_limits(2, "blas"):
        assert (symmetric_jobs(2, 10_000), symmetric_jobs(-1, 16_000)) == (2, 1)


def test_joblibs_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = Parallel(2)(delayed(resolve_jobs)(-1) for _ in range(2))
    assert counts == [max(resolve_jobs(-1) // 2, 1)] * 2


@pytest.mark.parametrize("name", [*FAST_BACKENDS, "numpy"])
def test_one_model_scores_from_many_threads(name):
    expected = KLRClassifier(backend="numpy").fit(X, Y).classify(TESTS)
    # After an update the model is unprepared, so the threads race to prepare it too.
    model = KLRClassifier(gamma=1 / (24 * X.var()), backend=name).fit(X[:470], Y[:470])
    model.partial_fit(X[470:], Y[470:])
    before = blas_counts()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model.classify, [TESTS] * 16))
    for labels, novelty in results:
        np.testing.assert_array_equal(labels, expected[0])
        np.testing.assert_allclose(novelty, expected[1], atol=1e-3)
    assert blas_counts() == before


@forks
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", FAST_BACKENDS)
def test_a_child_scores_and_fits_after_a_fork_in_the_middle_of_scoring(name):
    model = KLRClassifier(backend=name).fit(X, Y)
    expected, before, done = model.residuals(TESTS), blas_counts(), threading.Event()

    def keep_scoring():
        while not done.is_set():
            model.predict(TESTS)

    def child():
        assert blas_counts() == before
        np.testing.assert_allclose(model.residuals(TESTS), expected, rtol=1e-3)
        assert KLRClassifier(backend=name, n_atoms=100).fit(X, Y).score(X, Y) > 0.9

    (busy := threading.Thread(target=keep_scoring)).start()
    try:
        for _ in range(3):
            process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
            process.start()
            process.join(120)
            assert process.exitcode == 0
    finally:
        done.set()
        busy.join()


def test_numba_works_with_nowhere_to_write(tmp_path):
    # Permissions do not bind root, so a file stands where each cache folder would be made.
    package = shutil.copytree(
        pyklr.__path__[0], tmp_path / "pyklr", ignore=shutil.ignore_patterns("__pycache__", "*.so")
    )
    (package / "backends/__pycache__").touch()
    (tmp_path / "home").touch()
    code = (
        "import numpy as np, pyklr; model = pyklr.KLRClassifier().fit(np.eye(4), [0, 0, 1, 1]);"
        "print(pyklr.__file__, model.backend_, *model.predict(np.eye(4)))"
    )
    environment = {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert output.decode().split() == [str(package / "__init__.py"), "numba", "0", "0", "1", "1"]


def test_a_thread_still_works_after_the_main_thread_has_ended():
    code = (
        "import threading; from pyklr.runtime.threads import thread_map as run;"
        "run(abs, [1, 2], 2);"
        "late = lambda: (threading.main_thread().join(), print(run(abs, [-1, -2], 2)));"
        "threading.Thread(target=late).start()"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "[1, 2]\n"
    )


@forks
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_a_thread_derives_a_value_derives_it_too(monkeypatch):
    solver, parent = KLRClassifier().fit(X[:40], Y[:40]).model_.solver.maps, os.getpid()
    inside, forked = threading.Event(), threading.Event()

    def slow_in_the_parent(*_):
        if os.getpid() == parent:
            inside.set()
            forked.wait(60)
        return 1.0

    monkeypatch.setattr("pyklr.classifier.matrices.maps.condition", slow_in_the_parent)
    (busy := threading.Thread(target=solver.__getattribute__, args=["condition"])).start()
    assert inside.wait(60)
    child = multiprocessing.get_context("fork").Process(target=lambda: solver.condition)
    child.start()
    forked.set()
    busy.join()
    child.join(10)
    child.kill()
    assert child.exitcode == 0


@two_cores
def test_a_stream_goes_on_while_another_holds_the_whole_pool():
    released = threading.Event()
    stuck = [submit(released.wait, 60) for _ in range(usable_cores())]
    try:
        assert list(map_on_threads(abs, [-1, -2, -3], -1)) == [1, 2, 3]
        assert not any(future.done() for future in stuck)
    finally:
        released.set()
