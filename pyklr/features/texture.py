"""The edge directions and the brightness of a square patch, cell by cell."""

from functools import cache

import numpy as np

from pyklr.backends.native import Native, instruction_set
from pyklr.backends.portable import Backend, PatchPass
from pyklr.features.edges import Edges
from pyklr.features.sampling import Pool, blur, grid

_EDGE_POWER = 0.5


class Texture:
    """For patches of this `side`, with so many cells along it for each measure."""

    def __init__(self, side: int, edge_cells: int, brightness_cells: int) -> None:
        self.side = side
        self.edges = Edges(_cells(edge_cells, side - 2), _EDGE_POWER)
        self.brightness = _cells(brightness_cells, side)

    def of(self, patches: np.ndarray, kernels: Backend) -> list[np.ndarray]:
        """The edges and the brightness of (m, side, side) finite float32 patches."""
        if not isinstance(kernels, Native):
            return [self.edges.of(patches), self.brightness.means(patches)]
        return np.hsplit(_compiled(self, instruction_set()).of(patches), [self.edges.count])


def _cells(count: int, length: int) -> Pool:
    weights = blur(grid(count, length / count), grid(length), length / count / 2)
    return Pool(weights, weights)


@cache
def _compiled(texture: Texture, instruction_set: str) -> PatchPass:
    parts = {**texture.edges.parts("edges"), **texture.brightness.parts("brightness")}
    return Native().texture({"side": texture.side, **parts})
