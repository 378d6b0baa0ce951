"""Chips of several polarisations, in every form that users hold them."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyklr import ChipError, read_chip
from pyklr.chips import Convention, crop_chips, find_chips, read_batch

BANDS = np.random.default_rng(0).rayleigh(30, (4, 40, 48)).clip(0, 255).astype(np.uint8)
LAYOUTS = {
    "planes": lambda bands: (bands, {"planarconfig": "separate", "photometric": "minisblack"}),
    "interleaved": lambda bands: (
        np.moveaxis(bands, 0, 2),
        {"planarconfig": "contig", "photometric": "minisblack", "compression": "zlib"},
    ),
    "pages": lambda bands: (bands, {"photometric": "minisblack"}),
    "called RGB": lambda bands: (np.moveaxis(bands, 0, 2), {"photometric": "rgb"}),
}


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "c8"])
@pytest.mark.parametrize(
    ("count", "layout"),
    [(n, name) for n in (2, 3, 4) for name in LAYOUTS if (n, name) != (2, "called RGB")],
)
def test_a_tiff_of_several_bands(tmp_path, count, layout, dtype):
    pixels, settings = LAYOUTS[layout](BANDS[:count].astype(dtype))
    tifffile.imwrite(tmp_path / "a.tif", pixels, **settings)
    assert_array_equal(read_chip(tmp_path / "a.tif").image, BANDS[:count])
    batch = read_batch(find_chips(tmp_path), 44, bands=count)
    assert_array_equal(batch.crops, crop_chips([BANDS[:count]], 44, bands=count))
    (error,) = read_batch(find_chips(tmp_path), 44).errors
    assert error.endswith(f"a.tif: the chip has {count} bands, but the model takes 1")


def test_each_band_has_its_own_ground_where_pixels_are_missing(tmp_path):
    bands = np.float32([BANDS[0], 10.0 * BANDS[1]])
    bands[:, :5] = -9999
    tifffile.imwrite(tmp_path / "a.tif", bands, extratags=[(42113, "s", 0, "-9999", False)])
    image = read_chip(tmp_path / "a.tif").image
    assert_array_equal(image[:, 0, 0], np.median(bands[:, 5:], axis=(1, 2)))


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("axis", [1, 3])
def test_a_stack_of_several_bands(tmp_path, count, axis):
    chips = np.stack([BANDS[:count], BANDS[:count, ::-1]])
    np.save(tmp_path / "a.npy", stored := np.moveaxis(chips, 1, axis))
    batch = read_batch(find_chips(tmp_path), 32, bands=count)
    assert_array_equal(batch.crops, chips[..., 4:36, 8:40])
    for given_chips in (stored, list(stored)):
        assert_array_equal(crop_chips(given_chips, 32, bands=count), batch.crops)


def test_a_3d_array_is_a_batch(tmp_path):
    np.save(tmp_path / "a.npy", BANDS[:2])
    assert len(find_chips(tmp_path)) == len(crop_chips(BANDS[:2], 32)) == 2
    with pytest.raises(ChipError, match="has 1 band, but the model takes 2"):
        crop_chips(BANDS[:2], 32, bands=2)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_grey_stored_as_rgb_is_one_band(channels):
    grey = np.stack([BANDS[0]] * 3 + [0 * BANDS[0] + 255], axis=2)[None, :, :, :channels]
    assert_array_equal(crop_chips(grey, 32), crop_chips(BANDS[:1], 32))
    with pytest.raises(ChipError, match="has 1 band, but the model takes 3"):
        crop_chips(grey, 32, bands=3)


def test_blank_bands_are_no_grey_picture():
    assert not crop_chips(np.zeros((1, 3, 20, 20)), 32, bands=3).any()


def test_what_only_passes_for_bands(tmp_path):
    colour_map = np.random.default_rng(0).integers(256, size=(256, 3), dtype=np.uint8)
    signed = np.random.default_rng(0).normal(size=(2, 40, 48)).astype(np.float32)
    five = np.concatenate([BANDS, BANDS[:1]])
    for pixels, cause in ((colour_map[BANDS[0]], "colour"), (signed, "I and Q"), (five, "5")):
        tifffile.imwrite(tmp_path / "a.tif", pixels)
        with pytest.raises(ChipError, match=f"a.tif: .*{cause}"):
            read_chip(tmp_path / "a.tif")


def test_decibels_around_zero_are_not_i_and_q(tmp_path):
    bands = np.random.default_rng(0).rayleigh(0.85, (2, 40, 48)).astype(np.float32)
    tifffile.imwrite(tmp_path / "a.tif", 20 * np.log10(bands))
    np.testing.assert_allclose(read_chip(tmp_path / "a.tif", "decibel").image, bands, rtol=1e-5)


@given(st.integers(2, 4), st.integers(16, 60), st.sampled_from([None, (0.3, 0.15)]))
def test_bands_are_cropped_as_single_chips_are(count, window, stated):
    reading = window, Convention("power", "left"), (0.2, 0.2), stated
    together = crop_chips([BANDS[:count]], *reading, bands=count)[0]
    assert_array_equal(together, crop_chips(BANDS[:count], *reading))
