"""The core's own threads, each test in a fresh process. `pool.cpp` tries them with no Python."""

import os
import subprocess
import sys
import textwrap

import pytest

from pyklr.runtime.threads import resolve_jobs
from tests.support import needs_native

pytestmark = [
    needs_native,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.skipif(resolve_jobs(2) < 2, reason="needs two cores"),
]

START = """
import os, signal, threading, time
from pathlib import Path
import numpy as np
from pyklr.backends.native import Native

core, before = Native(), set(os.listdir("/proc/self/task"))

def invert(n_jobs, n=600):
    assert core.invert(matrix := 2 * np.eye(n), n_jobs)
    assert abs(matrix.trace() - n / 2) < 1e-9

def workers():
    return sorted(map(int, set(os.listdir("/proc/self/task")) - before))
"""


def passes(code):
    subprocess.run([sys.executable, "-c", START + textwrap.dedent(code)], check=True, timeout=300)
    return True


def test_n_jobs_sets_the_threads_and_calls_share_them():
    assert passes("""
        invert(1)
        assert workers() == []
        invert(2), invert(2)
        assert len(workers()) == 1
    """)


def test_workers_take_the_cores_that_the_caller_has_now():
    assert passes("""
        invert(2)
        os.sched_setaffinity(0, cores := {max(os.sched_getaffinity(0))})
        for _ in range(1000):  # until the worker has had a turn
            core.core.invert(2 * np.eye(600), 2)
            if os.sched_getaffinity(workers()[0]) == cores:
                break
        assert os.sched_getaffinity(workers()[0]) == cores
    """)


def test_workers_sleep_after_a_call():
    assert passes("""
        invert(2)
        def activity():
            time.sleep(0.2)
            lines = Path(f"/proc/self/task/{workers()[0]}/status").read_text().splitlines()
            return [line.split()[1] for line in lines if line.startswith("State") or "ctxt" in line]
        assert any((now := activity()) == activity() and now[0] == "S" for _ in range(10))
    """)


def test_ctrl_c_stops_a_factorization_midway_and_the_pool_goes_on():
    assert passes("""
        matrix = 2 * np.eye(9000)
        def press():
            while matrix[0, 0] == 2:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=press).start()
        try:
            core.invert(matrix, 2)
        except KeyboardInterrupt:
            pass
        assert matrix[-1, -1] == 2
        invert(2)
    """)


@pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="a child inherits the locks of AddressSanitizer's own allocator",
)
def test_a_child_forked_during_a_call_gets_threads_of_its_own():
    assert passes("""
        invert(2)  # Python's own imports do not survive a fork in their middle.
        done = threading.Event()
        busy = threading.Thread(target=lambda: [invert(2) for _ in iter(done.is_set, True)])
        busy.start()
        try:
            for _ in range(10):
                if not (child := os.fork()):
                    signal.alarm(60)
                    before = set(os.listdir("/proc/self/task"))
                    invert(2)
                    os._exit(len(workers()) != 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    """)


def test_a_daemon_thread_in_the_core_lets_the_program_end():
    for _ in range(3):
        assert passes("""
            forever = lambda: [core.invert(np.eye(100), 2) for _ in iter(int, 1)]
            threading.Thread(target=forever, daemon=True).start()
            time.sleep(0.05)
        """)
