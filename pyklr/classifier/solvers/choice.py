"""Which solver a model gets."""

from typing import Any

import numpy as np

from pyklr import backends
from pyklr.classifier.solvers.fast import FastSolver
from pyklr.classifier.solvers.interface import Solver
from pyklr.classifier.solvers.plain import PlainSolver
from pyklr.dictionary import Dictionary


def solver_for(
    dictionary: Dictionary,
    backend: str,
    n_jobs: int | None,
    cache: tuple[dict[str, Any], dict[str, np.ndarray]] = ({}, {}),
) -> Solver:
    """The fast one, from its `cache` if it can be, unless it is unwanted or would be inexact."""
    if backend == "numpy":
        return PlainSolver(dictionary, n_jobs)
    kernels = backends.load(backend)
    return (
        FastSolver.from_cache(dictionary, *cache, kernels, n_jobs)
        or FastSolver.fit(dictionary, kernels, n_jobs)
        or PlainSolver(dictionary, n_jobs)
    )
