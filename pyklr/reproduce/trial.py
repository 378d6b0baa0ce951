"""A protocol's chips, as the splits that methods are trained and tested on. Draws are seeded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedGroupKFold, StratifiedShuffleSplit

from pyklr.chips import ChipList, crop_chips
from pyklr.features.base import unit_rows
from pyklr.features.paper import WINDOW
from pyklr.features.recipes import make_recipe
from pyklr.recognition.recognizer import Recognizer
from pyklr.reproduce.aircraft import FOLDS
from pyklr.reproduce.damage import DAMAGED_WINDOW, Damage
from pyklr.reproduce.dataset import Chips, Dataset, read_crops
from pyklr.reproduce.protocols import Protocol
from pyklr.runtime.lazy import cached_property

DRAWS = 5
RESPLITS = 10
_SIMULATED_CHIPS = 200
_ALIGNED_WINDOW = 60
_TURNING_WINDOW = 88  # Holds the aligned window at any angle.
_COMPONENTS = 20


@dataclass(frozen=True, eq=False)
class Split:
    """Samples to train and test on, and groups of them that a threshold should keep or refuse."""

    X: np.ndarray
    y: np.ndarray
    azimuth: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    azimuth_test: np.ndarray
    known: dict[str, np.ndarray] = field(default_factory=dict)
    outliers: dict[str, np.ndarray] = field(default_factory=dict)


class Trial:
    """One protocol on one data set. Chips are read once for each size of crop."""

    def __init__(
        self, protocol: Protocol, dataset: Dataset, clutter: ChipList | None, n_jobs: int
    ) -> None:
        self.protocol = protocol
        self._dataset = dataset
        self._clutter = clutter
        self._n_jobs = n_jobs
        self._by_window: dict[int, Split] = {}

    def splits(self, features: str, size: int | None) -> Iterator[Split]:
        """The splits whose accuracies are averaged. "robust" gives crops, for a `Recognizer`."""
        if self.protocol.aircraft:
            return self._aircraft_folds()
        if features == "aligned":
            return iter(self._aligned_splits)
        whole = self._crops(window_for(features))
        if features != "robust":
            whole = _converted(whole, lambda crops: self._samples(crops, features, size))
        return self._draws(whole)

    def damaged(self, damage: Damage, features: str, size: int | None) -> np.ndarray:
        """The test samples after damage. They are not kept, as all kinds would fill a gigabyte."""
        crops = crop_chips(damage.done_to(self._crops_to_damage), window_for(features))
        return self._samples(crops, features, size)

    @cached_property
    def _crops_to_damage(self) -> np.ndarray:
        return self._dataset.read(self.protocol.test, DAMAGED_WINDOW).crops

    def _samples(self, crops: np.ndarray, features: str, size: int | None) -> np.ndarray:
        if size:
            return make_recipe(features, size).extract(crops, self._n_jobs)
        return crops if features == "robust" else _unit_pixels(crops)

    def _crops(self, window: int) -> Split:
        if window not in self._by_window:
            self._by_window[window] = self._read(window)
        return self._by_window[window]

    def _read(self, window: int) -> Split:
        protocol, read = self.protocol, self._dataset.read
        train, test = read(protocol.train, window), read(protocol.test, window + 2 * protocol.shift)
        crops = shifted(test.crops, window) if protocol.shift else test.crops
        split = Split(train.crops, train.labels, train.azimuths, crops, test.labels, test.azimuths)
        if not protocol.thresholds or protocol.leave_out:
            return split
        standard = np.isin(test.serials, ["", *train.serials])
        split.known["standard"] = crops[standard]
        if not standard.all():
            split.known["variants"] = crops[~standard]
        elif protocol.variants and not self._dataset.faults(protocol.variants):
            split.known["variants"] = read(protocol.variants, window).crops
        for series in protocol.confusers:
            split.outliers[series.label] = read([series], window).crops
        if self._clutter is not None:
            split.outliers["clutter"] = read_crops(self._clutter, window)
        split.outliers.update(simulated_outliers(window))
        return split

    def _draws(self, whole: Split) -> Iterator[Split]:
        classes = np.unique(whole.y)
        if self.protocol.leave_out:
            for label in classes:
                known = whole.y_test != label
                yield replace(
                    _trained_on(whole, whole.y != label),
                    X_test=whole.X_test[known],
                    y_test=whole.y_test[known],
                    azimuth_test=whole.azimuth_test[known],
                    known={"standard": whole.X_test[known]},
                    outliers={str(label): whole.X_test[~known]},
                )
        elif count := self.protocol.per_class:
            members = [np.flatnonzero(whole.y == label) for label in classes]
            for rng in map(np.random.default_rng, range(DRAWS)):
                drawn = [rng.choice(rows, count, replace=False) for rows in members]
                yield _trained_on(whole, np.concatenate(drawn))
        else:
            yield whole

    def _aircraft_folds(self) -> Iterator[Split]:
        chips, y, groups = self._dataset.aircraft.read(self._n_jobs)
        unknown, outliers = np.full(len(y), np.nan), simulated_outliers(WINDOW)
        splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
        for train, test in splitter.split(chips, y, groups):
            sides = (each[rows] for rows in (train, test) for each in (chips, y, unknown))
            yield replace(Split(*sides), known={"standard": chips[test]}, outliers=outliers)

    @cached_property
    def _aligned_splits(self) -> list[Split]:
        chips = self._dataset.read(self.protocol.train, _TURNING_WINDOW)
        pixels, y, azimuth = _unit_pixels(aligned(chips)), chips.labels, chips.azimuths
        splits = []
        splitter = StratifiedShuffleSplit(RESPLITS, test_size=0.4, random_state=0)
        for train, test in splitter.split(pixels, y):
            pca = PCA(_COMPONENTS, random_state=0).fit(pixels[train])
            # A total variance of 1 lets the same values of γ and C suit any copy of the data.
            X = pca.transform(pixels) / np.sqrt(pca.explained_variance_.sum())
            splits.append(
                Split(X[train], y[train], azimuth[train], X[test], y[test], azimuth[test])
            )
        return splits


def window_for(features: str) -> int:
    """The side of the crop that a method with these features is given."""
    return Recognizer().window if features == "robust" else WINDOW


def shifted(crops: np.ndarray, window: int) -> np.ndarray:
    """A window of each crop, at a random place."""
    corners = np.random.default_rng(0).integers(crops.shape[1] - window + 1, size=(len(crops), 2))
    windows = np.lib.stride_tricks.sliding_window_view(crops, (window, window), axis=(1, 2))
    return windows[np.arange(len(crops)), corners[:, 0], corners[:, 1]]


def aligned(chips: Chips) -> np.ndarray:
    """The central 60×60 of each chip, once its hull is turned to azimuth 0."""
    turned = [
        ndimage.rotate(crop, azimuth, reshape=False, order=1)
        for crop, azimuth in zip(chips.crops, chips.azimuths, strict=True)
    ]
    return crop_chips(turned, _ALIGNED_WINDOW)


def simulated_outliers(window: int) -> dict[str, np.ndarray]:
    """Crops with no vehicle: Rayleigh speckle, one bright point near the centre, and nothing."""
    rng, shape = np.random.default_rng(0), (_SIMULATED_CHIPS, window, window)
    points = np.zeros(shape, np.float32)
    rows, columns = window // 2 + rng.integers(-20, 20, (2, _SIMULATED_CHIPS))
    points[np.arange(_SIMULATED_CHIPS), rows, columns] = 1
    return {
        "simulated speckle": rng.rayleigh(size=shape).astype(np.float32),
        "simulated point": points,
        "blank": np.zeros_like(points[:1]),
    }


def _unit_pixels(crops: np.ndarray) -> np.ndarray:
    return unit_rows(crops.reshape(len(crops), -1).astype(np.float64))


def _converted(split: Split, convert: Callable[[np.ndarray], np.ndarray]) -> Split:
    outliers = {name: convert(crops) for name, crops in split.outliers.items()}
    X, X_test = convert(split.X), convert(split.X_test)
    return replace(split, X=X, X_test=X_test, known={}, outliers=outliers)


def _trained_on(split: Split, rows: np.ndarray) -> Split:
    return replace(split, X=split.X[rows], y=split.y[rows], azimuth=split.azimuth[rows])
