"""The samples that others are represented by, sorted by class."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from pyklr.kernels import Centred, Kernel
from pyklr.runtime.lazy import cached_property


def within(group: slice, part: slice) -> slice:
    """A part of a range of rows, counted from the start of them all."""
    return slice(group.start + part.start, group.start + part.stop)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """`samples[j]` is training row `order[j]`, and class i has `counts[i]` of them.

    With a precomputed kernel the samples are the Gram matrix itself. A dictionary of learnt atoms
    also carries the ridge rule's `weights`, which were fitted on more samples than it holds.
    """

    kernel: Kernel
    lam: float
    samples: np.ndarray
    order: np.ndarray
    counts: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def sort(cls, kernel: Kernel, lam: float, X: np.ndarray, labels: np.ndarray) -> Self:
        """`labels` numbers the classes from 0, with none missing."""
        order = np.argsort(labels, kind="stable")
        samples = X[np.ix_(order, order)] if kernel.name == "precomputed" else X[order]
        samples = np.ascontiguousarray(samples, np.float64)
        return cls(kernel, lam, samples, order, np.bincount(labels))

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def has_atoms(self) -> bool:
        return self.weights is not None

    @property
    def is_small(self) -> bool:
        """Whether a fit may hold spare n×n matrices to save time."""
        return len(self) <= 5000

    @cached_property
    def centred(self) -> Centred:
        return Centred.of(self.samples)

    @cached_property
    def groups(self) -> list[slice]:
        """The rows of each class."""
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.counts).tolist()])]

    @cached_property
    def labels(self) -> np.ndarray:
        """The class of each row."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each training row stands after sorting."""
        return np.argsort(self.order)

    def spread(self, count: int) -> np.ndarray:
        """Up to `count` rows, evenly spaced, so that each class has its share."""
        return np.unique(np.linspace(0, len(self) - 1, count).astype(np.intp))

    def gram(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Rows of Φ, as the reference computes them."""
        if self.kernel.name != "rbf":
            return self.kernel.matrix(self.samples[rows], self.samples)
        exponents = self.kernel.exponents(self.samples[rows], self.centred)
        return np.exp(exponents, out=exponents)
