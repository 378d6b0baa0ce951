"""Features that survive a chip being off centre."""

import numpy as np

from pyklr.features.base import Recipe, unit_rows

WINDOW = 96
_PIXELS = np.arange(WINDOW, dtype=np.float32) - (WINDOW - 1) / 2


def _grid(count: int, step: float) -> np.ndarray:
    return (np.arange(count, dtype=np.float32) - (count - 1) / 2) * step


def _blur(at: np.ndarray, points: np.ndarray, sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * np.minimum(((at[..., None] - points) / sigma) ** 2, 40))
    return weights / weights.sum(axis=-1, keepdims=True)


_COARSE = _grid(24, 4)
_FINE = _grid(38, 2)
_SMOOTH = _blur(_COARSE, _PIXELS, 3)
_POOL = _blur(_grid(10, 6), _FINE[1:-1], 3)
_ANGLES = np.arange(8, dtype=np.float32) * np.float32(np.pi / 4)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


class RobustRecipe(Recipe):
    """Pooled gradients and brightness around the centre of the target's returns."""

    name = "robust"
    size = 10
    version = 1
    window = WINDOW
    n_features = 8 * 100 + 18 * 18
    gamma = 1.0
    lam = 0.02
    block = 16

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        m = len(pixels)
        pixels = np.abs(pixels)
        smooth = _SMOOTH @ pixels @ _SMOOTH.T
        median = np.median(smooth, axis=(1, 2), keepdims=True)
        mass = np.maximum(smooth - 2 * median, 0)
        total = np.maximum(mass.sum(axis=(1, 2)), 1e-30)
        rows, columns = (
            _blur(
                np.clip(mass.sum(axis=axis) @ _COARSE / total, -12, 12)[:, None] + _FINE, _PIXELS, 2
            )
            for axis in (2, 1)
        )
        image = rows @ np.sqrt(pixels) @ columns.mT
        down = image[:, 2:, 1:-1] - image[:, :-2, 1:-1]
        right = image[:, 1:-1, 2:] - image[:, 1:-1, :-2]
        along = _DIRECTIONS @ np.stack([down, right], axis=1).reshape(m, 2, -1)
        energy = np.maximum(along, 0).reshape(m, 8, 36, 36) ** 2
        parts = (np.sqrt(_POOL @ energy @ _POOL.T), image[:, 1:-1:2, 1:-1:2])
        flat = [part.reshape(m, -1) for part in parts]
        return np.hstack([unit_rows(part - part.mean(axis=1, keepdims=True)) for part in flat])
