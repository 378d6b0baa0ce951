"""Kernel vectors and parts of the Gram matrix, computed by a back end."""

from copy import copy
from typing import Self

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.backends.products import F64, KernelVectors
from pyklr.dictionary import Dictionary
from pyklr.kernels import Centred
from pyklr.runtime.threads import resolve_jobs, split, thread_map

EVERY = slice(None)


class Vectors:
    """The radii are distances from the centre, on which the rounding of RBF vectors depends."""

    def __init__(self, dictionary: Dictionary, backend: Backend) -> None:
        self.kernel, self.samples, self.backend = dictionary.kernel, dictionary.samples, backend
        # Rows of Φ that need no computing, and the number of the first.
        self._held = (self.samples, 0) if self.kernel.name == "precomputed" else None
        self._packed: dict[np.dtype, KernelVectors] = {}
        self.centre = np.zeros(self.samples.shape[1])
        if self.kernel.name == "rbf":
            self.centre, _, self.squared_radii = Centred.of(self.samples)
            self.largest_radius = float(np.sqrt(self.squared_radii.max()))
            self.usual_radius = min(self.largest_radius, 2 * np.sqrt(np.median(self.squared_radii)))

    def packed(self, dtype: np.dtype) -> KernelVectors:
        """What gives any sample's vector. Only the RBF kernel has float32."""
        if dtype not in self._packed:
            self._packed[dtype] = self._against(EVERY, dtype)
        return self._packed[dtype]

    def gram(
        self, rows: slice | np.ndarray, columns: slice = EVERY, n_jobs: int | None = 1
    ) -> np.ndarray:
        """Φ[rows, columns] in float64. It may be a view."""
        if self._held is not None:
            strip, first = self._held
            own = (
                slice(rows.start - first, rows.stop - first)
                if isinstance(rows, slice)
                else rows - first
            )
            return strip[own, columns]
        whole = columns in (EVERY, slice(0, len(self.samples)))
        against, samples = (
            self.packed(F64) if whole else self._against(columns, F64),
            self.samples[rows],
        )
        if resolve_jobs(n_jobs) == 1:
            return against.values(samples)
        gram = np.empty((len(samples), len(self.samples[columns])))

        def fill(part: slice) -> None:
            gram[part] = against.values(samples[part])

        thread_map(fill, split(len(samples), 48, n_jobs), n_jobs)
        return gram

    def lower_gram(self, n_jobs: int | None) -> np.ndarray:
        """A new matrix whose lower triangle is that of Φ."""
        return self.backend.lower_gram(self.kernel, self.samples, self.centre, n_jobs)

    def holding(self, rows: slice, n_jobs: int | None) -> Self:
        """A twin for work that reads these rows of Φ again and again, and no others."""
        twin = copy(self)
        twin._held = self.gram(rows, EVERY, n_jobs), rows.start
        return twin

    def reordered(self, order: np.ndarray) -> Self:
        """A twin that takes the samples in this order."""
        twin = copy(self)
        twin.samples, twin._packed = self.samples[order], {}
        if self.kernel.name == "rbf":
            twin.squared_radii = self.squared_radii[order]
        return twin

    def _against(self, columns: slice, dtype: np.dtype) -> KernelVectors:
        return self.backend.vectors(self.kernel, self.samples[columns], self.centre, dtype)
