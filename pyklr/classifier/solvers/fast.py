"""The solver of the native and Numba back ends: an explicit inverse and packed operands."""

from typing import Any, Self

import numpy as np

from pyklr.backends.portable import Backend, Decider
from pyklr.backends.products import Scaled
from pyklr.classifier.matrices.growth import Growth
from pyklr.classifier.matrices.inverse import extension, from_lower_triangle, invert, lower_triangle
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.classifier.solvers.block import FastBlock, mixed_precision
from pyklr.classifier.solvers.doubts import Doubts
from pyklr.classifier.solvers.grown import GrownSolver, can_correct
from pyklr.classifier.solvers.interface import NOVELTY, Question, Solver, Use
from pyklr.classifier.solvers.one_call import DecidedBlock, make_decider
from pyklr.classifier.solvers.passes import Passes, Way
from pyklr.classifier.solvers.plan import Plan
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.runtime.threads import resolve_jobs

_CACHE_VERSION = 1
_WORK_FOR_THE_CORE = 3_000_000  # Waking one of its threads pays from this many multiply-adds.


class FastSolver(Passes):
    def __init__(self, maps: Maps, plan: Plan | None = None) -> None:
        self.maps, self.plan, self._is_prepared = maps, plan or Plan(), plan is not None
        super().__init__(maps.dictionary, maps.vectors, self.plan.precision)
        self.inverse = maps.inverse
        self._deciders: dict[Question, Decider | None] = {}

    @property
    def condition(self) -> float:
        return self.maps.condition

    @classmethod
    def fit(cls, dictionary: Dictionary, backend: Backend, n_jobs: int | None) -> Self | None:
        """None where the system is too ill-conditioned for an explicit inverse."""
        vectors = Vectors(dictionary, backend)
        inverse = invert(dictionary, vectors, n_jobs)
        return None if inverse is None else cls(Maps(dictionary, vectors, inverse))

    def is_ready_for(self, question: Question, n_rows: int) -> bool:
        return self._is_prepared

    def prepared(self, ranking: str | None, n_jobs: int | None) -> "FastSolver":
        if self._is_prepared:
            return self
        return FastSolver(self.maps, Plan.make(self.maps, ranking, n_jobs))

    def extended(
        self, dictionary: Dictionary, is_new: np.ndarray, n_jobs: int | None
    ) -> Solver | None:
        vectors = Vectors(dictionary, self.vectors.backend)
        correcting = can_correct(self.plan, self.dictionary, dictionary)
        groups = self.dictionary.groups if correcting else [slice(None)]
        change = extension(self.inverse, is_new, dictionary, vectors, groups, n_jobs)
        if change is None:
            return None

        def make_full() -> FastSolver:
            inverse = vectors.backend.extend(self.inverse, is_new, change.factor, n_jobs)
            return FastSolver(Maps(dictionary, vectors, inverse))

        if not correcting:
            return make_full()
        return GrownSolver(
            self, self.plan, Growth(self.maps, dictionary, vectors, change), make_full
        )

    def cache(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings, arrays = self.plan.cache()
        backend = self.maps.vectors.backend.name
        own = {"version": _CACHE_VERSION, "prepared": self._is_prepared, "backend": backend}
        # Only Cholesky gives an inverse that is symmetric to the last bit.
        inverse = lower_triangle(self.inverse) if self.dictionary.kernel.definite else self.inverse
        return own | settings, {"inverse": inverse} | arrays

    @classmethod
    def from_cache(
        cls,
        dictionary: Dictionary,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
        backend: Backend,
        n_jobs: int | None,
    ) -> Self | None:
        """None if there is no cache, or if it is of another version."""
        if settings.get("version") != _CACHE_VERSION:
            return None
        inverse, n = arrays["inverse"], len(dictionary)
        if inverse.shape not in [(n, n), (n * (n + 1) // 2,)]:
            raise PyklrError("the classifier's parts do not belong together")
        if inverse.ndim == 1:
            inverse = from_lower_triangle(inverse, n, backend, n_jobs)
        # Back ends round differently, so another one measures its precision for itself.
        usable = settings["prepared"] and settings["backend"] == backend.name
        plan = Plan.from_cache(settings, arrays) if usable else None
        return cls(Maps(dictionary, Vectors(dictionary, backend), inverse), plan)

    def block(
        self, k: np.ndarray, scale: np.ndarray, diagonal: np.ndarray, needs: frozenset[str]
    ) -> FastBlock:
        vectors = Scaled.of(k.astype(self.dtype(needs)), scale)
        return FastBlock(self.maps, vectors, diagonal, screen=self.plan.screen)

    def block_of(
        self, vectors: Scaled, diagonal: np.ndarray, doubts: Doubts, way: Way, n_jobs: int | None
    ) -> FastBlock:
        maps = self.maps.unpacked(n_jobs) if way is Way.UNPACKED else self.maps
        vectors, leading = mixed_precision(maps, vectors) if way is Way.MIXED else (vectors, None)
        return FastBlock(maps, vectors, diagonal, doubts, self.plan.screen_for(way), leading)

    def first_pass(
        self, X: np.ndarray, rows: slice, question: Question, use: Use, n_jobs: int | None
    ) -> np.ndarray:
        if (decider := self._decider(question, n_jobs)) is None:
            return super().first_pass(X, rows, question, use, n_jobs)
        samples = X[rows]
        worthwhile = len(samples) * self.work_a_row // _WORK_FOR_THE_CORE
        threads = min(resolve_jobs(n_jobs), worthwhile) if worthwhile > 1 else 1
        with np.errstate(all="ignore"):
            diagonal = self.dictionary.kernel.diagonal(samples)
            block = DecidedBlock(decider.decide(samples, threads), diagonal)
            block.doubts = self.doubts(block, samples, question, self.dtype(question.needs))
            use(rows, block)
        return block.doubts.rows

    def _decider(self, question: Question, n_jobs: int | None) -> Decider | None:
        if question.ranking is None or question.with_vectors or self.plan.screen is not None:
            return None
        if question not in self._deciders:
            dtype, with_gain = self.dtype(question.needs), NOVELTY in question.needs
            made = make_decider(self.maps, dtype, question.ranking, with_gain, n_jobs)
            self._deciders[question] = made
        return self._deciders[question]
