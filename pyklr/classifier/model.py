"""A fitted KLR model: it asks its solver for blocks, and applies the decision rule to each."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from pyklr import backends, reference
from pyklr.backends.portable import Backend
from pyklr.classifier.angles import Angles
from pyklr.classifier.leave_out import LeftOut
from pyklr.classifier.projection import Projection
from pyklr.classifier.solvers.choice import solver_for
from pyklr.classifier.solvers.interface import (
    FLOAT64,
    LABELS,
    NOVELTY,
    Block,
    Question,
    Rows,
    Solver,
)
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel, names
from pyklr.rules import GAINS, RESIDUALS, RULES
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.lazy import cached_property
from pyklr.runtime.threads import split, thread_map

_LEFT_OUT_BYTES = 20 * 2**20
_PROJECTED_AT_ONCE = 2**14
_CACHE = "cache."


class Judgement(NamedTuple):
    """One entry a sample."""

    labels: np.ndarray
    novelty: np.ndarray
    votes: np.ndarray  # a cheap score for each class, of which the label's is the largest
    angles: np.ndarray


class Model:
    """Classes are numbered from 0, and X is a 2-D array of real numbers of the right width."""

    def __init__(
        self, solver: Solver, rule: str, backend: str, projection: Projection | None = None
    ) -> None:
        self.solver = solver
        self._describe(solver.dictionary, rule, backend, projection)

    def _describe(
        self, dictionary: Dictionary, rule: str, backend: str, projection: Projection | None
    ) -> None:
        self.dictionary, self.projection = dictionary, projection
        self.rule, (self._scores, self._ranking) = rule, RULES[rule]
        self.requested_backend, self.backend = backend, backends.resolve(backend)
        self.temperature: float | None = None
        self._for_labels = LABELS if self._ranking == RESIDUALS else self._ranking or FLOAT64

    @classmethod
    def of(cls, dictionary: Dictionary, rule: str, backend: str, n_jobs: int | None) -> Self:
        """Factorize."""
        return cls(solver_for(dictionary, backend, n_jobs), rule, backend)

    @cached_property
    def kernels(self) -> Backend:
        return backends.load(self.backend)

    @property
    def n_features(self) -> int:
        return len(self.projection.centre) if self.projection else self.dictionary.samples.shape[1]

    def projected(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Samples in the dictionary's own space."""
        return self.projection.apply(X, self.kernels, n_jobs) if self.projection else X

    def prepare(self, n_jobs: int | None) -> Self:
        """Choose the precision and the screen. Scoring does this itself if nobody has."""
        self.solver = self.solver.prepared(self._ranking, n_jobs)
        return self

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The model as plain settings and arrays, for pickles and model files.

        The dictionary is the source of truth. What is named "cache" is derived from it, and is
        rebuilt when it is missing or out of date.
        """
        (settings, arrays), (cache, cached) = self._own_state(), self.solver.cache()
        arrays |= {_CACHE + name: array for name, array in cached.items()}
        return settings | ({"cache": cache} if cache else {}), arrays

    def _own_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        dictionary = self.dictionary
        settings = {"kernel": asdict(dictionary.kernel), "lam": dictionary.lam, "rule": self.rule}
        arrays = {name: getattr(dictionary, name) for name in ("samples", "order", "counts")}
        arrays |= {"weights": dictionary.weights} if dictionary.has_atoms else {}
        if projection := self.projection:
            arrays |= {"centre": projection.centre, "axes": projection.axes}
        return settings, arrays

    @classmethod
    def restore(
        cls,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
        backend: str,
        n_jobs: int | None,
    ) -> Self:
        """The model that has this `state`."""
        projection = Projection(arrays["centre"], arrays["axes"]) if "axes" in arrays else None
        dictionary = dictionary_of(settings, arrays, projection)
        cached = {
            name.removeprefix(_CACHE): arrays[name] for name in arrays if name.startswith(_CACHE)
        }
        solver = solver_for(dictionary, backend, n_jobs, (settings.get("cache", {}), cached))
        return cls(solver, settings["rule"], backend, projection)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).restore, (*self.state(), self.requested_backend, -1)

    def predict(self, X: np.ndarray, classes: np.ndarray, n_jobs: int | None) -> np.ndarray:
        question = Question(frozenset({self._for_labels}), self._ranking)
        labels = np.empty(len(X), classes.dtype)
        self._fill([labels], X, question, lambda block: [classes[self._labels(block)]], n_jobs)
        return labels

    def classify(
        self, X: np.ndarray, classes: np.ndarray, n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        def answer(block: Block) -> list[np.ndarray]:
            labels = self._labels(block)
            return [classes[labels], _novelty(block, labels)]

        self._require_novelty()
        outputs = np.empty(len(X), classes.dtype), np.empty(len(X))
        question = Question(frozenset({self._for_labels, NOVELTY}), self._ranking)
        self._fill(outputs, X, question, answer, n_jobs)
        return outputs

    def judge(self, X: np.ndarray, n_jobs: int | None, angles: Angles | None = None) -> Judgement:
        """Everything that one pass can say. Novelty and angles are NaN where there are none."""
        is_definite = self.dictionary.kernel.definite

        def answer(block: Block) -> Judgement:
            labels = self._labels(block)
            unknown = np.full(len(labels), np.nan)
            novelty = _novelty(block, labels) if is_definite else unknown
            turned = angles.of(block.k, labels) if angles else unknown
            return Judgement(labels, novelty, _votes(block, labels), turned)

        votes = np.empty((len(X), len(self.dictionary.counts)))
        judged = Judgement(np.empty(len(X), np.intp), np.empty(len(X)), votes, np.empty(len(X)))
        needs = frozenset({self._for_labels, NOVELTY})
        self._fill(judged, X, Question(needs, self._ranking, with_vectors=True), answer, n_jobs)
        return judged

    def scores(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The rule's score for each class. Larger is likelier."""
        needs = {GAINS, NOVELTY} if self._ranking == GAINS else {self._ranking or FLOAT64}
        return self._table(X, needs, self._scores, n_jobs)

    def gains(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """How much of each sample each class explains, up to a factor for each sample."""
        return self._table(X, {GAINS}, lambda block: block.gains(), n_jobs)

    def residuals(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self._table(X, {RESIDUALS}, lambda b: b.residuals() * b.scale[:, None] ** 2, n_jobs)

    def deciding_residuals(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """The residuals that say most about a label."""
        return self.residuals(X, n_jobs)

    def coefficients(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        def answer(block: Block) -> np.ndarray:
            return block.coefficients()[:, self.dictionary.positions] * block.scale[:, None]

        return self._table(X, {FLOAT64}, answer, n_jobs, (len(self.dictionary),))

    def nmr(self, X: np.ndarray, n_jobs: int | None) -> np.ndarray:
        return self._table(X, {LABELS}, lambda block: block.nmr(), n_jobs, ())

    def left_out(
        self,
        what: str,
        rows: np.ndarray,
        families: np.ndarray,
        n_jobs: int | None,
        neighbours: int = 0,
    ) -> np.ndarray:
        """The "novelty", "nmr", "scores", "votes" or "gains" of rows, each without its family.

        α is exactly a refit's. Residuals also cover the family's own few entries of k.
        """
        solver, dictionary = self.prepare(n_jobs).solver, self.dictionary
        needs, inverse = frozenset({self._for_labels, LABELS, NOVELTY}), solver.inverse
        answers: dict[str, Callable[[Block], np.ndarray]] = {
            "novelty": lambda block: _novelty(block, self._labels(block)),
            "nmr": lambda block: block.nmr(),
            "scores": self._scores,
            "votes": lambda block: _votes(block, self._labels(block)),
            "gains": lambda block: block.gains(),
        }
        if what == "novelty":
            self._require_novelty()

        def work(part: slice) -> np.ndarray:
            held = LeftOut.of(dictionary, rows[part], families, neighbours)
            diagonal = dictionary.kernel.diagonal(dictionary.samples[rows[part]])
            return answers[what](solver.block(held.completed(inverse), held.scale, diagonal, needs))

        parts = split(len(rows), max(_LEFT_OUT_BYTES // (8 * len(dictionary)), 192), n_jobs, 64)
        return np.concatenate(thread_map(work, parts, n_jobs) or [np.empty(0)])

    def without_class(self, what: str, X: np.ndarray, absent: int) -> np.ndarray:
        """The "novelty" or "nmr" that projected samples would have without a whole class."""
        solver, dictionary = self.solver, self.dictionary
        group, needs = dictionary.groups[absent], frozenset({LABELS, NOVELTY})
        with blas_threads(1):
            k, scale = reference.kernel_vectors(dictionary, X)
            k[:, group], strip = 0, solver.inverse[group]
            k[:, group] = -np.linalg.solve(strip[:, group], strip @ k.T).T
            block = solver.block(k, scale, dictionary.kernel.diagonal(X), needs)
            if what == "nmr":
                return block.nmr()
            scores = self._scores(block)
            scores[:, absent] = -np.inf
            return _novelty(block, scores.argmax(axis=1))

    def _labels(self, block: Block) -> np.ndarray:
        return block.best_class(self._ranking) if self._ranking else self._scores(block).argmax(1)

    def _require_novelty(self) -> None:
        if not self.dictionary.kernel.definite:
            raise PyklrError(
                f"novelty needs a known, positive κ(y,y), which this {self.dictionary.kernel.name} "
                "kernel does not give: reject by NMR instead"
            )

    def _table(
        self,
        X: np.ndarray,
        needs: set[str],
        answer: Callable[[Block], np.ndarray],
        n_jobs: int | None,
        row: tuple[int, ...] | None = None,
    ) -> np.ndarray:
        """One answer for each sample, which by default has an entry for each class."""
        table = np.empty((len(X), *(self.dictionary.counts.shape if row is None else row)))
        self._fill([table], X, Question(frozenset(needs)), lambda block: [answer(block)], n_jobs)
        return table

    def _fill(
        self,
        outputs: Sequence[np.ndarray],
        X: np.ndarray,
        question: Question,
        answer: Callable[[Block], Sequence[np.ndarray]],
        n_jobs: int | None,
    ) -> None:
        def use(piece: slice, rows: Rows, block: Block) -> None:
            for output, values in zip(outputs, answer(block), strict=True):
                output[piece][rows] = values

        if not (solver := self.solver).is_ready_for(question, len(X)):
            solver = self.prepare(n_jobs).solver
        for piece in split(len(X), _PROJECTED_AT_ONCE) if self.projection else [slice(None)]:
            solver.solve(self.projected(X[piece], n_jobs), question, partial(use, piece), n_jobs)


def dictionary_of(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], projection: Projection | None
) -> Dictionary:
    """The dictionary in a model's `state`, checked."""
    samples = arrays["samples"].astype(np.float64, copy=False)
    parts = samples, arrays["order"], arrays["counts"], arrays.get("weights")
    dictionary = Dictionary(Kernel(**settings["kernel"]), settings["lam"], *parts)
    n, counts = len(dictionary), dictionary.counts
    whole = (
        dictionary.kernel.name in names()
        and settings["rule"] in RULES
        and isinstance(degree := dictionary.kernel.degree, int)
        and 0 < degree < 2**31
        and np.isfinite([dictionary.lam, dictionary.kernel.gamma, dictionary.kernel.coef0]).all()
        and (counts.sum(), counts.min() > 0) == (n, True)
        and np.array_equal(np.sort(dictionary.order), np.arange(n))
        and (dictionary.weights is None or dictionary.weights.shape == (n, len(counts)))
        and (not projection or projection.width == samples.shape[1])
        and (not projection or projection.centre.shape == projection.axes.shape[:1])
    )
    if not whole:
        raise PyklrError("the classifier's parts do not belong together")
    return dictionary


def _votes(block: Block, labels: np.ndarray) -> np.ndarray:
    """Ridge scores, which cost far less than residuals. Where they disagree, the label ties."""
    votes = RULES["ridge"].scores(block).astype(np.float64)
    votes[np.arange(len(labels)), labels] = np.nextafter(votes.max(axis=1), np.inf)
    return votes


def _novelty(block: Block, labels: np.ndarray) -> np.ndarray:
    """The class's residual in feature space over κ(y,y). Nothing explains a sample of length 0."""
    own = np.where(block.diagonal > 0, block.diagonal, np.inf)
    return np.maximum(1 - block.gain_of(labels) * block.scale**2 / own, 0)
