import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from pyklr.chips.simulate import simulate_chips


def images(chips):
    return np.array([chip.image for chip in chips])


def test_the_seed_decides_the_chips():
    first, again, other = (images(simulate_chips(2, 3, 64, seed)) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == ((6, 64, 64), np.float32)
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_shadows_fall_upward():
    mean = images(simulate_chips(20, 1)).mean(axis=0)
    assert mean[35:42, 60:68].mean() < 0.6 * mean[86:93, 60:68].mean()


def test_classes_are_separable_but_not_trivially():
    def dataset(count, seed):
        chips = simulate_chips(count, size=64, seed=seed)
        means = images(chips).reshape(-1, 16, 4, 16, 4).mean(axis=(2, 4))
        return means.reshape(len(chips), -1), [chip.label for chip in chips]

    test = dataset(30, seed=1)
    few, many = (KNeighborsClassifier(1).fit(*dataset(n, 0)).score(*test) for n in (3, 100))
    assert few < 0.8
    assert many > 0.9
