"""Large fits and large batches: their time, and the memory that they take beyond their input."""

import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from bench import workloads
from bench.contenders import LAM, OWN, unfitted

pytestmark = pytest.mark.slow


@contextmanager
def peak_memory(timed):
    """Note how far resident memory rises, sampled every millisecond."""
    process, done = psutil.Process(), threading.Event()
    start = peak = process.memory_info().rss

    def watch():
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    timed.note(peak_mb=(peak - start) / 1e6)


@pytest.mark.parametrize("contender", OWN)
@pytest.mark.parametrize("rows", [10_000, 1_000_000])
def test_memory_of_predict(timed, ten_class, rows, contender):
    X, y, tests, _, gamma = ten_class
    model, batch = unfitted(contender, gamma).fit(X, y), np.resize(tests, (rows, tests.shape[1]))
    labels = timed(f"predict, {rows:,} rows", contender, lambda: model.predict(batch), rounds=3)
    # Freed blocks stay resident, so the allocations themselves are traced.
    tracemalloc.start()
    model.predict(batch)
    timed.note(peak_mb=(tracemalloc.get_traced_memory()[1] - labels.nbytes) / 1e6)
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("n", "contender"), [(100_000, "Nystroem"), (100_000, "native"), (1_000_000, "native")]
)
def test_atoms(timed, n, contender):
    X, y, tests, truth, gamma = workloads.shifted_copies(n)
    model = unfitted("native", gamma, n_atoms=4000)
    if contender == "Nystroem":
        model = make_pipeline(
            Nystroem(gamma=gamma, n_components=4000, random_state=0), RidgeClassifier(LAM)
        )
    with peak_memory(timed):
        timed(
            f"fit 4,000 atoms, n={n:,}",
            contender,
            lambda: model.fit(X, y),
            rounds=3 if (n, contender) == (100_000, "native") else 1,
        )
    timed.note(accuracy=model.score(tests, truth))


def test_exact_fit(timed):
    X, y, tests, truth, gamma = workloads.shifted_copies(20_000)
    model = unfitted("native", gamma)
    with peak_memory(timed):
        timed("exact fit, n=20,000", "native", lambda: model.fit(X, y), rounds=1)
        timed.note(accuracy=np.mean(model.classify(tests)[0] == truth))
