"""Labels without the solve: bounds on the residuals that prove a label or hand the sample on.

Write Mᵢ = Φ[:,i] A[i,:], so that eᵢ = ‖k − Mᵢk‖².

From below: for any orthonormal Q, eᵢ ≥ ‖Qᵀ(I − Mᵢ)k‖². Kernel vectors lie close to a few shared
directions, so a few rows a class show that the wrong classes leave most of k unexplained.

From above, for the one likeliest class: a positive semi-definite kernel has k = Φ^½u with
‖u‖² ≤ κ(y,y). Take the SVD MᵢΦ^½ = USVᵀ, a = Uᵀk on the first `head` columns of U and b = UᵀMᵢk on
the first `rank`. What the rank leaves out of Mᵢk is no longer than ε = s[rank]·√κ(y,y), so

    eᵢ ≤ ‖a − b[:head]‖² + (√(‖k‖² − ‖a‖²) + √(‖b[head:]‖² + ε²))².

A label is proved when its upper bound is below every other class's lower bound.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyklr.backends.products import Scaled
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.matrices.operands import Matrix, operand
from pyklr.runtime.threads import thread_map

# Room for rounding: twice the worst error that the choice of precision allows.
SLACK = 3e-3


class Level(NamedTuple):
    """One attempt at a proof: `width` columns of Q, then `head` and `rank` columns of U."""

    width: int
    head: int
    rank: int


@dataclass(frozen=True, eq=False)
class Screen:
    """Each array has one entry a class. A class with infinite `tails` has no upper bound."""

    levels: np.ndarray  # a row for each Level, cheapest first
    remainders: np.ndarray  # Qᵀ(I − Mᵢ)
    bases: np.ndarray  # Uᵀ
    images: np.ndarray  # UᵀMᵢ
    tails: np.ndarray  # s

    def from_below(self) -> "Screen":
        """One that only rules classes out, for samples that are known to be hard."""
        return replace(self, levels=np.array([Level(self.remainders.shape[1], 0, 0)]))


class Sieve:
    """A screen at work. Its matrices are packed with those of the model's `maps`."""

    def __init__(self, screen: Screen, maps: Maps) -> None:
        self.screen, self.operands = screen, maps.operands

    def pack(self, dtype: np.dtype, n_jobs: int | None) -> None:
        """Pack the matrices now, on all threads, which would otherwise race to pack each."""
        levels = [*map(Level._make, self.screen.levels.tolist())]

        def of_class(i: int) -> None:
            for level in levels:
                if level.rank and self.screen.tails[i, level.rank] < np.inf:
                    self._upper_map(dtype, self.screen, level, i)

        thread_map(lambda level: self._lower_map(dtype, self.screen, level), levels, n_jobs)
        thread_map(of_class, range(len(self.screen.tails)), n_jobs)

    def sift(
        self, vectors: Scaled, diagonal: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's likeliest class; the rows where it is not proved; and their lower bounds."""
        labels = np.empty(len(diagonal), np.intp)
        rows = np.arange(len(diagonal))
        for level in map(Level._make, self.screen.levels.tolist()):
            lower = self.lower_bounds(vectors, rows, level)
            labels[rows] = likeliest = lower.argmin(axis=1)
            if level.rank:
                upper = self.upper_bounds(vectors, rows, likeliest, diagonal[rows], level)
                open_ = ~(best_rival(lower, likeliest) > with_slack(upper, vectors.norms[rows]))
                rows, lower = rows[open_], lower[open_]
            if not len(rows):
                break
        return labels, rows, lower

    def lower_bounds(self, vectors: Scaled, rows: np.ndarray, level: Level) -> np.ndarray:
        """A lower bound on every class's residual."""
        parts = self._lower_map(vectors.k.dtype, self.screen, level).product(vectors.k, rows)
        parts = parts.reshape(len(rows), len(self.screen.remainders), level.width)
        return np.einsum("mcw,mcw->mc", parts, parts)

    def upper_bounds(
        self,
        vectors: Scaled,
        rows: np.ndarray,
        labels: np.ndarray,
        diagonal: np.ndarray,
        level: Level,
    ) -> np.ndarray:
        """An upper bound on the residual of each row's class in `labels`."""
        k, tails = vectors.k, self.screen.tails[:, level.rank]
        parts = np.zeros((len(rows), level.head + level.rank), k.dtype)
        for i, at in by_class(labels):
            if tails[i] < np.inf:
                parts[at] = self._upper_map(k.dtype, self.screen, level, i).product(k, rows[at])
        # k was divided by its scale, so u was too. The bound is infinite where that underflows.
        with np.errstate(all="ignore"):
            left_out = tails[labels] ** 2 * diagonal / vectors.scale[rows] ** 2
            a, b = parts[:, : level.head], parts[:, level.head :]
            return upper_bound(a, b, vectors.norms[rows], left_out)

    @operand
    def _lower_map(self, screen: Screen, level: Level) -> Matrix:
        return Matrix.of(np.vstack(list(screen.remainders[:, : level.width])).T)

    @operand
    def _upper_map(self, screen: Screen, level: Level, i: int) -> Matrix:
        return Matrix.of(
            np.vstack([screen.bases[i, : level.head], screen.images[i, : level.rank]]).T
        )


def upper_bound(
    a: np.ndarray, b: np.ndarray, norms: np.ndarray, left_out: np.ndarray
) -> np.ndarray:
    """The module's upper bound, where `left_out` is ε²."""
    near, far = a - b[:, : a.shape[1]], b[:, a.shape[1] :]
    outside = np.sqrt(np.maximum(norms - np.vecdot(a, a), 0) + SLACK * norms)
    return np.vecdot(near, near) + np.square(outside + np.sqrt(np.vecdot(far, far) + left_out))


def best_rival(lower: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The least lower bound among the classes other than each row's own."""
    others = lower.copy()
    others[np.arange(len(labels)), labels] = np.inf
    return others.min(axis=1)


def with_slack(residuals: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """What a lower bound must exceed to rule its class out."""
    return residuals + SLACK * (residuals + norms)


def by_class(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each class that occurs in `labels`, and where."""
    order = labels.argsort(kind="stable")
    start = 0
    for i, count in enumerate(np.bincount(labels).tolist()):
        if count:
            yield i, order[start : start + count]
            start += count
