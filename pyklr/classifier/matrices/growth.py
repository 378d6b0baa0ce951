"""The matrices of a model with a few new samples, as corrections to those that it had before."""

from copy import copy
from typing import Self

import numpy as np

from pyklr.backends.products import F64
from pyklr.classifier.matrices.inverse import Extension
from pyklr.classifier.matrices.maps import Maps, class_gram
from pyklr.classifier.matrices.operands import Matrix, Operands, operand
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.dictionary import Dictionary
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import thread_map

_BUDGET = 500_000_000


class Growth:
    """The classes are those of `base`. Each one's new rows follow its old ones in `dictionary`.

    Kernel vectors here have their entries in `order`: the old samples first, so that the operands
    of `base` take that part as it lies.
    """

    def __init__(
        self, base: Maps, dictionary: Dictionary, vectors: Vectors, change: Extension
    ) -> None:
        self.base, self.dictionary, self.change, self._sorted = base, dictionary, change, vectors
        self.order = np.argsort(change.is_new, kind="stable")
        self.vectors = vectors.reordered(self.order)
        self.operands = Operands(vectors.backend, _BUDGET)
        new_labels = dictionary.labels[change.is_new]
        # Each class's part of the new samples.
        ends = np.searchsorted(new_labels, np.arange(len(dictionary.groups) + 1)).tolist()
        self.arrivals = list(map(slice, ends[:-1], ends[1:]))
        self.across = change.k[:, ~change.is_new]  # Φ[new, old]
        self._factor = change.factor[self.order]
        self._shift_roots: np.ndarray | None = None

    def unpacked(self, n_jobs: int | None) -> Self:
        """A twin whose `base` is unpacked."""
        twin = copy(self)
        twin.base = self.base.unpacked(n_jobs)
        return twin

    @property
    def gains(self) -> np.ndarray:
        """The diagonal of the new inverse, in `order`."""
        factor = self._factor
        return np.pad(self.base.inverse.diagonal(), (0, factor.shape[1])) + np.vecdot(
            factor, factor
        )

    def warm(self, dtype: np.dtype, n_jobs: int | None) -> None:
        """Derive on all threads what every block will need."""

        def shift_root(i: int) -> np.ndarray:
            self.fringe_map(dtype, i)
            own = self.change.factor[self.dictionary.groups[i]]
            old, new = np.split(own.T, [self.base.dictionary.counts[i]], axis=1)
            shift = self.base.reconstruction_map(dtype, i).product(np.array(old, dtype, order="C"))
            shift = new @ self.across[self.arrivals[i]] + shift
            square = shift @ shift.T
            # Enlarging it keeps the bounds true, and makes it definite.
            return np.linalg.cholesky(
                square + (1e-12 * square.trace() + 1e-300) * np.eye(len(square))
            )

        if self._shift_roots is None:
            self._shift_roots = np.hstack(thread_map(shift_root, range(len(self.arrivals)), n_jobs))

    def shifts(self, z: np.ndarray) -> np.ndarray:
        """How far each class's reconstruction has moved on the old samples: ‖Φ[old,i]·Z[i]·z‖."""
        parts = self._shift_map(z.dtype).product(z).reshape(len(z), len(self.arrivals), -1)
        return np.sqrt(np.einsum("mcw,mcw->mc", parts, parts))

    @operand
    def _shift_map(self) -> Matrix:
        return Matrix.of(np.asarray(self._shift_roots, F64))

    @operand
    def innovation_map(self) -> Matrix:
        """Z, which takes k to z."""
        return Matrix.of(self._factor)

    @operand
    def correction_map(self, i: int) -> Matrix:
        """Z[i]ᵀ, which takes z to the change in αᵢ."""
        return Matrix.of(self.change.factor[self.dictionary.groups[i]].T)

    @operand
    def fringe_map(self, i: int) -> Matrix:
        """Takes k to what class i's reconstruction leaves of its entries for the new samples."""
        change, group, n = self.change, self.dictionary.groups[i], len(self.base.dictionary)
        with blas_threads(1):
            matrix = self._factor @ -(change.k[:, group] @ change.factor[group]).T
        matrix[:n] -= change.parts[i]
        matrix[n:] += np.eye(matrix.shape[1])
        return Matrix.of(matrix)

    @operand
    def class_gram(self, i: int) -> Matrix:
        """Φ[i,i]."""
        return class_gram(self._sorted, self.dictionary.groups[i])

    @operand
    def arrival_map(self, i: int) -> Matrix:
        """Φ[new in i, old]."""
        return Matrix.of(self.across[self.arrivals[i]])

    @operand
    def fringe_gram(self, i: int) -> Matrix:
        """Φ[i, new]."""
        return Matrix.of(self.change.k[:, self.dictionary.groups[i]].T)
