from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr import backends
from pyklr.scenes import Scene, tiles
from pyklr.scenes.tiles import Frame, Layout

IMAGE = np.random.default_rng(0).random((300, 210), np.float32)
KERNELS = backends.load("auto")


def stitched(frame, layout):
    out, covered = np.zeros(frame.shape, np.float32), np.zeros(frame.shape, int)
    for tile in frame.map(lambda tile: tile, layout, 2):
        assert tile.window.top % layout.unit == tile.core.left % layout.unit == 0
        assert tile.window == tile.core.grown(
            -(-layout.margin // layout.unit) * layout.unit, frame.shape
        )
        whole = np.zeros_like(out)
        whole[tile.window.slices] = tile.pixels[0]
        out[tile.core.slices] = whole[tile.core.slices]
        covered[tile.core.slices] += 1
    assert (covered == 1).all()
    return out


@given(
    st.builds(Layout, st.integers(40, 400), st.integers(0, 30), st.integers(1, 12)),
    st.sampled_from([None, 1, 7, 256]),
    st.sampled_from([None, (1, 1), (0.47, 0.47), (2.3, 0.6)]),
)
def test_tiles_add_up_to_the_whole_scene(layout, strip_rows, spacing):
    frame = Frame(
        replace(Scene.of_image(IMAGE), strip_rows=strip_rows, spacing=spacing), (1, 1), KERNELS
    )
    whole = KERNELS.patches(
        IMAGE, frame.scale[None] * [0, 0, *frame.shape[::-1]], frame.shape, False
    )
    np.testing.assert_array_equal(stitched(frame, layout), whole[0])


@pytest.mark.parametrize(("held", "most_read"), [(1e9, 1), (1e4, 1.6)])
def test_a_file_is_read_once_and_a_wide_one_in_panels(monkeypatch, held, most_read):
    monkeypatch.setattr(tiles, "_HELD_PIXELS", held)
    plain, windows, shares = Scene.of_image(IMAGE), [], []
    scene = replace(plain, read=lambda at: windows.append(at) or plain.read(at), strip_rows=1)
    Frame(scene, None, KERNELS).map(len, Layout(50, 10), 1, shares.append)
    assert IMAGE.size <= sum(np.prod(each.shape) for each in windows) <= most_read * IMAGE.size
    assert (max(each.shape[1] for each in windows) < 210) == (held < 1e9)
    assert sum(shares) == pytest.approx(1)
