"""The features of Dong, Wang, Kuang and Zhang (2014): block means of the central 80×80."""

from numbers import Integral

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.errors import PyklrError
from pyklr.features.base import Recipe, unit_rows

WINDOW = 80
SIZES = tuple(size for size in range(1, WINDOW + 1) if WINDOW % size == 0)
_PUBLISHED_GAMMAS = {4: 200.0, 5: 50.0, 8: 10.0, 10: 5.0}


class PaperRecipe(Recipe):
    """`size` × `size` block means, at unit length."""

    name = "paper"
    version = 1
    window = WINDOW
    lam = 0.02
    block = 32

    def __init__(self, size: int, window: int | None = None) -> None:
        super().__init__(size, window)
        if not isinstance(size, Integral) or size not in SIZES:
            raise PyklrError(
                f"the size of the paper's features must divide {WINDOW} "
                f"({', '.join(map(str, SIZES))}), not {size!r}"
            )
        self.size = int(size)
        self.n_features = self.size**2
        # The paper gives γ for four sizes. The others take that of the nearest.
        self.gamma = _PUBLISHED_GAMMAS[min(_PUBLISHED_GAMMAS, key=lambda near: abs(near - size))]
        sums = np.repeat(np.eye(self.size, dtype=np.float32), WINDOW // self.size, axis=1)
        self._row_sums: np.ndarray = sums
        self._column_sums: np.ndarray = np.ascontiguousarray(sums.T)

    def _parts(self) -> Parts:
        return {"blocks.rows": self._row_sums, "blocks.columns": self._row_sums}

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        sums = (self._row_sums @ pixels).reshape(-1, WINDOW) @ self._column_sums
        return unit_rows(sums.reshape(len(pixels), -1))
