"""The plan of a fast solver: where it uses float32, and its screen."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from pyklr.backends.products import F32, F64
from pyklr.classifier.matrices.maps import Maps
from pyklr.classifier.screen.bounds import Screen, Sieve
from pyklr.classifier.screen.planning import Planner
from pyklr.classifier.solvers.interface import LABELS
from pyklr.classifier.solvers.passes import Way
from pyklr.classifier.solvers.precision import Precision, Trial
from pyklr.rules import RESIDUALS
from pyklr.runtime.blas import blas_threads
from pyklr.runtime.threads import resolve_jobs, thread_map

_LARGE_CLASS = 1024


@dataclass(frozen=True, eq=False)
class Plan:
    """With neither part, a solver works in float64 and computes every residual that may matter."""

    precision: Precision = field(default_factory=Precision)
    screen: Screen | None = None

    @classmethod
    def make(cls, maps: Maps, ranking: str | None, n_jobs: int | None) -> Self:
        """Measure the precision and try the screen, in one pass over the classes."""
        with blas_threads(1):
            trial = Trial(maps) if Trial.applies(maps) else None
            if ranking != RESIDUALS or not Planner.applies(maps.dictionary):
                _study(maps, [trial], n_jobs)
                return cls(trial.result() if trial else Precision())
            dtype = F32 if trial else F64
            _study(maps, [trial, planner := Planner(maps, dtype, n_jobs)], n_jobs)
            precision = trial.result() if trial else Precision()
            if dtype == F32 and LABELS not in precision.errors:
                dtype = F64
                _study(maps, [planner := Planner(maps, dtype, n_jobs)], n_jobs)
            screen = planner.cheapest()
        if screen and maps.dictionary.is_small:
            Sieve(screen, maps).pack(dtype, n_jobs)
        return cls(precision, screen)

    def screen_for(self, way: Way) -> Screen | None:
        return self.screen.from_below() if self.screen and way is Way.UNPACKED else self.screen

    def cache(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {"errors": self.precision.errors}, vars(self.screen) if self.screen else {}

    @classmethod
    def from_cache(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        precision = Precision({need: float(error) for need, error in settings["errors"].items()})
        if "levels" not in arrays:
            return cls(precision)
        return cls(precision, Screen(*(arrays[each.name] for each in fields(Screen))))


def _study(maps: Maps, students: list[Trial | Planner | None], n_jobs: int | None) -> None:
    """Show them each class with its strip of Φ. The strips held at once stay under n² entries."""

    def show(i: int, threads: int | None = 1) -> None:
        own = maps.holding_class(i, threads)
        for student in filter(None, students):
            student.study(own, i, threads)

    if not any(students):
        return
    dictionary = maps.dictionary
    is_large = dictionary.counts > max(_LARGE_CLASS, len(dictionary) / 4)
    at_once = max(len(dictionary) // (3 * dictionary.counts[~is_large].max(initial=1)), 2)
    thread_map(show, np.flatnonzero(~is_large).tolist(), min(resolve_jobs(n_jobs), at_once))
    for i in np.flatnonzero(is_large).tolist():
        show(i, n_jobs)
