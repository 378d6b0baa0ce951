"""The command line, from files in the page cache to results, start-up included."""

import csv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bench import workloads
from bench.contenders import DenseFloat32
from bench.processes import run_python
from pyklr import Recognizer, read_chip
from pyklr.scoring import Scores, score_paths


@pytest.fixture(scope="module")
def models(tmp_path_factory, ten_class, default_model):
    folder = tmp_path_factory.mktemp("models")
    default_model.save(folder / "robust.klr")
    Recognizer("paper").fit(*workloads.chips()[:2], spacing=0.2).save(folder / "paper.klr")
    np.savez(folder / "plain.npz", **vars(DenseFloat32(ten_class.gamma).fit(*ten_class[:2])))
    return folder


@pytest.fixture(scope="module", params=[10, pytest.param(100_000, marks=pytest.mark.slow)])
def files(request, tmp_path_factory):
    return request.param, workloads.raw_files(tmp_path_factory.mktemp("files"), request.param)


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("contender", ["plain script", "native", "native, robust features"])
def test_score(timed, models, files, tmp_path, contender):
    count, folder = files
    model = models / ("robust.klr" if "robust" in contender else "paper.klr")
    command = ["-m", "pyklr", "score", model, folder, "-o", tmp_path / "out.csv"]
    if contender == "plain script":
        script = Path(__file__).with_name("plain_score.py")
        command = [script, models / "plain.npz", folder, tmp_path / "out.csv"]
    rounds = 9 if count == 10 else 1 if contender == "plain script" else 3
    timed(f"pyklr score, {count:,} files", contender, lambda: run_python(*command), rounds=rounds)
    rows = rows_of(tmp_path / "out.csv")
    sources = [*map(read_chip, sorted(folder.with_name("sources").iterdir()))]
    expected = np.resize(Recognizer.load(model).predict(sources), count)
    assert [row["label"] for row in rows] == expected.tolist()


@pytest.fixture(scope="module")
def many_files(tmp_path_factory):
    return workloads.raw_files(tmp_path_factory.mktemp("files"), 200_000)


@pytest.mark.slow
@pytest.mark.parametrize("contender", ["last release", "native"])
@pytest.mark.parametrize("features", ["robust", "paper"])
def test_against_the_last_release(
    timed, models, many_files, last_release, tmp_path, features, contender
):
    """Each release scores with the model that it fits itself by default."""
    model, folder, out = models / f"{features}.klr", None, tmp_path / "out.csv"
    if contender == "last release":
        model, folder = tmp_path / "old.klr", last_release
        np.savez(data := tmp_path / "chips.npz", *workloads.chips()[:2])
        code = "import sys, numpy, pyklr; kind, data, path = sys.argv[1:];"
        code += "pyklr.Recognizer(kind).fit(*numpy.load(data).values()).save(path)"
        run_python("-c", code, features, data, model, folder=folder)
    call = partial(run_python, "-m", "pyklr", "score", model, many_files, "-o", out, folder=folder)
    case = f"pyklr score, 200,000 files, {features}"
    timed.note(peak_mb=timed(case, contender, call, lambda: out.unlink(missing_ok=True), rounds=5))
    assert len(rows_of(out)) == 200_000


def decode_on_two_threads(paths):
    def decode(some):
        for path in some:
            Image.open(path).load()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(decode, [paths[::2], paths[1::2]]))


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["jpg", "png"])
@pytest.mark.parametrize("contender", ["Pillow", "native", "native, zipped"])
def test_pictures(timed, models, tmp_path, ending, contender):
    """Pillow only decodes, in a process that is already running and has the list of files."""
    data, case = workloads.pictures(tmp_path, 30_000, ending), f"30,000 {ending} files"
    if contender == "Pillow":
        timed(
            case, contender, partial(decode_on_two_threads, [*map(str, data.glob("*/*"))]), rounds=3
        )
    else:
        data = workloads.zipped(data) if "zipped" in contender else data
        time_score(timed, case, contender, models, data, 30_000)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["raw files", "raw files, zipped", "float32 stack", "uint8 stack"])
