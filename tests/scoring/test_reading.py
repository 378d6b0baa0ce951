"""The core's quick reading of files gives what the careful reading does."""

import os
import zipfile
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from PIL import Image

from pyklr import Chip, Recognizer
from pyklr.chips import Convention, find_chips, read_batch
from pyklr.chips.phoenix import write_phoenix
from pyklr.chips.pictures import decode_picture
from pyklr.scoring import reading
from tests.awkward import FEATURE_TOLERANCE, extremes, unusable
from tests.support import needs_native, simulated

pytestmark = needs_native
CHIPS, LABELS = simulated(12)
GREY = np.uint8(CHIPS * (255 / CHIPS.max()))


@pytest.fixture(scope="module")
def trained():
    return Recognizer("paper").fit(CHIPS, LABELS, spacing=0.2).trained


def assert_as_careful(trained, data, convention=Convention()):  # noqa: B008
    chips = find_chips(data, labels=False)
    batch = read_batch(chips, 80, convention, metadata=False, spacing=trained.spacing)
    for _ in range(2):  # The first time also learns how much of each file to read.
        features, errors = reading.read_features(trained, chips, convention)
        assert errors == batch.errors
        assert_allclose(features, trained.features_of(batch.crops, 1), atol=FEATURE_TOLERANCE)
    return errors


def jpeg(picture, **options):
    Image.fromarray(picture).save(file := BytesIO(), "JPEG", **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("mixed") / "chips").mkdir()
    images = [*CHIPS, *extremes(CHIPS[0]).values(), *unusable(CHIPS[0]).values()]
    # These have the size and the header length of the others, but not their layout.
    others = [
        Chip(CHIPS[0], spacing=(0.3, 0.3)),
        Chip(np.tile(CHIPS[0, :64], 2), spacing=(0.2, 0.2)),
    ]
    others += [Chip(np.tile(CHIPS[0], tiles)[:side]) for tiles, side in [(2, 100), ((3, 3), 384)]]
    for i, chip in enumerate([*(Chip(image, spacing=(0.2, 0.2)) for image in images), *others]):
        write_phoenix(folder / f"HB{i:05}.000", chip)
    whole = (folder / "HB00000.000").read_bytes()
    for name, data in {"cut": whole[:-9], "empty": b"", "long": whole * 2}.items():
        (folder / f"{name}.000").write_bytes(data)
    for i, grey in enumerate(GREY[:5]):
        for ending in ("png", "jpg", "tif"):
            Image.fromarray(grey[i:, : 128 - 13 * i]).save(folder / f"{i}.{ending}")
        np.save(folder / f"{i}.npy", CHIPS[:3].astype([">f4", "f8", "c8", "i4", "f2"][i]))
        Image.fromarray(grey[: 13 + i]).save(folder / f"strip{i}.png")
    (folder / "cut.jpg").write_bytes(jpeg(GREY[0])[:-200])
    with zipfile.ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for i, path in enumerate(sorted(folder.iterdir())):
            archive.write(path, f"in/{path.name}", [0, 8, 12][i % 3])
    return folder


@pytest.mark.parametrize("convention", [(), ("power", "left"), ("decibel", "right")], ids=str)
@pytest.mark.parametrize("ending", ["", ".zip"])
def test_a_mixed_set(trained, mixed, ending, convention):
    errors = assert_as_careful(trained, mixed.with_suffix(ending), Convention(*convention))
    assert 0.1 < np.mean([error is None for error in errors]) < 0.9


def test_sound_files_are_read_only_once(trained, mixed, monkeypatch):
    monkeypatch.delattr(type(trained), "read")
    sound = [*sorted(mixed.glob("HB*"))[:36], *mixed.glob("[0-3].*g"), mixed / "0.npy"]
    assert not any(reading.read_features(trained, find_chips(sound), Convention())[1])


@pytest.mark.skipif(os.name != "posix", reason="needs pipes")
def test_what_is_no_file(trained, tmp_path):
    os.mkfifo(tmp_path / "pipe.000")
    assert all(assert_as_careful(trained, [tmp_path / "pipe.000", tmp_path / "absent.png"]))


@settings(max_examples=300)
@given(st.integers(0, 330), st.sampled_from(b"0123 \n=[\0X"))
def test_a_changed_header_never_takes_its_neighbours_layout(trained, mixed, place, byte):
    changed = bytearray((mixed / "HB00001.000").read_bytes())
    changed[place] = byte
    (path := mixed.with_name("changed.000")).write_bytes(changed)
    assert_as_careful(trained, [mixed / "HB00000.000", path])


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"comment": b"\xff\xd9" * 9}])
def test_a_jpeg_has_pillows_pixels(options):
    data = jpeg(GREY[0, 3:], **options)
    np.testing.assert_array_equal(decode_picture(data), Image.open(BytesIO(data)))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("options", [{}, {"dpi": (72, 72)}, {"transparency": 3}], ids=str)
def test_a_png_has_its_own_pixels(dtype, options):
    pixels = GREY[0, 3:].astype(dtype) * (1 if dtype == np.uint8 else 201)
    Image.fromarray(pixels).save(file := BytesIO(), "PNG", **options)
    np.testing.assert_array_equal(decode_picture(file.getvalue()), pixels)


@pytest.mark.parametrize("place", [8, 30, 60, -40])
def test_damage_gets_plain_words(trained, mixed, tmp_path, place):
    png = bytearray((mixed / "0.png").read_bytes())
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.000", (mixed / "HB00000.000").read_bytes())
    packed = bytearray(file.getvalue())
    png[place] ^= 64
    packed[35 + abs(place)] ^= 64
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.zip").write_bytes(packed)
    of_png, of_zip = assert_as_careful(trained, tmp_path)
    assert of_png.endswith("(its pixels cannot be decoded)")
    assert of_zip.endswith("so the archive is damaged")


def test_a_layout_is_not_carried_to_a_model_of_another_spacing(trained, mixed):
    for spacing in (trained.spacing, (0.25, 0.25), None):
        assert_as_careful(replace(trained, spacing=spacing), mixed / "HB00000.000")


def test_real_files(trained, real_data):
    assert assert_as_careful(trained, real_data / "mstar/raw").count(None) > 300
    assert_as_careful(trained, real_data / "formats")
