import numpy as np
import pytest
from scipy import ndimage

from pyklr import backends
from pyklr.detection import prescreen
from pyklr.detection.by_chips import _SPREADS
from pyklr.scenes.scene import Window

KERNELS = backends.load("auto")


@pytest.mark.parametrize(("looks", "grain"), [(1, 0), (4, 0), (1, 0.8)])
def test_plain_speckle_passes_at_the_rate_that_was_asked_for(looks, grain):
    random = np.random.default_rng(looks)
    if grain:
        fields = random.standard_normal((2, 4800, 4800), np.float32)
        power = sum(ndimage.gaussian_filter(field, grain) ** 2 for field in fields)
    else:
        power = random.standard_gamma(looks, (4800, 4800), np.float32)
    cells = KERNELS.block_means(np.sqrt(power), 4, True)
    sigmas = prescreen.contrast(cells, _SPREADS, KERNELS)[1]
    for rate in (1e-2, 1e-3, 1e-4):
        assert 0.5 < np.mean(sigmas > prescreen.sigmas_for(rate)) / rate < 2


def test_a_cluster_gives_one_peak_even_where_it_is_flat():
    cells = np.random.default_rng(0).normal(1, 0.02, (60, 80)).astype(np.float32)
    cells[20:24, 30:34], cells[40:43, 60:63] = 2, 3
    peaks = prescreen.find_peaks(cells, Window(0, 0, 60, 80), 8, _SPREADS, 2, KERNELS)
    assert peaks.centres.tolist() == [[31.5, 21.5], [61.5, 41.5]]
