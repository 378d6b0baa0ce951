"""The kernel functions, in float64."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pyklr.errors import PyklrError
from pyklr.runtime.threads import split

NAMES = ("rbf", "poly", "linear", "sigmoid", "precomputed")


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
        if name not in NAMES:
            raise PyklrError(f"kernel must be one of {', '.join(NAMES)}, not {name!r}")
        if gamma == "scale" and name not in ("linear", "precomputed"):
            gamma = 1 / (X.shape[1] * (_variance(X) or 1 / X.shape[1]))
        elif isinstance(gamma, str):
            gamma = 1 / X.shape[1]
        return cls(name, float(gamma), int(degree), float(coef0))

    @property
    def definite(self) -> bool:
        """Whether every Gram matrix of this kernel is positive semi-definite."""
        return self.name in ("rbf", "linear") or (self.name == "poly" and self.coef0 >= 0)

    def matrix(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """κ(x, y) for every row of X and of Y."""
        if self.name != "rbf":
            return self.of_products(np.asarray(X, np.float64) @ np.asarray(Y, np.float64).T)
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
        X = np.asarray(X, np.float64)
        return self.of_products(np.vecdot(X, X))

    def of_products(self, products: np.ndarray) -> np.ndarray:
        """Overwrite inner products with the values of a linear, polynomial or sigmoid kernel."""
        if self.name == "linear":
            return products
        products *= self.gamma
        products += self.coef0
        if self.name == "sigmoid":
            return np.tanh(products, out=products)
        products **= self.degree
        return products


def _variance(X: np.ndarray) -> float:
    """`X.var()` in float64, block by block, since X may be far larger than memory."""
    mean = X.mean(dtype=np.float64)
    blocks = split(len(X), max(2**20 // X.shape[1], 1))
    return sum(float(np.square(X[rows] - mean).sum()) for rows in blocks) / X.size
