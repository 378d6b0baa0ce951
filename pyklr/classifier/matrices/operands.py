"""The fixed matrices of a model, packed on first use and kept within a budget of memory."""

from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from pyklr.backends.portable import Backend
from pyklr.backends.products import Operand
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split, stop_if_cancelled

TILE_ENTRIES = 2**22


class Matrix(NamedTuple):
    """A matrix that can be built a range of columns at a time."""

    depth: int
    width: int
    columns: Callable[[slice], np.ndarray]

    @classmethod
    def of(cls, array: np.ndarray) -> "Matrix":
        return cls(len(array), array.shape[1], lambda part: array[:, part])


def operand(describe: Callable[..., Matrix]) -> Callable[..., "Operand | Tiles"]:
    """Turns a method that describes a matrix into one that takes a dtype first, and packs it."""

    @wraps(describe)
    def get(owner: Any, dtype: np.dtype, *arguments: Hashable) -> "Operand | Tiles":
        key = (describe, dtype, arguments)
        kept = owner.operands.kept.get(key)
        return kept or owner.operands.make(key, dtype, describe(owner, *arguments))

    return get


class Operands:
    """What does not fit in `budget` bytes is built again for each use, one tile at a time.

    Threads may race to pack one operand. Their results are equal, so there is no lock, and none
    for a forked child to inherit.
    """

    def __init__(self, backend: Backend, budget: int) -> None:
        self.backend, self.budget = backend, budget
        self.kept: dict[Hashable, Operand] = {}

    def make(self, key: Hashable, dtype: np.dtype, matrix: Matrix) -> "Operand | Tiles":
        if matrix.depth * matrix.width <= TILE_ENTRIES:
            return self._tile(key, dtype, matrix, slice(0, matrix.width))
        tiles = split(matrix.width, max(TILE_ENTRIES // matrix.depth, 48))
        return Tiles(tiles, lambda part: self._tile((key, part.start), dtype, matrix, part))

    def _tile(self, key: Hashable, dtype: np.dtype, matrix: Matrix, part: slice) -> Operand:
        if (tile := self.kept.get(key)) is None:
            with blas_threads(1):
                tile = self.backend.operand(matrix.columns(part), dtype)
            size = matrix.depth * (part.stop - part.start) * dtype.itemsize
            if size <= self.budget and self.kept.setdefault(key, tile) is tile:
                self.budget -= size
        return tile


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

    def all(self) -> list[Operand]:
        return [tile for _, tile in self._each()]

    def _each(self) -> Iterator[tuple[slice, Operand]]:
        for columns in self._columns:
            stop_if_cancelled()
            yield columns, self._tile(columns)


def tiles_of(operand: Operand | Tiles) -> list[Operand]:
    return operand.all() if isinstance(operand, Tiles) else [operand]
