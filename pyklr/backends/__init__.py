"""The hot array kernels. `portable` defines each in NumPy, and the others speed them up."""

from typing import Any

from pyklr.backends import native
from pyklr.backends.portable import Backend
from pyklr.errors import PyklrError
from pyklr.runtime.threads import resolve_jobs

NAMES = ("auto", "native", "numba", "numpy")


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


def load(backend: str) -> Backend:
    """The kernels of the back end that a name selects."""
    name = resolve(backend)
    if name == "numba":
        from pyklr.backends.jit import Numba  # Importing Numba is slow.

        return Numba()
    return native.Native() if name == "native" else Backend()


def describe() -> dict[str, Any]:
    """What "auto" means on this machine."""
    return {
        "backend": resolve("auto"),
        "instruction_set": native.instruction_set(),
        "instruction_sets": list(native.available()),
        "threads": resolve_jobs(-1),
    }
