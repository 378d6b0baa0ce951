"""Chooses γ and λ by closed-form leave-one-out."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from pyklr import reference
from pyklr.classifier.calibration import best_temperature
from pyklr.classifier.dictionary import Dictionary
from pyklr.classifier.estimator import KLRClassifier
from pyklr.classifier.inverse import invert_in_place
from pyklr.classifier.kernels import Kernel
from pyklr.classifier.leave_out import NEGLIGIBLE, LeftOut, duplicate_families, informative_rows
from pyklr.classifier.model import LEAST_SCALE, gram_scores
from pyklr.errors import PyklrError
from pyklr.runtime.memory import require_memory
from pyklr.runtime.threads import resolve_jobs, split, thread_map

_GAMMA_FACTORS = (0.25, 0.5, 1, 2, 4, 8, 16)
_LAMS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
_STRIP = 128


class KLRClassifierCV(KLRClassifier):
    """A `KLRClassifier` with the γ and λ that classify most left-out training samples correctly.

    Equal samples are left out together. Ties go to the pair whose probabilities are best.

    Parameters
    ----------
    gammas : the values of γ to try; None takes 1/4 to 16 over the samples' total variance
    lams : the values of λ to try; None takes 0.001 to 1

    Attributes
    ----------
    gamma_, lam_ : the chosen pair
    gammas_, lams_, loo_accuracy_ : the grid and its accuracies, NaN where the system is singular
    best_score_ : the chosen pair's accuracy
    """

    n_atoms = None
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KLRClassifier._parameter_constraints,
        "gammas": ["array-like", None],
        "lams": ["array-like", None],
    }

    def __init__(
        self,
        gammas: Sequence[float] | None = None,
        lams: Sequence[float] | None = None,
        kernel: str = "rbf",
        rule: str = "auto",
        backend: str = "auto",
        n_jobs: int | None = -1,
        degree: int = 3,
        coef0: float = 1.0,
    ) -> None:
        self.gammas = gammas
        self.lams = lams
        self.kernel = kernel
        self.rule = rule
        self.backend = backend
        self.n_jobs = n_jobs
        self.degree = degree
        self.coef0 = coef0

    def _settings(
        self, X: np.ndarray, labels: np.ndarray, rule: str, families: np.ndarray | None
    ) -> tuple[Kernel, float]:
        # A few threads do better with an inverse each than with a share of one.
        threads = resolve_jobs(self.n_jobs)
        apart = 1 < threads <= 4
        needed = 8 * len(X) ** 2 * (4 + (threads if apart else 1))
        require_memory(needed, f"tuning on {len(X):,} samples", "tune on a subset")
        kernel = Kernel.resolve(self.kernel, 1.0, self.degree, self.coef0, X)
        dictionary = Dictionary.sort(kernel, 0.0, X, labels)
        self.gammas_ = _grid("gammas", self.gammas, _default_gammas(dictionary))
        self.lams_ = _grid("lams", self.lams, _LAMS)
        if families is None:
            families = duplicate_families(dictionary.samples)
        else:
            families = families[dictionary.order]
        rows = informative_rows(dictionary.labels, families, len(X))
        if not len(rows):
            raise PyklrError("tuning needs a class with more than 1 sample to leave one out")

        truth, best = dictionary.labels[rows], None
        self.loo_accuracy_ = np.full((len(self.gammas_), len(self.lams_)), np.nan)
        for g, gamma in enumerate(self.gammas_.tolist()):
            kernel = replace(kernel, gamma=gamma)
            trial = _Trial(replace(dictionary, kernel=kernel), rule, rows, families, self.n_jobs)
            lams = self.lams_.tolist()
            results = thread_map(trial.scores, lams, threads) if apart else map(trial.scores, lams)
            for j, (lam, scores) in enumerate(zip(lams, results, strict=True)):
                if scores is None:
                    continue
                self.loo_accuracy_[g, j] = accuracy = np.mean(scores.argmax(axis=1) == truth)
                if best is None or accuracy >= best[0][0]:
                    merit = (accuracy, -best_temperature(scores, truth)[1])
                    if best is None or merit > best[0]:
                        best = merit, kernel, lam
            del trial  # before the next one takes as much memory again
        if best is None:
            raise PyklrError("the system Φ + λI is singular for every λ in lams: try larger ones")
        self.best_score_ = float(best[0][0])
        return best[1], best[2]


class _Trial:
    """Left-out scores at one γ. What does not depend on λ is computed once."""

    def __init__(
        self,
        dictionary: Dictionary,
        rule: str,
        rows: np.ndarray,
        families: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        self.dictionary, self.rule, self.n_jobs = dictionary, rule, n_jobs
        n, by_gram = len(dictionary), rule == "gram"
        self.workspace = threading.local()
        self.gram = gram = np.empty((n, n))

        def fill(part: slice) -> None:
            values = dictionary.gram(part)
            gram[part] = np.where(np.abs(values) < NEGLIGIBLE, 0, values)

        def leave_out(part: slice) -> tuple[LeftOut, np.ndarray]:
            left_out = LeftOut.of(dictionary, rows[part], families)
            return left_out, left_out.k @ gram if by_gram else np.empty(0)

        thread_map(fill, split(n, _STRIP, n_jobs), n_jobs)
        self.strips = thread_map(leave_out, split(len(rows), _STRIP, n_jobs), n_jobs)
        classes = dictionary.groups if by_gram else []
        self.energies = thread_map(lambda group: gram[group] @ gram[group].T, classes, n_jobs)

    def scores(self, lam: float) -> np.ndarray | None:
        """Each row's scores as `decision_function` defines them, or None if Φ + λI is singular."""
        if not hasattr(self.workspace, "inverse"):
            self.workspace.inverse = np.empty_like(self.gram)
        np.copyto(inverse := self.workspace.inverse, self.gram)
        if not invert_in_place(inverse, lam, self.dictionary.kernel.definite, self.n_jobs):
            return None
        return np.vstack(thread_map(partial(self._scores, inverse), self.strips, self.n_jobs))

    def _scores(self, inverse: np.ndarray, strip: tuple[LeftOut, np.ndarray]) -> np.ndarray:
        (left_out, k_gram), groups = strip, self.dictionary.groups
        k, alpha = left_out.k, left_out.coefficients(inverse)
        scale = np.maximum(left_out.scale, LEAST_SCALE)[:, None]
        if self.rule == "ridge":
            return reference.ridge_scores(alpha, groups) * scale
        if self.rule == "feature":
            gains = -reference.feature_residuals(k, np.zeros(len(k)), self.gram, alpha, groups)
            return gains * scale**2

        # eᵢ = ‖k‖² − 2(kΦ)ᵢ·αᵢ + αᵢᵀ(Φ²)ᵢᵢαᵢ, less what the reconstruction puts on the family.
        norms, own_gram, shared = np.vecdot(k, k), self.gram[left_out.rows], left_out.groups
        residuals = np.empty((len(k), len(groups)))
        for i, (group, energy) in enumerate(zip(groups, self.energies, strict=True)):
            on_family = np.vecdot(alpha[:, group], own_gram[:, group]) ** 2
            for at, members in shared:
                on_family[at] = np.square(alpha[at, group] @ self.gram[members, group].T).sum()
            cross = np.vecdot(alpha[:, group], k_gram[:, group])
            length = np.vecdot(alpha[:, group], alpha[:, group] @ energy)
            residuals[:, i] = norms - 2 * cross + length - on_family
        return gram_scores(residuals, norms)


def _default_gammas(dictionary: Dictionary) -> np.ndarray:
    if dictionary.kernel.name in ("linear", "precomputed"):
        return np.ones(1)
    return np.array(_GAMMA_FACTORS) / (dictionary.samples.var(axis=0).sum() or 1)


def _grid(name: str, given: Any, default: Any) -> np.ndarray:
    values = np.asarray(default if given is None else given, np.float64)
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values > 0)).all():
        raise PyklrError(f"{name} must be a list of positive numbers, not {given!r}")
    return values
