"""`predict` on synthetic features, from tiny models to large ones."""

from functools import lru_cache
from itertools import product

import numpy as np
import pytest

from bench import workloads
from bench.contenders import PEERS, multiply_adds, unfitted

MODELS = [*product((100, 1000, 10_000), (16, 2000), (2, 100)), (1000, 100, 10), (10_000, 100, 10)]
BATCHES = (1, 30, 1000, 100_000)


def cases():
    for n, n_features, n_classes in sorted(MODELS):
        for contender, batch in product(["reference", "native", *PEERS], BATCHES):
            # Left out, as each would take minutes: the largest batch on the largest models, and
            # the peers on all but one of those models.
            if batch > 1000 and (n > 1000 or contender in PEERS):
                continue
            if contender not in PEERS or n <= 1000 or n_classes == 10:
                marks = [pytest.mark.slow] * (n > 1000 or batch > 1000)
                yield pytest.param(n, n_features, n_classes, contender, batch, marks=marks)


@lru_cache(maxsize=1)
def problem(n, n_features, n_classes):
    return workloads.clusters(n, n_features, n_classes, BATCHES[-1] if n <= 1000 else 1000)


@lru_cache(maxsize=1)
def fitted(contender, *shape):
    X, y, _, _, gamma = problem(*shape)
    return unfitted(contender, gamma).fit(X, y)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(("n", "n_features", "n_classes", "contender", "batch"), list(cases()))
def test_grid(timed, n, n_features, n_classes, contender, batch):
    _, _, tests, truth, _ = problem(n, n_features, n_classes)
    model, tests = fitted(contender, n, n_features, n_classes), tests[:batch]
    case = f"n={n} features={n_features} classes={n_classes} batch={batch}"
    labels = timed(case, contender, lambda: model.predict(tests), seconds=0.3)
    if batch >= 1000:
        timed.note(accuracy=np.mean(labels == truth[:batch]))
    if batch == 1000 and contender == "native" and model.model_.solver.plan.screen:
        timed.note(multiply_adds=multiply_adds(model, "predict", tests))
