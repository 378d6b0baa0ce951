"""The hot array kernels, once in C++ and once in Numba, behind one narrow interface."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from pyklr.backends import native
from pyklr.errors import PyklrError
from pyklr.runtime.threads import resolve_jobs

NAMES = ("auto", "native", "numba", "numpy")


class Operand(Protocol):
    """A fixed matrix M, ready for products with blocks of its own dtype. All release the GIL."""

    def product(self, block: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """`block[rows] @ M`."""

    def exponentials(
        self, block: np.ndarray, floor: float, shifts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`exp(max(block @ M − shifts, floor))`, the shifts, and each row's squared length.

        By default each row is shifted by its own largest product.
        """

    def distances(
        self, block: np.ndarray, targets: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """The squared length of each row of `targets[rows] − block @ M`."""


Pack = Callable[[np.ndarray, np.dtype], Operand]


def resolve(backend: str) -> str:
    """The back end that a name selects on this machine."""
    if backend not in NAMES:
        raise PyklrError(f"backend must be one of {', '.join(NAMES)}, not {backend!r}")
    if backend not in ("auto", "native"):
        return backend
    if native.instruction_set():
        return "native"
    if backend == "auto":
        return "numba"
    raise PyklrError(
        "the native back end was not built: install a C++17 compiler and the Python headers, "
        "then install pyklr again with pip's --force-reinstall --no-cache-dir"
    )


def packer(backend: str) -> Pack:
    """The function that makes a fast back end's operands."""
    return import_module("pyklr.backends." + {"native": "native", "numba": "jit"}[backend]).pack


def describe() -> dict[str, Any]:
    """What "auto" means on this machine."""
    return {
        "backend": resolve("auto"),
        "instruction_set": native.instruction_set(),
        "instruction_sets": list(native.available()),
        "threads": resolve_jobs(-1),
    }
