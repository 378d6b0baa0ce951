"""Timed fits. Protocols that train on the same chips share one fit of the default recognizer."""

from time import perf_counter
from typing import Any, NamedTuple

from sklearn.base import clone

from pyklr.reproduce.dataset import Series
from pyklr.reproduce.methods import Method
from pyklr.reproduce.protocols import Protocol
from pyklr.reproduce.trial import Split


class Fit(NamedTuple):
    """A fitted model, and how long it took. A shared fit counts in full wherever it is used."""

    model: Any
    seconds: float


class Fitter:
    """Makes the fits of one run, which has one data set and one default recognizer."""

    def __init__(self) -> None:
        self._defaults: dict[tuple[Series, ...], Fit] = {}

    def fit(
        self, protocol: Protocol, method: Method, settings: dict[str, Any], split: Split
    ) -> Fit:
        """The method with these settings, fitted on one of the protocol's splits."""
        if not (method.is_default and protocol.trains_on_all):
            return fit_afresh(method, settings, split)
        if protocol.train not in self._defaults:
            self._defaults[protocol.train] = fit_afresh(method, settings, split)
        return self._defaults[protocol.train]


def fit_afresh(method: Method, settings: dict[str, Any], split: Split) -> Fit:
    """A new fit of the method with these settings."""
    model = clone(method.estimator, safe=False)
    if settings:
        model.set_params(**settings)
    start = perf_counter()
    model.fit(split.X, split.y, **method.fit_params(split.azimuth))
    return Fit(model, perf_counter() - start)
