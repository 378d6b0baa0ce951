"""Builds a model's screen, and tries it on left-out samples to choose its levels or none."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from pyklr.classifier.dictionary import within
from pyklr.classifier.leave_out import LeftOut
from pyklr.classifier.operands import TILE_ENTRIES
from pyklr.classifier.screen import Level, Screen, best_rival, upper_bound, with_slack
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import resolve_jobs, split, thread_map

if TYPE_CHECKING:
    from pyklr.classifier.fast import FastSolver

_SMALLEST_MODEL = 256
_PROBES = 120
_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16)
# (head, rank), in whole SIMD packets.
_RANKS = ((0, 0), (4, 12), (8, 24), (12, 36), (16, 48), (24, 72), (32, 96))
_PACKET = 16
_WORTHWHILE = 0.7
_EPS = np.finfo(np.float64).eps


@dataclass
class _Probes:
    labels: np.ndarray
    k: np.ndarray
    norms: np.ndarray


def plan_screen(solver: "FastSolver", dtype: np.dtype, n_jobs: int | None) -> Screen | None:
    """The cheapest screen for this model, or None where none would pay."""
    dictionary = solver.dictionary
    n, counts = len(dictionary), dictionary.counts
    if n < _SMALLEST_MODEL or len(counts) < 2 or not dictionary.kernel.definite:
        return None
    widths = [w for w in _WIDTHS if w == 1 or w * len(counts) <= n / 3]
    ranks = [pair for pair in _RANKS if sum(pair) <= n / len(counts) / 2]
    head, rank = ranks[-1]

    with blas_threads(1):
        rows = dictionary.spread(_PROBES)
        left_out = LeftOut.of(dictionary, rows, np.arange(n), neighbours=2)
        alpha = left_out.coefficients(solver.inverse)
        k = left_out.completed(solver.inverse)
        diagonal = dictionary.kernel.diagonal(dictionary.samples[rows])
        diagonal /= np.maximum(left_out.scale, 1e-50) ** 2
        probes = _Probes(dictionary.labels[rows], k, np.vecdot(k, k))
        shared = _shared_directions(probes, widths[-1])
    remainders = np.empty((len(counts), widths[-1], n), dtype)
    bases, images = (np.zeros((len(counts), size, n), dtype) for size in (head, rank))
    tails = np.full((len(counts), rank + 1), np.inf)
    lower = np.empty((len(rows), len(counts), widths[-1]))
    exact = np.empty(len(rows))
    a, b = np.zeros((len(rows), head)), np.zeros((len(rows), rank))

    def study(i: int) -> None:
        group, own = dictionary.groups[i], probes.labels == i
        bounded = rank and counts[i] <= max(1024, n / 6)
        remainder, difference = shared.copy(), k[own]
        for part in split(counts[i], counts[i] if bounded else max(TILE_ENTRIES // n, 1)):
            part = within(group, part)
            strip = solver.vectors.gram(part)
            remainder -= (shared @ strip.T) @ solver.inverse[part]
            difference -= alpha[own, part] @ strip
        remainders[i] = remainder
        lower[:, i] = np.square(k @ remainder.T).cumsum(axis=1)
        exact[own] = np.vecdot(difference, difference)
        if bounded:
            found = _leading_directions(strip, solver.inverse[group], group, dictionary.lam, rank)
            into_basis, into_image, tails[i] = found
            bases[i], images[i] = into_basis[:head] @ strip, into_image @ solver.inverse[group]
            a[own], b[own] = k[own] @ bases[i].T, alpha[own, group] @ into_image.T

    # Each thread holds a class's strip of Φ, and together they should stay well under n².
    threads = min(resolve_jobs(n_jobs), max(n // (3 * counts.max()), 2))
    thread_map(study, range(len(counts)), threads)

    uppers = {
        (h, r): upper_bound(
            a[:, :h], b[:, :r], probes.norms, tails[probes.labels, r] ** 2 * diagonal
        )
        for h, r in ranks[1:]
    }
    levels = _cheapest_levels(
        probes, counts, {w: lower[:, :, w - 1] for w in widths}, uppers, exact
    )
    if not levels:
        return None
    width, head, rank = np.max(levels, axis=0)
    return Screen(
        np.array(levels),
        np.ascontiguousarray(remainders[:, :width]),
        np.ascontiguousarray(bases[:, :head]),
        np.ascontiguousarray(images[:, :rank]),
        tails[:, : rank + 1],
    )


def _shared_directions(probes: _Probes, width: int) -> np.ndarray:
    """Qᵀ: orthonormal rows that hold as much of the probes' kernel vectors as they can."""
    units = probes.k / np.sqrt(np.maximum(probes.norms, 1e-300))[:, None]
    mixes = np.linalg.eigh(units @ units.T)[1][:, ::-1][:, :width]
    return np.ascontiguousarray(np.linalg.qr(units.T @ mixes)[0].T)


