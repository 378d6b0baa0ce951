"""Fits a compact model, and with little more work the models that lack a fold or a class.

Ridge weights come from normal equations, which are sums over views. Each fold keeps its own sum, as
do a few classes, so leaving one out is a subtraction. An atom is a mean of views, and loses those
of the fold likewise.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pyklr import backends
from pyklr.backends.products import F32, F64
from pyklr.classifier.compact.clusters import cluster, means
from pyklr.classifier.compact.model import Blend, CompactModel, explaining_map
from pyklr.classifier.compact.scarcity import by_class_size
from pyklr.classifier.compact.sphere import OUTSIDE, Sphere
from pyklr.classifier.matrices.vectors import Vectors
from pyklr.classifier.model import Judgement
from pyklr.dictionary import Dictionary
from pyklr.errors import PyklrError
from pyklr.kernels import Kernel
from pyklr.runtime.memory import require_memory
from pyklr.runtime.threads import split, thread_map

# By class size. Few samples need a wider kernel, and their ridge scores deserve less trust.
_GAMMA = (0.8, 1.8, 3)
_BLEND = {"in_scores": (3, 1.3, 0.5), "in_novelty": (0.7, 0.38, 0.2), "doubt": (0.05, 0.05, 1)}
# Where classes overlap, known samples miss their corner too. So `doubt` shrinks with the accuracy.
_ACCURACIES, _DOUBT_KEPT = (0.7, 0.95), (0.05, 1)
_LAM, _DAMPING = 0.01, 2e-5
_ATOMS_A_CLASS, _FEWEST_ATOMS, _MOST_ATOMS = (
    240,
    1200,
    (2500, 4000, 6000),
)  # The most go by class size.
_FEWEST_A_CLASS, _VIEWS_AN_ATOM = 4, 4
_LEAST_SHARE = 0.5  # of its views that an atom must keep, when a fold is left out
# Over so many views, the rounding of float32 products stays far below the damping.
_ENOUGH_FOR_F32 = 24_000
_BLOCK_ROWS = 1024


class Training:
    """Atoms come from the views given here. Ridge weights also learn from any that `add` brings.

    Views are projected, and `labels` numbers their classes from 0, with none missing. `class_size`
    is the usual number of samples that a class's views were made from. The `spared` classes are
    those that `without_class` can leave out.
    """

    def __init__(
        self,
        views: np.ndarray,
        labels: np.ndarray,
        folds: np.ndarray,
        n_folds: int,
        spared: np.ndarray,
        class_size: float,
        most_gamma: float,
        seed: int,
        backend: str,
        n_jobs: int | None,
    ) -> None:
        self._views, self._labels, self._folds = views, labels, folds
        self._backend, self._n_jobs = backend, n_jobs
        gamma = min(float(by_class_size(class_size, *_GAMMA)), most_gamma)
        self._blend = Blend(**{n: float(by_class_size(class_size, *v)) for n, v in _BLEND.items()})
        sizes = np.bincount(labels)
        most = int(by_class_size(class_size, *_MOST_ATOMS))
        each = np.clip(_ATOMS_A_CLASS * len(sizes), _FEWEST_ATOMS, most) // len(sizes)
        wanted = np.minimum(max(each, _FEWEST_A_CLASS), -(-sizes // _VIEWS_AN_ATOM))
        require_memory(
            8 * (n_folds + len(spared) + 4) * int(wanted.sum()) ** 2,
            f"a fit with {len(sizes):,} classes",
            "set n_atoms (--atoms on the command line) to learn a smaller dictionary",
        )
        self._members = [np.flatnonzero(labels == i) for i in range(len(sizes))]
        self._clusters = thread_map(
            lambda i: cluster(self._inside(self._members[i]), wanted[i], seed),
            range(len(sizes)),
            n_jobs,
        )
        atoms = [
            means(self._inside(r), c) for r, c in zip(self._members, self._clusters, strict=True)
        ]
        counts, kernel = np.array([*map(len, atoms)]), Kernel("rbf", gamma)
        samples = np.vstack(atoms).astype(F64)
        self.dictionary = Dictionary(kernel, _LAM, samples, np.arange(len(samples)), counts)
        self._vectors = Vectors(self.dictionary, backends.load(backend))
        self._precision = F32 if len(views) > _ENOUGH_FOR_F32 and backend != "numpy" else F64
        self._sums = [self._no_sums() for _ in range(n_folds)]
        self._class_systems = {label: self._no_sums()[0] for label in spared.tolist()}
        self.add(views, labels, folds)

    def add(self, views: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> None:
        atoms, backend = self._vectors.packed(self._precision), self._vectors.backend
        owners = np.where(np.isin(labels, self.spared), labels, -1)
        for fold, sums in enumerate(self._sums):
            for owner in np.unique(owners[folds == fold]).tolist():
                rows, twin = (folds == fold) & (owners == owner), self._class_systems.get(owner)
                backend.add_normal_equations(
                    atoms, views[rows], labels[rows], *sums, self._n_jobs, twin
                )

    @property
    def spared(self) -> list[int]:
        return [*self._class_systems]

    def finish(
        self, projection: Sphere, X: np.ndarray, labels: np.ndarray, folds: np.ndarray
    ) -> tuple[CompactModel, Judgement, np.ndarray]:
        """The model, and how it judges and explains each sample without that sample's fold.

        A sample whose fold is -1 cannot be left out, and counts as perfectly known.
        """
        self._system = self._vectors.lower_gram(self._n_jobs)
        self._vectors.backend.mirror(self._system, self._n_jobs)
        self._system *= _LAM
        for system, _ in self._sums:
            self._system += system
        # Damping keeps the weights small, and so float32's rounding of the scores.
        self._system[np.diag_indices_from(self._system)] += (
            _DAMPING * self._system.diagonal().mean()
        )
        self._targets = np.sum([targets for _, targets in self._sums], axis=0)
        weights = self._solve(self._system.copy(), self._targets.copy()).astype(F32)
        dictionary = replace(self.dictionary, weights=weights)

        ridge, explained = (np.eye(len(self._members))[labels] for _ in range(2))
        for fold in np.unique(folds[folds >= 0]).tolist():
            ridge[folds == fold], explained[folds == fold] = self._without_fold(
                fold, X[folds == fold]
            )
        accuracy = np.mean(self._blend.decide(ridge, explained).labels == labels)
        kept = float(np.interp(accuracy, _ACCURACIES, _DOUBT_KEPT))
        self._blend = blend = replace(self._blend, doubt=self._blend.doubt * kept)
        model = CompactModel(dictionary, projection, blend, self._backend)
        return model, blend.decide(ridge, explained), explained

    def _without_fold(self, fold: int, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ridge scores of some samples, and how much of them each class explains."""
        atoms, absent = [], []
        for rows, numbers in zip(self._members, self._clusters, strict=True):
            kept = self._folds[rows] != fold
            atoms.append(means(self._inside(rows[kept]), numbers[kept]))
            # With few views left near it, an atom's weights would run wild.
            absent.append(means(kept[:, None].astype(float), numbers)[:, 0] < _LEAST_SHARE)
        system, targets = self._system - self._sums[fold][0], self._targets - self._sums[fold][1]
        weights = self._weights_without(np.concatenate(absent), system, targets)
        return self._ridge(X, weights), self._explained(X, atoms)

    def without_class(self, label: int, X: np.ndarray) -> Judgement:
        """What a model without this class's atoms and views says of some samples, once finished."""
        # Its views add only to its own column of the targets, which goes.
        dictionary, system = self.dictionary, self._system - self._class_systems[label]
        targets = np.ascontiguousarray(np.delete(self._targets, label, axis=1))
        weights = self._weights_without(dictionary.labels == label, system, targets)
        others = [
            dictionary.samples[group] for i, group in enumerate(dictionary.groups) if i != label
        ]
        return self._blend.decide(self._ridge(X, weights), self._explained(X, others))

    def _weights_without(
        self, absent: np.ndarray, system: np.ndarray, targets: np.ndarray
    ) -> np.ndarray:
        """Ridge weights with zeros for the absent atoms. It spoils the equations."""
        system[absent], system[:, absent], targets[absent] = 0, 0, 0
        system[absent, absent] = 1
        return self._solve(system, targets)

    def _inside(self, rows: np.ndarray) -> np.ndarray:
        """Views as atoms are made of them: no two share what lies outside the components."""
        views = self._views[rows]
        views[:, OUTSIDE] = 0
        return views

    def _no_sums(self) -> tuple[np.ndarray, np.ndarray]:
        size = len(self.dictionary)
        return np.zeros((size, size)), np.zeros((size, len(self.dictionary.counts)))

    def _solve(self, system: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if not self._vectors.backend.solve(system, targets, self._n_jobs):
            raise PyklrError("the ridge system of the compact model is singular")
        return targets

    def _ridge(self, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        atoms = self._vectors.packed(F64)
        return np.vstack(
            thread_map(lambda part: atoms.values(part) @ weights, [*_blocks(X)], self._n_jobs)
        )

    def _explained(self, X: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
        kernel = self.dictionary.kernel

        def by_class(atoms: np.ndarray) -> np.ndarray:
            if not len(atoms):
                return np.zeros(len(X))
            matrix = explaining_map(kernel, _LAM, atoms)
            images = (kernel.matrix(part, atoms) @ matrix for part in _blocks(X))
            return np.concatenate([np.vecdot(image, image) for image in images])

        return np.array(thread_map(by_class, classes, self._n_jobs)).T


def _blocks(X: np.ndarray) -> Iterator[np.ndarray]:
    return (X[rows] for rows in split(len(X), _BLOCK_ROWS))
