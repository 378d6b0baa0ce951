"""The kernel functions, in float64. To add one, give it an entry in `FORMS`.

The C++ core computes the kernels that it knows by name. Any other runs from its entry here, on
every back end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pyklr.errors import PyklrError
from pyklr.runtime.threads import split


class Form(NamedTuple):
    """A kernel as a function of its settings, x·y, ‖x‖² and ‖y‖². It may overwrite x·y."""

    values: Callable[["Kernel", np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    definite: Callable[["Kernel"], bool]  # whether every Gram matrix is positive semi-definite


def _affine(kernel: "Kernel", products: np.ndarray) -> np.ndarray:
    products *= kernel.gamma
    products += kernel.coef0
    return products


FORMS = {
    "poly": Form(lambda k, xy, *_: np.power(_affine(k, xy), k.degree, xy), lambda k: k.coef0 >= 0),
    "linear": Form(lambda k, xy, *_: xy, lambda k: True),
    "sigmoid": Form(lambda k, xy, *_: np.tanh(_affine(k, xy), xy), lambda k: False),
}


def names() -> tuple[str, ...]:
    """RBF stands apart because its vectors are centred and scaled, and "precomputed" is none."""
    return "rbf", *FORMS, "precomputed"


class Centred(NamedTuple):
    """Samples about their middle, since ‖x‖² + ‖y‖² − 2x·y cancels far from the origin."""

    centre: np.ndarray
    samples: np.ndarray
    squared_radii: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> "Centred":
        centre = cls.middle(samples)
        centred = samples - centre
        return cls(centre, centred, np.vecdot(centred, centred))

    @staticmethod
    def middle(samples: np.ndarray) -> np.ndarray:
        """A median, because one wild value would drag a mean far from all the rest."""
        return np.median(samples[:: len(samples) // 128 + 1].astype(np.float64), axis=0)


@dataclass(frozen=True)
class Kernel:
    """A kernel with its settings fixed. They mean what they do in scikit-learn's `SVC`."""

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    @classmethod
    def resolve(
        cls, name: str, gamma: float | str, degree: int, coef0: float, X: np.ndarray
    ) -> Self:
        """Turn a `gamma` of "scale" or "auto" into its number for the training samples X."""
        name = "poly" if name == "polynomial" else name
        if name not in names():
            raise PyklrError(f"kernel must be one of {', '.join(names())}, not {name!r}")
        if gamma == "scale" and name not in ("linear", "precomputed"):
            gamma = 1 / (X.shape[1] * (_variance(X) or 1 / X.shape[1]))
        elif isinstance(gamma, str):
            gamma = 1 / X.shape[1]
        return cls(name, float(gamma), int(degree), float(coef0))

    @property
    def definite(self) -> bool:
        """Whether every Gram matrix of this kernel is positive semi-definite."""
        return self.name == "rbf" or (self.name in FORMS and FORMS[self.name].definite(self))

    def matrix(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """κ(x, y) for every row of X and of Y."""
        if self.name == "precomputed":
            return np.asarray(X, np.float64)
        if self.name != "rbf":
            X, Y = np.asarray(X, np.float64), np.asarray(Y, np.float64)
            return FORMS[self.name].values(self, X @ Y.T, np.vecdot(X, X)[:, None], np.vecdot(Y, Y))
        exponents = self.exponents(X, Centred.of(Y))
        return np.exp(exponents, out=exponents)

    def exponents(self, X: np.ndarray, Y: Centred) -> np.ndarray:
        """−γ‖x − y‖²."""
        X = X - Y.centre
        exponents = X @ Y.samples.T
        exponents *= 2 * self.gamma
        exponents -= self.gamma * np.vecdot(X, X)[:, None]
        exponents -= self.gamma * Y.squared_radii
        return np.minimum(exponents, 0, out=exponents)

    def diagonal(self, X: np.ndarray) -> np.ndarray:
        """κ(x, x) for every row of X; NaN where it is unknown."""
        if self.name == "rbf":
            return np.ones(len(X))
        if self.name == "precomputed":
            return np.full(len(X), np.nan)
        lengths = squared_lengths(X)
        return FORMS[self.name].values(self, lengths.copy(), lengths, lengths)


def squared_lengths(X: np.ndarray) -> np.ndarray:
    """‖x‖² for every row, in float64, with no converted copy of X."""
    return np.einsum("ij,ij->i", X, X, dtype=np.float64, casting="unsafe")


def _variance(X: np.ndarray) -> float:
    """`X.var()` in float64, block by block, since X may be far larger than memory."""
    mean = X.mean(dtype=np.float64)
    blocks = split(len(X), max(2**20 // X.shape[1], 1))
    return sum(float(np.square(X[rows] - mean).sum()) for rows in blocks) / X.size
