"""What a model asks of a solver, and what a solver's blocks answer."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.rules import Quantities

# What a call may need, beside the quantities of `rules`.
LABELS = "labels"  # residuals that only serve to rank the classes, or for NMR
NOVELTY = "novelty"
FLOAT64 = "float64"  # anything at all, in full precision

Rows = slice | np.ndarray


class Question(NamedTuple):
    """With a `ranking`, a call asks only for the best class by it, and perhaps its gain.

    `with_vectors` asks for k and rough ridge scores as well.
    """

    needs: frozenset[str]
    ranking: str | None = None
    with_vectors: bool = False


class Block(Quantities, Protocol):
    """The answers for some samples. `PlainBlock` defines each."""

    k: np.ndarray
    diagonal: np.ndarray  # κ(y,y)

    def coefficients(self) -> np.ndarray: ...
    def best_class(self, ranking: str) -> np.ndarray: ...
    def gain_of(self, labels: np.ndarray) -> np.ndarray: ...
    def nmr(self) -> np.ndarray: ...


Use = Callable[[Rows, Any], None]


class Solver(Protocol):
    """It never changes: preparing or extending it gives another."""

    @property
    def dictionary(self) -> Dictionary: ...
    @property
    def inverse(self) -> np.ndarray: ...

    def is_ready_for(self, question: Question, n_rows: int) -> bool:
        """Whether to ask it as it is, and not to prepare it first."""

    def prepared(self, ranking: str | None, n_jobs: int | None) -> "Solver":
        """A solver that is at its fastest for labels by this ranking. It may be this one."""

    def extended(
        self, dictionary: Dictionary, is_new: np.ndarray, n_jobs: int | None
    ) -> "Solver | None":
        """One for a dictionary that has more rows, or None where it is better to start afresh."""

    def solve(self, X: np.ndarray, question: Question, use: Use, n_jobs: int | None) -> None:
        """Hand `use` rows of X and their block, until all are covered.

        Rows whose answers were in doubt come again, and the later answers hold.
        """

    def block(
        self, k: np.ndarray, scale: np.ndarray, diagonal: np.ndarray, needs: frozenset[str]
    ) -> Block:
        """The block of these scaled kernel vectors."""

    def cache(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The settings and arrays that are worth saving, because they are slow to derive."""


def in_dictionary_order(X: np.ndarray, dictionary: Dictionary) -> np.ndarray:
    """Rows of a precomputed kernel have their columns in the order of the training set."""
    return X[:, dictionary.order] if dictionary.kernel.name == "precomputed" else X


def require_finite(X: np.ndarray, *sizes: np.ndarray) -> None:
    """Say why, unless these sizes of the samples' kernel vectors are all finite."""
    if not all(np.isfinite(each).all() for each in sizes):
        if not np.isfinite(X).all():
            raise PyklrError("X contains NaN or infinity")
        raise PyklrError("X holds values so large that the kernel overflows")
