import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds mstar/ and formats/."""
    if not os.environ.get("PYKLR_DATA"):
        pytest.skip("needs the real data: set PYKLR_DATA to the folder that holds mstar/")
    return Path(os.environ["PYKLR_DATA"]).resolve()
