"""Settings that depend on how many samples a class has."""

import numpy as np

_SIZES = np.log([5, 30, 200])


def by_class_size(size: np.ndarray | float, few: float, some: float, plenty: float) -> np.ndarray:
    """The three values hold for up to 5 samples, for 30, and from 200 on. Between, they blend."""
    return np.interp(np.log(size), _SIZES, [few, some, plenty])
