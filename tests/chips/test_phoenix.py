import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyklr import ChipError, read_chip
from pyklr.chips import Convention, crop_chips, describe_chips, find_chips, read_batch
from pyklr.chips.phoenix import Header

rewrites_its_file = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def phoenix(magnitude, version="01.04", native=0, **fields):
    """A file built from the format's description, without the library's writer."""
    rows, columns = magnitude.shape
    fields = {
        "PhoenixHeaderCallingSequence": "",
        "native_header_length": native,
        "NumberOfColumns": columns,
        "NumberOfRows": f"{rows:05}",
        "Bandwidth": " 0.591 GHz",
    } | fields
    text = f"\n[PhoenixHeaderVer{version}]\nPhoenixHeaderLength= #####\n"
    text += "".join(f"{key}= {value}\n" for key, value in fields.items()) + "[EndofPhoenixHeader]\n"
    planes = np.stack([magnitude, np.full_like(magnitude, 3)]).astype(">u2" if native else ">f4")
    return text.replace("#####", f"{len(text):05}").encode() + b"n" * native + planes.tobytes()


def write(data):
    Path("a.000").write_bytes(data)
    return "a.000"


@pytest.mark.parametrize("version", ["01.04", "01.05"])
def test_pixels_and_facts(grey, version):
    fields = {"TargetType": "zsu23-4_gun", "TargetSerNum": "d08", "TargetAz": "010.50"}
    chip = read_chip(write(phoenix(grey, version, DesiredDepression="17 deg", **fields)))
    np.testing.assert_array_equal(chip.image, grey)
    assert chip.image.dtype == np.float32
    assert chip.image.flags.writeable
    assert (chip.label, chip.serial, chip.azimuth, chip.depression) == ("ZSU234", "D08", 10.5, 17)


def test_empty_fields_are_unknown(grey, tmp_path):
    chip = read_chip(write(phoenix(grey, TargetType="", TargetSerNum="", TargetAz="")))
    assert (chip.label, chip.serial, chip.azimuth) == (tmp_path.name, None, None)


def test_a_scene_is_scaled_by_its_calibration(grey, load):
    write(phoenix(grey, native=512, SensorCalibrationFactor=42.5))
    expected = grey * (42.5 / 65535)
    np.testing.assert_allclose(read_chip("a.000").image, expected, rtol=1e-6)
    np.testing.assert_allclose(load("a.000").crops, crop_chips([expected], 16), rtol=1e-6)


def test_a_full_scene_can_be_read_but_is_no_chip(load):
    write(phoenix(np.ones((1784, 1478), np.uint16), native=512))
    assert read_chip("a.000").image.shape == (1784, 1478)
    assert "too large to be a chip" in load("a.000").errors[0]


def test_a_declared_convention_does_not_apply(grey, load):
    batch = load(write(phoenix(grey)), convention=Convention("decibel", "left"))
    np.testing.assert_array_equal(batch.crops, crop_chips([grey], 16))


@rewrites_its_file
@given(st.lists(st.tuples(st.integers(16, 200), st.integers(16, 200)), min_size=1, max_size=4))
def test_partial_reads_give_the_crop_of_the_whole(save, load, shapes):
    images = [np.random.default_rng(0).random(shape, np.float32) for shape in shapes]
    names = [save(f"{index}.000", image) for index, image in enumerate(images)]
    np.testing.assert_array_equal(load(*names, metadata=False).crops, crop_chips(images, 16))


