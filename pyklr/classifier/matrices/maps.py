"""The linear maps that take kernel vectors to answers. Each is packed when it is first used."""

from copy import copy
from functools import partial
from typing import Self

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.classifier.matrices.inverse import condition
from pyklr.classifier.matrices.operands import Matrix, Operands, operand
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.dictionary import Dictionary, within
from pyklr.runtime.lazy import cached_property

_LEAST_BUDGET = 1_500_000_000


class Maps:
    """What these stand for never changes. Only the cache of packed operands fills."""

    def __init__(self, dictionary: Dictionary, vectors: Vectors, inverse: np.ndarray) -> None:
        self.dictionary, self.vectors, self.inverse = dictionary, vectors, inverse
        self.operands = Operands(vectors.backend, max(_LEAST_BUDGET, int(0.45 * inverse.nbytes)))
        self._n_jobs: int | None = 1
        self._sums: dict[int, np.ndarray] = {}
        self._leading: dict[int, np.ndarray] = {}

    def without_memory(self) -> Self:
        """A twin that keeps none of the operands it packs."""
        twin = copy(self)
        twin.operands = Operands(self.vectors.backend, 0)
        return twin

    def unpacked(self, n_jobs: int | None = 1) -> Self:
        """A twin that multiplies by the matrices as they lie, which suits a few rows, once."""
        twin = copy(self)
        twin.operands, twin._n_jobs = Operands(Backend(), 0), n_jobs
        return twin

    def holding_class(self, i: int, n_jobs: int | None) -> Self:
        """A twin for work on one class, which computes Φ[i,:] once. It shares the operands."""
        twin = copy(self)
        twin.vectors = self.vectors.holding(self.dictionary.groups[i], n_jobs)
        return twin

    @cached_property
    def condition(self) -> float:
        return condition(self.inverse, self.dictionary)

    @property
    def lengths_pay(self) -> bool:
        """Whether reconstructions' lengths come much cheaper than the residuals themselves."""
        n = len(self.dictionary)
        return n >= 256 and self.dictionary.counts.max() <= min(2048, 0.45 * n)

    def leading(self, i: int) -> np.ndarray:
        """A few orthonormal rows along which Φ[:,i] magnifies αᵢ's errors most."""
        if i not in self._leading:
            group, counts = self.dictionary.groups[i], self.dictionary.counts
            count = int(np.clip(counts.mean() // 32, 1, 4))
            rows = np.arange(group.start, group.stop, counts[i] // 32 + 1)
            found = np.linalg.svd(self.vectors.gram(rows, group), full_matrices=False)[2][:count]
            # Rounding can turn them, and `leading_map` rests on them, so twins share the first.
            self._leading.setdefault(i, np.pad(found, [(0, count - len(found)), (0, 0)]))
        return self._leading[i]

    @operand
    def coefficient_map(self, i: int) -> Matrix:
        """A[:,i], which takes k to αᵢ."""
        return Matrix.of(self.inverse[self.dictionary.groups[i]].T)

    @operand
    def reconstruction_map(self, i: int) -> Matrix:
        """Φ[i,:], which takes αᵢ to class i's reconstruction of k."""
        group, n = self.dictionary.groups[i], len(self.dictionary)
        return Matrix(
            group.stop - group.start, n, partial(self.vectors.gram, group, n_jobs=self._n_jobs)
        )

    @operand
    def class_gram(self, i: int) -> Matrix:
        """Φ[i,i]."""
        return class_gram(self.vectors, self.dictionary.groups[i])

    @operand
    def class_energy(self, i: int) -> Matrix:
        """(Φ²)[i,i], which gives a reconstruction's length without forming it."""
        size = self.dictionary.counts[i]

        def columns(part: slice) -> np.ndarray:
            strip = self.vectors.gram(self.dictionary.groups[i])
            return strip @ strip[part].T

        return Matrix(size, size, columns)

    @operand
    def leading_map(self) -> Matrix:
        """Takes k to each αᵢ's coordinates along its class's `leading` directions."""
        groups = enumerate(self.dictionary.groups)
        return Matrix.of(
            np.vstack([self.leading(i) @ self.inverse[group] for i, group in groups]).T
        )

    def ridge_weights(self, i: int) -> np.ndarray:
        """They take k to Σαᵢ, unless the dictionary has weights of its own."""
        if self.dictionary.weights is not None:
            return self.dictionary.weights[:, i]
        if i not in self._sums:
            strip = self.inverse[self.dictionary.groups[i]]
            self._sums[i] = np.ones(len(strip)) @ strip
        return self._sums[i]

    @operand
    def ridge_map(self) -> Matrix:
        classes = range(len(self.dictionary.counts))

        def columns(part: slice) -> np.ndarray:
            return np.array([self.ridge_weights(i) for i in classes[part]]).T

        return Matrix(len(self.dictionary), len(classes), columns)


def class_gram(vectors: Vectors, group: slice) -> Matrix:
    size = group.stop - group.start
    return Matrix(size, size, lambda part: vectors.gram(group, within(group, part)))
