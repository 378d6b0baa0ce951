"""Low spatial frequencies of a chip, as features. Each row of X is a flattened square image."""

from typing import Any, Self

import numpy as np
from scipy import fft
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import validate_data

from pyklr.baselines.checks import samples, square_images
from pyklr.errors import PyklrError


class _Spectrum(TransformerMixin, BaseEstimator):
    def __init__(self, frequencies: int = 12) -> None:
        self.frequencies = frequencies

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the size of the images. There is nothing to learn."""
        side = square_images(validate_data(self, X)).shape[1]
        if not 1 < self.frequencies <= side:
            raise PyklrError(f"frequencies must be from 2 to {side}, not {self.frequencies!r}")
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The spectrum at unit length, without its constant term, which would outweigh the rest."""
        spectrum = self._spectrum(square_images(samples(self, X)))
        return normalize(spectrum.reshape(len(spectrum), -1)[:, 1:])

    def _spectrum(self, images: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class DCTFeatures(_Spectrum):
    """The lowest coefficients of the 2-D cosine transform of (samples, side²) flat images.

    Parameters
    ----------
    frequencies : int
        How many to keep along each side.

    Examples
    --------
    >>> DCTFeatures(4).fit_transform(np.random.default_rng(0).random((2, 16 * 16))).shape
    (2, 15)
    """

    def _spectrum(self, images: np.ndarray) -> np.ndarray:
        return fft.dctn(images, axes=(1, 2), norm="ortho")[
            :, : self.frequencies, : self.frequencies
        ]


class FourierFeatures(_Spectrum):
    """The lowest Fourier magnitudes of (samples, side²) flat images, wherever the target is.

    Parameters
    ----------
    frequencies : int
        How many to keep along each side.

    Examples
    --------
    >>> FourierFeatures(4).fit_transform(np.random.default_rng(0).random((2, 16 * 16))).shape
    (2, 27)
    """

    def _spectrum(self, images: np.ndarray) -> np.ndarray:
        side = images.shape[1]
        rows = np.minimum(np.arange(side), side - np.arange(side)) < self.frequencies
        return np.abs(fft.rfft2(images)[:, rows, : self.frequencies])
