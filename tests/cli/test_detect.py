import json
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image

from pyklr import Detector
from pyklr.scoring import detections_file
from tests.scenery import field, sea, ship_detector, vehicle_model, write_geotiff

COLUMNS = "path,label,accepted,score,xmin,ymin,xmax,ymax,probability,azimuth"
EDGES = ("xmin", "ymin", "xmax", "ymax")


@pytest.fixture(autouse=True)
def _scenes(tmp_path, monkeypatch):
    """m.klr, and scenes/ with three fields and bare ground."""
    monkeypatch.chdir(tmp_path)
    Path("scenes").mkdir()
    vehicle_model().save("m.klr")
    for seed in (1, 2, 3):
        write_geotiff(f"scenes/{seed}.tif", field(seed).image, turn=20 * seed)
    write_geotiff("scenes/bare.tif", np.random.default_rng(0).rayleigh(size=(200, 200)))


def boxes_of(rows):
    return np.array([[float(row[edge]) for edge in EDGES] for row in rows])


def write_marks(path, scenes):
    rows = [
        f"{name},{label},{','.join(map(str, box))}"
        for name, (_, *marks) in scenes.items()
        for box, label in zip(*marks, strict=True)
    ]
    Path(path).write_text("\n".join(["path,label,xmin,ymin,xmax,ymax", *rows]))


def test_rows_are_pythons_and_all_adds_the_refused(pyklr):
    found = Detector.load("m.klr").detect("scenes/1.tif")
    run, every = (pyklr("detect", "m.klr", "scenes/1.tif", *more) for more in ([], ["--all"]))
    assert (run.status, run.out.split()[0], run.err) == (0, COLUMNS, "6 targets in 1 scene.\n")
    np.testing.assert_array_equal(boxes_of(every.rows), found.box)
    assert [row for row in every.rows if row["accepted"] == "true"] == run.rows != every.rows


def test_every_format_holds_the_same_rows_and_geojson_comes_back_to_the_pixel(pyklr):
    rasterio, warp = pytest.importorskip("rasterio"), pytest.importorskip("rasterio.warp")
    rows = pyklr("detect", "m.klr", "scenes").rows
    for name in ("f.csv", "f.jsonl", "f.parquet", "f.geojson") * 2:
        assert pyklr("detect", "m.klr", "scenes", "-o", name).status == 0
    lines = [json.loads(line) for line in Path("f.jsonl").read_text().splitlines()]
    features = json.loads(Path("f.geojson").read_text())["features"]
    assert [feature["properties"] for feature in features] == lines
    assert len(rows) == 18
    for others in (lines, pyarrow.parquet.read_table("f.parquet").to_pylist()):
        np.testing.assert_allclose(boxes_of(others), boxes_of(rows))
    for feature, box in zip(features, boxes_of(rows), strict=True):
        east, north = (ring := np.array(feature["geometry"]["coordinates"][0])).T - ring[0, :, None]
        assert east[:-1] @ north[1:] > east[1:] @ north[:-1]  # anticlockwise
        with rasterio.open(feature["properties"]["path"]) as file:
            places = warp.transform("EPSG:4326", file.crs, *ring.T)
            y, x = map(np.array, rasterio.transform.rowcol(file.transform, *places, op=float))
        np.testing.assert_allclose([x.min(), y.min(), x.max(), y.max()], box, atol=0.01)
    assert sorted(path.name for path in Path().glob("f.*")) == [
        "f.csv",
        "f.geojson",
        "f.jsonl",
        "f.parquet",
    ]


def test_nothing_found_is_a_header_and_no_fault(pyklr):
    for name in ("f.csv", "f.geojson", "f.parquet"):
        assert (run := pyklr("detect", "m.klr", "scenes/bare.tif", "-o", name)).status == 0
        assert "--pixels magnitude and --shadow up, at a spacing of 0.2" in run.err
    assert Path("f.csv").read_text() == COLUMNS + "\n"
    assert json.loads(Path("f.geojson").read_text())["features"] == []
    assert pyarrow.parquet.read_table("f.parquet").column_names == COLUMNS.split(",")


def test_a_bad_scene_stops_no_other_and_all_bad_replace_nothing(pyklr):
    Path("scenes/2.tif").write_bytes(Path("scenes/2.tif").read_bytes()[:9999])
    np.save("scenes/4.npy", field(1).image)
    run = pyklr("detect", "m.klr", "scenes", "-o", "f.geojson")
    assert run.status == 1
    assert "scenes/2.tif: the file is truncated" in run.err
    assert "scenes/4.npy: the scene has no coordinates" in run.err
    written = Path("f.geojson").read_text()
    assert len(json.loads(written)["features"]) == 12
    assert pyklr("detect", "m.klr", "scenes/4.npy", "-o", "f.geojson").refused(1, "not written")
    assert Path("f.geojson").read_text() == written


