"""How the fast solvers go through a batch.

They answer in float32 where that is safe. Doubtful rows come again in float64, and those for which
float64 runs out of digits come a third time, by the reference's own steps.
"""

from enum import Enum, auto

import numpy as np

from pyklr.backends.products import F32, F64, Scaled
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.classifier.solvers.doubts import Doubts
from pyklr.classifier.solvers.interface import (
    Block,
    Question,
    Rows,
    Use,
    in_dictionary_order,
    require_finite,
)
from pyklr.classifier.solvers.one_call import DecidedBlock
from pyklr.classifier.solvers.plain import PlainSolver
from pyklr.classifier.solvers.precision import Precision
from pyklr.dictionary import Dictionary, within
from pyklr.rules import RESIDUALS
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import split, thread_map

_BLOCK_BYTES = 20 * 2**20
_FEWEST_ROWS, _MOST_ROWS = 192, 4096
_FEW_ROWS = 16
_ROWS_AT_ONCE = 2**16  # Memory does not grow with the batch beyond these.
_WORK_FOR_A_THREAD = 8_000_000  # Waking one pays from about this many multiply-adds.
_DRIFT = 1e-15  # A float64 residual's relative error, for each unit of the condition number.


class Way(Enum):
    PACKED = auto()  # in the vectors' own precision
    MIXED = auto()  # float64 vectors, and float32 for the n² work
    UNPACKED = (
        auto()
    )  # for the first few near-ties, since packing in float64 pays only if more come


class Passes:
    def __init__(self, dictionary: Dictionary, vectors: Vectors, precision: Precision) -> None:
        self.dictionary, self.vectors, self.precision = dictionary, vectors, precision
        n = len(dictionary)
        self.work_a_row = n * (dictionary.samples.shape[1] + min(2 * n, 300))  # at the least
        self._leaves_blas_alone = vectors.backend.knows(dictionary.kernel)
        self._plain: PlainSolver | None = None
        self._has_met_ties = False

    @property
    def condition(self) -> float:
        """An upper bound on the condition number of Φ + λI."""
        raise NotImplementedError

    def block_of(
        self, vectors: Scaled, diagonal: np.ndarray, doubts: Doubts, way: Way, n_jobs: int | None
    ) -> Block:
        raise NotImplementedError

    def dtype(self, needs: frozenset[str]) -> np.dtype:
        return F32 if self.precision.allows(needs) else F64

    def solve(self, X: np.ndarray, question: Question, use: Use, n_jobs: int | None) -> None:
        for rows in split(len(X), _ROWS_AT_ONCE):
            if not (doubtful := self.first_pass(X, rows, question, use, n_jobs)).any():
                continue
            again = rows.start + np.flatnonzero(doubtful)
            if self.dtype(question.needs) == F32:
                again = again[self._in_blocks(X, again, question, F64, use, n_jobs)]
            for part in split(len(again), _MOST_ROWS):
                self._as_the_reference(X, again[part], question, use, n_jobs)

    def first_pass(
        self, X: np.ndarray, rows: slice, question: Question, use: Use, n_jobs: int | None
    ) -> np.ndarray:
        """Answer the rows, and say which are doubtful."""
        return self._in_blocks(X, rows, question, self.dtype(question.needs), use, n_jobs)

    def doubts(
        self, sizes: Scaled | DecidedBlock, samples: np.ndarray, question: Question, dtype: np.dtype
    ) -> Doubts:
        """A row that overflows float32 is doubtful. One that overflows float64 is an error."""
        if dtype == F32:
            errors = self.precision.errors_at(self.vectors, sizes.squared_radii, question.needs)
            return Doubts(sizes.norms, errors)
        require_finite(samples, sizes.norms, sizes.squared_radii)
        return Doubts(sizes.norms, drift=_DRIFT * self.condition)

    def _in_blocks(
        self,
        X: np.ndarray,
        rows: Rows,
        question: Question,
        dtype: np.dtype,
        use: Use,
        n_jobs: int | None,
    ) -> np.ndarray:
        dictionary, way = self.dictionary, Way.PACKED
        if dtype == F32 and RESIDUALS in question.needs:
            way = Way.MIXED
        elif not isinstance(rows, slice) and len(rows) <= _FEW_ROWS and question.ranking:
            way, self._has_met_ties = Way.PACKED if self._has_met_ties else Way.UNPACKED, True
        first = F64 if way is Way.MIXED else dtype
        packed = self.vectors.packed(first)

        def work(part: slice) -> np.ndarray:
            at = within(rows, part) if isinstance(rows, slice) else rows[part]
            samples = in_dictionary_order(X[at], dictionary)
            with np.errstate(all="ignore"):
                doubts = self.doubts(vectors := packed.scaled(samples), samples, question, dtype)
                use(
                    at,
                    self.block_of(
                        vectors, dictionary.kernel.diagonal(samples), doubts, way, n_jobs
                    ),
                )
            return doubts.rows

        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        fitting = _BLOCK_BYTES // (first.itemsize * (len(dictionary) + X.shape[1]))
        least = max(_WORK_FOR_A_THREAD // self.work_a_row, 8)
        parts = split(count, min(max(fitting, _FEWEST_ROWS), _MOST_ROWS), n_jobs, least)
        if len(parts) == 1 and self._leaves_blas_alone and way is Way.PACKED:
            return work(parts[0])  # This spares a lone chip the scheduler's guard on BLAS.
        if len(parts) == 1 and way is Way.UNPACKED:
            with blas_threads(1):  # The threads are better spent on the strips of Φ.
                return work(parts[0])
        return np.concatenate(thread_map(work, parts, n_jobs))

    def _as_the_reference(
        self, X: np.ndarray, rows: np.ndarray, question: Question, use: Use, n_jobs: int | None
    ) -> None:
        if self._plain is None:
            self._plain = PlainSolver(self.dictionary, n_jobs)
        self._plain.solve(X[rows], question, lambda part, block: use(rows[part], block), n_jobs)
