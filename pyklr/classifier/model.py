"""A fitted KLR model: it cuts samples into blocks, and applies the decision rule to each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from pyklr import backends, reference
from pyklr.classifier.block import FastBlock
from pyklr.classifier.dictionary import Dictionary
from pyklr.classifier.fast import FastSolver
from pyklr.classifier.inverse import extend, invert
from pyklr.classifier.leave_out import LeftOut
from pyklr.classifier.plain import PlainBlock, PlainSolver
from pyklr.classifier.planning import plan_screen
from pyklr.classifier.precision import (
    COEFFICIENTS,
    GAINS,
    LABELS,
    NOVELTY,
    RESIDUALS,
    RIDGE,
    measure_precision,
)
from pyklr.classifier.vectors import F32, F64, Vectors
from pyklr.errors import PyklrError
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.memory import require_memory
from pyklr.runtime.threads import resolve_jobs, split, symmetric_jobs, thread_map

Block = FastBlock | PlainBlock
# A block and its samples' κ(y,y) give one array for each output.
Answer = Callable[[Block, np.ndarray], Sequence[np.ndarray]]

BLOCK_BYTES = 20 * 2**20
_PLAIN_BLOCK_BYTES = 96 * 2**20
_FEWEST_ROWS, _MOST_ROWS = 192, 4096
# Waking a thread pays from about this many multiply-adds.
_WORK_FOR_A_THREAD = 8_000_000
_LABEL_NEEDS = {"gram": LABELS, "feature": GAINS, "ridge": RIDGE}
# Scores keep their order down to this scale, where the true ones would all underflow to zero.
LEAST_SCALE = 1e-140


class Model:
    """Classes are numbered from 0, and X is a 2-D array of real numbers of the right width."""

    def __init__(
        self,
        dictionary: Dictionary,
        rule: str,
        backend: str,
        n_jobs: int | None,
        inverse: Callable[[Vectors], np.ndarray | None] | None = None,
    ) -> None:
        """Factorize, unless `inverse` can supply A."""
        self.dictionary, self.rule = dictionary, rule
        self.requested_backend, self.backend = backend, backends.resolve(backend)
        self.solver = self._solver(inverse, n_jobs)
        self.prepared = isinstance(self.solver, PlainSolver)
        self.temperature: float | None = None

    def _solver(
        self, inverse: Callable[[Vectors], np.ndarray | None] | None, n_jobs: int | None
    ) -> FastSolver | PlainSolver:
        dictionary = self.dictionary
        if self.backend != "numpy":
            pack = backends.packer(self.backend)
            vectors = Vectors(dictionary, pack)
            matrix = inverse(vectors) if inverse else None
            if matrix is None:
                matrix = invert(dictionary, vectors, n_jobs)
            if matrix is not None:
                return FastSolver(dictionary, vectors, matrix, pack)
        with blas_threads(symmetric_jobs(n_jobs, len(dictionary))):
            return PlainSolver(dictionary)

    def prepare(self, n_jobs: int | None) -> Self:
        """Choose the precision and the screen. Scoring does this itself if nobody has."""
        if not self.prepared and isinstance(self.solver, FastSolver):
            solver, vectors = self.solver, self.solver.vectors
            if self.dictionary.is_small and vectors.remembered is None:
                vectors.remembered = vectors.whole_gram(n_jobs)
            solver.precision = measure_precision(solver, n_jobs)
            if self.rule == "gram":
                dtype = F32 if LABELS in solver.precision.errors else F64
                solver.screen = plan_screen(solver, dtype, n_jobs)
            self.prepared, vectors.remembered = True, None
        return self

    def extended(
        self, X: np.ndarray, labels: np.ndarray, renumbered: np.ndarray, n_jobs: int | None
    ) -> "Model":
        """This model with more samples. Its class i becomes class `renumbered[i]`."""
        old = self.dictionary
        if old.weights is not None:
            raise PyklrError("a model with atoms keeps no samples, so it cannot grow: fit it again")
        require_room(len(old) + len(X), X.shape[1])
        together = Dictionary.sort(
            old.kernel,
            old.lam,
            np.vstack([old.samples, X]),
            np.concatenate([renumbered[old.labels], labels]),
        )
        kept = together.positions[: len(old)]
        order = np.concatenate([old.order, len(old) + np.arange(len(X))])[together.order]
        dictionary = replace(together, order=order)

        def inverse(vectors: Vectors) -> np.ndarray | None:
            if isinstance(self.solver, PlainSolver):
                return None
            return extend(self.solver.inverse, kept, dictionary, vectors, n_jobs)

        return Model(dictionary, self.rule, self.requested_backend, n_jobs, inverse)

    def __reduce__(self) -> tuple[Any, ...]:
        from pyklr.classifier.state import restore, state

        return restore, (*state(self), self.requested_backend, -1)

    def predict(self, X: np.ndarray, classes: np.ndarray, n_jobs: int | None) -> np.ndarray:
        def answer(block: Block, diagonal: np.ndarray) -> list[np.ndarray]:
            return [classes[self._labels(block, diagonal)]]

        outputs = [np.empty(len(X), classes.dtype)]
        return self._run(X, {_LABEL_NEEDS[self.rule]}, answer, outputs, n_jobs)[0]

    def classify(
        self, X: np.ndarray, classes: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        def answer(block: Block, diagonal: np.ndarray) -> list[np.ndarray]:
            labels = self._labels(block, diagonal)
            return [classes[labels], _novelty(block, labels, diagonal)]

        self._require_novelty()
        outputs = [np.empty(len(X), classes.dtype), np.empty(len(X))]
        self._run(X, {_LABEL_NEEDS[self.rule], NOVELTY}, answer, outputs, n_jobs)
        return outputs[0], outputs[1]

    def scores(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The rule's score for each class. Larger is likelier."""
        needs = {"gram": {RESIDUALS}, "feature": {GAINS, NOVELTY}, "ridge": {RIDGE}}[self.rule]
        outputs = [np.empty((len(X), len(self.dictionary.counts)))]
        return self._run(X, needs, lambda block, _: [self._scores(block)], outputs, n_jobs)[0]

    def gains(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """How much of each sample each class explains, up to a factor for each sample."""
        outputs = [np.empty((len(X), len(self.dictionary.counts)))]
        return self._run(X, {GAINS}, lambda block, _: [block.gains()], outputs, n_jobs)[0]

    def residuals(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        def answer(block: Block, diagonal: np.ndarray) -> list[np.ndarray]:
            return [block.residuals() * block.scale[:, None] ** 2]

        outputs = [np.empty((len(X), len(self.dictionary.counts)))]
        return self._run(X, {RESIDUALS}, answer, outputs, n_jobs)[0]

    def coefficients(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        def answer(block: Block, diagonal: np.ndarray) -> list[np.ndarray]:
            return [block.coefficients()[:, self.dictionary.positions] * block.scale[:, None]]

        outputs = [np.empty((len(X), len(self.dictionary)))]
        return self._run(X, {COEFFICIENTS}, answer, outputs, n_jobs)[0]

    def nmr(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self._run(X, {LABELS}, lambda block, _: [block.nmr()], [np.empty(len(X))], n_jobs)[0]

    def left_out(
        self,
        what: str,
        rows: np.ndarray,
        families: np.ndarray,
        n_jobs: int | None,
        neighbours: int = 0,
    ) -> np.ndarray:
        """The "novelty", "nmr", "scores", "labels" or "gains" of rows, each without its family.

        α is exactly a refit's. Residuals also cover the family's own few entries of k.
        """
        solver, dictionary = self.prepare(n_jobs).solver, self.dictionary
        needs = frozenset({_LABEL_NEEDS[self.rule], LABELS, NOVELTY})
        if what == "novelty":
            self._require_novelty()
        inverse = solver.inverse

        def work(part: slice) -> np.ndarray:
            held = LeftOut.of(dictionary, rows[part], families, neighbours)
            block = solver.block(held.completed(inverse), held.scale, needs)
            if what == "scores":
                return self._scores(block)
            if what in ("nmr", "gains"):
                return block.nmr() if what == "nmr" else block.gains()
            diagonal = dictionary.kernel.diagonal(dictionary.samples[rows[part]])
            labels = self._labels(block, diagonal)
            return labels if what == "labels" else _novelty(block, labels, diagonal)

        parts = split(
            len(rows), max(BLOCK_BYTES // (8 * len(dictionary)), _FEWEST_ROWS), n_jobs, 64
        )
        return np.concatenate(thread_map(work, parts, n_jobs) or [np.empty(0)])

    def without_class(self, what: str, X: np.ndarray, absent: int) -> np.ndarray:
        """The "novelty" or "nmr" that X would have if a whole class were left out."""
        solver, dictionary = self.solver, self.dictionary
        group = dictionary.groups[absent]
        with blas_threads(1):
            k, scale = reference.kernel_vectors(dictionary, X)
            k[:, group], strip = 0, solver.inverse[group]
            k[:, group] = -np.linalg.solve(strip[:, group], strip @ k.T).T
            block = solver.block(k, scale, frozenset({LABELS, NOVELTY}))
            if what == "nmr":
                return block.nmr()
            scores = self._scores(block)
            scores[:, absent] = -np.inf
            return _novelty(block, scores.argmax(axis=1), dictionary.kernel.diagonal(X))

    def _labels(self, block: Block, diagonal: np.ndarray) -> np.ndarray:
        if self.rule == "gram":
            return block.nearest_class(diagonal)
        return (block.gains() if self.rule == "feature" else block.ridge_scores()).argmax(axis=1)

    def _scores(self, block: Block) -> np.ndarray:
        if self.rule == "gram":
            return gram_scores(block.residuals(), block.norms)
        scale = np.maximum(block.scale, LEAST_SCALE)[:, None]
        return block.gains() * scale**2 if self.rule == "feature" else block.ridge_scores() * scale

    def _require_novelty(self) -> None:
        if not self.dictionary.kernel.definite:
            raise PyklrError(
                f"novelty needs a known, positive κ(y,y), which this {self.dictionary.kernel.name} "
                "kernel does not give: reject by NMR instead"
            )

    def _run(
        self,
        X: np.ndarray,
        wanted: set[str],
        answer: Answer,
        outputs: list[np.ndarray],
        n_jobs: int | None,
    ) -> list[np.ndarray]:
        """Fill `outputs` block by block, so that memory does not grow with X."""
        solver, dictionary, needs = self.prepare(n_jobs).solver, self.dictionary, frozenset(wanted)

        def work(rows: slice) -> None:
            samples = X[rows]
            if not np.isfinite(samples).all():
                raise PyklrError("X contains NaN or infinity")
            if dictionary.kernel.name == "precomputed":
                samples = samples[:, dictionary.order]
            diagonal = dictionary.kernel.diagonal(samples)
            # A row that overflows float32 is doubtful, and is answered again in float64.
            with np.errstate(all="ignore"):
                for where, block in solver.blocks(samples, needs):
                    for output, values in zip(outputs, answer(block, diagonal[where]), strict=True):
                        output[rows][where] = values
                if not np.isfinite(block.norms).all():
                    raise PyklrError("X holds values so large that the kernel overflows")

        n, width = len(dictionary), X.shape[1]
        if isinstance(solver, PlainSolver):
            with blas_threads(resolve_jobs(n_jobs)):
                for rows in split(len(X), _block_rows(_PLAIN_BLOCK_BYTES // (8 * (n + width)))):
                    work(rows)
            return outputs
        itemsize = 4 if solver.precision.allows(needs) and RESIDUALS not in needs else 8
        most = _block_rows(BLOCK_BYTES // (itemsize * (n + width)))
        least = max(_WORK_FOR_A_THREAD // (n * (width + min(2 * n, 300))), 8)
        parts = split(len(X), most, n_jobs, least)
        if len(parts) == 1 and self.backend == "native" and RESIDUALS not in needs:
            work(parts[0])  # It leaves BLAS alone, so it can skip the scheduler's guard.
        else:
            thread_map(work, parts, n_jobs)
        return outputs


def require_room(n: int, width: int) -> None:
    """Refuse an exact fit on n samples that memory cannot hold."""
    require_memory(
        16 * n * n + 32 * n * width,
        f"an exact fit on {n:,} samples",
        "set n_atoms (--atoms on the command line) to learn a smaller dictionary",
    )


def gram_scores(residuals: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """−√eᵢ / ‖k‖, which does not change when k is scaled."""
    return -np.sqrt(np.maximum(residuals, 0) / np.where(norms > 0, norms, 1)[:, None])


def _block_rows(rows: int) -> int:
    return min(max(rows, _FEWEST_ROWS), _MOST_ROWS)


def _novelty(block: Block, labels: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """The class's residual in feature space over κ(y,y). Nothing explains a sample of length 0."""
    explained = block.gain_of(labels) * block.scale**2 / np.where(diagonal > 0, diagonal, np.inf)
    return np.maximum(1 - explained, 0)
