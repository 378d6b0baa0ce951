"""Training samples as the model would see them had it been fitted without them, in closed form."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pyklr.classifier.fast import FastSolver
    from pyklr.classifier.plain import PlainSolver


def left_out(
    solver: "FastSolver | PlainSolver", rows: np.ndarray, families: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """k and α for dictionary rows, each left out with all rows that share its family number.

    A family's own entries of k are what the other samples predict for them. That makes α = Ak
    hold with the family's coefficients at zero, so the whole model can score k like any other.
    """
    k, alpha = np.array(solver.gram(rows)), solver.inverse_rows(rows)
    each = np.arange(len(rows))
    alpha /= -alpha[each, rows][:, None]
    alpha[each, rows] = 0
    k[each, rows] = np.vecdot(k, alpha)
    for at, members in shared_families(rows, families):
        gram = solver.gram(members)
        own = np.searchsorted(members, rows[at])
        alpha[at] = coefficients_without(solver.inverse_rows(members), members)[own]
        k[np.ix_(at, members)] = alpha[at] @ gram.T
    return k, alpha


def coefficients_without(inverse_rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """α for each member of a family G that is left out: −A[G,G]⁻¹A[G,:], and zero on G."""
    alpha = -np.linalg.solve(inverse_rows[:, members], inverse_rows)
    alpha[:, members] = 0
    return alpha


def shared_families(
    rows: np.ndarray, families: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each family of several that `rows` touches: where in `rows`, and all its members."""
    if families is not None:
        own = families[rows]
        for family in np.unique(own[np.bincount(families)[own] > 1]):
            yield np.flatnonzero(own == family), np.flatnonzero(families == family)


def duplicate_families(samples: np.ndarray) -> np.ndarray:
    """A number for each sample, shared by samples that are equal."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in samples + 0.0])


def informative_rows(labels: np.ndarray, families: np.ndarray, most: int = 4000) -> np.ndarray:
    """The first row of each family whose class has other families too, thinned evenly to `most`."""
    rows = np.sort(np.unique(families, return_index=True)[1])
    rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
