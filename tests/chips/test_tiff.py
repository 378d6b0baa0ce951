"""TIFF as GDAL and other programs write it: codecs, missing pixels and georeferencing."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from pyklr import ChipError, read_chip

IMAGE = np.random.default_rng(0).integers(1, 120, (40, 36))
NODATA, SCALE, TIEPOINT, TRANSFORM, KEYS = 42113, 33550, 33922, 34264, 34735


def written(pixels, *tags, **options):
    tifffile.imwrite("a.tif", pixels, extratags=tags, photometric="minisblack", **options)
    return read_chip("a.tif")


def nodata(text):
    return NODATA, "s", 0, text


def doubles(code, *values):
    return code, "d", len(values), values


def geo_keys(*pairs):
    entries = [part for key, value in pairs for part in (key, 0, 1, value)]
    return KEYS, "H", 4 + len(entries), (1, 1, 0, len(pairs), *entries)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["u1", "u2", "i2", "i4", "u4", "f4", "f8", "c8", "c16"]),
    st.sampled_from(["lzw", "zstd", "zlib", "lzma", "packbits"]),
    st.sampled_from("<>"),
    st.sampled_from([None, (16, 16)]),
    st.booleans(),
)
def test_any_type_codec_and_byte_order(dtype, compression, byteorder, tile, predictor):
    options = {"compression": compression, "byteorder": byteorder, "tile": tile}
    options["predictor"] = predictor and dtype[0] != "c" and compression != "packbits"
    pixels = (IMAGE * 1j if dtype[0] == "c" else IMAGE).astype(dtype)
    np.testing.assert_array_equal(written(pixels, **options).image, IMAGE)


def test_lerc_with_its_own_mask_of_nan():
    pixels = IMAGE.astype("f4")
    np.testing.assert_array_equal(written(pixels, compression="lerc").image, IMAGE)
    valid = np.arange(36) >= np.full((40, 1), 6)
    strip = imagecodecs.lerc_encode(pixels, masks=valid)
    options = {"shape": pixels.shape, "dtype": "f4", "compression": "lerc", "rowsperstrip": 40}
    image = written(iter([strip]), **options).image
    np.testing.assert_array_equal(image, np.where(valid, IMAGE, np.median(IMAGE[valid])))


def retagged(**values):
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        for name, value in values.items():
            tiff.pages.first.tags[name].overwrite(value)
    return read_chip("a.tif").image


def test_twelve_bits():
    deep = IMAGE.astype("u2") * 34
    pairs = deep.reshape(-1, 2).astype("u4")
    packed = (pairs[:, 0] << 12 | pairs[:, 1]).astype(">u4").view("u1").reshape(-1, 4)[:, 1:]
    written(packed.reshape(40, -1))
    np.testing.assert_array_equal(retagged(ImageWidth=36, BitsPerSample=12), deep)
    np.testing.assert_array_equal(retagged(PhotometricInterpretation=0), 4095 - deep)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("tile", [None, (16, 16)])
@pytest.mark.parametrize(("part", "whole", "sample_format"), [("f4", "i8", 6), ("i2", "i4", 5)])
def test_complex_pixels_with_a_predictor(byteorder, tile, part, whole, sample_format):
    pixels = np.dstack([3 * IMAGE, -4 * IMAGE]).astype(part).view(whole)[:, :, 0]
    options = {"compression": "lzw", "byteorder": byteorder, "tile": tile, "predictor": 2}
    if whole == "i8":  # tifffile will not take the differences of 64-bit integers itself.
        width = tile[1] if tile else 36
        steps = np.hstack(
            [np.diff(pixels[:, i : i + width], prepend=0) for i in range(0, 36, width)]
        )
        options |= {"predictor": None, "extratags": [(316, "H", 1, 2)]}
        tifffile.imwrite("a.tif", steps, **options)
        with tifffile.TiffFile("a.tif", mode="r+") as tiff:
            tiff.filehandle.seek(tiff.pages.first.tags[316].offset)
            tiff.filehandle.write(np.array(317, f"{byteorder}u2").tobytes())
    else:
        tifffile.imwrite("a.tif", pixels, **options)
    np.testing.assert_array_equal(retagged(SampleFormat=sample_format), 5 * IMAGE)


def test_a_codec_that_is_missing_is_named_and_not_called_damage():
    written(IMAGE.astype("u2"))
    with pytest.raises(ChipError, match=r"compression, PIXARLOG, cannot be read"):
        retagged(Compression=32909)


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        ("u2", 65535, "65535"),
        ("u1", 0, "0"),
        ("i2", -32768, "-32768"),
        ("f4", -999.9, "-999.9"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("f4", np.nan, "nan"),
        ("c8", -9999, "-9999"),
    ],
)
def test_nodata_counts_as_ground(dtype, value, text):
    pixels = IMAGE.astype(dtype)
    pixels[:, :9] = value
    image = written(pixels, nodata(text)).image
    np.testing.assert_array_equal(image[:, 9:], IMAGE[:, 9:])
    np.testing.assert_array_equal(image[:, :9], np.median(IMAGE[:, 9:]))
    pixels[:, :22] = value
    with pytest.raises(ChipError, match=r"^a.tif: 61% of the pixels .* are missing"):
        written(pixels, nodata(text))


def test_a_shadow_that_rounds_to_zero_is_not_nodata():
    pixels = IMAGE.astype("u1")
    pixels[10:20:2, 10:20] = 0
    np.testing.assert_array_equal(written(pixels, nodata("0")).image, pixels)


def test_a_mask_beside_the_image():
    valid = np.arange(36) >= np.full((40, 1), 9)
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(np.where(valid, IMAGE, 255).astype("u1"))
        tiff.write(valid, subfiletype=4, photometric="mask")
    expected = np.where(valid, IMAGE, np.median(IMAGE[valid]))
    np.testing.assert_array_equal(read_chip("a.tif").image, expected)


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"}), ("a.png", {}), ("a.jpg", {})],
)
def test_the_orientation_tag_is_ignored(name, options, orientation):
    picture, exif = Image.fromarray(IMAGE.astype("u1")), Image.Exif()
    picture.save(name, **options)
    plain = read_chip(name).image
    exif[274] = orientation
    picture.save(name, exif=exif, **options)
    np.testing.assert_array_equal(read_chip(name).image, plain)


UTM, DEGREE = geo_keys((1024, 1), (3072, 32613), (3076, 9001)), 111319.49
COSINE, SINE = np.cos(0.5), np.sin(0.5)
TURNED = [0.28 * COSINE, 0.3 * SINE, 0, 0, 0.28 * SINE, -0.3 * COSINE, *[0] * 9, 1]


def grid(across, down, north=4e6):
    return doubles(SCALE, across, down, 0), doubles(TIEPOINT, 0, 0, 0, 10, north, 0)


@pytest.mark.parametrize(
    "tags",
    [
        (*grid(0.28, 0.3), UTM),
        grid(0.28, 0.3),
        (doubles(TRANSFORM, *TURNED), UTM),
        (*grid(0.28 / 0.3048, 0.3 / 0.3048), geo_keys((1024, 1), (3076, 9002))),
        (*grid(0.56 / DEGREE, 0.3 / DEGREE, 60), geo_keys((1024, 2))),
        (*grid(0.56, 0.6, 8_399_738), geo_keys((1024, 1), (3072, 3857))),
    ],
    ids=["UTM", "no system", "turned", "feet", "degrees", "Web Mercator"],
)
def test_the_spacing_is_in_metres_on_the_ground(tags):
    assert written(IMAGE.astype("u1"), *tags).spacing == pytest.approx((0.3, 0.28), rel=1e-4)
    assert read_chip("a.tif", shadow="left").spacing == pytest.approx((0.28, 0.3), rel=1e-4)


@pytest.mark.parametrize(
    "tags",
    [(), grid(1, 1), grid(2e-6, 2e-6), (*grid(1, 1, 0), geo_keys((1024, 2))), (*grid(0, 0), UTM)],
)
def test_a_tiff_without_georeferencing_states_no_spacing(tags):
    assert written(IMAGE.astype("u1"), *tags, resolution=(72, 72)).spacing is None


@pytest.mark.parametrize("text", ["-1.#QNAN", "None"])
def test_a_nodata_text_that_is_no_number_marks_nothing(text):
    np.testing.assert_array_equal(written(IMAGE.astype("f4"), nodata(text)).image, IMAGE)


def test_nodata_at_full_scale_spares_the_peaks_of_a_target():
    pixels = (IMAGE // 4).astype("u1")
    pixels[15:25, 15:25] = 150
    pixels[:3], pixels[8, 8], pixels[17:23, 17:23] = 255, 255, 255
    image = written(pixels, nodata("255")).image
    assert (image[17:23, 17:23] == 255).all()
    assert (image == 255).sum() == 36


def test_a_palette_of_8_bits():
    colormap = np.tile(np.arange(256, dtype="u2"), (3, 1))
    tifffile.imwrite("a.tif", IMAGE.astype("u1"), photometric="palette", colormap=colormap)
    np.testing.assert_array_equal(read_chip("a.tif").image, IMAGE)
