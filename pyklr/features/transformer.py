"""The recipes as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from pyklr.chips.convention import STANDARD
from pyklr.chips.crop import crop_chips
from pyklr.chips.raw import RawChips
from pyklr.features.recipes import Recipe, make_recipe

Chips = np.ndarray | Sequence[np.ndarray]


class ChipFeatures(TransformerMixin, BaseEstimator):
    """Features of SAR chips. Nothing is learnt, so `transform` needs no `fit`.

    Parameters
    ----------
    kind : "robust" or "paper"
    size : the side of the paper's grid of block means; it must divide 80
    n_jobs : threads; -1 is every usable core
    """

    def __init__(self, kind: str = "robust", size: int = 10, n_jobs: int | None = -1) -> None:
        self.kind = kind
        self.size = size
        self.n_jobs = n_jobs

    def recipe(self) -> Recipe:
        """The recipe that these settings name, with its crop size, γ and λ."""
        return make_recipe(self.kind, self.size)

    def fit(self, X: Chips, y: Any = None) -> Self:
        """Check the settings."""
        self.recipe()
        return self

    def transform(self, X: Chips) -> np.ndarray:
        """(chips, features) float32, from a 3-D array or a list of 2-D arrays of magnitudes."""
        recipe = self.recipe()
        raw = RawChips.of(X, STANDARD, None, None)
        if raw and (features := raw.through(recipe.compiled("auto"), self.n_jobs)) is not None:
            return features
        return recipe.extract(crop_chips(X, recipe.window, n_jobs=self.n_jobs), self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column, for pipelines that keep names."""
        return np.array([f"{self.kind}{i}" for i in range(self.recipe().n_features)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
