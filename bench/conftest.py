"""Each benchmark times one contender on one case. `ratios.py` turns a run into tables."""

import os
import time
from unittest import mock

import pytest

from bench import ratios, workloads
from pyklr import Recognizer

_entries = []


@pytest.fixture(autouse=True)
def own_environment():
    """A local Dask cluster sets OMP_NUM_THREADS=1, which would slow every later benchmark."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def timed(benchmark):
    """Time `call`, and record it with any further figures. `call`'s result is returned."""

    def run(case, contender, call, setup=None, rounds=None, seconds=3, **figures):
        if rounds is None:
            arguments = setup()[0] if setup else ()
            start = time.perf_counter()
            call(*arguments)
            first = time.perf_counter() - start
            rounds = min(max(int(seconds / first), 3), 5 if setup else 2000)
        benchmark.group = case
        benchmark.extra_info.update(case=case, contender=contender, **figures)
        result = benchmark.pedantic(call, setup=setup, rounds=rounds)
        _entries.append(
            {"stats": benchmark.stats.stats.as_dict(), "extra_info": benchmark.extra_info}
        )
        return result

    run.note = benchmark.extra_info.update
    return run


@pytest.fixture(scope="session")
def ten_class():
    return workloads.ten_class()


@pytest.fixture(scope="session")
def default_model():
    return Recognizer().fit(*workloads.chips()[:2], spacing=0.2)


@pytest.fixture(scope="session")
def last_release():
    """The folder in which it is installed. `make bench-full` builds it."""
    if not os.environ.get("PYKLR_LAST_RELEASE"):
        pytest.skip("needs the last release: run make bench-full")
    return os.path.abspath(os.environ["PYKLR_LAST_RELEASE"])


def pytest_report_header():
    return f"chips: {workloads.SOURCE}"


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["chips"] = workloads.SOURCE


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"\nChips: {workloads.SOURCE}\n\n{ratios.tables(_entries)}")
