"""Learns the projection of a compact model from the views of its samples.

Directions along which one sample's views differ are shrunk, so that distance measures what a view
leaves alone. The principal components of what remains are kept.
"""

import numpy as np
from scipy import linalg

from pyklr.classifier.compact.scarcity import by_class_size
from pyklr.classifier.compact.sphere import LEAST_LENGTH, Layout, Sphere
from pyklr.classifier.projection import scatter
from pyklr.runtime.blas import blas_threads

_COMPONENTS, _SHRUNK = 158, 48
_MOST_ROWS = 12_000  # for each estimate of spread
_CLASS_NUISANCE = 0.3  # The spread within classes counts as nuisance too, with this weight.
_FEW_AND_MANY = (500, 2500)  # Few samples span too little, so their views help choose components.
# These two go by class size.
_LEAST_NUISANCE = (1.5, 1.5, 7)  # Every direction gets this many times the mean nuisance besides.
_REACH = (1.1, 1.1, 1.25)  # Views up to this many times the median length end at unit length.
# The switch goes from off to on between these shares of the way from usual views to the others.
_RAMP, _SWITCH_HEIGHT, _SWITCH_RIDGE = (0.25, 0.55), 0.8, 0.01
_TINY = 1e-12


def learn_projection(
    X: np.ndarray,
    labels: np.ndarray,
    is_first: np.ndarray,
    originals: np.ndarray,
    apart: np.ndarray,
    class_size: float,
    n_jobs: int | None,
) -> Sphere:
    """A map from features to the space in which atoms are learnt.

    Parameters
    ----------
    X, labels : the views and their class numbers
    is_first : a mask of the views that are samples as they are
    originals : for each view, the row that it differs from by nuisance alone, or else its own row
    apart : a mask of the views that get a region of their own, where the others have no say
    class_size : the usual number of samples in a class
    """
    every = _thinned(np.ones(len(X), bool))
    views = X[every]
    centre = views.mean(axis=0, dtype=np.float64).astype(np.float32)
    spread, centred = scatter(views, centre, n_jobs), views - centre
    changed = _thinned(originals != np.arange(len(X)))
    nuisance = _shape(scatter(X[changed] - X[originals[changed]], 0, n_jobs))
    classes, numbers = np.unique(labels[every], return_inverse=True)
    means = np.array([views[numbers == i].mean(axis=0) for i in range(len(classes))])
    within_classes = _shape(scatter(views - means[numbers], 0, n_jobs))
    nuisance += _CLASS_NUISANCE * within_classes
    share = np.interp(is_first.sum(), _FEW_AND_MANY, [1, 0])
    signal = share * spread + (1 - share) * scatter(X[_thinned(is_first)], centre, n_jobs)
    with blas_threads(1):
        sizes, directions = _leading(nuisance, _SHRUNK + 1)
        sizes, directions = sizes / (nuisance.trace() + _TINY) * len(nuisance), directions[:, 1:]
        sizes += by_class_size(class_size, *_LEAST_NUISANCE)
        left = np.sqrt(np.minimum(sizes[0] / sizes[1:], 1))  # what is left along each direction

        def shrunk(columns: np.ndarray) -> np.ndarray:
            return columns - (directions * (1 - left)) @ (directions.T @ columns)

        components = shrunk(_leading(shrunk(shrunk(signal).T), _COMPONENTS)[1][:, ::-1])
        removed = directions * np.sqrt(1 - left**2)
        lengths = np.sqrt(
            np.maximum(_squares(centred) - _squares(centred @ removed.astype(np.float32)), 0)
        )
        gain = 1 / max(float(by_class_size(class_size, *_REACH) * np.median(lengths)), LEAST_LENGTH)
    way, offset = _switch(X, apart, centre, n_jobs) if apart.any() else (0 * centre, 0)
    axes = np.column_stack([gain * components, gain * removed, way])
    layout = Layout(_SHRUNK, gain, float(offset), _SWITCH_HEIGHT)
    return Sphere(centre, axes.astype(np.float32), layout)


def _switch(
    X: np.ndarray, apart: np.ndarray, centre: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, float]:
    """Fisher's discriminant and its offset, scaled to run from 0 to 1 along the ramp."""
    inside, outside = X[_thinned(apart)], X[_thinned(~apart)]
    near, far = outside.mean(axis=0), inside.mean(axis=0)
    overlap = _shape(scatter(inside, far, n_jobs) + scatter(outside, near, n_jobs))
    with blas_threads(1):
        way = np.linalg.solve(overlap + _SWITCH_RIDGE / len(near) * np.eye(len(near)), far - near)
        way /= (way @ (far - near) + _TINY) * (_RAMP[1] - _RAMP[0])
    return way, (centre - near) @ way - _RAMP[0] / (_RAMP[1] - _RAMP[0])


def _leading(spread: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues, rising, and their vectors. With several bands, all would be slow."""
    return linalg.eigh(spread, subset_by_index=(max(len(spread) - count, 0), len(spread) - 1))


def _thinned(mask: np.ndarray) -> np.ndarray:
    """At random, since an even step could meet the same kinds of view in every sample."""
    rows = np.flatnonzero(mask)
    return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows)


def _shape(spread: np.ndarray) -> np.ndarray:
    return spread / (spread.trace() + _TINY)
