from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyklr.chips import Chip, find_chips, read_batch
from pyklr.chips.phoenix import write_phoenix


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def grey():
    """An 8-bit image that is neither square nor symmetric."""
    return np.random.default_rng(0).integers(0, 256, (21, 24), dtype=np.uint8)


@pytest.fixture
def save(grey):
    """Write a chip, as a picture or a Phoenix file by its name, and return the name."""

    def write(name, image=None, **facts):
        image = grey if image is None else image
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if name.lower().endswith((".png", ".jpg", ".jpeg")):
            Image.fromarray(image).save(name)
        else:
            write_phoenix(name, Chip(image, **facts))
        return name

    return write


@pytest.fixture
def load():
    """Find chips and read their 16×16 crops."""
    return lambda *data, **options: read_batch(find_chips(data), 16, **options)
