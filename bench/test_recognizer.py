"""The default recognizer on chips in memory, against a CNN's forward pass and the fastest SVC."""

import ctypes
import os
import pickle
import subprocess
import sys
from copy import copy
from functools import partial

import numpy as np
import pytest

from bench import cnn, workloads
from bench.compiled import EIGEN, ROOT, compiled
from bench.contenders import svc_on_chips
from bench.processes import run_python
from bench.ratios import ON_CHIPS
from pyklr import Recognizer, read_chip
from pyklr.backends import native
from pyklr.chips import crop_chips, find_chips
from pyklr.recognition.export import export_klrx


@pytest.fixture(scope="module")
def aircraft():
    """A default model of the real aircraft, and their chips as a ragged list."""
    if not (workloads.DATA and (workloads.DATA / "aircraft.csv").exists()):
        pytest.skip("needs aircraft.csv in PYKLR_DATA")
    chips = [*map(read_chip, find_chips(workloads.DATA / "aircraft.csv").names)]
    return Recognizer().fit(chips), [chip.image for chip in chips]


@pytest.fixture(scope="module")
def library(default_model, tmp_path_factory):
    """A function from chips to the last one's label, through the installed C++ library."""
    folder = tmp_path_factory.mktemp("library")
    environment = os.environ | {"CMAKE_PREFIX_PATH": str(EIGEN.parents[1])}
    subprocess.run(["bash", ".ci/build-library", folder], cwd=ROOT, env=environment, check=True)
    (built,) = folder.glob("installed/lib*/libpyklr.so")
    linking = [f"-I{folder}/installed/include", built, f"-Wl,-rpath,{built.parent}"]
    shim = compiled("library", folder, "baseline", *linking)
    export_klrx(default_model, folder / "model.klrx")
    shim.load.restype = ctypes.c_void_p
    model = ctypes.c_void_p(shim.load(bytes(folder / "model.klrx")))
    return lambda chips: partial(
        shim.last_label, model, ctypes.c_void_p(chips.ctypes.data), *chips.shape[:2]
    )


@pytest.mark.parametrize(
    "contender",
    [
        *(pytest.param(name, marks=pytest.mark.ci) for name in ("AConvNet", "native")),
        *ON_CHIPS,
        pytest.param("C++", marks=pytest.mark.slow),
    ],
)
@pytest.mark.parametrize("count", [1, None])
def test_recognize(timed, default_model, contender, count, request):
    tests, truth = workloads.chips()[2:]
    tests, case = tests[:count], "recognize" + ", one chip" * (count == 1)
    labels = None
    if contender == "AConvNet":
        scores = timed(case, contender, cnn.forward_pass(tests), seconds=8)
        if cnn.WEIGHTS.exists():
            labels = default_model.classes_[np.vstack(scores).argmax(axis=1).ravel()]
    elif contender == "C++":
        label = timed(case, contender, request.getfixturevalue("library")(tests))
        assert default_model.classes_[label] == default_model.predict(tests)[-1]
    elif contender == "native":
        labels = timed(case, contender, lambda: default_model.recognize(tests)).label
    else:
        labels = timed(case, contender, partial(svc_on_chips(contender), tests))
    if count is None and labels is not None:
        timed.note(accuracy=np.mean(labels == truth))


@pytest.mark.parametrize("contender", ["AConvNet", "native"])
@pytest.mark.parametrize("count", [1, None])
def test_aircraft(timed, aircraft, contender, count):
    (model, chips), case = aircraft, "recognize aircraft" + ", one chip" * (count == 1)
    if contender == "AConvNet":
        timed(case, contender, cnn.forward_pass(crop_chips(chips[:count], cnn.SIDE)), seconds=8)
    else:
        timed(case, contender, partial(model.recognize, chips[:count]))


@pytest.mark.parametrize("simd", native.available())
def test_instruction_sets(timed, default_model, monkeypatch, simd):
    monkeypatch.setenv("PYKLR_SIMD", simd)
    model, tests = pickle.loads(pickle.dumps(default_model)), workloads.chips()[2]
    name = {"avx512": "AVX-512", "avx2": "AVX2"}.get(simd, simd)
    timed("recognize, by instruction set", name, lambda: model.recognize(tests))


KINDS = {
    "float32": lambda chips: chips,
    "uint8": workloads.in_8_bits,
    "uint16": lambda chips: np.uint16(chips * (255 / chips.max())),
    "big-endian float32": lambda chips: chips.astype(">f4"),
    "float64": np.float64,
    "complex64": np.complex64,
    "a list": list,
    "columns contiguous": lambda chips: chips.mT.copy().mT,
    "power": np.square,
    "decibel": lambda chips: 20 * np.log10(chips / chips.max() + np.float32(1e-3)),
    "some NaN": lambda chips: np.where(np.eye(chips.shape[1]), np.float32("nan"), chips),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_pixels(timed, default_model, kind):
    tests, model = KINDS[kind](workloads.chips()[2]), copy(default_model)
    model.set_params(pixels=kind if kind in ("power", "decibel") else "magnitude")
    timed("recognize, by kind of pixels", kind, lambda: model.recognize(tests), seconds=1)


@pytest.mark.slow
@pytest.mark.parametrize("count", [10_000, 1_000_000])
def test_memory(timed, default_model, tmp_path, count):
    default_model.save(tmp_path / "model.klr")
    np.save(tmp_path / "chip.npy", workloads.chips()[2][0])
    code = (
        "import numpy, pyklr; model = pyklr.Recognizer.load('model.klr');"
        f"model.recognize(numpy.broadcast_to(numpy.load('chip.npy'), ({count}, 128, 128)))"
    )
    call = partial(run_python, "-c", code, folder=tmp_path)
    timed.note(peak_mb=timed(f"recognize, {count:,} chips", "native", call, rounds=1))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"keep_chips": False}, {"exact": True}], ids=str)
def test_load(timed, default_model, tmp_path, settings):
    model = copy(default_model).set_params(**settings)
    if model.exact:
        model.fit(*workloads.chips()[:2])
    model.save(path := tmp_path / "model.klr")
    name, size = [*settings, "default"][0], path.stat().st_size / 1e6
    timed("load a model", name, partial(Recognizer.load, path), seconds=1, file_mb=size)


@pytest.mark.slow
@pytest.mark.parametrize("contender", ["last release", "native"])
def test_fit(timed, contender, request, tmp_path):
    """Each side fits in a process of its own, which has already fitted once."""
    folder = request.getfixturevalue("last_release") if contender == "last release" else None
    np.savez(tmp_path / "chips.npz", *workloads.chips()[:2])
    code = (
        "import sys, numpy, pyklr; data = [*numpy.load(sys.argv[1]).values()]\n"
        "for _ in sys.stdin: pyklr.Recognizer().fit(*data); print(flush=True)"
    )
    command = [sys.executable, "-c", code, tmp_path / "chips.npz"]
    with subprocess.Popen(
        command, 0, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as fitter:

        def fit():
            fitter.stdin.write(b"\n")
            assert fitter.stdout.readline()

        fit()
        timed("fit the default recognizer", contender, fit, rounds=5)
