"""The projection of a compact model, which puts every usual sample on the unit sphere."""

from typing import Any, NamedTuple

import numpy as np

from pyklr.backends.portable import Parts
from pyklr.classifier.projection import Projection

LEAST_LENGTH = 1e-6  # It keeps a sample at the very centre from being divided by zero.
OUTSIDE = -2  # the coordinate that holds the length which the components leave out


class Layout(NamedTuple):
    """`axes` holds the components, then `n_shrunk` directions of nuisance, then the switch.

    A centred sample x has the squared length ‖gain · x‖² less its squares along those directions.
    """

    n_shrunk: int
    gain: float
    offset: float
    height: float


class Sphere(Projection):
    """Its coordinates are the components, the length outside them, and the switch.

    The first two parts are stretched to unit length together. A sample that is longer stays so, and
    keeps its distance from everything usual. Without the outside length, a new sample would seem
    nearer to the atoms than a training sample does, since the components suit it less.

    The switch is `height` times the last product plus `offset`, held between 0 and 1.
    """

    def __init__(self, centre: np.ndarray, axes: np.ndarray, layout: Layout) -> None:
        super().__init__(centre, axes)
        self.layout = layout

    def __reduce__(self) -> tuple[Any, ...]:
        return Sphere, (self.centre, self.axes, self.layout)

    @property
    def n_components(self) -> int:
        return self.axes.shape[1] - self.layout.n_shrunk - 1

    @property
    def width(self) -> int:
        return self.n_components + 2

    def parts(self) -> Parts:
        arrays = {"centre": self.centre, "axes": self.axes}
        return {**arrays, **self.layout._asdict(), "least_length": LEAST_LENGTH}

    def _finished(self, centred: np.ndarray, products: np.ndarray) -> np.ndarray:
        _, gain, offset, height = self.layout
        inside, shrunk = products[:, : self.n_components], products[:, self.n_components : -1]
        whole = gain**2 * np.vecdot(centred, centred) - np.vecdot(shrunk, shrunk)
        projected = products[:, : self.width].copy()
        projected[:, OUTSIDE] = np.sqrt(np.maximum(whole - np.vecdot(inside, inside), 0))
        projected /= np.sqrt(np.maximum(whole, 0)).clip(LEAST_LENGTH, 1)[:, None]
        projected[:, -1] = height * (products[:, -1] + offset).clip(0, 1)
        return projected
