"""Simulate chips, fit a model, score new chips with it, and find its targets in a scene."""

import argparse
import csv
import tempfile
import time
from pathlib import Path

from pyklr import backends
from pyklr.chips import find_chips, read_batch
from pyklr.chips.phoenix import write_phoenix
from pyklr.chips.simulate import simulate_chips
from pyklr.cli import options
from pyklr.cli.console import count, print_table, say
from pyklr.detection.detector import Detector
from pyklr.errors import UsageError
from pyklr.reports.wording import percent
from pyklr.scoring import Scores, score_paths

_TRAIN_A_CLASS, _TEST_A_CLASS, _IN_SCENE_A_CLASS = 120, 200, 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="FOLDER",
        help="keep the data and the model in this new folder, to try the other commands on",
    )
    options.add_backend(parser)


def run(args: argparse.Namespace) -> int:
    backends.resolve(args.backend)
    if args.output is None:
        with tempfile.TemporaryDirectory(prefix="pyklr-demo-") as scratch:
            _demonstrate(Path(scratch), Path(tempfile.mkdtemp(prefix="pyklr-picture-")), args)
        return 0
    folder = Path(args.output)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} must be a new or empty folder")
    _demonstrate(folder, folder, args)
    say(f"Next, try: pyklr evaluate {folder / 'model.klr'} {folder / 'test'} --report report.html")
    return 0


def _demonstrate(folder: Path, kept: Path, args: argparse.Namespace) -> None:
    """The picture goes to a folder that is `kept`."""
    from pyklr.recognition.recognizer import Recognizer

    say("Simulating chips...")
    _simulate(folder / "train", _TRAIN_A_CLASS, seed=0, depression=17)
    truth = _simulate(folder / "test", _TEST_A_CLASS, seed=1, depression=15)

    say("Fitting...")
    model = Recognizer(backend=args.backend, n_jobs=args.jobs)
    train = read_batch(find_chips(folder / "train"), model.window)
    model.fit_batches(
        [(train.crops, train.labels, train.azimuths, None, train.names)], train.spacings[0]
    )
    model.save(folder / "model.klr")

    say("Scoring...")
    model = options.load_model(str(folder / "model.klr"), args)
    model.recognize_crops(train.crops)  # So that Numba's compiling is not timed.
    start = time.perf_counter()
    scores = Scores.join(score_paths(model, folder / "test", n_jobs=args.jobs))
    seconds = time.perf_counter() - start

    say("Detecting...")
    scene_rows = _detect(folder, kept, args)

    right = sum(truth[path] == label for path, label in zip(scores.path, scores.label, strict=True))
    backend = backends.resolve(args.backend)
    if backend == "native":
        backend += f" ({backends.describe()['instruction_set']})"
    print_table(
        [
            (
                "Simulated chips",
                f"{len(train):,} to train on at 17°, {len(scores):,} to score at 15°",
            ),
            ("Back end", backend),
            ("Accuracy", f"{percent(right / len(scores))} (simulated, so no claim on real data)"),
            ("Accepted", percent(scores.accepted.mean())),
            ("Speed", f"{len(scores) / seconds:,.0f} chips per second, from files to labels"),
            *scene_rows,
        ]
    )


def _detect(folder: Path, kept: Path, args: argparse.Namespace) -> list[tuple[str, str]]:
    """Write a scene and its marks, find its vehicles, and draw them."""
    from PIL import Image

    from pyklr.reports.overlay import overlay
    from pyklr.scenes import open_scene
    from pyklr.scenes.find import OVERLAY_ENDING
    from pyklr.scenes.marks import read_marks
    from pyklr.scenes.simulate import simulate_scene
    from pyklr.scoring.scene_evaluation import evaluate_scenes

    image, boxes, labels = simulate_scene(simulate_chips(_IN_SCENE_A_CLASS, seed=2, depression=15))
    Image.fromarray(image).save(folder / "scene.tif")
    with open(folder / "marks.csv", "w", newline="", encoding="utf-8") as file:
        rows = [
            ["scene.tif", label, *box] for label, box in zip(labels, boxes.astype(int), strict=True)
        ]
        csv.writer(file).writerows([["path", "label", "xmin", "ymin", "xmax", "ymax"], *rows])

    detector = Detector.load(folder / "model.klr", args.backend, args.jobs)
    evaluation = evaluate_scenes(detector, read_marks([str(folder / "marks.csv")])[0])
    found, picture = evaluation.scenes[0].found, kept / f"scene{OVERLAY_ENDING}"
    picture.write_bytes(overlay(open_scene(image), found[found.accepted], detector))
    named, alarms = evaluation.shares()["found_and_named"], evaluation.n_false_alarms
    outcome = (
        f"{named.hits} of {named.total} vehicles found and named, {count(alarms, 'false alarm')}"
    )
    return [("Simulated scene", outcome), ("Its picture", str(picture))]


def _simulate(
    folder: Path, n_per_class: int, seed: int, depression: float
) -> dict[str, str | None]:
    """Write a folder for each class, and return each file's label."""
    labels = {}
    for number, chip in enumerate(simulate_chips(n_per_class, seed=seed, depression=depression)):
        path = folder / str(chip.label) / f"chip{number:04}.000"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_phoenix(path, chip)
        labels[str(path)] = chip.label
    return labels
