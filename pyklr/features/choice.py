"""Which recipe suits a training set, and with what window."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyklr.chips.convention import STANDARD, Convention
from pyklr.chips.crop import central_part, opened, require_batch
from pyklr.chips.limits import CHIP_SIDE, SMALLEST_SIDE
from pyklr.chips.spacing import Spacing
from pyklr.errors import ChipError
from pyklr.features.general import CANVAS, PATCH, GeneralRecipe
from pyklr.features.recipes import AUTO, Recipe, make_recipe
from pyklr.features.survey import ACROSS, Survey, sample_of

# Lengths as multiples of a target's radius: a window that holds its surroundings too, and the
# least in which it can wander.
_WITH_SURROUNDINGS, _FREE_TO_MOVE = 8, 6.5
_VEHICLE_RADII = (6, 16)  # in pixels. MSTAR's classes run from 8 to 14.
_LEAST_FOR_VEHICLES = 48
_SQUARE_ENOUGH = 1.25
_STEPS_AN_OCTAVE = 4  # Windows go in steps, so that like sets get the same one.


class Choice(NamedTuple):
    recipe: Recipe
    reason: str | None = None


def choose_recipe(
    asked: Recipe | str,
    chips: Sequence[np.ndarray | None],
    labels: Sequence[Any],
    spacing: Spacing | None,
) -> Choice:
    """From whole magnitudes, with None for a bad chip. A stock recipe stands for its kind."""
    usable = [(chip, label) for chip, label in zip(chips, labels, strict=True) if chip is not None]
    stock = make_recipe(asked) if isinstance(asked, str) else asked
    if not usable:
        return Choice(stock)
    images, classes = zip(*usable, strict=True)
    survey = Survey(images, classes, spacing[0] / spacing[1] if spacing else 1)
    if asked == AUTO and (unlike := _unlike_vehicles(survey)):
        recipe, reason = _general(survey)
        return Choice(recipe, f"{unlike}, and {reason}")
    if isinstance(stock, GeneralRecipe):
        return _general(survey)
    if survey.bands > 1:
        raise ChipError(
            f"the {stock.name} features take one band, and these chips have {survey.bands}: "
            "use the general features"
        )
    recipe, reasons = _fitting(stock, survey), []
    if asked == AUTO and np.isnan(survey.radius(0.5)):
        reasons.append("no target stands out to choose by")
    elif asked == AUTO:
        reasons.append("the targets have the size and the shadow of vehicles at 0.2 m")
    if recipe is not stock and survey.smallest_class is not None:
        reasons.append(_limited_by(survey))
    return Choice(recipe, ", and ".join(reasons) or None)


def narrowed(recipe: Recipe, crops: Sequence[np.ndarray], labels: Sequence[Any]) -> Recipe:
    """A model's recipe, with no more window than every class of these crops fills."""
    rows = sample_of(labels, lambda row: row)
    survey = Survey([crops[row] for row in rows], [labels[row] for row in rows], 1)
    return recipe if getattr(recipe, "boxes", False) else _fitting(recipe, survey)


def _fitting(recipe: Recipe, survey: Survey) -> Recipe:
    if survey.room >= recipe.window or survey.are_boxes:
        return recipe
    return recipe.within(_even(survey.room))


def choose_for_arrays(
    asked: Recipe | str,
    chips: Any,
    labels: Sequence[Any],
    convention: Convention = STANDARD,
    spacing: Spacing | None = None,
    stated: Spacing | None = None,
) -> Choice:
    """As `choose_recipe`, for the arguments of `crop_chips`."""
    require_batch(chips)

    def key(row: int) -> int:
        image = getattr(chips[row], "image", chips[row])
        is_plain = isinstance(image, np.ndarray) and image.ndim > 1 and image.size
        return zlib.crc32(image[..., image.shape[-2] // 2, :].tobytes()) if is_plain else row

    def whole(row: int) -> np.ndarray | None:
        try:
            image, meant, own = opened(chips[row], convention, stated)
            return central_part(image, CHIP_SIDE, meant, own, spacing)
        except ChipError:  # Cropping will name it.
            return None

    rows = sample_of(labels[: len(chips)], key)
    return choose_recipe(asked, [*map(whole, rows)], [labels[row] for row in rows], spacing)


def _unlike_vehicles(survey: Survey) -> str | None:
    """Why the robust features do not suit, if they do not."""
    radius, (least, most) = survey.radius(0.5), _VEHICLE_RADII
    if survey.bands > 1:
        return f"the chips have {survey.bands} bands"
    if not _is_square(survey):
        return "the pixels are far from square"
    if survey.are_boxes:
        return f"most chips are at most {survey.largest} pixels long"
    if survey.room < _LEAST_FOR_VEHICLES:
        return "some chips are small"
    if radius < least or radius > most:
        size = "smaller" if radius < least else "larger"
        return f"the targets, about {ACROSS * radius:.0f} pixels across, are {size} than MSTAR's"
    if radius > 0 and not survey.has_shadows:
        return "the targets cast no shadow upward"
    return None


def _limited_by(survey: Survey) -> str:
    if (name := survey.smallest_class) is None:
        return "the window is the whole chip"
    return f"a wider window would tell {name} by the size of its chips"


def _general(survey: Survey) -> Choice:
    aspect = 1 if _is_square(survey) else survey.aspect
    radius, boxes = survey.radius(0.8), survey.are_boxes
    # These lengths are in the widths of a pixel.
    room = survey.room * min(aspect, 1)
    if boxes:
        span = _stepped(survey.largest * max(aspect, 1), np.ceil)
        reason = "each is a box around its target, so that its size counts"
    elif (wanted := _WITH_SURROUNDINGS * radius) < room:
        span = min(_stepped(wanted, np.round), room)
        reason = "the window holds a target with its surroundings"
    else:
        span, reason = room, _limited_by(survey)
    window, follows = _even(min(span / min(aspect, 1), CHIP_SIDE)), _FREE_TO_MOVE * radius < span
    # A patch that stays in the middle takes in the whole window, unless that is mostly padding.
    step = window * min(aspect, 1) / (CANVAS if boxes or follows else PATCH)
    recipe = GeneralRecipe(
        window=window,
        bands=survey.bands,
        scale=(round(step / aspect, 4), round(step, 4)),
        boxes=boxes,
        follows=not boxes and follows,
        shadows=not boxes and survey.has_shadows,
    )
    return Choice(recipe, reason)


def _is_square(survey: Survey) -> bool:
    return 1 / _SQUARE_ENOUGH < survey.aspect < _SQUARE_ENOUGH


def _stepped(length: float, whole: Callable[[float], float]) -> float:
    steps = whole(_STEPS_AN_OCTAVE * np.log2(length / CANVAS))
    return float(CANVAS * 2 ** (steps / _STEPS_AN_OCTAVE))


def _even(side: float) -> int:
    return max(int(side + 0.01) // 2 * 2, SMALLEST_SIDE)
