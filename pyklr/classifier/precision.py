"""Where float32 is safe. That depends on λ, γ and the data, so each model measures it.

An answer may use float32 if its error on probe samples is well inside its limit. Errors grow far
from the training set, and a near-tie can be spoilt by any error, so such rows are answered again
in float64.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from pyklr.classifier.screen import SLACK
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import thread_map

if TYPE_CHECKING:
    from pyklr.classifier.fast import FastSolver
    from pyklr.classifier.vectors import Vectors

# What a call may need, and the unit of its error. Coefficients are always float64.
RESIDUALS = "residuals"  # √(eᵢ‖k‖²), or ‖k‖² if that is more
LABELS = "labels"  # the same, for residuals that only serve the gram rule or NMR
GAINS = "gains"  # ‖k‖²
NOVELTY = "novelty"  # 1
RIDGE = "ridge"  # ‖k‖
COEFFICIENTS = "coefficients"
LIMITS = {RESIDUALS: 1e-4, LABELS: SLACK / 2, GAINS: 1e-4, NOVELTY: 5e-4, RIDGE: 1e-4}

_SMALLEST_MODEL = 384
_PROBES, _HARD_PROBES = 40, 8
# The largest error among thousands of samples is about four times their root mean square.
_WORST_OVER_RMS, _WORST_OVER_HARD = 6, 2
# No error is less than k's own rounding, times the most that A magnifies any one entry.
_GAIN_FLOOR = 2e-7
_EXPONENT_ROUNDING = 2.4e-7


@dataclass(frozen=True)
class Precision:
    """The worst float32 error of each answer that may use it, near the training set."""

    errors: dict[str, float] = field(default_factory=dict)

    def allows(self, needs: frozenset[str]) -> bool:
        return needs <= self.errors.keys()

    def errors_at(
        self, vectors: "Vectors", squared_radii: np.ndarray, needs: frozenset[str]
    ) -> dict[str, np.ndarray]:
        """The errors to expect for samples this far from the dictionary's centre."""
        radii = np.sqrt(squared_radii, dtype=np.float64)
        growth = np.maximum(radii / vectors.usual_radius, 1)
        errors = {need: self.errors[need] * growth for need in needs}
        if RESIDUALS not in needs:  # Residuals start from float64 kernel vectors.
            rounding = _exponent_rounding(vectors, radii)
            errors = {need: error + rounding for need, error in errors.items()}
        return errors


def measure_precision(solver: "FastSolver", n_jobs: int | None) -> Precision:
    """Compare float32 with float64 on probe samples."""
    dictionary, vectors = solver.dictionary, solver.vectors
    if len(dictionary) < _SMALLEST_MODEL or dictionary.kernel.name != "rbf":
        return Precision()
    rounding = _exponent_rounding(vectors, vectors.usual_radius)
    if not (rounding < LIMITS[LABELS] and 1e-12 < vectors.usual_radius < 1e12):
        return Precision()
    probes = _probes(solver)
    double = solver.without_memory().double_block(probes)
    if not dictionary.is_small:
        solver = solver.without_memory()
    with blas_threads(1):
        single, mixed = solver.single_block(probes), solver.mixed_block(probes)

    def answers(i: int) -> list[np.ndarray]:
        found = [mixed.residual(i)]
        for block in (double, single):
            alpha = block.alpha(i)
            found += [block.residual(i, None, alpha), block.gain(i, None, alpha)]
        return found

    by_class = thread_map(answers, range(len(dictionary.groups)), n_jobs)
    refined, exact, gains, rough, rough_gains = np.transpose(by_class, (1, 0, 2))
    unit = np.sqrt(np.maximum(exact, double.norms) * double.norms)
    ridge_errors = (single.ridge_scores() - double.ridge_scores()).T
    differences = {
        RESIDUALS: (refined - exact) / unit,
        LABELS: (rough - exact) / unit,
        GAINS: (rough_gains - gains) / double.norms,
        NOVELTY: rough_gains * single.scale**2 - gains * double.scale**2,
        RIDGE: ridge_errors / np.sqrt(double.norms),
    }
    errors, largest_gain = {}, solver.inverse.diagonal().max()
    for need, difference in differences.items():
        each = np.abs(difference).max(axis=0)
        usual = _WORST_OVER_RMS * np.sqrt(np.square(each[:_PROBES]).mean())
        error = float(max(usual, _WORST_OVER_HARD * each.max(), _GAIN_FLOOR * largest_gain))
        if error + (need != RESIDUALS) * rounding <= 0.9 * LIMITS[need]:
            errors[need] = error
    return Precision(errors)


def _probes(solver: "FastSolver") -> np.ndarray:
    """Points between training samples, then points beside those where errors should be worst.

    A duplicate, or one tight cluster far out, makes a system ill-conditioned in that spot alone.
    """
    dictionary, random = solver.dictionary, np.random.default_rng(0)
    samples, gamma = dictionary.samples, dictionary.kernel.gamma
    usual = 0.75 * samples[dictionary.spread(_PROBES)] + 0.25 * random.choice(samples, _PROBES)
    gains, radii = solver.inverse.diagonal(), solver.vectors.squared_radii
    risks = (gains, radii, gains * (1 + gamma * radii))
    hard = samples[np.concatenate([np.argsort(risk)[-_HARD_PROBES:] for risk in risks])]
    steps = random.normal(size=hard.shape) * np.sqrt(0.05 / gamma / samples.shape[1])
    return np.vstack([usual, hard + steps])


def _exponent_rounding(vectors: "Vectors", radii: np.ndarray | float) -> np.ndarray | float:
    """What float32 loses from γ(2x·y − ‖x‖² − ‖y‖²), and so the relative error of k."""
    return _EXPONENT_ROUNDING * vectors.kernel.gamma * (vectors.largest_radius + radii) ** 2
