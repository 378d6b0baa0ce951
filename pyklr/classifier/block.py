"""The fast solver's answers for one block of samples. `PlainBlock` defines what each means."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pyklr import reference
from pyklr.classifier.precision import GAINS, LABELS, LIMITS, RESIDUALS, RIDGE
from pyklr.classifier.screen import best_rival, by_class, with_slack
from pyklr.runtime.threads import stop_if_cancelled

if TYPE_CHECKING:
    from pyklr.classifier.fast import FastSolver

_NMR_ERROR = 5e-4
_LIKELY_RIVAL = 0.15  # of ‖k‖²


class FastBlock:
    """`k` holds scaled kernel vectors, `norms` their squared lengths.

    A block marks as `doubtful` each row whose answer could be spoilt by float32's rounding
    `errors`, or by float64's `drift`, which is relative to the residual.
    """

    squared_radii: np.ndarray

    def __init__(
        self, solver: "FastSolver", k: np.ndarray, norms: np.ndarray, scale: np.ndarray
    ) -> None:
        self.solver, self.k, self.norms, self.scale = solver, k, norms, scale
        self.dtype, self.groups = k.dtype, solver.dictionary.groups
        self._classes = range(len(self.groups))
        self.leading: np.ndarray | None = None
        self.errors: dict[str, np.ndarray] = {}
        self.drift = 0.0
        self.doubtful = np.zeros(len(k), bool)

    def expect(self, errors: dict[str, np.ndarray]) -> None:
        self.errors = errors
        for need, error in errors.items():
            self.doubtful |= ~(error <= LIMITS[need])

    def coefficients(self) -> np.ndarray:
        return np.hstack([self.alpha(i) for i in self._classes])

    def residuals(self) -> np.ndarray:
        residuals = np.array([self.residual(i) for i in self._classes]).T
        self._doubt_drift(residuals.max(axis=1), slice(None))
        if RESIDUALS in self.errors:
            reach = np.sqrt(residuals.max(axis=1) / self.norms)
            self.doubtful |= self.errors[RESIDUALS] * reach > LIMITS[RESIDUALS]
        return residuals

    def nearest_class(self, diagonal: np.ndarray) -> np.ndarray:
        """The least residual's class. `diagonal` holds κ(y,y)."""
        if (screen := self.solver.screen) is not None:
            labels, rows, lower = screen.sift(self, diagonal)
            if not len(rows):
                return labels
            known = self._settle(lower, rows, lambda i, at: self.residual(i, rows[at]))
        else:
            labels, rows = np.empty(len(self.k), np.intp), np.arange(len(self.k))
            known = self._contenders_and_total()[0]
        labels[rows] = nearest = known.argmin(axis=1)
        self._doubt_drift(least := known.min(axis=1), rows)
        if LABELS in self.errors:
            margin = self.errors[LABELS][rows] * (least + self.norms[rows])
            self.doubtful[rows] |= best_rival(known, nearest) - least < margin
        return labels

    def nmr(self) -> np.ndarray:
        known, total = self._contenders_and_total()
        if LABELS in self.errors:
            self.doubtful |= self.errors[LABELS] * self.norms > _NMR_ERROR * total
        return reference.least_share(known.min(axis=1), total, len(self.groups))

    def gains(self) -> np.ndarray:
        gains = np.stack([self.gain(i) for i in self._classes], axis=1)
        self._doubt_drift(np.abs(gains).max(axis=1), slice(None))
        return self._doubt_scores(gains, GAINS, self.norms)

    def gain_of(self, labels: np.ndarray) -> np.ndarray:
        gains = np.empty(len(labels))
        for i, rows in by_class(labels):
            gains[rows] = self.gain(i, rows)
        self._doubt_drift(np.abs(gains), slice(None))
        return gains

    def ridge_scores(self) -> np.ndarray:
        solver = self.solver
        weights = solver.class_sum_map if solver.dictionary.weights is None else solver.atom_weights
        scores = weights(self.dtype).product(self.k)
        return self._doubt_scores(scores, RIDGE, np.sqrt(self.norms))

    def _doubt_drift(self, residuals: np.ndarray, rows: np.ndarray | slice) -> None:
        if self.drift:
            self.doubtful[rows] |= self.drift * residuals > LIMITS[RESIDUALS] / 4 * self.norms[rows]

    def _doubt_scores(self, scores: np.ndarray, need: str, unit: np.ndarray) -> np.ndarray:
        """Doubt near-ties, and scores so large that their error passes the limit."""
        if need in self.errors:
            margin = 2 * self.errors[need] * np.maximum(np.abs(scores).max(axis=1), unit)
            close = scores >= (scores.max(axis=1) - margin)[:, None]
            self.doubtful |= (close.sum(axis=1) > 1) | (margin > 2 * LIMITS[need] * unit)
        return scores

    def alpha(self, i: int, rows: np.ndarray | None = None) -> np.ndarray:
        stop_if_cancelled()
        return self.solver.coefficient_map(self.dtype, i).product(self.k, rows)

    def residual(
        self, i: int, rows: np.ndarray | None = None, alpha: np.ndarray | None = None
    ) -> np.ndarray:
        alpha = self.alpha(i, rows) if alpha is None else alpha
        if self.leading is not None:
            directions = self.solver.leading[i]
            excess = (alpha @ directions.T - self.leading[:, i]).astype(self.dtype)
            alpha -= excess @ directions.astype(self.dtype)
        return self.solver.reconstruction_map(self.dtype, i).distances(alpha, self.k, rows)

    def gain(
        self, i: int, rows: np.ndarray | None = None, alpha: np.ndarray | None = None
    ) -> np.ndarray:
        alpha = self.alpha(i, rows) if alpha is None else alpha
        own = self.k[slice(None) if rows is None else rows, self.groups[i]]
        return np.vecdot(alpha, 2 * own - self.solver.class_gram(self.dtype, i).product(alpha))

    def _lengths_pay(self) -> bool:
        """Whether reconstructions' lengths come much cheaper than the residuals themselves."""
        (rows, n), largest = self.k.shape, self.solver.dictionary.counts.max()
        return n >= 256 and rows * largest >= 100 and largest <= min(2048, 0.45 * n)

    def _contenders_and_total(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals that could be the least, and the sum of them all, in about 1.2n² steps.

        With qᵢ = ‖Φ[:,i] αᵢ‖², Σeᵢ = (C − 2)‖k‖² + 2λ k·α + Σqᵢ and eᵢ ≥ (‖k‖ − √qᵢ)².
        """
        solver = self.solver
        if not self._lengths_pay():
            residuals = self.residuals()
            return residuals, residuals.sum(axis=1)
        alphas = [self.alpha(i) for i in self._classes]
        energies = np.empty((len(self.k), len(alphas)))
        total = (len(alphas) - 2.0) * self.norms.astype(np.float64)
        for i, alpha in enumerate(alphas):
            energies[:, i] = np.vecdot(alpha, solver.class_energy(self.dtype, i).product(alpha))
            total += 2 * solver.dictionary.lam * np.vecdot(alpha, self.k[:, self.groups[i]])
        lower = np.square(np.sqrt(self.norms)[:, None] - np.sqrt(np.maximum(energies, 0)))
        known = self._settle(lower, slice(None), lambda i, at: self.residual(i, at, alphas[i][at]))
        return known, total + energies.sum(axis=1)

    def _settle(
        self,
        lower: np.ndarray,
        rows: np.ndarray | slice,
        residual: Callable[[int, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """The residuals of the classes that the bounds leave in, and infinity for the others."""
        known, norms = np.full(lower.shape, np.inf), self.norms[rows]
        # Reading a class's matrices costs more than a few more rows, so likely rivals come at once.
        wanted = lower <= (lower.min(axis=1) + _LIKELY_RIVAL * norms)[:, None]
        done = np.zeros_like(wanted)
        while wanted.any():
            for i in np.flatnonzero(wanted.any(axis=0)).tolist():
                at = np.flatnonzero(wanted[:, i])
                known[at, i] = residual(i, at)
            done |= wanted
            wanted = (lower <= with_slack(known.min(axis=1), norms)[:, None]) & ~done
        return known
