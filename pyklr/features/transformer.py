"""The recipes as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from pyklr.chips.convention import STANDARD
from pyklr.chips.crop import crop_chips, listed, require_batch
from pyklr.chips.raw import RawChips
from pyklr.features.choice import choose_for_arrays
from pyklr.features.recipes import AUTO, Recipe, make_recipe

Chips = np.ndarray | Sequence[np.ndarray]
_LEARNT = (AUTO, "general")


class ChipFeatures(TransformerMixin, BaseEstimator):
    """Turns chips into rows of features, as a scikit-learn transformer.

    Chips must be magnitudes or complex pixels, with any shadow upward. Only the kinds "general"
    and "auto" learn anything from `fit`.

    Parameters
    ----------
    kind : str or Recipe
        "robust", "general", "auto" or "paper", or the `recipe` of a fitted `Recognizer`.
    size : int
        The side of the paper's grid of block means. It must divide 80.
    n_jobs : int
        The number of threads. -1 uses every core.

    Examples
    --------
    >>> chips = np.random.default_rng(0).rayleigh(size=(3, 128, 128))
    >>> ChipFeatures("paper", size=8).transform(chips).shape
    (3, 64)
    """

    def __init__(
        self, kind: str | Recipe = "robust", size: int = 10, n_jobs: int | None = -1
    ) -> None:
        self.kind = kind
        self.size = size
        self.n_jobs = n_jobs

    def recipe(self) -> Recipe:
        """The recipe that these settings name, with its crop size, γ and λ."""
        if isinstance(self.kind, Recipe):
            return self.kind
        if self.kind in _LEARNT and hasattr(self, "recipe_"):
            return self.recipe_
        return make_recipe(self.kind, self.size)

    def fit(self, X: Chips, y: Any = None) -> Self:
        """Check the settings, and take any window and scale from these chips and their labels."""
        self.recipe()
        if self.kind in _LEARNT:
            require_batch(X := listed(X))
            labels = [None] * len(X) if y is None else list(y)
            self.recipe_: Recipe = choose_for_arrays(self.kind, X, labels).recipe
        return self

    def transform(self, X: Chips) -> np.ndarray:
        """(chips, features) float32, from an array or a list of chips that are magnitudes."""
        recipe = self.recipe()
        raw = RawChips.of(X, STANDARD, None, None)
        if raw and (features := raw.through(recipe.compiled("auto"), self.n_jobs)) is not None:
            return features
        crops = crop_chips(X, recipe.window, n_jobs=self.n_jobs, bands=recipe.bands)
        return recipe.extract(crops, self.n_jobs)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name for each column, for pipelines that keep names."""
        recipe = self.recipe()
        return np.array([f"{recipe.name}{i}" for i in range(recipe.n_features)], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self.kind in _LEARNT
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
