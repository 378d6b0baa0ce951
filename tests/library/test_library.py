"""The installed C++ library, through programs that are built against it and see no Python.

`make test-library` builds them, and names their folder in PYKLR_LIBRARY.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyklr import Recognizer
from pyklr.backends import native
from pyklr.chips.simulate import simulate_chips
from pyklr.cli import main
from pyklr.recognition.answers import Decisions
from pyklr.recognition.export import export_klrx
from pyklr.recognition.export.klrx import encode, sealed
from pyklr.reproduce.protocols import load_split
from tests.awkward import NOVELTY_TOLERANCE, as_declared, assert_same_decisions, extremes, unusable
from tests.library.small_model import small_parts
from tests.ships import cut, ships
from tests.support import simulated

BUILT = Path(os.environ.get("PYKLR_LIBRARY", "")).resolve()
pytestmark = pytest.mark.skipif("PYKLR_LIBRARY" not in os.environ, reason="run make test-library")
CHIPS, TYPES = np.float32(simulated(12, seed=1)[0]), "BHhfdFD"


def run(program, *words, simd="", status=0):
    environment = {"PATH": "", "PYKLR_SIMD": simd}
    done = subprocess.run([BUILT / program, *map(str, words)], env=environment, capture_output=True)
    assert done.returncode == status, done.stderr.decode()
    return (done.stderr if status else done.stdout).decode(errors="replace").splitlines()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.klr"
    Recognizer().fit(simulate_chips(9, 3, seed=0), np.repeat(["T-72", "Брдм", "7"], 9)).save(path)
    return path


@pytest.fixture
def oracle(saved):
    return Recognizer.load(saved, "numpy")


@pytest.fixture
def decide(oracle, tmp_path):
    def call(chips, simd="", threads=0, status=0):
        export_klrx(oracle, model := tmp_path / "model.klrx")
        (chips := np.array(chips)).tofile(tmp_path / "pixels")
        shape = TYPES.index(chips.dtype.char), len(chips), *chips.shape[-2:], threads
        words = (
            "decide",
            model,
            tmp_path / "pixels",
            *shape,
            chips.shape[1] if chips.ndim > 3 else 1,
        )
        lines = run("host/host", *words, simd=simd, status=status)
        if status:
            return lines
        labels, errors, *numbers = zip(*(line.split("\t") for line in lines), strict=True)
        accepted, novelty, azimuth, best, *odds = np.array(numbers, float)
        assert (best == np.max(odds, axis=0)).all()
        columns = accepted > 0, novelty, novelty, np.transpose(odds), azimuth
        return Decisions.of(np.array(labels), *columns), errors

    return call


@pytest.mark.parametrize("simd", native.available())
def test_ordinary_and_extreme_chips_on_many_threads(oracle, decide, simd):
    chips = [*CHIPS, *extremes(CHIPS[0]).values()]
    found, errors = decide(chips, simd, threads=6)
    assert not any(errors)
    assert_same_decisions(found, oracle.recognize(chips), oracle.threshold_)


@pytest.mark.parametrize("code", TYPES)
def test_every_type_at_an_odd_size(oracle, decide, code):
    chips = (CHIPS[:, 14:-15, 3:-2] * (255 / CHIPS.max())).astype(code)
    assert_same_decisions(decide(chips)[0], oracle.recognize(chips), oracle.threshold_)


@pytest.mark.parametrize(
    ("pixels", "shadow"), [("power", "right"), ("decibel", "down"), ("magnitude", "left")]
)
def test_the_file_carries_the_convention_and_the_spacing(oracle, decide, tmp_path, pixels, shadow):
    oracle.set_params(pixels=pixels, shadow=shadow).record_spacing((0.2, 0.3))
    found = decide(chips := as_declared(CHIPS[:, 1:], pixels, shadow))[0]
    assert found.accepted.mean() > 0.5
    assert_same_decisions(found, oracle.recognize(chips), oracle.threshold_)
    expected = f"ok {native.available()[0]} {pixels} {shadow} 0.2 0.3"
    assert run("host/host", "load", tmp_path / "model.klrx") == [expected]


def test_a_bad_chip_gets_its_cause_and_spoils_no_other(oracle, decide):
    bad = unusable(CHIPS[0])
    found, errors = decide([*bad.values(), *CHIPS])
    assert all(word in error for word, error in zip(bad, errors, strict=False))
    assert not any(errors[3:])
    assert found.accepted.tolist() == [False] * 3 + oracle.recognize(CHIPS).accepted.tolist()
    oracle.set_params(pixels="decibel")
    assert "grey levels" in decide(np.uint8(CHIPS[:1] * (255 / CHIPS[0].max())))[1][0]


def test_small_chips_are_padded_down_to_the_limit(oracle, decide):
    chips = CHIPS[:, 34:-33, 56:-56]
    assert_same_decisions(decide(chips)[0], oracle.recognize(chips), oracle.threshold_)
    assert decide(CHIPS[:, :15], status=2) == [
        "the chips are 15x128 pixels, smaller than the least of 16 a side"
    ]


@pytest.mark.parametrize("bands", [1, 3])
def test_a_general_model(oracle, decide, bands):
    def in_bands(chips):
        return [np.stack([chip, np.sqrt(chip), chip[::-1]][:bands]) for chip in chips]

    chips, labels = ships(4)
    oracle.set_params(features="auto").fit(in_bands(chips), labels)
    assert (oracle.recipe.boxes, oracle.bands) == (True, bands)
    chips = in_bands(cut(ships(3, seed=1, side=64)[0], 41, 50))
    for simd in native.available():
        assert_same_decisions(decide(chips, simd)[0], oracle.recognize(chips), oracle.threshold_)
    expected = f"the number of bands is 2, but the model takes {bands}"
    assert decide(np.ones((1, 2, 40, 40)), status=2) == [expected]


def test_the_example_labels_real_chips_as_python_does(real_data, tmp_path):
    train, test = load_split("ten-class", real_data / "mstar/jpeg", 128)
    Recognizer().fit(train.crops, train.labels).save(saved := tmp_path / "model.klr")
    exported = tmp_path / "model.klrx"
    assert main(["export", str(saved), "-o", str(exported)]) == 0
    assert exported.stat().st_size <= 6e6
    paths = [tmp_path / f"{i}.pgm" for i in range(len(test.crops))]
    for path, chip in zip(paths, np.uint8(test.crops), strict=True):
        Image.fromarray(chip).save(path)
    lines = run("example/label_chips", exported, *paths)
    _, labels, verdicts, novelty = zip(*(line.split("\t") for line in lines), strict=True)
    expected = Recognizer.load(saved, "numpy").recognize(test.crops)
    assert list(labels) == expected.label.tolist()
    assert [verdict == "accepted" for verdict in verdicts] == expected.accepted.tolist()
    np.testing.assert_allclose(np.float64(novelty), expected.novelty, atol=NOVELTY_TOLERANCE)


def loaded(folder, contents):
    paths = [folder / f"{i}.klrx" for i in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    lines = run("host/host", "load", *paths)
    for path, line in zip(paths, lines, strict=True):
        assert line.startswith(("ok ", f"{path}: "))
    return lines


def test_a_damaged_file_names_its_cause(saved, tmp_path):
    parts = small_parts()
    whole = encode(parts)
    cases = {
        "ok ": whole,
        "is empty": b"",
        "truncated within its header": whole[:11],
        f"truncated: it has 999 of {len(whole)}": whole[:999],
        "longer than it says": whole + b"\n",
        "checksum": whole[:500] + bytes([whole[500] ^ 1]) + whole[501:],
        "version 2": whole[:8] + b"\2" + whole[9:],
        "convert it with pyklr export": saved.read_bytes(),
        "first bytes are damaged": whole.replace(b"\r\n", b"\n"),
        "past its end": sealed(whole[24:-1]),
        "appears twice": sealed(whole[24:] * 2),
        "'doubt' is missing": encode({k: v for k, v in parts.items() if k != "doubt"}),
        "'centre' has the wrong shape": encode(parts | {"centre": np.ones(19)}),
        "'threshold' is out of range": encode(parts | {"threshold": np.nan}),
        "'recipe' is unknown": encode(parts | {"recipe": "newer"}),
    }
    for cause, line in zip(cases, loaded(tmp_path, [*cases.values()]), strict=True):
        assert cause in line
    assert run("host/host", "load", tmp_path / "none", tmp_path) == [
        f"{tmp_path / 'none'}: No such file or directory",
        f"{tmp_path}: Is a directory",
    ]


def test_every_changed_byte_is_noticed(tmp_path):
    whole = encode(small_parts())
    places = [*range(24), *range(24, len(whole), 37)]
    changed = [whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :] for i in places]
    assert not any(line.startswith("ok") for line in loaded(tmp_path, changed))


@pytest.mark.parametrize("recipe", ["robust", "general"])
def test_no_file_with_a_right_checksum_crashes_the_host(tmp_path, recipe):
    parts, rng = small_parts(recipe), np.random.default_rng(0)
    wild = [0, -1, 1, 2, 13, 1e-30, 1e29, -1e29, np.inf, "text", np.ones((0, 3)), np.ones((7, 7))]
    contents = [encode(parts | {name: value}) for name in parts for value in wild]
    for name, part in parts.items():
        if np.ndim(part):
            contents += [encode(parts | {name: part * factor}) for factor in (0, -1, 1e25)]
    for _ in range(1500):
        body = np.frombuffer(encode(parts)[24:], np.uint8).copy()
        body[rng.integers(len(body), size=3)] = rng.integers(256, size=3)
        contents.append(sealed(body.tobytes()))
    assert 0.1 < np.mean([line.startswith("ok") for line in loaded(tmp_path, contents)]) < 0.9
