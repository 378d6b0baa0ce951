import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support", "tests.awkward")
from tests.support import ENGINES  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds mstar/ and formats/."""
    if not os.environ.get("PYKLR_DATA"):
        pytest.skip("needs the real data: set PYKLR_DATA to the folder that holds mstar/")
    return Path(os.environ["PYKLR_DATA"]).resolve()


@pytest.fixture(params=ENGINES)
def backend(request, monkeypatch):
    """The name of a fast back end, with each instruction set forced in turn."""
    name, _, instruction_set = request.param.partition("-")
    monkeypatch.setenv("PYKLR_SIMD", instruction_set)
    return name


@pytest.fixture(scope="session")
def ten_class(real_data):
    """Training features and labels, then test features and labels, at 10×10."""
    from pyklr import ChipFeatures
    from pyklr.reproduce.protocols import load_split

    train, test = load_split("ten-class", real_data / "mstar/jpeg", 80)
    features = ChipFeatures("paper").transform
    return features(train.crops), train.labels, features(test.crops), test.labels


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_works():
    """A shell starts background jobs with Ctrl-C ignored, and their children would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
