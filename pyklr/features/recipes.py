"""The recipes, by name."""

from pyklr.errors import PyklrError
from pyklr.features.base import Recipe
from pyklr.features.paper import PaperRecipe
from pyklr.features.robust import RobustRecipe

__all__ = ["NAMES", "Recipe", "make_recipe"]

NAMES = ("robust", "paper")


def make_recipe(name: str = "robust", size: int = 10) -> Recipe:
    """The recipe of that name. `size` is the side of the paper's grid; "robust" has one size."""
    if name == "robust":
        return RobustRecipe()
    if name == "paper":
        return PaperRecipe(size)
    raise PyklrError(f"the features must be {' or '.join(map(repr, NAMES))}, not {name!r}")
