"""Where float32 is safe. That depends on λ, γ and the data, so each model measures it.

An answer may use float32 if its error on probe samples is well inside its limit. Errors grow far
from the training set, and a near-tie can be spoilt by any error, so such rows are answered again
in float64.
"""

from dataclasses import dataclass, field

import numpy as np

from pyklr.backends.products import F32, F64, Scaled
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.classifier.solvers.block import FastBlock, corrected
from pyklr.classifier.solvers.doubts import LIMITS
from pyklr.classifier.solvers.interface import LABELS, NOVELTY
from pyklr.rules import GAINS, RESIDUALS, RIDGE

_SMALLEST_MODEL = 384
_PROBES, _HARD_PROBES = 40, 8
# The largest error among thousands of samples is about four times their root mean square.
_WORST_OVER_RMS, _WORST_OVER_HARD = 6, 2
# No error is less than k's own rounding, times the most that A magnifies any one entry.
_GAIN_FLOOR = 2e-7
_EXPONENT_ROUNDING = 2.4e-7
_UNMEASURED = 1.25


@dataclass(frozen=True)
class Precision:
    """The worst float32 error of each answer that may use it, near the training set."""

    errors: dict[str, float] = field(default_factory=dict)

    def allows(self, needs: frozenset[str]) -> bool:
        return needs <= self.errors.keys()

    def errors_at(
        self, vectors: Vectors, squared_radii: np.ndarray, needs: frozenset[str]
    ) -> dict[str, np.ndarray]:
        """The errors to expect for samples this far from the dictionary's centre."""
        radii = np.sqrt(squared_radii, dtype=np.float64)
        growth = np.maximum(radii / vectors.usual_radius, 1)
        errors = {need: self.errors[need] * growth for need in needs}
        if RESIDUALS not in needs:  # Residuals start from float64 kernel vectors.
            rounding = _exponent_rounding(vectors, radii)
            errors = {need: error + rounding for need, error in errors.items()}
        return errors

    def grown(self, old: Maps, vectors: Vectors, gains: np.ndarray) -> "Precision":
        """The errors to expect with a few more samples, where `gains` is the new A's diagonal.

        They grow with the worst risk, and by a margin for not having been measured.
        """
        if not self.errors:
            return self
        before, after = _risks(old.inverse.diagonal(), old.vectors), _risks(gains, vectors)
        growth = _UNMEASURED * max(
            1, *(a.max() / b.max() for a, b in zip(after, before, strict=True))
        )
        return _within_limits(
            {need: error * growth for need, error in self.errors.items()}, vectors
        )


class Trial:
    """Compares float32 with float64 on probe samples, class by class."""

    @staticmethod
    def applies(maps: Maps) -> bool:
        dictionary, vectors = maps.dictionary, maps.vectors
        if len(dictionary) < _SMALLEST_MODEL or dictionary.kernel.name != "rbf":
            return False
        rounding = _exponent_rounding(vectors, vectors.usual_radius)
        return bool(rounding < LIMITS[LABELS] and 1e-12 < vectors.usual_radius < 1e12)

    def __init__(self, maps: Maps) -> None:
        self._maps, probes = maps, _probes(maps)
        self._double, self._single = (maps.vectors.packed(t).scaled(probes) for t in (F64, F32))
        # Float32 vectors, and then rounded float64 ones. One block packs each matrix once.
        both = np.vstack([self._single.k, self._double.k.astype(F32)])
        self._both = Scaled.of(both, np.ones(len(both)))
        self._answers = np.empty((6, len(maps.dictionary.counts), len(probes)))

    def study(self, maps: Maps, i: int, n_jobs: int | None) -> None:
        # A small model keeps what is packed here, for it will need it.
        maps = maps if maps.dictionary.is_small else maps.without_memory()
        count, directions = len(self._double.k), maps.leading(i)
        double = FastBlock(maps.unpacked(), self._double, np.ones(count))
        both = FastBlock(maps, self._both, np.ones(2 * count))
        exact, rough = double.alpha(i), both.alpha(i)
        rough[count:] = corrected(rough[count:], directions, exact @ directions.T)
        residuals = both.residual(i, None, rough)
        self._answers[:, i] = (
            residuals[count:],
            double.k @ maps.ridge_weights(i),
            double.residual(i, None, exact),
            double.gain(i, None, exact),
            residuals[:count],
            both.gain(i, np.arange(count), rough[:count]),
        )

    def result(self) -> Precision:
        maps, double, single = self._maps, self._double, self._single
        refined, ridge, exact, gains, rough, rough_gains = self._answers
        unit = np.sqrt(np.maximum(exact, double.norms) * double.norms)
        differences = {
            RESIDUALS: (refined - exact) / unit,
            LABELS: (rough - exact) / unit,
            GAINS: (rough_gains - gains) / double.norms,
            NOVELTY: rough_gains * single.scale**2 - gains * double.scale**2,
            RIDGE: (maps.ridge_map(F32).product(single.k).T - ridge) / np.sqrt(double.norms),
        }
        errors, least = {}, _GAIN_FLOOR * maps.inverse.diagonal().max()
        for need, difference in differences.items():
            each = np.abs(difference).max(axis=0)
            usual = _WORST_OVER_RMS * np.sqrt(np.square(each[:_PROBES]).mean())
            errors[need] = float(max(usual, _WORST_OVER_HARD * each.max(), least))
        return _within_limits(errors, maps.vectors)


def _within_limits(errors: dict[str, float], vectors: Vectors) -> Precision:
    rounding = _exponent_rounding(vectors, vectors.usual_radius)
    added = {need: error + (need != RESIDUALS) * rounding for need, error in errors.items()}
    return Precision({need: errors[need] for need in errors if added[need] <= 0.9 * LIMITS[need]})


def _risks(gains: np.ndarray, vectors: Vectors) -> list[np.ndarray]:
    """Measures of how much rounding is magnified beside each training sample."""
    radii = vectors.squared_radii
    return [gains, radii, gains * (1 + vectors.kernel.gamma * radii)]


def _probes(maps: Maps) -> np.ndarray:
    """Points between training samples, then points beside those where errors should be worst.

    A duplicate, or one tight cluster far out, makes a system ill-conditioned in that spot alone.
    """
    dictionary, random = maps.dictionary, np.random.default_rng(0)
    samples, gamma = dictionary.samples, dictionary.kernel.gamma
    usual = 0.75 * samples[dictionary.spread(_PROBES)] + 0.25 * random.choice(samples, _PROBES)
    risks = _risks(maps.inverse.diagonal(), maps.vectors)
    hard = samples[np.concatenate([np.argsort(risk)[-_HARD_PROBES:] for risk in risks])]
    steps = random.normal(size=hard.shape) * np.sqrt(0.05 / gamma / samples.shape[1])
    return np.vstack([usual, hard + steps])


def _exponent_rounding(vectors: Vectors, radii: np.ndarray | float) -> np.ndarray | float:
    """What float32 loses from γ(2x·y − ‖x‖² − ‖y‖²), and so the relative error of k."""
    return _EXPONENT_ROUNDING * vectors.kernel.gamma * (vectors.largest_radius + radii) ** 2
