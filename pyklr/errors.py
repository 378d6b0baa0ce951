"""Errors whose message is one sentence, fit to show a user without a traceback."""

from importlib import import_module
from types import ModuleType


class PyklrError(ValueError):
    """Input or settings that pyklr cannot work with."""


class ChipError(PyklrError):
    """A chip, or a file that lists chips, cannot be used."""


class ModelError(PyklrError):
    """A model file cannot be opened."""


class TooLargeError(PyklrError, MemoryError):
    """A fit would not fit in memory."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PyklrError(
            f"this needs {module}: in a clone of pyklr, run pip install '.[{extra}]'"
        ) from error
