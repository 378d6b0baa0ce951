"""The settings of a fit, checked. `KLRClassifier` says what each means."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from pyklr import backends, kernels
from pyklr.errors import PyklrError
from pyklr.rules import RULES


class Grid(NamedTuple):
    """The values of γ and λ to choose among. None takes the usual ones."""

    gammas: Sequence[float] | None = None
    lams: Sequence[float] | None = None


@dataclass(frozen=True)
class Settings:
    kernel: str
    rule: str
    backend: str
    n_jobs: int | None
    degree: int
    coef0: float
    gamma: float | str = "scale"
    lam: float = 0.02
    n_atoms: int | None = None
    random_state: Any = 0
    n_components: int | None = None
    grid: Grid | None = None  # in place of `gamma` and `lam`

    def __post_init__(self) -> None:
        choices = {"kernel": (*kernels.names(), "polynomial"), "rule": ("auto", *RULES)}
        for name, allowed in choices.items():
            self._require(
                name, _is_among(getattr(self, name), allowed), f"one of {', '.join(allowed)}"
            )
        backends.resolve(self.backend)
        is_width = _is_finite(self.gamma) and float(self.gamma) > 0
        is_width = is_width or _is_among(self.gamma, ("scale", "auto"))
        self._require("gamma", is_width, "a positive number, 'scale' or 'auto'")
        self._require("lam", _is_finite(self.lam) and self.lam >= 0, "a number from 0 up")
        self._require("coef0", _is_finite(self.coef0), "a finite number")
        self._require("degree", _is_count(self.degree), "a whole number from 1 up")
        for name in ("n_atoms", "n_components"):
            is_size = getattr(self, name) is None or _is_count(getattr(self, name))
            self._require(name, is_size, "None or a whole number from 1 up")
        self._require("n_jobs", isinstance(self.n_jobs, Integral | None), "None or a whole number")

    def _require(self, name: str, holds: bool, what: str) -> None:
        if not holds:
            raise PyklrError(f"{name} must be {what}, not {getattr(self, name)!r}")


def _is_among(value: Any, names: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value in names


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1
