"""C4.5 (Quinlan, 1993; release 8) for numeric features: gain ratio and error-based pruning."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv, xlogy
from sklearn.base import BaseEstimator, ClassifierMixin

from pyklr.baselines.checks import samples, training_set

# C4.5 takes the simpler tree unless it is expected to make this many more errors.
_MARGIN = 0.1


@dataclass
class Node:
    """A leaf, or a test that sends a sample left when its `feature` is at most `threshold`."""

    counts: np.ndarray
    feature: int = -1
    threshold: float = np.nan
    children: tuple["Node", ...] = ()

    def branches(self, X: np.ndarray, rows: np.ndarray) -> list[tuple["Node", np.ndarray]]:
        """Each child, with the rows of X that go to it."""
        left = X[rows, self.feature] <= self.threshold
        return list(zip(self.children, (rows[left], rows[~left]), strict=False))


class C45Classifier(ClassifierMixin, BaseEstimator):
    """A C4.5 decision tree, on (samples, features) arrays.

    Parameters
    ----------
    confidence : float
        A lower one prunes more.
    min_cases : int
        The fewest training samples that a branch may have.

    Examples
    --------
    >>> X, y = [[1, 0], [9, 1], [8, 1], [0, 1], [1, 9], [1, 8]], [0, 0, 0, 1, 1, 1]
    >>> C45Classifier().fit(X, y).predict([[7, 1], [1, 7]]).tolist()
    [0, 1]
    """

    def __init__(self, confidence: float = 0.25, min_cases: int = 2) -> None:
        self.confidence = confidence
        self.min_cases = min_cases

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the tree and prune it. `tree_` is its root."""
        X, codes = training_set(self, X, y)
        members, rows = np.eye(len(self.classes_))[codes], np.arange(len(X))
        self.tree_ = self._prune(self._grow(X, members), X, members, rows)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The commonest training class in each sample's leaf."""
        X = samples(self, X)
        codes = np.empty(len(X), int)
        waiting = [(self.tree_, np.arange(len(X)))]
        while waiting:
            node, rows = waiting.pop()
            codes[rows] = node.counts.argmax()
            waiting += node.branches(X, rows)
        return self.classes_[codes]

    def _grow(self, X: np.ndarray, members: np.ndarray) -> Node:
        counts = members.sum(axis=0)
        least = max(self.min_cases, min(0.1 * len(X) / len(counts), 25))
        test = best_test(X, members, least) if counts.max() < len(X) else None
        if test is None:
            return Node(counts)
        left = X[:, test[0]] <= test[1]
        children = tuple(self._grow(X[side], members[side]) for side in (left, ~left))
        return Node(counts, *test, children)

    def _prune(self, node: Node, X: np.ndarray, members: np.ndarray, rows: np.ndarray) -> Node:
        """From the leaves up, replace a subtree by a leaf or its larger branch where that pays."""
        leaf = Node(members[rows].sum(axis=0))
        if not node.children:
            return leaf
        children = tuple(self._prune(child, X, members, to) for child, to in node.branches(X, rows))
        tree = Node(leaf.counts, node.feature, node.threshold, children)
        branch = max(children, key=lambda child: child.counts.sum())
        as_leaf, as_branch, as_tree = (
            self._errors(choice, X, members, rows) for choice in (leaf, branch, tree)
        )
        if as_leaf <= min(as_branch, as_tree) + _MARGIN:
            return leaf
        return self._prune(branch, X, members, rows) if as_branch <= as_tree + _MARGIN else tree

    def _errors(self, node: Node, X: np.ndarray, members: np.ndarray, rows: np.ndarray) -> float:
        if node.children:
            return sum(self._errors(child, X, members, to) for child, to in node.branches(X, rows))
        wrong = len(rows) - members[rows].sum(axis=0).max()
        return len(rows) * error_limit(wrong, len(rows), self.confidence)


def error_limit(wrong: float, cases: int, confidence: float) -> float:
    """The error rate at which `wrong` or fewer errors in `cases` have probability `confidence`."""
    return float(betaincinv(wrong + 1, cases - wrong, 1 - confidence))


def best_test(X: np.ndarray, members: np.ndarray, least: float) -> tuple[int, float] | None:
    """The feature and threshold of best gain ratio, among those of at least average gain.

    `members` is one-hot by class, and each side must get `least` rows.
    """
    n, features = len(X), np.arange(X.shape[1])
    order = np.argsort(X, axis=0)
    values = np.take_along_axis(X, order, axis=0)
    n_left = np.arange(1, n)
    allowed = (values[:-1] < values[1:]) & (np.minimum(n_left, n - n_left) >= least)[:, None]
    if not allowed.any():
        return None
    total, left = members.sum(axis=0), members[order[:-1]].cumsum(axis=0)
    gains = _information(total) - _information(left) - _information(total - left)
    gains[~allowed] = -np.inf
    cuts = gains.argmax(axis=0)
    # A feature with many thresholds to choose from pays for naming one.
    gain = gains[cuts, features] - np.log(allowed.sum(axis=0).clip(1))
    useful = gain > 1e-9
    if not useful.any():
        return None
    ratio = gain / _information(np.column_stack([n_left[cuts], n - n_left[cuts]]))
    feature = int(np.where(gain >= gain[useful].mean() - 1e-9, ratio, -np.inf).argmax())
    return feature, float(values[cuts[feature], feature])


def _information(counts: np.ndarray) -> np.ndarray:
    """The number of cases times their entropy, over the last axis."""
    cases = counts.sum(axis=-1)
    return xlogy(cases, cases) - xlogy(counts, counts).sum(axis=-1)
