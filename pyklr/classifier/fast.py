"""The solver of the native and Numba back ends: an explicit inverse and packed operands."""

from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np

from pyklr.backends import Pack
from pyklr.classifier.block import FastBlock
from pyklr.classifier.dictionary import Dictionary, within
from pyklr.classifier.inverse import condition
from pyklr.classifier.operands import Matrix, Operands, operand
from pyklr.classifier.plain import PlainBlock, PlainSolver
from pyklr.classifier.precision import RESIDUALS, Precision
from pyklr.classifier.screen import Level, Screen
from pyklr.classifier.vectors import EVERY, F32, F64, Vectors
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.lazy import cached_property

_LEAST_BUDGET = 1_500_000_000
_DRIFT = 1e-15  # A float64 residual's relative error, for each unit of the condition number.


class FastSolver:
    """It works in float64 with no screen until `Model.prepare` has given it something better."""

    def __init__(
        self, dictionary: Dictionary, vectors: Vectors, inverse: np.ndarray, pack: Pack
    ) -> None:
        self.dictionary, self.vectors, self.inverse = dictionary, vectors, inverse
        self.operands = Operands(pack, max(_LEAST_BUDGET, inverse.nbytes // 2))
        self.precision = Precision()
        self.screen: Screen | None = None

    def blocks(
        self, X: np.ndarray, needs: frozenset[str]
    ) -> Iterator[tuple[slice | np.ndarray, FastBlock | PlainBlock]]:
        """Rows of X and their block. Rows that one block's answers left in doubt come again."""
        rows: slice | np.ndarray = EVERY
        if self.precision.allows(needs):
            block = self.mixed_block(X) if RESIDUALS in needs else self.single_block(X)
            block.expect(self.precision.errors_at(self.vectors, block.squared_radii, needs))
            yield rows, block
            if not len(rows := np.flatnonzero(block.doubtful)):
                return
        block = self.double_block(X[rows])
        block.drift = _DRIFT * self.condition
        yield rows, block
        if block.doubtful.any():
            # Float64 itself runs out of digits here, so only the reference's steps give its answer.
            rows = np.arange(len(X))[rows][block.doubtful]
            with blas_threads(1):
                yield rows, next(self.plain.blocks(X[rows], needs))[1]

    @cached_property
    def condition(self) -> float:
        return condition(self.inverse, self.dictionary)

    @cached_property
    def plain(self) -> PlainSolver:
        return PlainSolver(self.dictionary)

    @cached_property
    def leading(self) -> list[np.ndarray]:
        """For each class, a few orthonormal rows along which Φ[:,i] magnifies αᵢ's errors most."""
        dictionary, found = self.dictionary, []
        count = int(np.clip(dictionary.counts.mean() // 32, 1, 4))
        for group in dictionary.groups:
            rows = np.arange(group.start, group.stop, (group.stop - group.start) // 32 + 1)
            directions = np.linalg.svd(self.vectors.gram(rows, group), full_matrices=False)[2][
                :count
            ]
            found.append(np.pad(directions, [(0, count - len(directions)), (0, 0)]))
        return found

    def double_block(self, X: np.ndarray) -> FastBlock:
        return FastBlock(self, *self.vectors.of(X))

    def single_block(self, X: np.ndarray) -> FastBlock:
        lifted, squared_radii = self.vectors.lift(X, F32)
        block = FastBlock(self, *self.vectors.of_lifted(lifted, squared_radii))
        block.squared_radii = squared_radii
        return block

    def mixed_block(self, X: np.ndarray) -> FastBlock:
        """Float32 for the n² work, after float64 for k and for α along `leading` directions."""
        lifted, squared_radii = self.vectors.lift(X, F64)
        k, norms, scale = self.vectors.of_lifted(lifted, squared_radii)
        block = FastBlock(self, k.astype(F32), norms, scale)
        block.squared_radii = squared_radii
        block.leading = self.leading_map(F64).product(k).reshape(len(k), len(self.leading), -1)
        return block

    def without_memory(self) -> "FastSolver":
        """A twin that keeps none of the operands it packs."""
        twin = copy(self)
        twin.operands = Operands(self.operands.pack, 0)
        return twin

    def block(self, k: np.ndarray, scale: np.ndarray, needs: frozenset[str]) -> FastBlock:
        k = k.astype(F32 if self.precision.allows(needs) else F64)
        return FastBlock(self, k, np.vecdot(k, k), scale)

    @operand
    def coefficient_map(self, i: int) -> Matrix:
        """A[:,i], which takes k to αᵢ."""
        return Matrix.of(self.inverse[self.dictionary.groups[i]].T)

    @operand
    def reconstruction_map(self, i: int) -> Matrix:
        """Φ[i,:], which takes αᵢ to class i's reconstruction of k."""
        group, n = self.dictionary.groups[i], len(self.dictionary)
        return Matrix(group.stop - group.start, n, partial(self.vectors.gram, group))

    @operand
    def class_gram(self, i: int) -> Matrix:
        """Φ[i,i]."""
        group, size = self.dictionary.groups[i], self.dictionary.counts[i]
        return Matrix(size, size, lambda part: self.vectors.gram(group, within(group, part)))

    @operand
    def class_energy(self, i: int) -> Matrix:
        """(Φ²)[i,i], which gives a reconstruction's length without forming it."""
        size = self.dictionary.counts[i]

        def columns(part: slice) -> np.ndarray:
            strip = self.vectors.gram(self.dictionary.groups[i])
            return strip @ strip[part].T

        return Matrix(size, size, columns)

    @operand
    def leading_map(self) -> Matrix:
        """Takes k to each αᵢ's coordinates along its class's `leading` directions."""
        pairs = zip(self.leading, self.dictionary.groups, strict=True)
        return Matrix.of(np.vstack([rows @ self.inverse[group] for rows, group in pairs]).T)

    @operand
    def class_sum_map(self) -> Matrix:
        """Takes k to each class's Σαᵢ."""
        groups = self.dictionary.groups

        def columns(classes: slice) -> np.ndarray:
            return np.stack([self.inverse[group].sum(axis=0) for group in groups[classes]], axis=1)

        return Matrix(len(self.dictionary), len(groups), columns)

    @operand
    def atom_weights(self) -> Matrix:
        """Takes k to each class's ridge score, where the dictionary is one of atoms."""
        return Matrix.of(np.asarray(self.dictionary.weights))

    @operand
    def lower_map(self, screen: Screen, level: Level) -> Matrix:
        return Matrix.of(screen.lower_matrix(level))

    @operand
    def upper_map(self, screen: Screen, level: Level, i: int) -> Matrix:
        return Matrix.of(screen.upper_matrix(level, i))
