"""Every kernel of a back end, in NumPy and SciPy's public LAPACK. Matrices are C-contiguous."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyklr.backends.imaging import Imaging
from pyklr.backends.products import KernelVectors, Operand, RadialVectors
from pyklr.kernels import Kernel
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split, symmetric_jobs, thread_map

_STRIP = 256
_BLOCK_ROWS = 4096

# The named numbers, matrices and texts from which the core builds a recipe or a model.
Parts = Mapping[str, float | str | np.ndarray]


class ClassOperands(NamedTuple):
    """One class's matrices for a `Decider`, each as ranges of its columns, or empty if unused."""

    size: int
    coefficients: Sequence[Operand]  # A[:,i]
    gram: Sequence[Operand]  # Φ[i,i]
    strip: Sequence[Operand]  # Φ[i,:]
    energy: Sequence[Operand]  # (Φ²)[i,i]


class Decider(Protocol):
    """Takes samples to their labels in one call. A fast solver's blocks define its answers."""

    def decide(self, X: np.ndarray, threads: int) -> np.ndarray:
        """A row a sample: ‖k‖², scale, squared radius, label, lead, extent and gain.

        The lead is the best score's over the next, and the extent is the largest size of a score,
        or the least residual. The gain is that of the label.
        """


class ChipPass(Protocol):
    """Takes chips, as they lie, to features or to decisions. Recipes and models define both."""

    def run(
        self, images: np.ndarray | tuple[np.ndarray, ...], pixels: str, turns: int, threads: int
    ) -> tuple[Any, np.ndarray] | None:
        """The answers and a mask of unusable chips, or None for a type that it does not read."""


class WholePass(ChipPass, Protocol):
    """Its answers are class numbers, acceptance, novelty, probabilities and azimuths."""

    def decide(self, features: np.ndarray, threads: int) -> tuple[np.ndarray, ...]:
        """The same answers, from finite float32 features."""


class PatchPass(Protocol):
    """Takes square float32 patches to the edges and brightness that a `Texture` defines."""

    def of(self, patches: np.ndarray) -> np.ndarray: ...


