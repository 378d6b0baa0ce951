"""Every feature from files to its result, through the command and from Python, small and large.

A command's time includes its start. Python's is that of a running process, and includes loading
the model. It draws no reports or pictures, which only the commands do.
"""

import csv
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bench import scenes, workloads
from bench.processes import run_python
from bench.workloads import as_picture
from pyklr import Detector, Recognizer, read_chip
from pyklr.chips import describe_chips, find_chips
from pyklr.recognition.export import export_klrx, export_onnx
from pyklr.scenes.marks import read_marks
from pyklr.scoring import score_paths
from pyklr.scoring.evaluation import evaluate
from pyklr.scoring.scene_evaluation import evaluate_scenes
from pyklr.scoring.scene_results import detect_paths
from tests.scenery import sea

pytestmark = pytest.mark.slow
SIZES = {"small": (5, 1, 10), "large": (None, None, 300)}  # chips a class twice, and then scenes
model = partial(Recognizer.load, "model.klr")
ships = partial(Detector.load, "ships.klr")


def chips(folder):
    return [*map(read_chip, find_chips(folder).names)]


def labelled(folder):
    listed = find_chips(folder)
    return [read_chip(name).image for name in listed.names], describe_chips(listed).labels


FEATURES = {
    "info": ("info test", lambda: describe_chips(find_chips("test"), verify=True)),
    "fit": ("fit train -o out.klr", lambda: Recognizer().fit(*labelled("train")).save("out.klr")),
    "fit exactly": (
        "fit train --exact -o out.klr",
        lambda: Recognizer(exact=True).fit(*labelled("train")).save("out.klr"),
    ),
    "update": (
        "fit --update model.klr new -o out.klr",
        lambda: model().partial_fit(*labelled("new")).save("out.klr"),
    ),
    "calibrate": (
        "fit --update model.klr --calibrate test -o out.klr",
        lambda: model().calibrate(chips("test")).save("out.klr"),
    ),
    "score": ("score model.klr test -o out.csv", lambda: [*score_paths(model(), "test")]),
    "evaluate": (
        "evaluate model.klr test",
        lambda: evaluate(loaded := model(), find_chips("test"), loaded.convention).summary(),
    ),
    "evaluate, with a report": ("evaluate model.klr test --report out.html", None),
    "explain": ("explain model.klr chip.png", lambda: model().explain(read_chip("chip.png"))),
    "export for C++": ("export model.klr -o out.klrx", lambda: export_klrx(model(), "out.klrx")),
    "export as ONNX": ("export model.klr -o out.onnx", lambda: export_onnx(model(), "out.onnx")),
    "fit on marks": (
        "fit marks.csv -o out.klr",
        lambda: Detector().fit_marked(read_marks(["marks.csv"])[0]).save("out.klr"),
    ),
    "detect": (
        "detect ships.klr scenes -o found.csv",
        lambda: [*detect_paths(ships(), ["scenes"])],
    ),
    "detect, with pictures": ("detect ships.klr scenes -o found.csv --overlay pictures", None),
    "evaluate on marks": (
        "evaluate ships.klr marks.csv",
        lambda: evaluate_scenes(ships(), read_marks(["marks.csv"])[0]).summary(),
    ),
    "evaluate on marks, with a report": ("evaluate ships.klr marks.csv --report out.html", None),
}


def write_chips(folder, images, labels, a_class):
    for label in np.unique(labels):
        (folder / label).mkdir(parents=True)
        for row in np.flatnonzero(labels == label)[:a_class]:
            as_picture(images[row]).save(folder / label / f"{row}.png", compress_level=1)


def write_marks(folder, count):
    """SSDD's scenes, or simulated ones."""
    (folder / "scenes").mkdir()
    rows = [("path", "xmin", "ymin", "xmax", "ymax")]
    real = scenes.ssdd_scenes(workloads.DATA) if workloads.DATA else None
    for number in range(count):
        if real:
            marked = real[number * len(real) // count]
            name, boxes = f"scenes/{number}.jpg", [mark.box for mark in marked.marks]
            (folder / name).write_bytes(Path(marked.source).read_bytes())
        else:
            name, (image, boxes, _) = f"scenes/{number}.png", sea(number)
            as_picture(image).save(folder / name)
        rows += [(name, *box) for box in boxes]
    with open(folder / "marks.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(scope="module", params=SIZES)
def project(request, tmp_path_factory):
    """A folder with a user's files, and the models that were fitted on them."""
    folder, (trained, tested, n_scenes) = tmp_path_factory.mktemp("project"), SIZES[request.param]
    train, labels, test, truth = workloads.chips()
    write_chips(folder / "train", train, labels, trained)
    write_chips(folder / "test", test, truth, tested)
    write_chips(folder / "new", test[::-1], truth[::-1], 1)
    as_picture(test[0]).save(folder / "chip.png")
    write_marks(folder, n_scenes)
    for data, name in ("train", "model.klr"), ("marks.csv", "ships.klr"):
        run_python("-m", "pyklr", "fit", data, "-o", name, folder=folder)
    return request.param, folder


@pytest.mark.parametrize(
    ("feature", "interface"),
    [
        (feature, interface)
        for feature, ways in FEATURES.items()
        for interface, way in zip(("command", "Python"), ways, strict=True)
        if way
    ],
)
def test_feature(timed, project, feature, interface):
    (size, folder), (command, call) = project, FEATURES[feature]
    if interface == "command":
        call = partial(run_python, "-m", "pyklr", *command.split())
    is_long = size == "large" and feature in ("fit", "update", "fit on marks")
    with chdir(folder):
        timed(f"{feature}, {size}", interface, call, rounds=1 if is_long else 3)
