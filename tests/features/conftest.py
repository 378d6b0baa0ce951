import numpy as np
import pytest

from pyklr.chips.simulate import simulate_chips
from pyklr.features.recipes import RECIPES, make_recipe


@pytest.fixture(scope="session", params=[name for name, _ in RECIPES])
def recipe(request):
    return make_recipe(request.param)


@pytest.fixture(scope="session")
def chips():
    """Forty simulated 128×128 chips, read-only so that a recipe cannot change its input."""
    images = np.stack([chip.image for chip in simulate_chips(8)])
    images.flags.writeable = False
    return images


@pytest.fixture(scope="session")
def drawn_chip():
    """A slanted hull with a glint and a shadow on rippled ground. It uses no random numbers."""
    row, column = np.mgrid[-64:64, -64:64]
    chip = 1 + 0.4 * np.sin(1.3 * row + 0.02 * column**2)
    chip[(abs(column - 2) < 13) & (row < 0) & (row > -30)] *= 0.2
    chip[(abs(row - 3 - 0.4 * column) < 7) & (abs(column - 2) < 15)] *= 6
    chip[70, 60] = 90
    return chip
