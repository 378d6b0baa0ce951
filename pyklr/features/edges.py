"""How strongly a patch's edges run in each direction, cell by cell."""

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.features.sampling import Pool

# A gradient feeds the directions whose cosine with it is above the cut: one or two of the eight.
_ANGLES = np.arange(8) * np.pi / 4
_CUT = 0.71
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.full(8, -_CUT)]).astype("f4")


class Edges:
    """The `cells` lie on the patch less its rim. Gradients in range count by `range_weight`."""

    def __init__(self, cells: Pool, power: float, range_weight: float = 1) -> None:
        self._cells, self._power, self._range_weight = cells, power, range_weight
        self.count = len(_DIRECTIONS) * cells.count

    def parts(self, name: str) -> Parts:
        own: Parts = {f"{name}.directions": _DIRECTIONS, f"{name}.power": self._power}
        return {**self._cells.parts(name), **own, f"{name}.range_weight": self._range_weight}

    def of(self, patches: np.ndarray) -> np.ndarray:
        """(m, height, width) to (m, every cell of every direction)."""
        return self._cells.means(self._energy(patches)) ** self._power

    def _energy(self, patches: np.ndarray) -> np.ndarray:
        """(m, directions, height - 2, width - 2): the squared gradient, shared among directions."""
        count, height, width = patches.shape
        gradients = np.empty((count, 3, height - 2, width - 2), np.float32)
        down, across, length = gradients.swapaxes(0, 1)
        np.subtract(patches[:, 2:, 1:-1], patches[:, :-2, 1:-1], out=down)
        np.subtract(patches[:, 1:-1, 2:], patches[:, 1:-1, :-2], out=across)
        down *= self._range_weight
        np.sqrt(down * down + across * across, out=length)
        energy = _DIRECTIONS @ gradients.reshape(count, 3, -1)
        energy.clip(0, np.inf, out=energy)
        energy *= energy
        return energy.reshape(count, -1, *down.shape[1:])
