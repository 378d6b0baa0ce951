"""The solver of a model that has just gained a few samples.

It gives labels and novelty by correcting the earlier model's answers, and so needs neither a new
inverse nor a new plan. Anything else is left to the full solver, which is made when it is needed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyklr.backends.products import Scaled
from pyklr.classifier.matrices.growth import Growth
from pyklr.classifier.screen.bounds import Screen, Sieve
from pyklr.classifier.screen.growth import GrownSieve
from pyklr.classifier.solvers.block import FastBlock
from pyklr.classifier.solvers.doubts import Doubts
from pyklr.classifier.solvers.interface import LABELS, Block, Question, Solver, Use
from pyklr.classifier.solvers.passes import Passes, Way
from pyklr.classifier.solvers.plan import Plan
from pyklr.dictionary import Dictionary
from pyklr.rules import RESIDUALS
from pyklr.runtime.lazy import cached_property

_MOST_NEW = 64
# The corrections slow each row a little, so a new plan pays on this many rows a training sample.
_LONG_BATCH = 32


def can_correct(plan: Plan, old: Dictionary, new: Dictionary) -> bool:
    """Whether the model has a screen, no new class, and few enough new samples."""
    few = len(new) - len(old) <= min(_MOST_NEW, len(old) // (4 * len(old.counts)))
    return plan.screen is not None and few and len(new.counts) == len(old.counts)


class GrownSolver(Passes):
    def __init__(
        self, base: Solver, plan: Plan, growth: Growth, make_full: Callable[[], Solver]
    ) -> None:
        self._base, self._growth, self._make_full = base, growth, make_full
        self._plan = plan
        precision = plan.precision.grown(growth.base, growth.vectors, growth.gains)
        super().__init__(growth.dictionary, growth.vectors, precision)

    @cached_property
    def _full(self) -> Solver:
        return self._make_full()

    @property
    def inverse(self) -> np.ndarray:
        return self._full.inverse

    @cached_property
    def condition(self) -> float:
        """The trace of A bounds its norm, and so does 1 / λ."""
        dictionary, norm = self.dictionary, self._growth.gains.sum()
        size = dictionary.kernel.diagonal(dictionary.samples).sum() + dictionary.lam
        return float(size * norm / max(dictionary.lam * norm, 1))

    def is_ready_for(self, question: Question, n_rows: int) -> bool:
        is_correctable = question.ranking == RESIDUALS and not question.with_vectors
        return is_correctable and n_rows <= _LONG_BATCH * len(self.dictionary)

    def prepared(self, ranking: str | None, n_jobs: int | None) -> Solver:
        return self._full.prepared(ranking, n_jobs)

    def extended(
        self, dictionary: Dictionary, is_new: np.ndarray, n_jobs: int | None
    ) -> Solver | None:
        since_base = is_new.copy()
        since_base[~is_new] = self._growth.change.is_new
        return self._base.extended(dictionary, since_base, n_jobs)

    def solve(self, X: np.ndarray, question: Question, use: Use, n_jobs: int | None) -> None:
        self._growth.warm(self.dtype(frozenset({LABELS})), n_jobs)
        super().solve(X, question, use, n_jobs)

    def block(
        self, k: np.ndarray, scale: np.ndarray, diagonal: np.ndarray, needs: frozenset[str]
    ) -> Block:
        return self._full.block(k, scale, diagonal, needs)

    def cache(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self._make_full().cache()  # Pickling should not leave a second inverse behind.

    def block_of(
        self, vectors: Scaled, diagonal: np.ndarray, doubts: Doubts, way: Way, n_jobs: int | None
    ) -> Block:
        growth = self._growth.unpacked(n_jobs) if way is Way.UNPACKED else self._growth
        return _GrownBlock(growth, vectors, diagonal, doubts, self._plan.screen_for(way))


class _GrownBlock(FastBlock):
    """Of its answers, only the least residual's class and `gain_of` hold."""

    def __init__(
        self,
        growth: Growth,
        vectors: Scaled,
        diagonal: np.ndarray,
        doubts: Doubts,
        screen: Screen | None,
    ) -> None:
        super().__init__(growth.base, vectors, diagonal, doubts, screen)
        self._growth, self._z = growth, growth.innovation_map(self.dtype).product(vectors.k)
        n_old = len(growth.base.dictionary)
        self.k, self._new = vectors.k[:, :n_old], vectors.k[:, n_old:]

    def sieve(self, screen: Screen) -> Sieve:
        return GrownSieve(screen, self._growth, self.vectors, self._z)

    def alpha(self, i: int, rows: np.ndarray | None = None) -> np.ndarray:
        alpha, old = (
            self._growth.correction_map(self.dtype, i).product(self._z, rows),
            super().alpha(i, rows),
        )
        alpha[:, : old.shape[1]] += old
        return alpha

    def residual(
        self, i: int, rows: np.ndarray | None = None, alpha: np.ndarray | None = None
    ) -> np.ndarray:
        growth, alpha = self._growth, self.alpha(i, rows)
        n_old = self.maps.dictionary.counts[i]
        old, new = alpha[:, :n_old], alpha[:, n_old:]
        targets = self.k[rows]
        if new.size:
            targets -= growth.arrival_map(self.dtype, i).product(new)
        on_old = self.maps.reconstruction_map(self.dtype, i).distances(old, targets)
        return on_old + growth.fringe_gram(self.dtype, i).distances(alpha, self._new, rows)

    def gain(
        self, i: int, rows: np.ndarray | None = None, alpha: np.ndarray | None = None
    ) -> np.ndarray:
        growth, alpha = self._growth, self.alpha(i, rows)
        own = np.hstack([self.k[rows, self.groups[i]], self._new[rows, growth.arrivals[i]]])
        return np.vecdot(alpha, 2 * own - growth.class_gram(self.dtype, i).product(alpha))
