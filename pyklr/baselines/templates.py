"""Template matching: a masked mean image for each class and each step of azimuth."""

from itertools import product
from typing import Any, Self

import numpy as np
from scipy import ndimage
from sklearn.preprocessing import normalize

from pyklr.baselines.checks import samples, square_images, training_set
from pyklr.classifier.base import ResidualClassifier
from pyklr.errors import PyklrError


class TemplateClassifier(ResidualClassifier):
    """Picks the class whose template fits best inside its own mask, whatever the gain.

    It takes (samples, side²) flat images. Only training needs their azimuths.

    Parameters
    ----------
    step : float
        A template is the mean of a class's training chips within this many degrees of azimuth.
    mask : float
        The share of a template's pixels that count: those which stand out most, once smoothed.
    power : float
        Pixels are first raised to it.
    reach : int
        Templates are tried up to this many pixels off centre.

    Examples
    --------
    >>> from pyklr.chips.simulate import simulate_chips
    >>> X = [chip.image.ravel() for chip in simulate_chips(1, n_classes=2, size=64)]
    >>> TemplateClassifier().fit(X, ["a", "b"], azimuth=[0, 0]).predict(X).tolist()
    ['a', 'b']
    """

    def __init__(
        self, step: float = 10.0, mask: float = 0.25, power: float = 0.5, reach: int = 1
    ) -> None:
        self.step = step
        self.mask = mask
        self.power = power
        self.reach = reach

    def fit(self, X: Any, y: Any, azimuth: Any = None) -> Self:
        """Build the templates. `azimuth` holds each chip's angle in degrees."""
        X, codes = training_set(self, X, y)
        azimuth = np.asarray(azimuth, np.float64)
        if azimuth.shape != codes.shape or not np.isfinite(azimuth).all():
            raise PyklrError("template matching needs the azimuth of every training chip")
        images = square_images(normalize(self._compress(X)))
        cells = np.column_stack([codes, azimuth % 360 // self.step])
        cells, members = np.unique(cells, axis=0, return_inverse=True)
        means = np.stack([images[members.ravel() == i].mean(axis=0) for i in range(len(cells))])
        smooth = ndimage.gaussian_filter(means, 2, axes=(1, 2))
        contrast = np.abs(smooth - np.median(smooth, axis=(1, 2), keepdims=True))
        self.masks_ = contrast >= np.quantile(contrast, 1 - self.mask, axis=(1, 2), keepdims=True)
        self.templates_ = square_images(normalize((means * self.masks_).reshape(len(means), -1)))
        self.owners_ = cells[:, 0].astype(int)
        return self

    def residuals(self, X: Any) -> np.ndarray:
        """For each class, the least share of the masked chip's energy that a template misses."""
        pixels = self._compress(samples(self, X))
        squares = pixels**2
        explained = np.zeros((len(pixels), len(self.owners_)))
        for shift in product(range(-self.reach, self.reach + 1), repeat=2):
            templates, masks = (
                np.roll(stack, shift, axis=(1, 2)).reshape(len(stack), -1)
                for stack in (self.templates_, self.masks_)
            )
            energy = np.maximum(squares @ masks.T, np.finfo(float).tiny)
            explained = np.maximum(explained, (pixels @ templates.T) ** 2 / energy)
        best = [explained[:, self.owners_ == i].max(axis=1) for i in range(len(self.classes_))]
        return np.maximum(1 - np.column_stack(best), 0)

    def _compress(self, X: np.ndarray) -> np.ndarray:
        return np.abs(X) ** self.power
