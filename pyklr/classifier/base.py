"""What every scikit-learn classifier that decides by class residuals shares."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from pyklr import reference


class ResidualClassifier(ClassifierMixin, BaseEstimator):
    """Gives decisions to an estimator that has `classes_` and `residuals(X)`."""

    classes_: np.ndarray

    def residuals(self, X: Any) -> np.ndarray:
        """One residual a class, with columns as in `classes_`."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """The class with the least residual."""
        best = self.residuals(X).argmin(axis=1)
        return self.classes_[best]

    def decision_function(self, X: Any) -> np.ndarray:
        """Larger is likelier. For two classes, one column that is positive for the second."""
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def nmr(self, X: Any) -> np.ndarray:
        """The normalized minimum residual (Eq. 14). Larger is less like any class."""
        return reference.nmr(self.residuals(X))

    def _class_scores(self, X: Any) -> np.ndarray:
        return -self.residuals(X)