def test_containers(timed, models, tmp_path, kind):
    if "stack" in kind:
        chips = workloads.chips()[2]
        chips = (chips * (255 / chips.max())).astype(kind.split()[0])
        np.save(data := tmp_path / "chips.npy", np.resize(chips, (10_000, *chips.shape[1:])))
    else:
        data = workloads.raw_files(tmp_path, 10_000)
        data = workloads.zipped(data) if "zipped" in kind else data
    time_score(timed, "pyklr score, 10,000 chips", kind, models, data, 10_000)


def time_score(timed, case, contender, models, data, count):
    out = data.with_name("out.csv")
    command = ["-m", "pyklr", "score", models / "robust.klr", data, "-o", out]
    timed(case, contender, lambda: run_python(*command), rounds=3)
    assert len(rows_of(out)) == count


@pytest.mark.slow
@pytest.mark.parametrize("count", [20_000, 200_000])
def test_damaged_files_at_scale(timed, models, tmp_path, count):
    folder, out = workloads.raw_files(tmp_path, count, damaged_every=100), tmp_path / "out.csv"
    command = ["-m", "pyklr", "score", models / "paper.klr", folder, "-o", out]
    case = f"pyklr score, {count:,} files, 1% damaged"
    timed.note(peak_mb=timed(case, "native", lambda: run_python(*command, status=1), rounds=3))

    sources = [read_chip(path).image for path in sorted((tmp_path / "sources").iterdir())]
    expected = Recognizer.load(models / "paper.klr", backend="numpy").recognize(sources)
    rows = rows_of(out)
    assert len(rows) == count
    for i, row in enumerate(rows):
        assert row["path"].endswith(f"HB{i:06}.000")
        assert bool(row["error"]) == (i % 100 == 7)
        if not row["error"]:
            assert row["label"] == expected.label[i % len(sources)]
            assert abs(float(row["novelty"]) - expected.novelty[i % len(sources)]) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("features", "caller"), [("robust", "command"), ("paper", "command"), ("robust", "Python")]
)
def test_dask(timed, models, many_files, tmp_path, workers, features, caller):
    from distributed import Client, LocalCluster

    folder, path = many_files, models / f"{features}.klr"
    model, out = Recognizer.load(path), tmp_path / "out.csv"
    case, name = (
        f"Dask, 200,000 files, {features}, {caller}",
        ["one worker", "two workers"][workers - 1],
    )
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=workers, **settings) as cluster, Client(cluster) as client:
        if caller == "Python":
            blocks = timed(
                case, name, lambda: [*score_paths(model, folder, client=client)], rounds=3
            )
            remote = vars(Scores.join(blocks))
        else:
            command = ["-m", "pyklr", "score", path, folder, "-o", out]
            command += ["--scheduler", cluster.scheduler_address]
            timed(case, name, lambda: run_python(*command), rounds=3)
            rows = rows_of(out)
            remote = {column: [row[column] for row in rows] for column in rows[0]}
    local = Scores.join(score_paths(model, folder))
    assert (remote["path"], remote["label"]) == (local.path, local.label)
    np.testing.assert_allclose(np.float64(remote["novelty"]), local.novelty, rtol=0, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("count", [25_000, 100_000])
def test_fit_from_files(timed, tmp_path, count):
    folder = workloads.moved_chips(tmp_path, count)
    command = ["-m", "pyklr", "fit", folder, "--no-chips", "-o", tmp_path / "model.klr"]
    case = f"pyklr fit --no-chips, {count:,} files"
    timed.note(peak_mb=timed(case, "native", lambda: run_python(*command), rounds=1))
    timed.note(accuracy=Recognizer.load(tmp_path / "model.klr").score(*workloads.chips()[2:]))
