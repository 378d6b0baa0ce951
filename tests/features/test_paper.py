import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyklr import ChipFeatures, PyklrError
from pyklr.features.recipes import make_recipe


@pytest.mark.parametrize("size", [1, 2, 4, 5, 8, 10, 16, 20, 40, np.int64(80)])
def test_features_are_block_means_of_the_centre(chips, size):
    blocks = chips[:, 24:104, 24:104].reshape(-1, size, 80 // size, size, 80 // size)
    means = blocks.mean(axis=(2, 4), dtype=float).reshape(len(chips), -1)
    expected = means / np.linalg.norm(means, axis=1, keepdims=True)
    assert_allclose(ChipFeatures("paper", size).transform(chips), expected, atol=1e-6)


def test_each_size_takes_the_gamma_of_the_nearest_published_one():
    gammas = {size: make_recipe("paper", size).gamma for size in (2, 4, 5, 8, 10, 20)}
    assert gammas == {2: 200, 4: 200, 5: 50, 8: 10, 10: 5, 20: 5}


@pytest.mark.parametrize("size", [0, -4, 7, 160, 2.5, "10", None])
def test_a_size_that_does_not_divide_the_crop_is_refused(size):
    with pytest.raises(PyklrError, match=r"must divide 80 \(1, 2, 4, 5, 8, 10, 16, 20, 40, 80\)"):
        make_recipe("paper", size)
