"""A model as plain settings and arrays, for pickles and model files.

The dictionary is the source of truth. Arrays named "cache.*" and the "cache" settings are derived
from it, and are rebuilt when they are missing or come from another `CACHE_VERSION`.
"""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from pyklr.classifier.dictionary import Dictionary
from pyklr.classifier.fast import FastSolver
from pyklr.classifier.inverse import from_lower_triangle, lower_triangle
from pyklr.classifier.kernels import NAMES, Kernel
from pyklr.classifier.model import Model
from pyklr.classifier.precision import Precision
from pyklr.classifier.screen import Screen
from pyklr.errors import PyklrError

CACHE_VERSION = 1


def state(model: Model) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    dictionary, solver = model.dictionary, model.solver
    settings = {"kernel": asdict(dictionary.kernel), "lam": dictionary.lam, "rule": model.rule}
    arrays = {"samples": dictionary.samples, "order": dictionary.order, "counts": dictionary.counts}
    if dictionary.weights is not None:
        arrays["weights"] = dictionary.weights
    if isinstance(solver, FastSolver):
        settings["cache"] = {
            "version": CACHE_VERSION,
            "prepared": model.prepared,
            "backend": model.backend,
            "errors": solver.precision.errors,
        }
        # Only Cholesky gives an inverse that is symmetric to the last bit.
        definite = dictionary.kernel.definite
        arrays["cache.inverse"] = lower_triangle(solver.inverse) if definite else solver.inverse
        if solver.screen is not None:
            arrays |= {f"cache.{name}": array for name, array in vars(solver.screen).items()}
    return settings, arrays


def restore(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], backend: str, n_jobs: int | None
) -> Model:
    dictionary = Dictionary(
        Kernel(**settings["kernel"]),
        settings["lam"],
        arrays["samples"],
        arrays["order"],
        arrays["counts"],
        arrays.get("weights"),
    )
    cache = settings.get("cache", {})
    inverse = arrays["cache.inverse"] if cache.get("version") == CACHE_VERSION else None
    n, counts = len(dictionary), dictionary.counts
    whole = (
        dictionary.kernel.name in NAMES
        and settings["rule"] in ("gram", "feature", "ridge")
        and np.isfinite([dictionary.lam, dictionary.kernel.gamma, dictionary.kernel.coef0]).all()
        and (counts.sum(), counts.min() > 0) == (n, True)
        and np.array_equal(np.sort(dictionary.order), np.arange(n))
        and (dictionary.weights is None or dictionary.weights.shape == (n, len(counts)))
        and (inverse is None or inverse.shape in [(n, n), (n * (n + 1) // 2,)])
    )
    if not whole:
        raise PyklrError("the classifier's parts do not belong together")
    if inverse is not None and inverse.ndim == 1:
        inverse = from_lower_triangle(inverse, n, n_jobs)
    model = Model(dictionary, settings["rule"], backend, n_jobs, lambda _: inverse)
    # Back ends round differently, so another one measures its precision for itself.
    usable = inverse is not None and cache["prepared"] and cache["backend"] == model.backend
    if usable and isinstance(model.solver, FastSolver):
        errors = {need: float(error) for need, error in cache["errors"].items()}
        model.solver.precision, model.prepared = Precision(errors), True
        if "cache.levels" in arrays:
            model.solver.screen = Screen(*(arrays[f"cache.{f.name}"] for f in fields(Screen)))
    return model
