"""SciPy's Cholesky inverse, through its C interface, so that it can run without the GIL."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_INTEGER = ctypes.POINTER(ctypes.c_int)


def invert_lower_triangle(matrix: np.ndarray, release_gil: bool) -> bool:
    """Invert a C-contiguous float64 matrix in place. False if it is not positive definite."""
    size, failure = ctypes.c_int(len(matrix)), ctypes.c_int(0)
    for name in ("dpotrf", "dpotri"):
        # The lower triangle in C's order is the upper one in Fortran's.
        _routine(name, release_gil)(b"U", size, matrix.ctypes.data, size, failure)
        if failure.value:
            return False
    return True


@cache
def _routine(name: str, release_gil: bool) -> Callable[..., None]:
    from scipy.linalg import cython_lapack

    capsule = cython_lapack.__pyx_capi__[name]
    kind = ctypes.CFUNCTYPE if release_gil else ctypes.PYFUNCTYPE
    signature = kind(None, ctypes.c_char_p, _INTEGER, ctypes.c_void_p, _INTEGER, _INTEGER)
    return signature(_capsule_pointer(capsule, _capsule_name(capsule)))
