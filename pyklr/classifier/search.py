"""Chooses γ and λ by closed-form leave-one-out."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pyklr import backends, reference
from pyklr.backends.portable import Backend
from pyklr.classifier.leave_out import NEGLIGIBLE, LeftOut, duplicate_families, informative_rows
from pyklr.classifier.matrices.inverse import invert_in_place
from pyklr.classifier.probabilities import best_temperature
from pyklr.classifier.settings import Grid
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.rules import RESIDUALS, RULES, Rule
from pyklr.runtime.memory import require_memory
from pyklr.runtime.threads import split, thread_map

_GAMMA_FACTORS = (0.25, 0.5, 1, 2, 4, 8, 16)
_LAMS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1)
_STRIP = 128


class Search(NamedTuple):
    dictionary: Dictionary  # with the chosen pair
    gammas: np.ndarray
    lams: np.ndarray
    accuracies: np.ndarray  # a row for each γ; NaN where the system is singular
    best_accuracy: float


def search(
    dictionary: Dictionary,
    grid: Grid,
    rule: str,
    families: np.ndarray | None,
    backend: str,
    n_jobs: int | None,
) -> Search:
    """The most accurate pair. Ties go to the one whose probabilities are best."""
    n = len(dictionary)
    require_memory(40 * n * n, f"tuning on {n:,} samples", "tune on a subset")
    gammas = _grid("gammas", grid.gammas, _default_gammas(dictionary))
    lams = _grid("lams", grid.lams, _LAMS)
    copies = (
        duplicate_families(dictionary.samples) if families is None else families[dictionary.order]
    )
    rows = informative_rows(dictionary.labels, copies, n)
    if not len(rows):
        raise PyklrError("tuning needs a class with more than 1 sample to leave one out")

    truth, best = dictionary.labels[rows], None
    accuracies = np.full((len(gammas), len(lams)), np.nan)
    for g, gamma in enumerate(gammas.tolist()):
        tried = replace(dictionary, kernel=replace(dictionary.kernel, gamma=gamma))
        trial = _Trial(tried, RULES[rule], rows, copies, backends.load(backend), n_jobs)
        for j, lam in enumerate(lams.tolist()):
            if (scores := trial.scores(lam)) is None:
                continue
            accuracies[g, j] = accuracy = np.mean(scores.argmax(axis=1) == truth)
            if best is None or accuracy >= best[0][0]:
                merit = (accuracy, -best_temperature(scores, truth)[1])
                if best is None or merit > best[0]:
                    best = merit, replace(tried, lam=lam)
        del trial  # before the next one takes as much memory again
    if best is None:
        raise PyklrError("the system Φ + λI is singular for every λ in lams: try larger ones")
    return Search(best[1], gammas, lams, accuracies, float(best[0][0]))


class _Trial:
    """Left-out scores at one γ. What does not depend on λ is computed once."""

    def __init__(
        self,
        dictionary: Dictionary,
        rule: Rule,
        rows: np.ndarray,
        families: np.ndarray,
        backend: Backend,
        n_jobs: int | None,
    ) -> None:
        self.dictionary, self.rule, self.backend, self.n_jobs = dictionary, rule, backend, n_jobs
        n, with_residuals = len(dictionary), rule.ranking in (RESIDUALS, None)
        self.gram = gram = np.empty((n, n))
        self.inverse = np.empty((n, n))

        def fill(part: slice) -> None:
            values = dictionary.gram(part)
            gram[part] = np.where(np.abs(values) < NEGLIGIBLE, 0, values)

        def leave_out(part: slice) -> tuple[LeftOut, np.ndarray]:
            left_out = LeftOut.of(dictionary, rows[part], families)
            return left_out, left_out.k @ gram if with_residuals else np.empty(0)

        thread_map(fill, split(n, _STRIP, n_jobs), n_jobs)
        self.strips = thread_map(leave_out, split(len(rows), _STRIP, n_jobs), n_jobs)
        classes = dictionary.groups if with_residuals else []
        self.energies = thread_map(lambda group: gram[group] @ gram[group].T, classes, n_jobs)

    def scores(self, lam: float) -> np.ndarray | None:
        """Each row's scores as `decision_function` defines them, or None if Φ + λI is singular."""
        np.copyto(self.inverse, self.gram)
        system = replace(self.dictionary, lam=lam)
        if not invert_in_place(self.inverse, system, self.backend, self.n_jobs):
            return None

        def of_strip(strip: tuple[LeftOut, np.ndarray]) -> np.ndarray:
            return self.rule.scores(_LeftOutBlock(self, *strip))

        return np.vstack(thread_map(of_strip, self.strips, self.n_jobs))


class _LeftOutBlock:
    """The quantities of `rules`, for samples that are left out. `k_gram` is kΦ."""

    def __init__(self, trial: _Trial, left_out: LeftOut, k_gram: np.ndarray) -> None:
        self.gram, self.groups, self.energies = trial.gram, trial.dictionary.groups, trial.energies
        self.left_out, self.k_gram = left_out, k_gram
        self.alpha, self.scale = left_out.coefficients(trial.inverse), left_out.scale
        self.norms = np.vecdot(left_out.k, left_out.k)

    def ridge_scores(self) -> np.ndarray:
        return reference.ridge_scores(self.alpha, self.groups)

    def gains(self) -> np.ndarray:
        k, zeros = self.left_out.k, np.zeros(len(self.alpha))
        return -reference.feature_residuals(k, zeros, self.gram, self.alpha, self.groups)

    def residuals(self) -> np.ndarray:
        """‖k‖² − 2(kΦ)ᵢ·αᵢ + αᵢᵀ(Φ²)ᵢᵢαᵢ, less what the reconstruction puts on the family."""
        own_gram = self.gram[self.left_out.rows]
        residuals = np.empty((len(self.alpha), len(self.groups)))
        for i, (group, energy) in enumerate(zip(self.groups, self.energies, strict=True)):
            alpha = self.alpha[:, group]
            on_family = np.vecdot(alpha, own_gram[:, group]) ** 2
            for at, members in self.left_out.groups:
                on_family[at] = np.square(alpha[at] @ self.gram[members, group].T).sum()
            cross, length = (
                np.vecdot(alpha, self.k_gram[:, group]),
                np.vecdot(alpha, alpha @ energy),
            )
            residuals[:, i] = self.norms - 2 * cross + length - on_family
        return residuals


def _default_gammas(dictionary: Dictionary) -> np.ndarray:
    if dictionary.kernel.name in ("linear", "precomputed"):
        return np.ones(1)
    return np.array(_GAMMA_FACTORS) / (dictionary.samples.var(axis=0).sum() or 1)


def _grid(name: str, given: Any, default: Any) -> np.ndarray:
    values = np.asarray(default if given is None else given, np.float64)
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values > 0)).all():
        raise PyklrError(f"{name} must be a list of positive numbers, not {given!r}")
    return values
