"""An angle for each sample, such as a vehicle's azimuth, by regression within its class.

The regression is on the cosines and sines of the angle's first few multiples. A vehicle looks much
the same from behind, so the even ones fix its axis well, and the odd ones choose its front.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from pyklr import backends
from pyklr.classifier.screen.bounds import by_class
from pyklr.dictionary import Dictionary
from pyklr.runtime.threads import split, thread_map

MULTIPLES = (1, 2, 4)
_MOST_ATOMS = 1024  # of one class
_BLOCK_ROWS = 2048


class Angles:
    """`weights` has a row for each of the dictionary's. A class that had no angles has zeros."""

    WIDTH = 2 * len(MULTIPLES)

    def __init__(self, weights: np.ndarray, groups: list[slice], backend: str) -> None:
        self.weights, self._groups, self._backend = weights, groups, backend
        self._operands: dict[tuple[int, np.dtype], Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Angles, (self.weights, self._groups, self._backend)

    @classmethod
    def fit(
        cls,
        dictionary: Dictionary,
        X: np.ndarray,
        labels: np.ndarray,
        degrees: np.ndarray,
        backend: str,
        n_jobs: int | None,
    ) -> Self | None:
        """From samples in the dictionary's own space. None if every angle is NaN."""
        if not (known := np.isfinite(degrees)).any():
            return None
        weights = np.zeros((len(dictionary), cls.WIDTH))

        def fit_class(i: int) -> None:
            group, rows = dictionary.groups[i], np.flatnonzero(known & (labels == i))
            own = slice(group.start, group.stop, (dictionary.counts[i] - 1) // _MOST_ATOMS + 1)
            blocks = ((X[rows[at]], degrees[rows[at]]) for at in split(len(rows), _BLOCK_ROWS))
            weights[own] = _regression(dictionary, dictionary.samples[own], blocks)

        thread_map(fit_class, np.unique(labels[known]).tolist(), n_jobs)
        return cls(weights, dictionary.groups, backend)

    def of(self, k: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Degrees from 0 up to 360, for kernel vectors of any scale. NaN where there is no clue."""
        waves = np.empty((len(k), self.WIDTH))
        for i, rows in by_class(labels):
            group, key = self._groups[i], (i, k.dtype)
            if key not in self._operands:
                kernels = backends.load(self._backend)
                self._operands[key] = kernels.operand(self.weights[group], k.dtype)
            waves[rows] = self._operands[key].product(k[:, group], rows)
        return decode(waves)


def encode(degrees: np.ndarray) -> np.ndarray:
    """(samples, 2 × multiples): the cosine and the sine of each multiple."""
    return np.exp(1j * np.radians(degrees, dtype=float)[:, None] * MULTIPLES).view(float)


def decode(waves: np.ndarray) -> np.ndarray:
    """Each higher multiple refines the angle that the lower ones gave."""
    phases, angles = np.angle(waves.view(complex)), np.zeros(len(waves))
    for multiple, phase in zip(MULTIPLES, phases.T, strict=True):
        angles += ((phase - multiple * angles + np.pi) % (2 * np.pi) - np.pi) / multiple
    # The second remainder is for an angle just below zero, which the first rounds to 360.
    return np.where(waves.any(axis=1), np.degrees(angles) % 360 % 360, np.nan)


def _regression(
    dictionary: Dictionary, atoms: np.ndarray, blocks: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    kernel = dictionary.kernel
    system = dictionary.lam * kernel.matrix(atoms, atoms) * kernel.definite
    targets = np.zeros((len(atoms), Angles.WIDTH))
    for samples, degrees in blocks:
        k = kernel.matrix(np.asarray(samples, float), atoms)
        system += k.T @ k
        targets += k.T @ encode(degrees)
    system[np.diag_indices_from(system)] += 1e-12 * system.trace() + 1e-300
    return np.linalg.solve(system, targets)
