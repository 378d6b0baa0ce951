"""The C++ core, in the build that suits this processor."""

import os
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from pyklr.backends.imaging import Windows
from pyklr.backends.portable import (
    Backend,
    ChipPass,
    ClassOperands,
    Decider,
    Parts,
    PatchPass,
    WholePass,
)
from pyklr.backends.products import F32, F64, KernelVectors, Operand, Scaled
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.runtime.threads import resolve_jobs, split

_CONVERTED_ENTRIES = 2**22
_MODULE = "pyklr.backends._core_"


@cache
def available() -> tuple[str, ...]:
    """The instruction sets that were built and that this processor runs, fastest first."""
    if not find_spec(_MODULE + "baseline"):
        return ()
    from pyklr.backends._core_baseline import instruction_sets

    return tuple(name for name in instruction_sets() if find_spec(_MODULE + name))


def instruction_set() -> str | None:
    """The one in use: the fastest, unless PYKLR_SIMD names another. None without the core."""
    if not available():
        return None
    name = os.environ.get("PYKLR_SIMD", "").lower() or available()[0]
    if name not in available():
        raise PyklrError(f"PYKLR_SIMD is {name!r}, but this machine has {', '.join(available())}")
    return name


def _is_readable(X: np.ndarray) -> bool:
    """The core reads aligned float32 and float64 of any strides. Anything else is converted."""
    whole_steps = not (X.strides[0] % X.itemsize or X.strides[1] % X.itemsize)
    return X.flags.aligned and whole_steps and X.dtype in (F32, F64)


def _readable(X: np.ndarray) -> np.ndarray:
    return X if _is_readable(X) else X.astype(F64)


def _parts(X: np.ndarray) -> list[slice]:
    """Ranges of rows whose conversion takes little memory."""
    return split(len(X), max(_CONVERTED_ENTRIES // X.shape[1], 1024))


class _Vectors(KernelVectors):
    def __init__(self, kernel: Kernel, samples: np.ndarray, packed: Any, dtype: np.dtype) -> None:
        super().__init__(kernel, samples)
        self.packed, self.dtype = packed, dtype

    def values(self, X: np.ndarray) -> np.ndarray:
        return self.packed.values(_readable(X))

    def scaled(self, X: np.ndarray) -> Scaled:
        k, sizes = self.packed.scaled(_readable(X))
        return Scaled(k, *sizes.T)


class _Decider:
    def __init__(self, model: Any) -> None:
        self._model = model

    def decide(self, X: np.ndarray, threads: int) -> np.ndarray:
        if _is_readable(X):
            return self._model.decide(X, threads)
        return np.vstack([self._model.decide(X[rows].astype(F64), threads) for rows in _parts(X)])


class Native(Backend):
    """It leaves to NumPy only the values of a kernel that the core does not know."""

    name = "native"

    def __init__(self) -> None:
        self.core = import_module(f"{_MODULE}{instruction_set()}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Native, ()

    def knows(self, kernel: Kernel) -> bool:
        return hasattr(self.core.Kernel, kernel.name)

    def features(self, parts: Parts) -> ChipPass:
        return self.core.Features(parts)

    def one_pass(self, parts: Parts) -> WholePass:
        return self.core.OnePass(parts)

    def texture(self, parts: Parts) -> PatchPass:
        return self.core.Texture(parts)

    def block_means(self, image: np.ndarray, side: int, roots: bool) -> np.ndarray:
        return self.core.block_means(image, side, roots)

    def contrast(self, cells: np.ndarray, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        return self.core.contrast(cells, *windows)

    def patches(
        self, image: np.ndarray, boxes: np.ndarray, shape: tuple[int, int], roots: bool
    ) -> np.ndarray:
        return self.core.patches(image, boxes, *shape, roots)

    def read_starts(self, paths: list[str], rows: np.ndarray, count: int) -> list[int]:
        """Put each file's first `count` bytes in its row, and give its size, or -1 on failure."""
        return self.core.read_starts(paths, rows, count)

    def header_keys(
        self, rows: np.ndarray, beginnings: Sequence[bytes], end_mark: bytes, longest: int
    ) -> list[bytes]:
        """Equal for text headers that differ only in lines with other beginnings."""
        return self.core.header_keys(rows, beginnings, end_mark, longest)

    def operand(self, matrix: np.ndarray, dtype: np.dtype) -> Operand:
        return self.core.Operand32(matrix) if dtype == F32 else self.core.Operand64(matrix)

    def vectors(
        self, kernel: Kernel, samples: np.ndarray, centre: np.ndarray, dtype: np.dtype
    ) -> KernelVectors:
        if not self.knows(kernel):
            return super().vectors(kernel, samples, centre, dtype)
        make = self.core.Vectors32 if dtype == F32 else self.core.Vectors64
        kind = getattr(self.core.Kernel, kernel.name)
        packed = make(kind, kernel.gamma, kernel.degree, kernel.coef0, samples, centre)
        return _Vectors(kernel, samples, packed, dtype)

    def decider(
        self,
        vectors: Any,
        ranking: str,
        with_gain: bool,
        classes: Sequence[ClassOperands],
        ridge: Sequence[Operand],
        slack: float,
    ) -> Decider:
        make = self.core.Model32 if vectors.dtype == F32 else self.core.Model64
        order = getattr(self.core.Ranking, ranking)
        return _Decider(make(vectors.packed, order, with_gain, classes, ridge, slack))

    def warp(
        self,
        images: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
        offset: float,
        places: tuple[np.ndarray, np.ndarray],
    ) -> np.ndarray:
        rows, columns = (np.broadcast_to(each, images.shape) for each in (rows, columns))
        return self.core.warp(images, rows, columns, offset, *places)

    def lower_gram(
        self, kernel: Kernel, samples: np.ndarray, centre: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        if not self.knows(kernel):
            return super().lower_gram(kernel, samples, centre, n_jobs)
        vectors: Any = self.vectors(kernel, samples, centre, F64)
        return self.core.lower_gram(vectors.packed, samples, resolve_jobs(n_jobs))

    def mirror(self, matrix: np.ndarray, n_jobs: int | None) -> None:
        self.core.mirror(matrix, resolve_jobs(n_jobs))

    def invert(self, matrix: np.ndarray, n_jobs: int | None) -> bool:
        return self.core.invert(matrix, resolve_jobs(n_jobs))

    def solve(self, matrix: np.ndarray, targets: np.ndarray, n_jobs: int | None) -> bool:
        return self.core.solve(matrix, targets, resolve_jobs(n_jobs))

    def extension_factor(
        self, solved: np.ndarray, is_new: np.ndarray, k: np.ndarray, lam: float, n_jobs: int | None
    ) -> np.ndarray | None:
        return self.core.extension_factor(solved, is_new, k, lam, resolve_jobs(n_jobs))

    def extend(
        self, inverse: np.ndarray, is_new: np.ndarray, factor: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        return self.core.extend(inverse, is_new, factor, resolve_jobs(n_jobs))

    def add_normal_equations(
        self,
        atoms: Any,
        X: np.ndarray,
        labels: np.ndarray,
        system: np.ndarray,
        targets: np.ndarray,
        n_jobs: int | None,
        twin: np.ndarray | None = None,
    ) -> None:
        if not self.knows(atoms.kernel):
            return super().add_normal_equations(atoms, X, labels, system, targets, n_jobs, twin)
        for rows in _parts(X):
            self.core.add_normal_equations(
                atoms.packed,
                _readable(X[rows]),
                labels[rows],
                system,
                targets,
                resolve_jobs(n_jobs),
                twin,
            )
