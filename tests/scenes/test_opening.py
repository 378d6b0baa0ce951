import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from pyklr import Chip, SceneError, read_chip
from pyklr.chips import Convention
from pyklr.chips.phoenix import write_phoenix
from pyklr.scenes import find_scenes, open_scene, opening
from pyklr.scenes.scene import Window
from tests.chips.test_products import rebuilt_sicd
from tests.scenery import write_geotiff

pytestmark = pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")  # In sarkit.

IMAGE = np.random.default_rng(0).rayleigh(40, (1100, 90)).clip(1, 250).astype(np.uint8)
PART = Window(17, 5, 1050, 61)


def zipped(path):
    tifffile.imwrite("inner.tif", IMAGE)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("inner.tif")


WRITERS = {
    "a.png": lambda path: Image.fromarray(IMAGE).save(path),
    "rgb.png": lambda path: Image.fromarray(IMAGE).convert("RGB").save(path),
    "rgba.tif": lambda path: Image.fromarray(IMAGE).convert("RGBA").save(path),
    "palette.tif": lambda path: Image.fromarray(IMAGE).convert("P").save(path),
    "plain.tif": lambda path: tifffile.imwrite(path, IMAGE.astype(">f4")),
    "tiled.tif": lambda path: write_geotiff(path, IMAGE, tiled=True, compress="zstd"),
    "cog.tif": lambda path: write_geotiff(path, IMAGE.astype("u2"), driver="COG"),
    "complex.tif": lambda path: write_geotiff(
        path, IMAGE * np.complex64(1j), dtype="complex_int16"
    ),
    "a.npy": lambda path: np.save(path, IMAGE.astype(">u2")),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(IMAGE)),
    "last.npy": lambda path: np.save(path, IMAGE[..., None]),
    "a.npz": lambda path: np.savez_compressed(path, image=IMAGE, note=np.arange(3)),
    "HB06158": lambda path: write_phoenix(path, Chip(IMAGE)),
    "a.zip/inner.tif": zipped,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_window(name):
    WRITERS[name](name)
    scene = open_scene(name)
    assert (scene.shape, scene.bands, scene.name) == (IMAGE.shape, 1, name)
    np.testing.assert_array_equal(scene.read(PART)[0], IMAGE[PART.slices])
    np.testing.assert_array_equal(scene.read(Window(3, 0, 9, 90))[0], IMAGE[3:9])


@pytest.mark.parametrize("write", [write_geotiff, tifffile.imwrite, np.save])
def test_bands(write):
    bands = np.stack([IMAGE, IMAGE[::-1]]).astype(np.float32)
    write(name := "a.npy" if write is np.save else "a.tif", bands)
    np.testing.assert_array_equal(open_scene(name).read(PART), bands[:, *PART.slices])
    assert find_scenes(".").names == [f"./{name}"]


def test_nodata_and_masks_are_missing():
    rasterio = pytest.importorskip("rasterio")
    image = IMAGE.astype(np.float32)
    image[:600] = -9999
    write_geotiff("tag.tif", image, nodata=-9999)
    with rasterio.open(write_geotiff("mask.tif", IMAGE), "r+") as file:
        file.write_mask(image > 0)
    write_geotiff("zero.tif", image.clip(0).astype(np.uint16), nodata=0)
    write_geotiff("byte.tif", image.clip(0).astype(np.uint8), nodata=0)
    for name in ("tag.tif", "mask.tif", "zero.tif", "byte.tif"):
        read = open_scene(name).read(PART)[0]
        np.testing.assert_array_equal(read, np.where(image > 0, image, np.nan)[PART.slices])


def test_a_file_states_its_spacing_and_an_option_serves_those_that_do_not():
    with pytest.warns(UserWarning, match="keeps it"):
        assert open_scene(write_geotiff("a.tif", IMAGE, 0.5), stated=(2, 2)).spacing == (0.5, 0.5)
    assert open_scene(IMAGE, stated=(2, 3)).spacing == (2, 3)


