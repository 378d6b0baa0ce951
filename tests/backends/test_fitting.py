"""The kernels of a fit against plain NumPy, with tolerances from norm × ε × the condition."""

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist

from pyklr import KLRClassifier, backends
from pyklr.backends import native
from pyklr.classifier.compact import training
from pyklr.kernels import Kernel
from tests.support import curves, needs_native

EPS = np.finfo(float).eps
KERNEL, LAM = Kernel("rbf", 0.05), 0.01
# Around the edges of a panel, a block of pivots and a tile.
SIZES = [1, 2, 23, 48, 49, 97, 385, 1031]


def gram_of(X, Y):
    return np.exp(-KERNEL.gamma * cdist(X, Y, "sqeuclidean"))


def system_of(n):
    X = curves(n)[0]
    return gram_of(X, X) + LAM * np.eye(n)


def lower_half(matrix):
    """No kernel may depend on what lies above the diagonal."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, np.nan)


@pytest.fixture
def kernels(backend):
    return backends.load(backend)


@pytest.mark.parametrize("n", SIZES)
def test_gram_and_mirror(kernels, n):
    X = curves(n)[0]
    gram = kernels.lower_gram(KERNEL, X, X[0], 2)
    kernels.mirror(gram := lower_half(gram), 2)
    np.testing.assert_array_equal(gram, gram.T)
    np.testing.assert_allclose(gram, gram_of(X, X), rtol=256 * EPS)


@pytest.mark.parametrize("n", SIZES)
def test_invert(kernels, n):
    system = system_of(n)
    alone, inverse = lower_half(system), lower_half(system)
    assert (kernels.invert(alone, 1), kernels.invert(inverse, 2)) == (True, True)
    np.testing.assert_array_equal(inverse, inverse.T)
    tolerance = 16 * EPS * np.linalg.cond(system)
    assert np.abs(inverse @ system - np.eye(n)).max() <= tolerance
    if kernels.name == "native":
        np.testing.assert_array_equal(alone, inverse)


@pytest.mark.parametrize("n", SIZES)
def test_solve_is_backward_stable_even_when_nearly_singular(kernels, n):
    root = system_of(n) - LAM * np.eye(n)
    system = root @ root @ root
    system += 1e-14 * system.trace() * np.eye(n)
    targets = np.random.default_rng(0).normal(size=(n, 50))
    solution = targets.copy()
    assert kernels.solve(lower_half(system), solution, 2)
    tolerance = 16 * EPS * np.linalg.norm(system) * np.linalg.norm(solution, axis=0)
    assert (np.linalg.norm(system @ solution - targets, axis=0) <= tolerance).all()


@pytest.mark.parametrize("at", [0, 50, 199])
def test_a_matrix_that_is_not_definite_is_reported(kernels, at):
    system = system_of(200)
    system[at, at] = -1
    assert not kernels.invert(system.copy(), 2)
    assert not kernels.solve(system, np.ones((200, 1)), 2)


@pytest.mark.parametrize(("n", "m"), [(2, 1), (60, 1), (300, 30), (500, 200)])
def test_extension(kernels, n, m):
    system, is_new = system_of(n), np.random.default_rng(0).permutation(n) < m
    kernels.invert(inverse := np.ascontiguousarray(system[~is_new][:, ~is_new]), 1)
    k = (system - LAM * np.eye(n))[is_new]
    solved = inverse @ k[:, ~is_new].T
    factor = kernels.extension_factor(solved, is_new, k, LAM, 2)
    extended = kernels.extend(inverse, is_new, factor, 2)
    assert np.abs(extended @ system - np.eye(n)).max() <= 256 * EPS * np.linalg.cond(system)
    assert kernels.extension_factor(solved, is_new, k, -2.0, 2) is None


@pytest.mark.parametrize(("n", "m"), [(1, 1), (289, 25), (700, 401)])
@pytest.mark.parametrize("layout", [np.asfortranarray, np.float32, np.int16])
def test_normal_equations(kernels, n, m, layout):
    (X, labels), atoms = curves(n), curves(m, seed=1)[0]
    system, targets, K = np.ones((m, m)), np.ones((m, 4)), gram_of(layout(X), atoms)
    vectors = kernels.vectors(KERNEL, atoms, atoms[0], system.dtype)
    twin = np.zeros((m, m)) if layout is np.float32 else None
    kernels.add_normal_equations(vectors, layout(X), labels, system, targets, 2, twin)
    if twin is not None:
        np.testing.assert_allclose(np.tril(twin), np.tril(K.T @ K), rtol=256 * EPS)
    np.testing.assert_allclose(np.tril(system), np.tril(1 + K.T @ K), rtol=256 * EPS)
    np.testing.assert_allclose(targets, 1 + K.T @ np.eye(4)[labels], rtol=256 * EPS)


def test_float32_rounding_in_large_normal_equations_is_far_below_a_compact_models_damping(kernels):
    (X, labels), atoms = curves(training._ENOUGH_FOR_F32), curves(101, seed=1)[0]
    vectors = kernels.vectors(KERNEL, atoms, atoms[0], np.dtype(np.float32))
    system, K = np.zeros((101, 101)), np.float64(vectors.values(X))
    kernels.add_normal_equations(vectors, X, labels, system, np.zeros((101, 4)), 2)
    error = np.tril(system - K.T @ K)
    damping = training._DAMPING * system.diagonal().mean()
    assert np.linalg.norm(error + np.tril(error, -1).T, 2) < damping / 20


@pytest.mark.parametrize("columns_shape", [(9,), (3, 7, 9)])
def test_warp(kernels, columns_shape):
    rng = np.random.default_rng(0)
    images = rng.random((3, 7, 9), np.float32)
    rows, columns = (np.float32(rng.normal(0, 6, shape)) for shape in ((3, 7, 1), columns_shape))
    down, across = (
        np.floor(p + 4).clip(0, last).astype(int) for p, last in ((rows, 6), (columns, 8))
    )
    found = kernels.warp(images, rows, columns, 4, (np.arange(7) * 9, np.arange(9)))
    np.testing.assert_array_equal(found, images[np.arange(3)[:, None, None], down, across])


@needs_native
def test_the_core_refuses_shapes_that_do_not_fit():
    kernels, X, is_new = native.Native(), curves(6)[0], np.arange(6) < 2
    vectors = kernels.vectors(KERNEL, X, X[0], X.dtype)
    operand, sums = kernels.operand(np.ones((6, 2)), X.dtype), (np.eye(6), np.ones((6, 2)), 1)
    classes = [(3, [], [], [], [])] * 2
    for call, *arguments in [
        (kernels.invert, np.ones((2, 3)), 1),
        (kernels.solve, np.eye(3), np.ones((2, 1)), 1),
        (kernels.vectors, KERNEL, X, X[0, 1:], X.dtype),
        (vectors.scaled, X[:, 1:]),
        (kernels.extension_factor, np.ones((5, 2)), is_new, np.ones((2, 6)), 1.0, 1),
        (kernels.extend, np.eye(4), is_new, np.ones((6, 3)), 1),
        (kernels.add_normal_equations, vectors, X, np.arange(6), *sums),
        (kernels.decider, vectors, "ridge", False, classes, [operand] * 2, 0.0),
        (kernels.decider, vectors, "ridge", True, classes, [operand], 0.0),
    ]:
        with pytest.raises(ValueError, match=r"wrong|not fit|no such"):
            call(*arguments)


@needs_native
@pytest.mark.parametrize("settings", [{}, {"kernel": "poly"}, {"n_atoms": 400}])
def test_a_native_fit_gives_lapack_no_matrix_of_its_size(monkeypatch, settings):
    sizes = [0]

    def watched(function):
        def call(*arguments, **options):
            sizes.extend(min(a.shape[-2:]) for a in arguments if getattr(a, "ndim", 0) > 1)
            return function(*arguments, **options)

        return call

    for module, names in [
        (np.linalg, ["cholesky", "eigh", "eigvalsh", "inv", "lstsq", "qr", "solve", "svd"]),
        (scipy.linalg, ["cho_factor", "cholesky", "eigh", "inv", "lstsq", "lu_factor", "solve"]),
        (scipy.linalg.lapack, [name for name in dir(scipy.linalg.lapack) if name[0] == "d"]),
    ]:
        for name in names:
            monkeypatch.setattr(module, name, watched(getattr(module, name)))
    X, y = curves(600)
    model = KLRClassifier(backend="native", **settings).fit(X, y)
    if "n_atoms" not in settings:
        model.partial_fit(X[:100] + 1, y[:100])
    model.classify(X)
    assert 0 < max(sizes) < 200
    KLRClassifier(backend="numba", **settings).fit(X, y)
    assert max(sizes) >= 400
