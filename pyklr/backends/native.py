"""Picks the build of the C++ core that suits this processor."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

from pyklr.errors import PyklrError

if TYPE_CHECKING:
    from pyklr.backends import Operand

_MODULE = "pyklr.backends._core_"


@cache
def available() -> tuple[str, ...]:
    """The instruction sets that were built and that this processor runs, fastest first."""
    if not find_spec(_MODULE + "baseline"):
        return ()
    from pyklr.backends._core_baseline import instruction_sets

    return tuple(name for name in instruction_sets() if find_spec(_MODULE + name))


def instruction_set() -> str | None:
    """The one in use: the fastest, unless PYKLR_SIMD names another. None without the core."""
    if not available():
        return None
    name = os.environ.get("PYKLR_SIMD", "").lower() or available()[0]
    if name not in available():
        raise PyklrError(f"PYKLR_SIMD is {name!r}, but this machine has {', '.join(available())}")
    return name


def pack(matrix: np.ndarray, dtype: np.dtype) -> "Operand":
    core = import_module(f"{_MODULE}{instruction_set()}")
    return core.Operand32(matrix) if dtype == np.float32 else core.Operand64(matrix)
