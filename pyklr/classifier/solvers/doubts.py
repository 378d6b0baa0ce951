"""The rows of a block whose answers rounding could have spoilt. They are answered again."""

import numpy as np

from pyklr.classifier.screen.bounds import SLACK
from pyklr.classifier.solvers.interface import LABELS, NOVELTY, Rows
from pyklr.rules import GAINS, RESIDUALS, RIDGE

# The most error that each answer may have, and its unit.
LIMITS = {
    RESIDUALS: 1e-4,  # √(eᵢ‖k‖²), or ‖k‖² if that is more
    LABELS: SLACK / 2,  # the same
    GAINS: 1e-4,  # ‖k‖²
    NOVELTY: 5e-4,  # 1
    RIDGE: 1e-4,  # ‖k‖
}
_NMR_ERROR = 5e-4
_EVERY = slice(None)


class Doubts:
    """Float32 has its `errors` for each row. Float64 has a `drift`, relative to the answer."""

    def __init__(
        self, norms: np.ndarray, errors: dict[str, np.ndarray] | None = None, drift: float = 0.0
    ) -> None:
        self._norms, self._errors, self._drift = norms, errors or {}, drift
        self.rows = np.zeros(len(norms), bool)
        for need, error in self._errors.items():
            self.rows |= ~(error <= LIMITS[need])

    def of_drift(self, sizes: np.ndarray, rows: Rows = _EVERY) -> None:
        """Residuals or gains so large that float64 runs out of digits."""
        if self._drift:
            self.rows[rows] |= self._drift * sizes > LIMITS[RESIDUALS] / 4 * self._norms[rows]

    def of_residuals(self, largest: np.ndarray) -> None:
        self.of_drift(largest)
        if RESIDUALS in self._errors:
            self.rows |= (
                self._errors[RESIDUALS] * np.sqrt(largest / self._norms) > LIMITS[RESIDUALS]
            )

    def of_total(self, total: np.ndarray) -> None:
        """A sum of residuals that is too small to divide by."""
        if LABELS in self._errors:
            self.rows |= self._errors[LABELS] * self._norms > _NMR_ERROR * total

    def of_ranking(
        self, ranking: str, lead: np.ndarray, extent: np.ndarray, rows: Rows = _EVERY
    ) -> None:
        """Near-ties, and scores so large that their error passes the limit.

        `lead` is the best class's over the next. `extent` is the largest size of any score, or the
        least residual.
        """
        if ranking != RIDGE:
            self.of_drift(extent, rows)
        errors, norms = self._errors.get(LABELS if ranking == RESIDUALS else ranking), self._norms
        if errors is not None and ranking == RESIDUALS:
            self.rows[rows] |= lead < errors[rows] * (extent + norms[rows])
        elif errors is not None:
            unit = np.sqrt(norms) if ranking == RIDGE else norms
            margin = 2 * errors * np.maximum(extent, unit)
            self.rows |= (lead <= margin) | (margin > 2 * LIMITS[ranking] * unit)