def test_control_points_place_a_scene():
    point = pytest.importorskip("rasterio.control").GroundControlPoint
    points = [point(r, c, 10 + c / 1e3, 50 - r / 1e3) for r in (0, 500, 1100) for c in (0, 90)]
    write_geotiff("a.tif", IMAGE, gcps=points, crs="EPSG:4326", transform=None)
    np.testing.assert_allclose(
        open_scene("a.tif").to_map()(np.array([[30.0, 200]])), [[10.03, 49.8]]
    )
    assert open_scene("a.tif").spacing == pytest.approx((111.3, 72.3), rel=0.01)


def test_a_world_file_gives_the_spacing_and_tags_the_scale():
    tifffile.imwrite("a.tif", IMAGE)
    Path("a.tfw").write_text("0.3\n0\n0\n-0.4\n1000\n2000\n")
    assert open_scene("a.tif").spacing == pytest.approx((0.4, 0.3))
    with pytest.importorskip("rasterio").open(write_geotiff("b.tif", IMAGE), "r+") as file:
        file.scales, file.offsets = [0.5], [3]
    np.testing.assert_array_equal(open_scene("b.tif").read(PART)[0], IMAGE[PART.slices] / 2 + 3)


def test_a_dark_pixel_is_not_taken_for_nodata():
    image = IMAGE.copy()
    image[100:103, 20:23] = 0
    read = open_scene(write_geotiff("a.tif", image, nodata=0)).read(PART)[0]
    np.testing.assert_array_equal(read, image[PART.slices])


def test_without_rasterio_a_tiff_of_usual_size_is_read_whole(monkeypatch):
    write_geotiff("a.tif", IMAGE)
    monkeypatch.setattr(opening, "find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "rasterio", None)
    np.testing.assert_array_equal(open_scene("a.tif").read(PART)[0], IMAGE[PART.slices])
    monkeypatch.setattr(opening.geotiff, "SCENE_SIDE", 100)
    with pytest.raises(SceneError, match=r"a\.tif: .*\[geo\]"):
        open_scene("a.tif")


@pytest.mark.parametrize(("segment_rows", "block"), [(50, 50), (25, 50), (20, 16)])
def test_real_sicd_by_windows_and_on_the_map(real_data, segment_rows, block):
    sicd = pytest.importorskip("sarkit.sicd")
    source = real_data / "formats/sicd_50x50.nitf"
    scene, part = open_scene(rebuilt_sicd(source, segment_rows, block, "P")), Window(9, 4, 41, 30)
    expected = read_chip(source).image[::-1, ::-1][part.slices]
    np.testing.assert_array_equal(scene.read(part)[0], expected)
    assert scene.convention == Convention(shadow="down")

    with open(source, "rb") as file:
        xml = sicd.NitfReader(file).metadata.xmltree
    fields = sicd.ElementWrapper(xml.getroot())
    first = [fields["ImageData"][name] for name in ("FirstRow", "FirstCol")]
    middle = (fields["ImageData"]["SCPPixel"] - first)[::-1] + 0.5
    place = scene.to_map()(middle[None])[0]
    np.testing.assert_allclose(place, fields["GeoData"]["SCP"]["LLH"][1::-1], atol=1e-7)


@pytest.mark.parametrize("name", ["a.png", "tiled.tif", "plain.tif", "a.npy", "HB06158"])
def test_a_file_that_is_cut_short_is_named(name):
    WRITERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:20_000])
    with pytest.raises(SceneError, match=f"^{name}: .*truncated"):
        open_scene(name)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("absent.tif", "absent.tif: no such file"),
        (np.ones((9, 200)), "^the scene is 9×200"),
        (np.ones((8, 50, 50)), "^the scene must be a 2-D array"),
        (np.full((50, 50), "a"), "must hold numbers"),
        (20 * np.log10(IMAGE / 300), "if they are decibels"),
    ],
)
def test_what_is_no_scene(given, cause):
    with pytest.raises(SceneError, match=cause):
        open_scene(given)


def test_an_untagged_border_is_not_taken_for_decibels():
    image = IMAGE.astype(np.float32)
    image[:700] = -9999
    assert open_scene(image).shape == IMAGE.shape
