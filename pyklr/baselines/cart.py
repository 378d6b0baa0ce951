"""CART (Breiman, Friedman, Olshen and Stone, 1984): a Gini tree, pruned by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier

from pyklr.baselines.checks import samples, training_set


class CARTClassifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's tree, pruned by cross-validation, on (samples, features) arrays.

    Parameters
    ----------
    cv : int
        The number of folds. A tie goes to the smaller tree.
    candidates : int
        The most penalties to try, spread over the pruning path.
    random_state : int
        It seeds the folds and the tree.

    Examples
    --------
    >>> X, y = [[1, 0], [9, 1], [8, 1], [0, 1], [1, 9], [1, 8]], [0, 0, 0, 1, 1, 1]
    >>> CARTClassifier(cv=6).fit(X, y).predict([[7, 1], [1, 7]]).tolist()
    [0, 1]
    """

    def __init__(self, cv: int = 5, candidates: int = 12, random_state: int | None = 0) -> None:
        self.cv = cv
        self.candidates = candidates
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the tree and prune it. `tree_` is the result."""
        X, codes = training_set(self, X, y)
        tree = DecisionTreeClassifier(random_state=self.random_state)
        path = np.unique(tree.cost_complexity_pruning_path(X, codes).ccp_alphas.clip(0))
        # A subtree is the best one between two steps of the path: take their geometric mean.
        penalties = np.sqrt(path * np.append(path[1:], 1))
        spread = np.unique(np.linspace(0, len(path) - 1, self.candidates).round().astype(int))
        folds = KFold(self.cv, shuffle=True, random_state=self.random_state)
        search = GridSearchCV(tree, {"ccp_alpha": penalties[spread][::-1]}, cv=folds)
        self.tree_ = search.fit(X, codes).best_estimator_
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The commonest training class in each sample's leaf."""
        X = samples(self, X)
        return self.classes_[self.tree_.predict(X)]