def test_written_facts_come_back(save):
    facts = {"label": "véhicule 7", "serial": "S1", "azimuth": 0.1, "depression": 17.5, "scene": 1}
    chip = read_chip(save("a.000", **facts))
    assert {name: getattr(chip, name) for name in facts} == facts


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda image: b"", "is empty"),
        (lambda image: b"\0" * 5000, "not a Phoenix"),
        (lambda image: phoenix(image)[:100], "header has no end"),
        (lambda image: phoenix(image)[:-1], "truncated"),
        (lambda image: phoenix(image, NumberOfRows=10**9), "too large"),
        (lambda image: phoenix(image, NumberOfRows=0), "empty"),
        (lambda image: phoenix(image, NumberOfRows=-21), "no valid NumberOfRows"),
        (lambda image: phoenix(image, NumberOfRows="9" * 5000), "no valid NumberOfRows"),
        (lambda image: phoenix(image, NumberOfColumns=23), "too long"),
        (lambda image: phoenix(image).replace(b"\n", b"\r\n"), "not as long as it says"),
        (lambda image: phoenix(np.where(image > 200, np.nan, 1)), "not finite"),
        (lambda image: phoenix(np.where(image > 200, np.inf, 1)), "not finite"),
    ],
)
def test_damage_is_named(grey, load, damage, cause):
    with pytest.raises(ChipError, match=f"^a.000: .*{cause}") as raised:
        read_chip(write(damage(grey)))
    batch = load("a.000", metadata=False)
    assert batch.errors == [str(raised.value)]
    assert not batch.crops.any()


def test_padding_to_whole_blocks_is_no_damage(save, grey):
    write(Path(save("a.000")).read_bytes() + bytes(2048))
    np.testing.assert_array_equal(read_chip("a.000").image, grey)
    assert describe_chips(find_chips("a.000"), verify=True).errors == [None]


def test_verifying_finds_one_changed_bit(save):
    data = bytearray(Path(save("b.000")).read_bytes())
    data[-1] ^= 1
    chips = find_chips([write(data), "b.000"])
    assert describe_chips(chips).errors == [None, None]
    assert describe_chips(chips, verify=True).errors == [
        "a.000: the pixels do not match the header's MD5 checksum",
        None,
    ]


SOUND = phoenix(np.ones((16, 17)), TargetAz=1, TargetType="t72_tank", SensorCalibrationFactor=2)
VALUES = [match.span(1) for match in re.finditer(rb"= (.*)\n", SOUND)]
JUNK = st.one_of(
    st.binary(max_size=8),
    st.one_of(st.integers(-2, 40), st.integers(), st.floats()).map(lambda n: str(n).encode()),
)
SPANS = st.one_of(
    st.sampled_from(VALUES), st.tuples(st.integers(0, 300), st.integers(0, 300)).map(sorted)
)


@settings(rewrites_its_file, max_examples=600)
@given(
    st.lists(st.tuples(SPANS, JUNK, st.booleans()), max_size=3), st.none() | st.integers(0, 2500)
)
def test_fuzzed_files_give_a_chip_or_a_chip_error(load, edits, length):
    data = bytearray(SOUND)
    for (start, stop), junk, keep_length in edits:
        data[start:stop] = junk.ljust(stop - start)[: stop - start] if keep_length else junk
    data = bytes(data[:length])
    error = load(write(data)).errors[0]
    assert error is None or (error.startswith("a.000: ") and "\n" not in error)
    # The parser itself, without the reader's net for the errors of other libraries.
    try:
        header = Header(data, len(data))
        image = header.magnitude(data, slice(0, header.rows), slice(0, header.columns))
        header.facts()
        header.verify(data)
    except ChipError:
        return
    assert 0 < image.size <= len(data) / 4


def test_real_chips_match_their_checksums_and_a_plain_read(real_data):
    chips = find_chips(real_data / "mstar/raw")
    assert describe_chips(chips, verify=True).errors == [None] * 349
    for name, crop in zip(chips.names, read_batch(chips, 48).crops, strict=True):
        data = Path(name).read_bytes()
        side = 54 if "SLICY/15" in name or "SLICY/30" in name else 128
        plain = np.frombuffer(data[-8 * side * side :], ">f4").reshape(2, side, side)[:1]
        np.testing.assert_array_equal(crop, crop_chips(plain, 48)[0])
