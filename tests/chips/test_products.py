"""SAMPLE and SICD."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from pyklr import ChipError, read_chip
from pyklr.chips import find_chips
from pyklr.chips.simulate import simulate_chips

pytestmark = pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")  # In sarkit.

NAME = "zsu23_real_A_elevDeg_015_azCenter_011_22_serial_d08"


@pytest.fixture(scope="module")
def magnitude():
    return simulate_chips(1, 1)[0].image


def facts(chip):
    return chip.label, chip.serial, chip.azimuth, chip.depression


def test_mat_is_transposed_whatever_is_declared(magnitude):
    said = {"azimuth": 11.224, "elevation": 14.7, "target_name": "zsu23-4_gun"}
    savemat(f"{NAME}.mat", {"complex_img": magnitude.T * 1j} | said)
    chip = read_chip(f"{NAME}.mat", "decibel", "down")
    np.testing.assert_allclose(chip.image, magnitude, rtol=1e-6)
    assert facts(chip) == ("ZSU234", "D08", 11.224, 15)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"other": np.ones((20, 20))}, "not a SAMPLE chip"),
        ({"complex_img": np.ones((2000, 2))}, "too large"),
    ],
)
def test_other_mat_files(variables, cause):
    savemat("a.mat", variables)
    with pytest.raises(ChipError, match=cause):
        read_chip("a.mat")


def to_grey(values):
    return np.round(255 * (values - values.min()) / np.ptp(values)).astype(np.uint8).T


@pytest.mark.parametrize(("folder", "floor"), [("qpm", 0), ("decibel", 1e-3), ("decibel", 1e-5)])
def test_png_becomes_magnitude_up_to_a_gain(save, magnitude, folder, floor):
    magnitude = np.maximum(magnitude / magnitude.max(), floor)
    magnitude[0, 0] = floor
    grey = to_grey(np.sqrt(magnitude) if folder == "qpm" else np.log10(magnitude))
    chip = read_chip(save(f"png_images/{folder}/real/zsu23/{NAME}.png", grey))
    assert np.corrcoef(chip.image.ravel(), magnitude.ravel())[0, 1] > 0.99
    assert facts(chip) == ("ZSU234", "D08", 11.22, 15)


@pytest.mark.parametrize("decibels", [64, 80, 120])
def test_real_ground_shows_the_range_of_a_decibel_png(real_data, save, decibels):
    magnitude = read_chip(next(real_data.glob("formats/*.mat"))).image
    magnitude = np.maximum(magnitude / magnitude.max(), 10 ** (-decibels / 20))
    image = read_chip(save(f"decibel/{NAME}.png", to_grey(np.log10(magnitude)))).image
    assert -20 * np.log10(image.min()) == pytest.approx(decibels, rel=0.1)


def test_the_whole_set_gives_each_chip_once(save, magnitude):
    for scale in ("decibel", "qpm"):
        save(f"set/png_images/{scale}/real/zsu23/{NAME}.png")
    assert find_chips("set").names == [f"set/png_images/qpm/real/zsu23/{NAME}.png"]
    best = Path(f"set/mat_files/real/zsu23/{NAME}.mat")
    best.parent.mkdir(parents=True)
    savemat(best, {"complex_img": magnitude})
    chips = find_chips("set")
    assert (chips.names, chips.skipped) == ([str(best)], {"previews": 2})


@pytest.mark.parametrize("scale", ["qpm", "decibel"])
def test_a_png_that_was_moved_reads_as_it_did_in_its_folder(save, magnitude, scale):
    grey = to_grey(np.sqrt(magnitude) if scale == "qpm" else np.log10(magnitude + 1e-4))
    moved, in_place = (read_chip(save(f"{folder}/{NAME}.png", grey)) for folder in ("mine", scale))
    np.testing.assert_array_equal(moved.image, in_place.image)


@pytest.mark.parametrize("decibels", [None, 50, 64, 100])
def test_real_ground_shows_the_scale_of_a_png_that_was_moved(real_data, save, decibels):
    for path in sorted(real_data.glob("mstar/raw/*/TARGETS/*/*/*/*/*"))[::12]:
        magnitude = read_chip(path).image
        floor = magnitude.max() * 10 ** (-(decibels or 0) / 20)
        grey = to_grey(np.log10(np.maximum(magnitude, floor)) if decibels else np.sqrt(magnitude))
        image = read_chip(save(f"mine/{NAME}.png", grey)).image
        assert np.corrcoef(image.ravel(), magnitude.ravel())[0, 1] > 0.95, path


def test_real_mat_lies_as_its_mstar_source_does(real_data):
    chip = read_chip(next(real_data.glob("formats/*.mat")))
    source = read_chip(next(real_data.glob("mstar/jpeg/*/15_DEG/*/*/2S1/HB15138.*")))
    assert np.corrcoef(chip.image.ravel(), source.image[13:141, 12:140].ravel())[0, 1] > 0.9
    assert (chip.label, chip.serial, chip.depression) == ("2S1", "B01", 15)


@pytest.mark.parametrize("name", ["cropped_sicd_110", "cropped_sicd_120", "sicd_50x50"])
def test_real_sicd_is_turned_half_round(real_data, name):
    sicd = pytest.importorskip("sarkit.sicd")
    path = real_data / f"formats/{name}.nitf"
    # sarkit reads version 1.2.0 only under the name of 1.2.1, whose layout it shares.
    Path("known.nitf").write_bytes(path.read_bytes().replace(b"SICD:1.2.0", b"SICD:1.2.1"))
    with open("known.nitf", "rb") as stream:
        pixels = sicd.NitfReader(stream).read_image()
    pixels = pixels["real"] + 1j * pixels["imag"] if pixels.dtype.names else pixels
    chip = read_chip(path)
    np.testing.assert_allclose(chip.image, np.rot90(np.abs(pixels), 2), rtol=1e-6)
    assert chip.depression == pytest.approx(52.0 if name == "sicd_50x50" else 42.8, abs=0.1)


def test_real_sicd_with_an_amplitude_table(real_data):
    sicd = pytest.importorskip("sarkit.sicd")
    with open(real_data / "formats/cropped_sicd_110.nitf", "rb") as stream:
        xml = sicd.NitfReader(stream).metadata.xmltree
    image_data = sicd.ElementWrapper(xml.getroot())["ImageData"]
    image_data["PixelType"] = "AMP8I_PHS8I"
    image_data["AmpTable"] = np.arange(256.0) ** 2
    pixels = np.zeros((5, 5), sicd.PIXEL_TYPES["AMP8I_PHS8I"]["dtype"])
    pixels["amp"] = np.arange(25).reshape(5, 5)
    open_to_all = {"security": {"clas": "U"}}
    metadata = sicd.NitfMetadata(
        xmltree=xml,
        file_header_part={"ostaid": "test"} | open_to_all,
        im_subheader_part={"isorce": "test"} | open_to_all,
        de_subheader_part=open_to_all,
    )
    with open("a.nitf", "wb") as stream, sicd.NitfWriter(stream, metadata) as writer:
        writer.write_image(pixels)
    np.testing.assert_array_equal(read_chip("a.nitf").image.ravel(), np.arange(25)[::-1] ** 2)


def test_real_files_that_are_cut_short_or_no_sicd(real_data, load):
    pytest.importorskip("sarkit")
    assert "no SICD" in load(real_data / "formats/iq.nitf").errors[0]
    for path in [*real_data.glob("formats/*.mat"), real_data / "formats/sicd_50x50.nitf"]:
        for length in (200, 20_000, 70_000):
            Path(path.name).write_bytes(path.read_bytes()[:length])
            assert "truncated" in load(path.name).errors[0]


def test_sicd_without_the_extra_says_how_to_get_it(monkeypatch, load):
    monkeypatch.setitem(sys.modules, "sarkit.sicd", None)
    Path("a.nitf").write_bytes(b"NITF02.10 urn:SICD")
    assert "[sicd]" in load("a.nitf").errors[0]


def test_real_sicd_in_blocks(real_data):
    pytest.importorskip("sarkit")
    blocked, plain = (
        read_chip(real_data / "formats" / name)
        for name in ("saved/blocked.nitf", "sicd_50x50.nitf")
    )
    np.testing.assert_array_equal(blocked.image, plain.image)
    assert blocked.spacing == pytest.approx((6.9719, 2.5276), abs=1e-4)


@pytest.mark.parametrize("version", ["040", "050"])
def test_real_sicd_of_an_early_version(real_data, version):
    pytest.importorskip("sarkit")
    early, late = (read_chip(real_data / f"formats/cropped_sicd_{v}.nitf") for v in (version, 110))
    data = (real_data / f"formats/cropped_sicd_{version}.nitf").read_bytes()
    pixels = np.frombuffer(data, ">i2", 50, int(data[354:360]) + int(data[363:369]))
    np.testing.assert_allclose(early.image.ravel()[::-1], np.hypot(pixels[::2], pixels[1::2]), 1e-6)
    assert (early.depression, *early.spacing) == pytest.approx((late.depression, *late.spacing))


def rebuilt_sicd(source, segment_rows, block, mode):
    """A 50×50 SICD's pixels again, in segments of square blocks with this interleaving."""
    nitf = pytest.importorskip("jbpy").Jbp().load(io.BytesIO(data := source.read_bytes()))
    image, header = nitf["ImageSegments"][0], nitf["FileHeader"]
    start, size = image["Data"].get_offset(), image["Data"].size
    pixels = np.frombuffer(data[start : start + size], ">f4").reshape(50, 50, 2)
    segments, lengths = b"", b""
    for number, part in enumerate(np.split(pixels, range(segment_rows, 50, segment_rows)), 1):
        down, across = -(-len(part) // block), -(-50 // block)
        padded = np.pad(part, [(0, down * block - len(part)), (0, across * block - 50), (0, 0)])
        blocks = padded.reshape(down, block, across, block, 2)
        order = {"P": "RCrcb", "B": "RCbrc", "R": "RCrbc", "S": "bRCrc"}[mode]
        body = np.einsum(f"RrCcb->{order}", blocks).astype(">f4").tobytes()
        fields = {"IID1": f"SICD{number:03}", "NROWS": len(part), "IMODE": mode, "NBPR": across}
        for name, value in (fields | {"NBPC": down, "NPPBH": block, "NPPBV": block}).items():
            image["subheader"][name].value = value
        image["subheader"].dump(subheader := io.BytesIO())
        segments += subheader.getvalue() + body
        lengths += b"%06d%010d" % (subheader.tell(), len(body))
    rest = b"%03d" % number + lengths + data[379 : header["HL"].value]
    tail = segments + data[start + size :]
    sizes = b"%012d%06d" % (360 + len(rest) + len(tail), 360 + len(rest))
    Path("a.nitf").write_bytes(data[:342] + sizes + rest + tail)
    return "a.nitf"


@pytest.mark.parametrize(
    ("segment_rows", "block", "mode"),
    [(20, 50, "P"), (50, 16, "P"), (20, 16, "B"), (50, 32, "R"), (30, 7, "S")],
)
def test_real_sicd_in_segments_and_uneven_blocks(real_data, segment_rows, block, mode):
    source = real_data / "formats/sicd_50x50.nitf"
    rebuilt = read_chip(rebuilt_sicd(source, segment_rows, block, mode))
    np.testing.assert_array_equal(rebuilt.image, read_chip(source).image)


def test_a_sound_nitf_of_another_kind_is_not_called_damaged(real_data, load):
    pytest.importorskip("sarkit")
    Path("old.ntf").write_bytes(
        (real_data / "formats/iq.nitf").read_bytes().replace(b"02.10", b"02.00")
    )
    sidd, old = load(real_data / "formats/cropped_sidd.nitf", "old.ntf").errors
    assert "this is a SIDD" in sidd
    assert "version 02.00" in old
    assert "damaged" not in sidd + old