class Backend(Imaging):
    name = "numpy"

    def operand(self, matrix: np.ndarray, dtype: np.dtype) -> Operand:
        return Operand(matrix, dtype)

    def vectors(
        self, kernel: Kernel, samples: np.ndarray, centre: np.ndarray, dtype: np.dtype
    ) -> KernelVectors:
        """Only the RBF kernel has a `centre` other than zero, or runs in float32."""
        if kernel.name == "rbf":
            return RadialVectors(kernel, samples, centre, dtype)
        return KernelVectors(kernel, samples)

    def decider(
        self,
        vectors: KernelVectors,
        ranking: str,
        with_gain: bool,
        classes: Sequence[ClassOperands],
        ridge: Sequence[Operand],
        slack: float,
    ) -> Decider:
        raise NotImplementedError(f"the {self.name} back end decides block by block")

    def knows(self, kernel: Kernel) -> bool:
        """Whether the back end has a `decider` for models with this kernel."""
        return False

    def warp(
        self,
        images: np.ndarray,
        rows: np.ndarray,
        columns: np.ndarray,
        offset: float,
        places: tuple[np.ndarray, np.ndarray],
    ) -> np.ndarray:
        """Each float32 image at these positions. With `offset` added and the fraction dropped, a
        position picks the nearest entry of its axis's `places`, and the two add up to a flat place.
        """
        down, across = (
            table.take((positions + np.float32(offset)).astype(np.intp), mode="clip")
            for table, positions in zip(places, (rows, columns), strict=True)
        )
        firsts = np.arange(0, images.size, images[0].size)[:, None, None]
        return images.take(down + across + firsts)

    def lower_gram(
        self, kernel: Kernel, samples: np.ndarray, centre: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """A new matrix whose lower triangle is that of Φ."""
        if kernel.name == "precomputed":
            return samples.copy()
        gram = np.empty((len(samples),) * 2)

        def fill(columns: slice) -> None:
            vectors = self.vectors(kernel, samples[columns], centre, gram.dtype)
            gram[columns.start :, columns] = vectors.values(samples[columns.start :])

        thread_map(fill, split(len(samples), 192), n_jobs)
        return gram

    def mirror(self, matrix: np.ndarray, n_jobs: int | None) -> None:
        """Copy the lower triangle to the upper one, in tiles that stay in cache."""

        def mirror(rows: slice) -> None:
            corner = matrix[rows, rows]
            corner[:] = np.tril(corner) + np.tril(corner, -1).T
            for columns in split(rows.start, _STRIP):
                matrix[columns, rows] = matrix[rows, columns].T

        thread_map(mirror, split(len(matrix), _STRIP)[::-1], n_jobs)

    def invert(self, matrix: np.ndarray, n_jobs: int | None) -> bool:
        """Overwrite a matrix with its inverse, from its lower triangle. False if not definite."""
        from scipy.linalg import lapack

        # The lower triangle in C's order is the upper one in Fortran's.
        with blas_threads(symmetric_jobs(n_jobs, len(matrix))):
            if lapack.dpotrf(matrix.T, clean=False, overwrite_a=True)[1]:
                return False
            if lapack.dpotri(matrix.T, overwrite_c=True)[1]:
                return False
        self.mirror(matrix, n_jobs)
        return True

    def solve(self, matrix: np.ndarray, targets: np.ndarray, n_jobs: int | None) -> bool:
        """Overwrite `targets` with matrix⁻¹·targets, and spoil the matrix. False as above."""
        from scipy.linalg import lapack

        with blas_threads(symmetric_jobs(n_jobs, len(matrix))):
            _, solution, failed = lapack.dposv(matrix.T, targets, overwrite_a=True)
        if not failed:
            targets[:] = solution
        return not failed

    def extension_factor(
        self, solved: np.ndarray, is_new: np.ndarray, k: np.ndarray, lam: float, n_jobs: int | None
    ) -> np.ndarray | None:
        """Z, for which the inverse with new samples is the old one padded with zeros, plus ZZᵀ.

        `k` is Φ[new, :], and `solved` is V = A·Φ[old, new]. With the Schur complement LLᵀ =
        Φ[new, new] + λI − Φ[new, old]·V, Z is (V, −I)·L⁻ᵀ. It is None if that is not definite.
        """
        factor = np.zeros(k.T.shape)
        factor[~is_new], factor[is_new] = solved, -np.eye(len(k))
        with blas_threads(1):
            try:
                root = np.linalg.cholesky(lam * np.eye(len(k)) - k @ factor)
            except np.linalg.LinAlgError:
                return None
            return factor @ np.linalg.inv(root).T

    def extend(
        self, inverse: np.ndarray, is_new: np.ndarray, factor: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """The padded inverse plus ZZᵀ."""
        extended, kept = np.empty((len(is_new),) * 2), np.flatnonzero(~is_new)
        breaks = [0, *(np.flatnonzero(np.diff(kept) > 1) + 1), len(kept)]
        runs = [(slice(a, b), slice(kept[a], kept[b - 1] + 1)) for a, b in pairwise(breaks)]

        def fill(rows: slice) -> None:
            np.matmul(factor[rows], factor.T, out=extended[rows])
            for old_rows, new_rows in runs:
                start, stop = max(rows.start, new_rows.start), min(rows.stop, new_rows.stop)
                if start < stop:
                    source = inverse[old_rows][start - new_rows.start : stop - new_rows.start]
                    for old_columns, new_columns in runs:
                        extended[start:stop, new_columns] += source[:, old_columns]

        thread_map(fill, split(len(is_new), _STRIP), n_jobs)
        return extended

    def add_normal_equations(
        self,
        atoms: KernelVectors,
        X: np.ndarray,
        labels: np.ndarray,
        system: np.ndarray,
        targets: np.ndarray,
        n_jobs: int | None,
        twin: np.ndarray | None = None,
    ) -> None:
        """Add KᵀK to the lower triangle of `system`, and of any `twin`, and KᵀY to `targets`.

        K holds the kernel values of X against the atoms, and Y its classes, one-hot.
        """
        from scipy.linalg import blas

        block = np.empty((min(_BLOCK_ROWS, len(X)), len(system)))

        def fill(task: tuple[slice, int]) -> np.ndarray:
            rows, first = task
            block[rows] = atoms.values(X[first:][rows])
            return block[rows].T @ (labels[first:][rows, None] == np.arange(targets.shape[1]))

        for rows in split(len(X), _BLOCK_ROWS):
            size = rows.stop - rows.start
            tasks = [(part, rows.start) for part in split(size, _STRIP)]
            targets += sum(thread_map(fill, tasks, n_jobs))
            with blas_threads(symmetric_jobs(n_jobs, len(system))):
                for each in (system,) if twin is None else (system, twin):
                    blas.dsyrk(1.0, block[:size].T, beta=1.0, c=each.T, overwrite_c=True)
