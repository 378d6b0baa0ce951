"""Which training chips are left out together: copies of one chip, and the chips of one group."""

import numpy as np

from pyklr.recognition.copies import Originals, joined


class Folds:
    """Deals a sample of the chips, sorted by class, into folds. The others follow by `place`.

    `of` holds each chip's fold, or -1 until it has one.
    """

    def __init__(
        self,
        count: int,
        sample: np.ndarray,
        originals: Originals,
        labels: np.ndarray,
        groups: np.ndarray,
        n_jobs: int | None,
    ) -> None:
        self._originals, self._n_jobs = originals, n_jobs
        self.families, self._groups = (
            self._originals.families(n_jobs),
            group_numbers(groups, labels),
        )
        self._of_sample = units_of(self.families, self._groups[sample]) % count
        self._of_group = np.arange(self._groups.max() + 1) % count
        self._of_group[self._groups[sample]] = self._of_sample
        self.of = np.full(len(labels), -1)
        self.of[sample] = self._of_sample
        # Without its fold, a class whose sample lies all in one would have no atoms.
        self.can_leave = np.isin(labels, labels[sample[can_leave(labels[sample], self._of_sample)]])

    def place(self, chips: np.ndarray, features: np.ndarray) -> None:
        copied = self._originals.first_copied(features, self._n_jobs)
        by_group = self._of_group[self._groups[chips]]
        self.of[chips] = np.where(copied < 0, by_group, self._of_sample[copied])


def group_numbers(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A number from 0 for each chip, shared within a group. A chip with no group has its own.

    A class that is all one group could never be left out, so its chips count as having none.
    """
    numbers = np.unique(groups, return_inverse=True)[1]
    is_grouped = (groups != b"") & can_leave(labels, numbers)
    own = len(labels) + np.arange(len(labels))
    return np.unique(np.where(is_grouped, numbers, own), return_inverse=True)[1]


def units_of(families: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A number for each chip, in order of appearance, shared by chips that must leave together."""
    size = len(families) + groups.max() + 1
    units = joined(families, len(families) + groups, size)[families]
    _, firsts, numbers = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def can_leave(labels: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Which chips are of a class that would remain, with any one unit left out."""
    pairs = np.unique(np.column_stack([labels, units]), axis=0)
    return np.bincount(pairs[:, 0])[labels] > 1
