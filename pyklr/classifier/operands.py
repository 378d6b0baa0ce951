"""The fixed matrices of a model, packed on first use and kept within a budget of memory."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np

from pyklr.backends import Operand, Pack
from pyklr.runtime.threads import split, stop_if_cancelled

TILE_ENTRIES = 2**22
Build = Callable[[slice], np.ndarray]


class Operands:
    """What does not fit in `budget` bytes is built again for each use, one tile at a time.

    Threads may race to pack one operand. Their results are equal, so there is no lock, and none
    for a forked child to inherit.
    """

    def __init__(self, pack: Pack, budget: int) -> None:
        self.pack, self._budget = pack, budget
        self._kept: dict[Hashable, Operand] = {}

    def get(
        self, name: Hashable, dtype: np.dtype, shape: tuple[int, int], build: Build
    ) -> "Operand | Tiles":
        """The operand of that name. `build` gives any range of its columns."""
        if (operand := self._kept.get((name, dtype))) is not None:
            return operand
        depth, width = shape
        if depth * width > TILE_ENTRIES:
            tiles = split(width, max(TILE_ENTRIES // depth, 48))
            return Tiles(tiles, lambda part: self._tile((name, part.start), dtype, build, part))
        return self._tile(name, dtype, build, slice(0, width))

    def _tile(self, name: Hashable, dtype: np.dtype, build: Build, columns: slice) -> Operand:
        if (operand := self._kept.get((name, dtype))) is None:
            matrix = build(columns)
            operand = self.pack(matrix, dtype)
            size = matrix.size * dtype.itemsize
            if size <= self._budget and self._kept.setdefault((name, dtype), operand) is operand:
                self._budget -= size
        return operand


class Tiles:
    """A large operand, as ranges of its columns."""

    def __init__(self, columns: list[slice], tile: Callable[[slice], Operand]) -> None:
        self._columns, self._tile = columns, tile

    def product(self, block: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        return np.hstack([tile.product(block, rows) for _, tile in self._each()])

    def distances(
        self, block: np.ndarray, targets: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        parts = [tile.distances(block, targets[:, part], rows) for part, tile in self._each()]
        return np.sum(parts, axis=0)

    def _each(self) -> Iterator[tuple[slice, Operand]]:
        for columns in self._columns:
            stop_if_cancelled()
            yield columns, self._tile(columns)
