import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from PIL import Image

from pyklr import ChipError, read_chip
from pyklr.chips import describe_chips, find_chips


def png(rows, columns, depth, colour_type, body):
    def chunk(kind, data):
        check = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + check

    header = struct.pack(">IIBBBBB", columns, rows, depth, colour_type, 0, 0, 0)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(body)) + chunk(b"IEND", b"")
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return "a.png"


@pytest.fixture
def deep(grey):
    return grey.astype(np.uint16) * 251


@pytest.mark.parametrize(
    ("name", "mode"),
    [(name, mode) for name in ("a.png", "a.TIF") for mode in ("L", "LA", "P", "RGB", "RGBA")]
    + [("a.bmp", "L"), ("a.pgm", "L")],
)
def test_grey_in_any_mode(grey, name, mode):
    Image.fromarray(grey).convert(mode).save(name)
    np.testing.assert_array_equal(read_chip(name).image, grey)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg(grey, mode):
    Image.fromarray(grey).convert(mode).save("a.jpg", quality=100)
    np.testing.assert_allclose(read_chip("a.jpg").image, grey, atol=2)


@pytest.mark.parametrize(
    ("colour_type", "copies", "alpha"), [(0, 1, 0), (4, 1, 1), (2, 3, 0), (6, 3, 1)]
)
def test_png_keeps_all_16_bits(deep, colour_type, copies, alpha):
    pixels = np.dstack([deep] * copies + [np.full_like(deep, 65535)] * alpha).astype(">u2")
    name = png(*deep.shape, 16, colour_type, b"".join(b"\0" + row.tobytes() for row in pixels))
    np.testing.assert_array_equal(read_chip(name).image, deep)


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "i4", "f4", ">f8", "c8"])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}])
def test_tiff_of_any_depth(deep, dtype, options):
    tifffile.imwrite("a.tif", (deep * 1j if dtype == "c8" else deep).astype(dtype), **options)
    np.testing.assert_array_equal(read_chip("a.tif").image, deep)


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits"])
def test_compressed_tiff(grey, dtype, compression):
    Image.fromarray(grey.astype(dtype)).save("a.tif", compression=compression)
    np.testing.assert_array_equal(read_chip("a.tif").image, grey)


@pytest.mark.parametrize(("axis", "planes"), [(0, "separate"), (2, "contig")])
def test_deep_grey_tiff_stored_as_rgb(deep, axis, planes):
    tifffile.imwrite("a.tif", np.stack([deep] * 3, axis), photometric="rgb", planarconfig=planes)
    np.testing.assert_array_equal(read_chip("a.tif").image, deep)


def test_tiff_with_white_as_zero_and_an_overview(grey):
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(255 - grey, photometric="miniswhite")
        tiff.write(grey[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(read_chip("a.tif").image, grey)


def test_a_tiff_cut_between_strips(grey):
    tifffile.imwrite("a.tif", grey, rowsperstrip=4, compression="zlib")
    with tifffile.TiffFile("a.tif") as tiff:
        last_strip = tiff.pages.first.dataoffsets[-1]
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:last_strip])
    with pytest.raises(ChipError, match="truncated"):
        read_chip("a.tif")


def test_content_outranks_the_extension(save, grey):
    Path(save("a.png")).rename("a.jpg")
    np.testing.assert_array_equal(read_chip("a.jpg").image, grey)


def test_decibels_must_be_declared(grey):
    magnitude = (grey + 1.0) / 300
    tifffile.imwrite("a.tif", np.rot90(20 * np.log10(magnitude)))
    with pytest.raises(ChipError, match="set pixels to decibel"):
        read_chip("a.tif")
    np.testing.assert_allclose(read_chip("a.tif", "decibel", "left").image, magnitude, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.png", "P"), ("a.png", "RGB"), ("a.jpg", "RGB"), ("a.tif", "P"), ("a.tif", "RGBA")],
)
def test_a_colour_map_is_refused(grey, name, mode):
    picture = Image.fromarray(grey).convert("P")
    picture.putpalette([part for level in range(256) for part in (level, 128, 255 - level)])
    picture.convert(mode).save(name)
    with pytest.raises(ChipError, match=f"^{name}: the picture is in colour"):
        read_chip(name)


@pytest.mark.parametrize("side", [1025, 12_000, 2_000_000])
def test_a_huge_picture_is_refused_by_its_header(side):
    with pytest.raises(ChipError, match=f"{side}×{side} pixels, too large to be a chip"):
        read_chip(png(side, side, 8, 0, b""))


def test_a_huge_file_is_refused_unread(save):
    with open(save("a.png"), "ab") as stream:
        stream.truncate(300 << 20)
    with pytest.raises(ChipError, match="300 MiB, too large"):
        read_chip("a.png")


@pytest.mark.parametrize(
    ("pixels", "options", "cause"),
    [
        (np.ones((2, 20, 20)), {"metadata": None}, "holds 2 images"),
        (np.ones((20, 20, 2)), {"planarconfig": "contig"}, "2 bands"),
        (np.full((20, 20), np.nan), {}, "not finite"),
        (np.full((20, 20), 1e300), {}, "not finite"),
        (np.ones((20, 8)), {}, "20×8 pixels, smaller than the least"),
    ],
)
def test_a_tiff_that_is_no_chip(load, pixels, options, cause):
    tifffile.imwrite("a.tif", pixels, photometric="minisblack", **options)
    assert cause in load("a.tif").errors[0]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.png", {}), ("a.jpg", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})],
)
def test_a_truncated_picture_gets_one_sentence_and_nothing_else(
    grey, load, capfd, recwarn, name, options
):
    Image.fromarray(grey).save(name, **options)
    data = Path(name).read_bytes()
    for length in range(8, len(data) - 30, 23):
        Path(name).write_bytes(data[:length])
        error = load(name).errors[0]
        assert error.startswith(f"{name}: ")
        assert "truncated" in error
    assert capfd.readouterr().err == ""
    assert not recwarn.list


def test_a_jpeg_with_colour_fringes_is_grey(grey):
    pixels = np.dstack([grey] * 3)
    pixels[8:11, 8:11] = 255, 150, 60
    Image.fromarray(pixels).save("a.jpg", quality=98, subsampling=0)
    np.testing.assert_allclose(read_chip("a.jpg").image, Image.open("a.jpg").convert("L"), atol=1)


@pytest.mark.parametrize("colours", ["viridis", "hot", "jet", "magma", "copper"])
def test_a_dark_jpeg_in_a_colour_map_is_still_refused(grey, colours):
    Image.fromarray(colormaps[colours](grey // 6, bytes=True)[:, :, :3]).save("a.jpg")
    with pytest.raises(ChipError, match="in colour"):
        read_chip("a.jpg")


def test_real_scenes_that_are_nearly_grey(real_data):
    chips = find_chips(real_data / "scenes/ssdd")
    assert describe_chips(chips, verify=True).errors == [None] * 928
