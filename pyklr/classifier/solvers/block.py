"""The fast solver's answers for one block of samples. `PlainBlock` defines what each means."""

from collections.abc import Callable

import numpy as np

from pyklr import reference, rules
from pyklr.backends.products import F32, F64, Scaled
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.screen.bounds import Screen, Sieve, best_rival, by_class, with_slack
from pyklr.classifier.solvers.doubts import Doubts
from pyklr.rules import GAINS, RESIDUALS, RIDGE
from pyklr.runtime.threads import stop_if_cancelled

_LIKELY_RIVAL = 0.15  # of ‖k‖²


class FastBlock:
    """Each answer notes in `doubts` the rows where rounding could have spoilt it.

    `leading` holds α's float64 coordinates along `Maps.leading`, which correct float32's.
    """

    def __init__(
        self,
        maps: Maps,
        vectors: Scaled,
        diagonal: np.ndarray,
        doubts: Doubts | None = None,
        screen: Screen | None = None,
        leading: np.ndarray | None = None,
    ) -> None:
        self.maps, self.vectors, self.diagonal = maps, vectors, diagonal
        self.k, self.norms, self.scale = vectors[:3]
        self.doubts, self.screen, self.leading = doubts or Doubts(self.norms), screen, leading
        self.dtype, self.groups = self.k.dtype, maps.dictionary.groups
        self._classes = range(len(self.groups))

    def coefficients(self) -> np.ndarray:
        return np.hstack([self.alpha(i) for i in self._classes])

    def residuals(self) -> np.ndarray:
        residuals = np.array([self.residual(i) for i in self._classes]).T
        self.doubts.of_residuals(residuals.max(axis=1))
        return residuals

    def best_class(self, ranking: str) -> np.ndarray:
        if ranking != RESIDUALS:
            return rules.best_class(self, ranking)
        if self.screen is not None:
            labels, rows, lower = self.sieve(self.screen).sift(self.vectors, self.diagonal)
            if not len(rows):
                return labels
            known = self._settle(lower, rows, lambda i, at: self.residual(i, rows[at]))
        else:
            labels, rows = np.empty(len(self.k), np.intp), np.arange(len(self.k))
            known = self._contenders_and_total()[0]
        labels[rows], least = known.argmin(axis=1), known.min(axis=1)
        self.doubts.of_ranking(RESIDUALS, best_rival(known, labels[rows]) - least, least, rows)
        return labels

    def sieve(self, screen: Screen) -> Sieve:
        return Sieve(screen, self.maps)

    def nmr(self) -> np.ndarray:
        known, total = self._contenders_and_total()
        self.doubts.of_total(total)
        return reference.least_share(known.min(axis=1), total, len(self.groups))

    def gains(self) -> np.ndarray:
        return self._doubted(np.stack([self.gain(i) for i in self._classes], axis=1), GAINS)

    def gain_of(self, labels: np.ndarray) -> np.ndarray:
        gains = np.empty(len(labels))
        for i, rows in by_class(labels):
            gains[rows] = self.gain(i, rows)
        self.doubts.of_drift(np.abs(gains))
        return gains

    def ridge_scores(self) -> np.ndarray:
        return self._doubted(self.maps.ridge_map(self.dtype).product(self.k), RIDGE)

    def _doubted(self, scores: np.ndarray, ranking: str) -> np.ndarray:
        lead = best_rival(-scores, scores.argmax(axis=1)) + scores.max(axis=1)
        self.doubts.of_ranking(ranking, lead, np.abs(scores).max(axis=1))
        return scores

    def alpha(self, i: int, rows: np.ndarray | None = None) -> np.ndarray:
        stop_if_cancelled()
        return self.maps.coefficient_map(self.dtype, i).product(self.k, rows)

    def residual(
        self, i: int, rows: np.ndarray | None = None, alpha: np.ndarray | None = None
    ) -> np.ndarray:
        alpha = self.alpha(i, rows) if alpha is None else alpha
        if self.leading is not None:
            alpha = corrected(alpha, self.maps.leading(i), self.leading[:, i])
        return self.maps.reconstruction_map(self.dtype, i).distances(alpha, self.k, rows)

    def gain(
        self, i: int, rows: np.ndarray | None = None, alpha: np.ndarray | None = None
    ) -> np.ndarray:
        alpha = self.alpha(i, rows) if alpha is None else alpha
        own = self.k[slice(None) if rows is None else rows, self.groups[i]]
        return np.vecdot(alpha, 2 * own - self.maps.class_gram(self.dtype, i).product(alpha))

    def _contenders_and_total(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals that could be the least, and the sum of them all, in about 1.2n² steps.

        With qᵢ = ‖Φ[:,i] αᵢ‖², Σeᵢ = (C − 2)‖k‖² + 2λ k·α + Σqᵢ and eᵢ ≥ (‖k‖ − √qᵢ)².
        """
        maps = self.maps
        if not maps.lengths_pay or len(self.k) * maps.dictionary.counts.max() < 100:
            residuals = self.residuals()
            return residuals, residuals.sum(axis=1)
        alphas = [self.alpha(i) for i in self._classes]
        energies = np.empty((len(self.k), len(alphas)))
        total = (len(alphas) - 2.0) * self.norms.astype(np.float64)
        for i, alpha in enumerate(alphas):
            energies[:, i] = np.vecdot(alpha, maps.class_energy(self.dtype, i).product(alpha))
            total += 2 * maps.dictionary.lam * np.vecdot(alpha, self.k[:, self.groups[i]])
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


def corrected(alpha: np.ndarray, directions: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Coefficients with these `coordinates` along the orthonormal `directions`."""
    excess = (alpha @ directions.T - coordinates).astype(alpha.dtype)
    return alpha - excess @ directions.astype(alpha.dtype)


def mixed_precision(maps: Maps, vectors: Scaled) -> tuple[Scaled, np.ndarray]:
    """Float64 vectors as float32 for the n² work, and a block's `leading` from before rounding."""
    leading = (
        maps.leading_map(F64)
        .product(vectors.k)
        .reshape(len(vectors.k), len(maps.dictionary.groups), -1)
    )
    return vectors._replace(k=vectors.k.astype(F32)), leading
