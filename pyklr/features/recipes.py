"""The recipes, by name and version. To add one, list its class in `RECIPES`.

A recipe that changes gets a new class with the next version. The old class stays in the list, since
model files name it.
"""

from pyklr.errors import PyklrError
from pyklr.features.base import Recipe
from pyklr.features.general import GeneralRecipe
from pyklr.features.paper import PaperRecipe
from pyklr.features.robust import RobustRecipe

__all__ = ["AUTO", "NAMES", "RECIPES", "Recipe", "make_recipe", "require_listed"]

RECIPES: dict[tuple[str, int], type[Recipe]] = {
    (kind.name, kind.version): kind for kind in (RobustRecipe, GeneralRecipe, PaperRecipe)
}
AUTO = "auto"  # The training chips choose, and until then it stands for the robust features.
NAMES = (AUTO, *dict.fromkeys(name for name, _ in RECIPES))


def make_recipe(name: str = "robust", size: int = 10) -> Recipe:
    """The newest recipe of that name. `size` is the side of the paper's grid."""
    name = RobustRecipe.name if name == AUTO else name
    if not (versions := [key for key in RECIPES if key[0] == name]):
        raise PyklrError(f"the features must be {' or '.join(map(repr, NAMES))}, not {name!r}")
    return RECIPES[max(versions)](size)


def require_listed(recipe: Recipe) -> None:
    """A file holds only a recipe's name, version and settings, so they must bring back this one."""
    import joblib

    kind = RECIPES.get((recipe.name, recipe.version))
    if type(recipe) is not kind or joblib.hash(recipe) != joblib.hash(kind(**recipe.settings())):
        raise PyklrError(
            f"the model cannot be written, because its {type(recipe).__name__} features are not "
            f"pyklr's own {recipe.name!r}, version {recipe.version}: keep it with pickle instead"
        )
