"""Training samples as the model would see them had it been fitted without them, in closed form.

Leaving out a group G of rows turns A into A − A[:,G]·A[G,G]⁻¹·A[G,:]. A sample's group holds its
family: all rows of the dictionary that share its number.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyklr import reference
from pyklr.dictionary import Dictionary

NEGLIGIBLE = 1e-100  # Smaller entries would breed slow denormals.
# A sample this far from all others leaves too few digits in its own row of A.
_FAINT = 1e-20


@dataclass(frozen=True)
class LeftOut:
    """`k` and `scale` are as in `reference.kernel_vectors`, with zeros for the absent samples."""

    rows: np.ndarray
    groups: list[tuple[int, np.ndarray]]  # each sample that does not leave alone, and its G
    k: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(
        cls, dictionary: Dictionary, rows: np.ndarray, families: np.ndarray, neighbours: int = 0
    ) -> Self:
        """The nearest `neighbours` families of its class leave too, up to a third of the class."""
        rbf, labels = dictionary.kernel.name == "rbf", dictionary.labels
        if rbf:
            likeness = dictionary.kernel.exponents(dictionary.samples[rows], dictionary.centred)
        else:
            likeness = dictionary.gram(rows)
        absent = families[rows, None] == families
        sizes = np.bincount(
            labels[np.unique(families, return_index=True)[1]], minlength=labels[-1] + 1
        )
        for count in range(1, neighbours + 1):
            candidates = (labels[rows, None] == labels) & ~absent
            nearest = np.where(candidates, likeness, -np.inf).argmax(axis=1)
            spared = 3 * count < sizes[labels[rows], None]
            absent |= (families[nearest, None] == families) & spared
        likeness[absent] = -np.inf if rbf else 0
        several = np.flatnonzero(absent.sum(axis=1) > 1).tolist()
        groups = [(at, np.flatnonzero(absent[at])) for at in several]
        if not rbf:
            return cls(rows, groups, likeness, np.ones(len(rows)))
        k, scale = reference.scaled_exponentials(likeness)
        k[k < NEGLIGIBLE] = 0
        return cls(rows, groups, k, scale)

    def completed(self, inverse: np.ndarray) -> np.ndarray:
        """`k`, with what the other samples predict for the absent ones: −A[G,G]⁻¹·A[G,:]·k.

        Ak is then the left-out α, so the whole model can score this like any other vector.
        """
        k, rows = self.k.copy(), self.rows
        k[np.arange(len(k)), rows] = -np.vecdot(inverse[rows], self.k) / inverse[rows, rows]
        for at, group in self.groups:
            strip = inverse[group]
            k[at, group] = -np.linalg.solve(strip[:, group], strip @ self.k[at])
        return k

    def coefficients(self, inverse: np.ndarray) -> np.ndarray:
        """The left-out α without a product with A: the sample's own row of −A[G,G]⁻¹·A[G,:]."""
        rows, scale = self.rows, np.maximum(self.scale, _FAINT)
        alpha = inverse[rows]
        alpha *= (-1 / inverse[rows, rows] / scale)[:, None]
        for at, group in self.groups:
            strip = inverse[group]
            alpha[at] = np.linalg.solve(strip[:, group], (group == rows[at]) / -scale[at]) @ strip
        if (faint := self.scale < _FAINT).any():
            alpha[faint] = self.completed(inverse)[faint] @ inverse
        alpha[np.arange(len(rows)), rows] = 0
        for at, group in self.groups:
            alpha[at, group] = 0
        return alpha


def duplicate_families(samples: np.ndarray) -> np.ndarray:
    """A number for each sample, shared by samples that are equal."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in samples + 0.0])


def informative_rows(labels: np.ndarray, families: np.ndarray, most: int = 4000) -> np.ndarray:
    """The first row of each family whose class has other families too, thinned evenly to `most`."""
    rows = np.sort(np.unique(families, return_index=True)[1])
    rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
