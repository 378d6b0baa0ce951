"""Chips to decisions, by the fastest way that a model and its back end have.

The C++ core takes a compact model's chips all the way in one pass, and any other model's as far as
features. NumPy takes what the core leaves: chips to resample, masks, rare types, and bad chips.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from pyklr.backends.native import Native
from pyklr.backends.portable import Parts, WholePass
from pyklr.chips.convention import Convention
from pyklr.chips.crop import crop_each
from pyklr.chips.raw import RawChips
from pyklr.chips.spacing import Spacing
from pyklr.classifier.compact.model import CompactModel
from pyklr.recognition.answers import Decisions
from pyklr.recognition.trained import Trained
from pyklr.runtime.threads import resolve_jobs

_BLOCK = 4096  # It bounds the memory that crops and features take.
_passes: WeakKeyDictionary[Trained, WholePass | None] = WeakKeyDictionary()


def decide_chips(
    trained: Trained, chips: Any, convention: Convention, stated: Spacing | None, n_jobs: int | None
) -> tuple[Decisions, dict[int, str]]:
    """With the cause of each bad chip, by its index. Such a chip is judged as a blank one."""
    causes: dict[int, str] = {}
    blocks, recipe, spacing = [], trained.recipe, trained.spacing
    for first, block in _blocks(chips):
        raw = RawChips.of(block, convention, spacing, stated)
        if (decisions := raw and decide_raw(trained, raw, n_jobs)) is None:
            crops, own = crop_each(
                block, recipe.window, convention, spacing, stated, n_jobs, recipe.bands
            )
            causes |= {first + index: cause for index, cause in own.items()}
            decisions = decide_crops(trained, crops, n_jobs)
        blocks.append(decisions)
    return Decisions.join(blocks), causes


def decide_crops(trained: Trained, crops: np.ndarray, n_jobs: int | None) -> Decisions:
    def of_block(block: np.ndarray) -> Decisions:
        decisions = decide_raw(trained, RawChips.of_crops(block), n_jobs)
        return decisions or decide_features(trained, trained.features_of(block, n_jobs), n_jobs)

    return Decisions.join([of_block(b) for _, b in _blocks(trained.recipe.require_crops(crops))])


def decide_raw(trained: Trained, chips: RawChips, n_jobs: int | None) -> Decisions | None:
    """None unless the core can use every chip."""
    if whole := _one_pass(trained):
        answers = chips.through(whole, n_jobs)
        return answers and _decisions(trained, *answers)
    features = chips.through(trained.recipe.compiled(trained.model.backend), n_jobs)
    return None if features is None else trained.decide(features, n_jobs)


def decide_features(trained: Trained, features: np.ndarray, n_jobs: int | None) -> Decisions:
    if whole := _one_pass(trained):
        return _decisions(trained, *whole.decide(features, resolve_jobs(n_jobs)))
    return trained.decide(features, n_jobs)


def _decisions(
    trained: Trained,
    labels: np.ndarray,
    accepted: np.ndarray,
    novelty: np.ndarray,
    *rest: np.ndarray,
) -> Decisions:
    return Decisions.of(trained.classes[labels], accepted, novelty, novelty, *rest)


def one_pass_parts(trained: Trained) -> Parts | None:
    """All that the core needs to take chips to decisions, if it can do so for this model."""
    model, recipe = trained.model, trained.recipe
    if not (isinstance(model, CompactModel) and recipe.is_in_core):
        return None
    figures = {"temperature": trained.temperature, "threshold": trained.threshold}
    return {**recipe.parts(), **model.parts(trained.angles), **figures}


def _one_pass(trained: Trained) -> WholePass | None:
    if trained not in _passes:
        kernels, compiled = trained.model.kernels, None
        if isinstance(kernels, Native) and (parts := one_pass_parts(trained)):
            compiled = kernels.one_pass(parts)
        _passes[trained] = compiled
    return _passes[trained]


def _blocks(chips: Any) -> list[tuple[int, Any]]:
    """Each block's first index, and the block. What is no batch stays whole, to be refused."""
    if not (isinstance(chips, list) or (isinstance(chips, np.ndarray) and chips.ndim in (3, 4))):
        return [(0, chips)]
    return [(first, chips[first : first + _BLOCK]) for first in range(0, len(chips) or 1, _BLOCK)]
