"""Builds a model's screen, and tries it on left-out samples to choose its levels or none."""

import numpy as np

from pyklr.classifier.leave_out import LeftOut
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.screen.bounds import Screen, upper_bound
from pyklr.classifier.screen.directions import exact_directions, sketched_directions
from pyklr.classifier.screen.levels import cheapest_levels
from pyklr.dictionary import Dictionary
from pyklr.runtime.threads import split, thread_map

_SMALLEST_MODEL = 256
_LARGEST_EIGENPROBLEM = 1024
_PROBES = 120
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16)
# (head, rank), in whole SIMD packets.
_RANKS = ((0, 0), (4, 12), (8, 24), (12, 36), (16, 48), (24, 72), (32, 96))


class Planner:
    """The largest screen that is worth trying, and its bounds on probes that are left out."""

    @staticmethod
    def applies(dictionary: Dictionary) -> bool:
        several = len(dictionary.counts) > 1
        return len(dictionary) >= _SMALLEST_MODEL and several and dictionary.kernel.definite

    def __init__(self, maps: Maps, dtype: np.dtype, n_jobs: int | None) -> None:
        self.dictionary = dictionary = maps.dictionary
        n, n_classes = len(dictionary), len(dictionary.counts)
        self.widths = [w for w in _WIDTHS if w == 1 or w * n_classes <= n / 3]
        self.ranks = [pair for pair in _RANKS if sum(pair) <= n / n_classes / 2]
        width, (head, rank) = self.widths[-1], self.ranks[-1]
        self.remainders, self.bases, self.images = (
            np.zeros((n_classes, size, n), dtype) for size in (width, head, rank)
        )
        self.tails = np.full((n_classes, rank + 1), np.inf)

        rows = dictionary.spread(_PROBES)

        def leave_out(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            held = LeftOut.of(dictionary, rows[part], np.arange(n), neighbours=2)
            return held.completed(maps.inverse), held.coefficients(maps.inverse), held.scale

        parts = thread_map(leave_out, split(len(rows), _PROBES // 4), n_jobs)
        self.k, self.alpha, scale = map(np.concatenate, zip(*parts, strict=True))
        self.labels, self.norms = dictionary.labels[rows], np.vecdot(self.k, self.k)
        self.diagonal = dictionary.kernel.diagonal(dictionary.samples[rows])
        self.diagonal /= np.maximum(scale, 1e-50) ** 2
        self.shared = _shared_directions(self.k, self.norms, width)
        self.lower, self.exact = np.empty((len(rows), n_classes, width)), np.empty(len(rows))
        self.a, self.b = np.zeros((len(rows), head)), np.zeros((len(rows), rank))

    def study(self, maps: Maps, i: int, n_jobs: int | None) -> None:
        """Fill in one class's part."""
        group, own, (head, rank) = self.dictionary.groups[i], self.labels == i, self.ranks[-1]
        strip, inverse_rows = maps.vectors.gram(group), maps.inverse[group]
        self.remainders[i] = remainder = self.shared - (self.shared @ strip.T) @ inverse_rows
        self.lower[:, i] = np.square(self.k @ remainder.T).cumsum(axis=1)
        difference = self.k[own] - self.alpha[own, group] @ strip
        self.exact[own] = np.vecdot(difference, difference)
        if not rank:
            return
        problem = strip, inverse_rows, group, self.dictionary.lam, head, rank
        sketch = len(strip) > _LARGEST_EIGENPROBLEM
        if found := sketched_directions(*problem, n_jobs) if sketch else exact_directions(*problem):
            self.bases[i], self.images[i], self.tails[i] = found
            self.a[own], self.b[own] = self.k[own] @ found.bases.T, self.k[own] @ found.images.T

    def cheapest(self) -> Screen | None:
        left_out = self.tails[self.labels] ** 2 * self.diagonal[:, None]
        lowers = {w: self.lower[:, :, w - 1] for w in self.widths}
        uppers = {
            (h, r): upper_bound(self.a[:, :h], self.b[:, :r], self.norms, left_out[:, r])
            for h, r in self.ranks[1:]
        }
        counts = self.dictionary.counts
        if not (
            levels := cheapest_levels(self.labels, self.norms, counts, lowers, uppers, self.exact)
        ):
            return None
        width, head, rank = np.max(levels, axis=0)
        parts = self.remainders[:, :width], self.bases[:, :head], self.images[:, :rank]
        remainders, bases, images = map(np.ascontiguousarray, parts)
        return Screen(np.array(levels), remainders, bases, images, self.tails[:, : rank + 1])


def _shared_directions(k: np.ndarray, norms: np.ndarray, width: int) -> np.ndarray:
    """Qᵀ: orthonormal rows that hold as much of the probes' kernel vectors as they can."""
    units = k / np.sqrt(np.maximum(norms, 1e-300))[:, None]
    mixes = np.linalg.eigh(units @ units.T)[1][:, ::-1][:, :width]
    return np.ascontiguousarray(np.linalg.qr(units.T @ mixes)[0].T)
