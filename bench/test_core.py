"""The core's hand-written product against Eigen's, in the shapes that pyklr multiplies."""

import ctypes

import numpy as np
import pytest

from bench.compiled import compiled
from pyklr.backends import native

pytestmark = pytest.mark.slow
CONTENDERS = ["Eigen", "native"]
SHAPES = {
    "kernel vectors": (48, 101, 2747),
    "screen": (160, 2747, 64),
    "solve": (1600, 2747, 275),
    "solve, 8 rows": (8, 2747, 275),
    "one chip": (1, 101, 2747),
}


@pytest.fixture(scope="module", params=native.available())
def build(request, tmp_path_factory):
    return request.param, compiled("products", tmp_path_factory.mktemp("core"), request.param)


def arguments(contender, *arrays_then_sizes):
    each = (ctypes.c_ssize_t(a) if isinstance(a, int) else a.ctypes for a in arrays_then_sizes)
    return ctypes.c_bool(contender == "native"), *each


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("name", SHAPES)
def test_product(timed, build, name, bits, contender):
    (rows, depth, width), rng = SHAPES[name], np.random.default_rng(0)
    shapes = (depth, width), (rows, depth), (rows, width)  # A shape has one matrix, packed once.
    right, left, out = (rng.random(shape, f"float{bits}") for shape in shapes)
    call = getattr(build[1], f"product{bits}")
    given = arguments(contender, left, right, out, rows, depth, width)
    timed(f"{build[0]}, float{bits}, {name}", contender, lambda: call(*given), seconds=0.3)
    np.testing.assert_allclose(out, left @ right, rtol=1e-4)


@pytest.mark.parametrize("contender", CONTENDERS)
def test_rank_update(timed, build, contender):
    strip, matrix = np.random.default_rng(0).random((144, 2736)), np.zeros((2736, 2736))
    given = arguments(contender, strip, matrix, *strip.shape)
    build[1].update(*given)
    np.testing.assert_allclose(np.tril(matrix), np.tril(strip.T @ strip))
    timed(
        f"{build[0]}, a step of the inverse",
        contender,
        lambda: build[1].update(*given),
        seconds=0.5,
    )
