"""Errors whose message is one sentence, fit to show a user without a traceback."""

import re
from importlib import import_module
from types import ModuleType

_PARTICULARS = re.compile(r"-?\d[\d,.]*|'[^']*'")
_MOST_INDICES = 50


class PyklrError(ValueError):
    """Input or settings that pyklr cannot work with. Its message is one sentence, fit for a user.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> Recognizer(keep=2)
    Traceback (most recent call last):
    pyklr.errors.PyklrError: keep must be above 0 and at most 1, not 2
    """


class ChipError(PyklrError):
    """A chip, or a file that lists chips, cannot be used.

    Examples
    --------
    >>> from pyklr import read_chip
    >>> read_chip("absent.png")
    Traceback (most recent call last):
    pyklr.errors.ChipError: absent.png: no such file or directory
    """


class ChipsError(ChipError):
    """Some chips of a batch cannot be used.

    Attributes
    ----------
    causes : dict
        The cause for the index of each such chip.

    Examples
    --------
    >>> import numpy as np
    >>> from pyklr import ChipFeatures
    >>> try:
    ...     ChipFeatures().transform([np.ones((99, 99)), np.ones((4, 4))])
    ... except ChipsError as error:
    ...     list(error.causes)
    [1]
    """

    def __init__(self, causes: dict[int, str], total: int) -> None:
        super().__init__(causes, total)
        self.causes, self.total = causes, total

    def __str__(self) -> str:
        alike: dict[str, list[int]] = {}
        for index, cause in self.causes.items():
            alike.setdefault(kind_of(cause), []).append(index)
        sentences = []
        for first, *others in alike.values():
            cause, name = self.causes[first], f"chip {first}"
            said = name + cause[8:] if cause.startswith("the chip ") else f"{name}: {cause}"
            also = f" (likewise {_indices(others)})" if others else ""
            sentences.append(said + also)
        many = len(self.causes) > 1
        opening = f"{len(self.causes):,} of {self.total:,} chips cannot be used: " if many else ""
        return opening + "; ".join(sentences)


class SceneError(PyklrError):
    """A scene, or a file that marks targets in scenes, cannot be used.

    Examples
    --------
    >>> from pyklr import Detector
    >>> Detector().fit(["absent.tif"], [[[0, 0, 9, 9]]])
    Traceback (most recent call last):
    pyklr.errors.SceneError: absent.tif: no such file or directory
    """

    is_named = False  # whether its message begins with the file


class ModelError(PyklrError):
    """A model file cannot be opened.

    Examples
    --------
    >>> from pyklr import Recognizer
    >>> Recognizer.load("absent.klr")
    Traceback (most recent call last):
    pyklr.errors.ModelError: absent.klr: No such file or directory
    """


class NoModelError(PyklrError, AttributeError):
    """A recognizer has been neither fitted nor loaded, and so lacks the attributes of a model."""


class UsageError(PyklrError):
    """Options of a command that contradict each other or would have no effect."""


class TooLargeError(PyklrError, MemoryError):
    """A fit would not fit in memory."""


def kind_of(cause: str) -> str:
    """A cause without its numbers and quoted names, so that like causes compare equal."""
    return _PARTICULARS.sub("", cause)


def _indices(indices: list[int]) -> str:
    more = len(indices) - _MOST_INDICES
    listed = ", ".join(map(str, indices[:_MOST_INDICES])) + f" and {more:,} more" * (more > 0)
    return f"chip {listed}" if len(indices) == 1 else f"chips {listed}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PyklrError(
            f"this needs {module}: in a clone of pyklr, run pip install '.[{extra}]'"
        ) from error
