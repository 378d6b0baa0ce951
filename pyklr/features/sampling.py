"""Gaussian blur and resampling along one axis, as small matrices.

Positions are in pixels from the middle of the crop. `rows @ image @ columns.T` then blurs, moves
and shrinks an image in two matrix products.
"""

import numpy as np

# Weights stop falling at exp(-20), which keeps denormal numbers out of the products.
_LEAST_EXPONENT = -20


def grid(count: int, step: float = 1, centre: float = 0) -> np.ndarray:
    """`count` positions, `step` apart, around `centre`."""
    return (centre + step * (np.arange(count) - (count - 1) / 2)).astype(np.float32)


def bell(distances: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian of height 1."""
    return np.exp(np.maximum(distances * distances * (-0.5 / sigma**2), _LEAST_EXPONENT))


def blur(at: np.ndarray, positions: np.ndarray, sigma: float) -> np.ndarray:
    """The matrix that takes values at `positions` to their Gaussian means around each of `at`."""
    weights = bell(at[:, None] - positions, sigma)
    return weights / weights.sum(axis=1, keepdims=True)


def tents(count: int, step: float, length: int) -> np.ndarray:
    """The matrix that resamples an axis at `count` points, `step` apart, with the least blur.

    A point beyond the axis takes the value at its end.
    """
    positions = grid(length)
    at = grid(count, step).clip(positions[0], positions[-1])
    weights = np.maximum(1 - np.abs(at[:, None] - positions) / max(step, 1), 0)
    return weights / weights.sum(axis=1, keepdims=True)


class MovingBlur:
    """Samples a blurred axis of `window` pixels at `count` points, `step` apart, around any centre.

    Each row of such a matrix is the row above, moved by `step`. So a chip needs one short Gaussian,
    and its matrix is a strided reading of that. Pixels outside the window count as zero.
    """

    def __init__(self, count: int, step: int, window: int, sigma: float) -> None:
        self._lags = grid(window + step * (count - 1))
        self._shape = (count, window)
        self._step = step
        self._sigma = sigma

    def parts(self, name: str) -> dict[str, float]:
        sizes = {"count": self._shape[0], "step": self._step, "sigma": self._sigma}
        return {f"{name}.{key}": value for key, value in sizes.items()}

    def around(self, centres: np.ndarray) -> np.ndarray:
        """One (count, window) matrix for each centre. The weights are not scaled to sum to 1."""
        weights = bell(self._lags - centres[:, None], self._sigma)
        count, item = self._shape[0], weights.itemsize
        return np.ndarray(
            (len(centres), *self._shape),
            weights.dtype,
            buffer=weights,
            offset=self._step * (count - 1) * item,
            strides=(weights.strides[0], -self._step * item, item),
        ).copy()


class Pool:
    """Means over a grid of cells, from one `blur` matrix for each axis."""

    def __init__(self, rows: np.ndarray, columns: np.ndarray) -> None:
        self._rows = rows
        self._columns = np.ascontiguousarray(columns.T)
        self.count = len(rows) * len(columns)

    def parts(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.rows": self._rows, f"{name}.columns": self._columns.T}

    def means(self, images: np.ndarray) -> np.ndarray:
        """(m, ..., height, width) to (m, every cell of every image)."""
        narrow = images.reshape(-1, images.shape[-1]) @ self._columns
        return (self._rows @ narrow.reshape(*images.shape[:-1], -1)).reshape(len(images), -1)
