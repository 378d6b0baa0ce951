"""Fits a model, and adds samples to one. The estimators and the recognizer both come here."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from pyklr import backends
from pyklr.classifier.atoms import learn_atoms
from pyklr.classifier.auto_rule import working_rule
from pyklr.classifier.model import Model
from pyklr.classifier.projection import Projection
from pyklr.classifier.search import Search, search
from pyklr.classifier.settings import Settings
from pyklr.classifier.solvers.choice import solver_for
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.runtime.memory import require_memory


class Fit(NamedTuple):
    model: Model
    classes: np.ndarray  # the label that each of the model's class numbers stands for
    search: Search | None = None  # how γ and λ were chosen, if the settings have a grid
    held_out_votes: np.ndarray | None = None  # by ridge weights that have not seen those samples


def fit_model(
    settings: Settings,
    X: np.ndarray,
    y: np.ndarray,
    families: np.ndarray | None = None,
    held_out: np.ndarray | None = None,
) -> Fit:
    """Build the Gram matrix, factorize it, and prepare to score.

    Parameters
    ----------
    X, y : (samples, features) finite real numbers, and (samples,) labels
    families : a number for each sample, shared by copies, which tuning leaves out together
    held_out : a mask of the samples from which no atom is learnt
    """
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    kernel = Kernel.resolve(settings.kernel, settings.gamma, settings.degree, settings.coef0, X)
    if kernel.name == "precomputed":
        _check_gram(X, settings.n_atoms)
    if settings.n_components is None:
        return _fit(settings, kernel, X, labels, classes, families, held_out)
    if kernel.name == "precomputed":
        raise PyklrError(
            "components are made of features, so n_components needs a kernel to compute"
        )
    projection = Projection.principal(X, settings.n_components, settings.n_jobs)
    X = projection.apply(X, backends.load(settings.backend), settings.n_jobs)
    fit = _fit(settings, kernel, X, labels, classes, families, held_out)
    return fit._replace(model=Model(fit.model.solver, fit.model.rule, settings.backend, projection))


def _fit(
    settings: Settings,
    kernel: Kernel,
    X: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    families: np.ndarray | None,
    held_out: np.ndarray | None,
) -> Fit:
    backend, n_jobs, is_auto = settings.backend, settings.n_jobs, settings.rule == "auto"
    if settings.n_atoms is not None:
        random = check_random_state(settings.random_state)
        problem = kernel, float(settings.lam), X, labels, settings.n_atoms
        dictionary, votes = learn_atoms(*problem, held_out, random, backend, n_jobs)
        model = Model.of(dictionary, "ridge" if is_auto else settings.rule, backend, n_jobs)
        return Fit(model.prepare(n_jobs), classes, held_out_votes=votes)

    require_room(*X.shape)
    dictionary = Dictionary.sort(kernel, float(settings.lam), X, labels)

    def fit(rule: str) -> Fit:
        if settings.grid is None:
            return Fit(Model.of(dictionary, rule, backend, n_jobs), classes)
        found = search(dictionary, settings.grid, rule, families, backend, n_jobs)
        return Fit(Model.of(found.dictionary, rule, backend, n_jobs), classes, found)

    result = fit("gram" if is_auto else settings.rule)
    if is_auto and (rule := working_rule(result.model)) != result.model.rule:
        # Tuning chose its settings for the other rule.
        result = (
            fit(rule) if settings.grid else Fit(Model(result.model.solver, rule, backend), classes)
        )
    result.model.prepare(n_jobs)
    return result


def extend_model(
    model: Model, classes: np.ndarray, X: np.ndarray, y: np.ndarray, rule: str, n_jobs: int | None
) -> Fit:
    """A model with more samples, of known classes or new ones. With "auto" the rule may change."""
    old, backend = model.dictionary, model.requested_backend
    if old.has_atoms:
        raise PyklrError("a model with atoms keeps no samples, so it cannot grow: fit it again")
    check_classification_targets(y)
    X = model.projected(X, n_jobs)
    require_room(len(old) + len(X), X.shape[1])
    known = unique_labels(classes, y).astype(np.result_type(classes, y))
    labels = np.concatenate(
        [np.searchsorted(known, classes)[old.labels], np.searchsorted(known, y)]
    )
    together = Dictionary.sort(old.kernel, old.lam, np.vstack([old.samples, X]), labels)
    order = np.concatenate([old.order, len(old) + np.arange(len(X))])[together.order]
    dictionary = replace(together, order=order)
    solver = model.solver.extended(dictionary, together.order >= len(old), n_jobs)
    grown = Model(solver or solver_for(dictionary, backend, n_jobs), model.rule, backend)
    rule = working_rule(grown) if rule == "auto" else model.rule
    return Fit(Model(grown.solver, rule, backend, model.projection), known)


def require_room(n: int, width: int) -> None:
    """Refuse an exact fit on n samples that memory cannot hold."""
    require_memory(
        16 * n * n + 32 * n * width,
        f"an exact fit on {n:,} samples",
        "set n_atoms (--atoms on the command line) to learn a smaller dictionary",
    )


def _check_gram(X: np.ndarray, n_atoms: int | None) -> None:
    if n_atoms is not None:
        raise PyklrError("atoms are learnt from features, so n_atoms needs a kernel to compute")
    if X.shape[0] != X.shape[1] or not np.allclose(X, X.T, atol=1e-5 * np.abs(X).max()):
        raise PyklrError("a precomputed kernel is fitted on a square, symmetric Gram matrix")
