"""Each array kernel against plain float64, with tolerances from norm × ε."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

from pyklr import KLRClassifier, PyklrError, backends
from pyklr.backends import native
from pyklr.kernels import Kernel
from tests.support import curves, needs_native

SHAPES = [(1, 1, 1), (7, 127, 47), (8, 128, 48), (15, 129, 49), (193, 300, 17), (50, 700, 401)]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return np.dtype(request.param)


def operands(shape, dtype):
    rows, depth, columns = shape
    rng = np.random.default_rng(depth)
    block = rng.normal(size=(rows, depth + 3)).astype(dtype)[:, 2:-1]
    matrix = rng.normal(size=(depth, columns))
    sizes = np.linalg.norm(block, axis=1)[:, None] * np.linalg.norm(matrix, axis=0)
    return block, matrix, 8 * np.finfo(dtype).eps * sizes, rng.integers(rows, size=rows + 2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", ["C", "F"])
def test_product(backend, dtype, shape, order):
    block, matrix, tolerance, rows = operands(shape, dtype)
    operand = backends.load(backend).operand(np.array(matrix, order=order), dtype)
    assert operand.product(block).dtype == dtype
    assert (abs(operand.product(block) - block @ matrix) <= tolerance).all()
    assert (abs(operand.product(block, rows) - block[rows] @ matrix) <= tolerance[rows]).all()
    assert operand.product(block, rows[:0]).shape == (0, shape[2])


def samples_and_tests(shape):
    rng = np.random.default_rng(shape)
    rows, depth, columns = shape
    return (rng.normal(size=(count, depth)) / depth**0.5 for count in (columns, rows))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32, np.float16])
def test_rbf_vectors(backend, dtype, shape, layout):
    samples, tests = samples_and_tests(shape)
    samples, tests, centre = samples + 9, layout(tests + 9), np.full(shape[1], 9.0)
    vectors = backends.load(backend).vectors(Kernel("rbf", 0.7), samples, centre, dtype)
    expected = np.exp(-0.7 * cdist(tests, samples, "sqeuclidean"))
    radii = np.square(tests - centre).sum(axis=1)
    tolerance = 64 * np.finfo(dtype).eps * (1 + radii.max())
    k, norms, scale, squared_radii = vectors.scaled(tests)
    assert (k.dtype, k.max(axis=1).tolist()) == (dtype, [1] * len(k))
    np.testing.assert_allclose(vectors.values(tests), expected, rtol=tolerance)
    np.testing.assert_allclose(k * scale[:, None], expected, rtol=tolerance)
    np.testing.assert_allclose(norms, np.square(k).sum(axis=1), rtol=tolerance)
    np.testing.assert_allclose(squared_radii, radii, rtol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["linear", "poly", "sigmoid"])
def test_other_vectors(backend, shape, name):
    samples, tests = samples_and_tests(shape)
    kernel, zeros = Kernel(name, 0.7, 5, -0.3), np.zeros(shape[1])
    vectors = backends.load(backend).vectors(kernel, samples, zeros, np.dtype(float))
    settings = {"gamma": 0.7, "degree": 5, "coef0": -0.3}
    expected = pairwise_kernels(tests, samples, name, filter_params=True, **settings)
    k, norms, scale, _ = vectors.scaled(tests)
    np.testing.assert_allclose(k, expected, atol=1e-14, rtol=1e-13)
    np.testing.assert_array_equal([vectors.values(tests), k * scale[:, None]], [k, k])
    np.testing.assert_allclose(norms, np.square(k).sum(axis=1), rtol=1e-13)


@pytest.mark.parametrize("shape", SHAPES)
def test_distances(backend, dtype, shape):
    block, matrix, tolerance, rows = operands(shape, dtype)
    targets = np.random.default_rng(0).normal(size=(shape[0], shape[2] + 1)).astype(dtype)[:, 1:]
    operand = backends.load(backend).operand(matrix, dtype)
    for chosen in (None, rows[: len(block)]):
        expected = np.linalg.norm(
            (targets if chosen is None else targets[chosen]) - block @ matrix, axis=1
        )
        error = abs(np.sqrt(operand.distances(block, targets, chosen)) - expected)
        assert (
            error <= np.linalg.norm(tolerance, axis=1) + 8 * np.finfo(dtype).eps * expected
        ).all()


@needs_native
def test_the_core_refuses_what_would_read_out_of_bounds():
    operand = native.Native().operand(np.ones((3, 2)), np.dtype(np.float64))
    with pytest.raises(ValueError, match="wrong shape"):
        operand.product(np.ones((2, 4)))
    with pytest.raises(ValueError, match="no such row"):
        operand.product(np.ones((2, 3)), np.array([2]))
    with pytest.raises(ValueError, match="contiguous"):
        operand.product(np.ones((2, 6))[:, ::2])
    with pytest.raises(ValueError, match="one target"):
        operand.distances(np.ones((2, 3)), np.ones((1, 2)))


@needs_native
def test_an_instruction_set_can_be_forced(monkeypatch):
    for name in native.available():
        monkeypatch.setenv("PYKLR_SIMD", name)
        assert backends.describe()["instruction_set"] == name
        assert type(native.Native().operand(np.ones((1, 1)), np.dtype(float))).__module__.endswith(
            name
        )
    monkeypatch.setenv("PYKLR_SIMD", "mmx")
    with pytest.raises(PyklrError, match=r"PYKLR_SIMD is 'mmx'.*baseline"):
        KLRClassifier().fit(*curves(20))


def test_without_the_core_auto_is_numba_and_native_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(native, "available", tuple)
    assert KLRClassifier().fit(*curves(20)).backend_ == "numba"
    with pytest.raises(PyklrError, match="C\\+\\+17 compiler"):
        KLRClassifier(backend="native").fit(*curves(20))


def test_the_hosts_denormals_survive(backend):
    X, y = curves(400)
    KLRClassifier(backend=backend).fit(X, y).residuals(X)
    assert np.float32(1e-38) / np.float32(100) > 0
    assert np.float32(1e-40) * np.float32(1e10) > 0