@pytest.mark.parametrize("name", ["f.csv", "f.geojson"])
def test_a_stopped_job_resumes_after_its_last_whole_scene(pyklr, monkeypatch, name):
    pyklr("detect", "m.klr", "scenes", "-o", f"whole.{name}")
    write = detections_file.Journal.write

    def fill_the_disk(journal, *row):
        if journal.tally.scenes == 2:
            raise OSError(28, "No space left on device")
        write(journal, *row)

    with monkeypatch.context() as patch:
        patch.setattr(detections_file.Journal, "write", fill_the_disk)
        assert "holds 2 scenes: add --resume" in pyklr("detect", "m.klr", "scenes", "-o", name).err
    with open(f"{name}.partial", "a") as partial:
        partial.write('[{"path": ["torn')
    command = "detect", "m.klr", "scenes", "-o", name, "--resume"
    assert pyklr(*command, "--all").refused(1, "cannot resume", "--all")
    assert pyklr(*command).err == "Resuming after 2 scenes.\n18 targets in 4 scenes.\n"
    assert Path(name).read_bytes() == Path(f"whole.{name}").read_bytes()


def test_results_that_have_gained_a_row_are_marks_and_are_not_replaced(pyklr):
    pyklr("detect", "m.klr", "scenes", "-o", "f.csv")
    with open("f.csv", "a") as file:
        file.write("scenes/1.tif,SIM1,,,5,5,30,30,,\n")
    assert pyklr("detect", "m.klr", "scenes", "-o", "f.csv").refused(2, "overwrite")


def test_overlays_show_the_boxes_and_are_neither_scenes_nor_written_over_data(pyklr):
    for _ in range(2):
        run = pyklr("detect", "m.klr", "scenes", "--overlay", "scenes")
    assert (run.status, len(run.rows)) == (0, 18)
    picture = np.asarray(Image.open("scenes/1-found.png")).astype(int)
    left, top, _, bottom = boxes_of(run.rows[:1])[0].astype(int)
    assert np.ptp(picture[(top + bottom) // 2, left - 2]) > 100  # a colour, and no grey
    Image.fromarray(picture.astype(np.uint8)).save("scenes/1-found.png")
    assert pyklr("detect", "m.klr", "scenes", "--overlay", "scenes").refused(2, "overwrite")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("detect m.klr scenes -o marks.csv", "overwrite"),
        ("detect m.klr scenes -o f.xlsx", ".geojson"),
        ("detect m.klr scenes --resume", "needs -o"),
        ("detect m.klr scenes --overlay m.klr", "needs a folder"),
        ("fit marks.csv -o d.klr --exact", "is for chips"),
        ("fit marks.csv -o d.klr --no-chips", "is for chips"),
        ("fit marks.csv scenes -o d.klr", "scenes does not"),
        ("fit scenes -o d.klr --false-alarms 1", "needs marked scenes"),
        ("fit marks.csv -o scenes/1.tif", "overwrite"),
        ("evaluate m.klr marks.csv --class SIM1", "is for chips"),
    ],
)
def test_wrong_usage(pyklr, words, cause):
    write_marks("marks.csv", {"scenes/1.tif": field(1)})
    assert pyklr(*words.split()).refused(2, cause)


def test_fit_names_a_bad_scene_and_writes_a_detector_only_if_told_to_skip_it(pyklr):
    scenes = {f"sea{seed}.npy": sea(seed) for seed in range(5)}
    for name, (image, *_) in [*scenes.items()][1:]:
        np.save(name, image)
    write_marks(
        "marks.csv", {name: (None, boxes, ["=ship"] * 4) for name, (_, boxes, _) in scenes.items()}
    )
    assert pyklr("fit", "marks.csv", "-o", "d.klr").refused(1, "1 of 5 scenes", "--skip-bad")
    run = pyklr("fit", "marks.csv", "-o", "d.klr", "--skip-bad", "--false-alarms", "2")
    assert run.status == 1
    assert "false alarms a megapixel" in run.err
    assert "detector" in pyklr("info", "d.klr").out
    assert {row["label"] for row in pyklr("detect", "d.klr", "sea1.npy").rows} == {"'=ship"}
    assert pyklr("score", "d.klr", "sea1.npy").refused(1, "pyklr detect")


def test_evaluate_counts_misses_false_alarms_and_wrong_labels(pyklr):
    ship_detector().save("d.klr")
    image, boxes, labels = sea(100)
    np.save("sea.npy", image)
    marks = [*boxes[1:], [1, 1, 9, 9]], ["tug", *labels[2:], "<b>raft"]
    write_marks("marks.csv", {"sea.npy": (None, *marks)})
    figures = json.loads(
        pyklr("evaluate", "d.klr", "marks.csv", "--json", "--report", "r.html").out
    )
    wanted = {
        "found": 3 / 4,
        "found_and_named": 2 / 3,
        "n_false_alarms": 1,
        "false_alarms_per_km2": 1 / 12,
    }
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted)
    page = Path("r.html").read_text("utf-8")
    assert (page.count("<img"), "<b>" in page) == (4, False)
    assert "75.00%" in pyklr("evaluate", "d.klr", "marks.csv").out


@pytest.mark.parametrize(("side", "warns"), [(256, False), (400, True)])
@pytest.mark.parametrize("more", [[], ["--backend", "numpy"], ["--spacing", "0.21"]])
def test_score_points_to_detect_for_a_scene(pyklr, side, warns, more):
    np.save("a.npy", field().image[:side, :side])
    run = pyklr("score", "m.klr", "a.npy", *more)
    assert (run.status, "a.npy is many times" in run.err and "pyklr detect" in run.err) == (
        0,
        warns,
    )
    assert "pyklr detect" not in pyklr("score", "m.klr", "a.npy", "--spacing", "0.05").err