def _leading_directions(
    strip: np.ndarray, inverse_rows: np.ndarray, group: slice, lam: float, rank: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The SVD of MᵢΦ^½ from a problem the size of the class: P, F and s.

    Uᵀ = P·Φ[i,:] and UᵀMᵢ = F·A[i,:]. Every possible αᵢ is Lv with ‖v‖² ≤ κ(y,y), where
    LLᵀ ≥ (AΦA)ᵢᵢ = Aᵢᵢ − λ(A²)ᵢᵢ, so s² are the eigenvalues of Lᵀ(Φ²)ᵢᵢL.
    """
    size = len(strip)
    energy = strip @ strip.T
    spread = inverse_rows[:, group] - lam * (inverse_rows @ inverse_rows.T)
    # Enlarging it keeps the bound true, whatever rounding did to A.
    spread[np.diag_indices(size)] += 1e-5 * np.linalg.norm(inverse_rows[:, group])
    into_basis, tails = np.zeros((rank, size)), np.full(rank + 1, np.inf)
    try:
        root = np.linalg.cholesky(spread)
    except np.linalg.LinAlgError:
        return into_basis, into_basis, tails
    values, vectors = np.linalg.eigh(root.T @ energy @ root)
    values, vectors = np.append(values[::-1], 0), vectors[:, ::-1]
    # Directions close to the rounding noise would not be orthonormal, so they stay in the tail.
    noise = _EPS * np.linalg.norm(energy) * np.linalg.norm(spread)
    kept = min(rank, int((values > 1e6 * noise).sum()))
    into_basis[:kept] = (root @ vectors[:, :kept] / np.sqrt(values[:kept])).T
    tails[:] = np.sqrt(np.maximum(values[np.minimum(np.arange(rank + 1), kept)], 0) + 10 * noise)
    return into_basis, into_basis @ energy, tails


def _cheapest_levels(
    probes: _Probes,
    counts: np.ndarray,
    lowers: dict[int, np.ndarray],
    uppers: dict[tuple[int, int], np.ndarray],
    exact: np.ndarray,
) -> list[Level]:
    """One or two levels, by their mean cost on the probes in products of length n."""
    n, norms = counts.sum(), probes.norms
    own = np.arange(len(counts)) == probes.labels[:, None]
    price, unproved, finish = {}, {}, {}
    for width, lower in lowers.items():
        rival = best_rival(lower, probes.labels)
        finish[width] = (own | (lower <= with_slack(exact, norms)[:, None])) @ (2.0 * counts)
        for pair, upper in {(0, 0): np.full(len(exact), np.inf), **uppers}.items():
            level = Level(width, *pair)
            price[level] = -(-width * len(counts) // _PACKET) * _PACKET + sum(pair)
            unproved[level] = ~(rival > with_slack(upper, norms))

    def cost(levels: tuple[Level, ...]) -> float:
        total, left = 0.0, np.ones(len(exact), bool)
        for level in levels:
            total += price[level] * min(_expected(left).mean(), 1)
            left = left & unproved[level]
        return total + (np.minimum(_expected(left), 1.2) * finish[levels[-1].width]).mean()

    finest = max(price)
    plans: list[tuple[Level, ...]] = [(level,) for level in price]
    plans += product((level for level in price if level.rank and level != finest), [finest])
    best = min(plans, key=cost)
    dense = n + 2 * np.square(counts).sum() / n + _PACKET * len(counts)
    return list(best) if cost(best) < _WORTHWHILE * dense else []


def _expected(left: np.ndarray) -> np.ndarray:
    """New samples can be harder than the probes, and the few that remain run slowly."""
    return 2 * left + 0.02
