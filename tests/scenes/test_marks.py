import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyklr import PyklrError, SceneError
from pyklr.chips import Convention
from pyklr.scenes.marks import holds_marks, marked_in_memory, read_marks

WIDTH, HEIGHT = 200, 100
EXPECTED = {"a": [("ship", 10, 20, 50, 40), ("öl rig", 100, 0, 200, 25)], "b": []}
HEADER = "path,label,xmin,ymin,xmax,ymax\n"


def write(path, text=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        Image.fromarray(np.random.default_rng(0).integers(1, 99, (HEIGHT, WIDTH), np.uint8)).save(
            path
        )
    else:
        Path(path).write_text(text, "utf-8")
    return path


def images(folder):
    for stem in EXPECTED:
        write(f"{folder}/{stem}.png")


def opened(*data, **settings):
    scenes = [each.open(Convention(), None) for each in read_marks(data, **settings)[0]]
    return {
        Path(each.scene.name).stem: [
            (label, *box.round(6)) for label, box in zip(each.labels, each.boxes, strict=True)
        ]
        for each in scenes
    }


def voc(folder, name="{}.png", width=WIDTH, more=""):
    for stem, marks in EXPECTED.items():
        objects = "".join(
            f"<object><name>{label}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>{more}</object>"
            for label, x, y, right, bottom in marks
        )
        size = f"<size><width>{width}</width><height>{HEIGHT}</height></size>"
        text = f"<annotation><filename>{name.format(stem)}</filename>{size}{objects}</annotation>"
        write(f"{folder}/{stem}.xml", text)


def coco(path, **changes):
    marks = [
        {"image_id": 7, "category_id": number, "bbox": [x, y, right - x, bottom - y]} | changes
        for number, (_, x, y, right, bottom) in enumerate(EXPECTED["a"])
    ]
    listed = [{"id": 7, "file_name": "a.png"}, {"id": 8, "file_name": "b.png", "width": WIDTH}]
    names = [{"id": 0, "name": "ship"}, {"id": 1, "name": "öl rig"}]
    return write(path, json.dumps({"images": listed, "annotations": marks, "categories": names}))


def yolo(folder):
    write(f"{folder}/a.txt", "0 0.15 0.3 0.2 0.2\r\n\r\n1 0.5 0 1 0 1 0.25 0.5 0.25\r\n")


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a.png,ship,10,20,50,40\nb.png,,,,,\n./a.png,öl rig,100,-3,210,25\n"
        "a.png,ship,10,20,50,40",
        "\ufeffShips\nPath;Y min;x_min;XMAX (px);ymax;Class\na.png;20,0;10;50;40;ship\n"
        "a.png;0;100;200;25;öl rig\nb.png",
        "path,label,accepted,x1,y1,x2,y2\na.png,ship,true,10,20,50,40\n"
        "a.png,öl rig,TRUE,100,0,200,25\nb.png,ship,false,1,1,9,9",
    ],
)
def test_a_manifest(text):
    images(".")
    assert holds_marks(write("m.csv", text))
    assert opened("m.csv") == EXPECTED


@pytest.mark.parametrize(
    ("marks", "pictures", "given"),
    [
        ("set", "set", "set"),
        ("set/Annotations", "set/JPEGImages", "set"),
        ("set/Annotations_train", "set/JPEGImages_train", "set/Annotations_train"),
    ],
)
@pytest.mark.parametrize("name", ["{}.png", "{}.jpg", r"C:\\old\\other.png", "b.png"])
def test_voc(marks, pictures, given, name):
    images(pictures)
    voc(marks, name)
    assert holds_marks(given)
    assert opened(given) == EXPECTED


@pytest.mark.parametrize(
    ("path", "pictures"),
    [
        ("set/_annotations.coco.json", "set"),
        ("set/annotations/instances_train2017.json", "set/train2017"),
        ("set/annotations/train.json", "set/images/train"),
    ],
)
def test_coco(path, pictures):
    images(pictures)
    assert opened(coco(path)) == opened("set") == EXPECTED


@pytest.mark.parametrize(
    ("labels", "pictures", "names", "text"),
    [
        ("set", "set", "set/classes.txt", "ship\nöl rig\n"),
        ("set/labels/train", "set/images/train", "set/data.yaml", "names:\n  0: ship\n  1: öl rig"),
        ("set/train/labels", "set/train/images", "set/data.yaml", "names: [ship, öl rig]"),
    ],
)
def test_yolo(labels, pictures, names, text):
    images(pictures)
    yolo(labels)
    write(names, text)
    write("set/README.txt", "Some ships.")
    assert holds_marks("set")
    assert opened("set") == opened(labels) == EXPECTED


def test_a_yolo_data_file_names_the_sets_to_fit_and_to_test_on():
    images("set/images/train")
    yolo("set/labels/train")
    write("set/images/val/c.png")
    write("set/v.txt", "data/images/val/c.png\n")
    write("set/labels/val/c.txt", "1 0.5 0.5 0.1 0.2")
    write(
        "set/ships.yaml",
        "path: /gone\ntrain: images/train\nval: v.txt\ntest: null\nnames: [ship, öl rig]",
    )
    assert opened("set/ships.yaml") == EXPECTED
    assert opened("set/ships.yaml", part="test") == {"c": [("öl rig", 90, 40, 110, 60)]}


def test_a_folder_that_is_split_gives_one_of_its_sets():
    images("set/images/train/day")
    yolo("set/labels/train/day")
    write("set/images/train/day/calm/d.png")
    write("set/images/valid/c.png")
    write("set/labels/valid/c.txt", "1 0.5 0.5 0.1 0.2")
    for part, stems in (("train", "abd"), ("test", "c")):
        with pytest.warns(UserWarning, match="split into sets"):
            assert sorted(opened("set", part=part)) == [*stems]
    assert len(opened("set", part="all")) == 4


def test_a_bad_annotation_is_the_fault_of_its_own_scene():
    images("set")
    voc("set")
    write("set/b.xml", "<annot")
    assert [bool(each.fault) for each in read_marks(["set"])[0]] == [False, True]
    assert [bool(each.fault) for each in read_marks([coco("set/a.json", bbox=[])])[0]] == [
        True,
        False,
    ]


def test_results_are_marks_from_the_folder_in_which_detect_ran():
    images("out")
    write(
        "out/f.csv",
        "path,label,accepted,score,xmin,ymin,xmax,ymax\nout/a.png,ship,true,1,10,20,50,40",
    )
    assert opened("out/f.csv") == {"a": EXPECTED["a"][:1]}


def test_a_place_and_a_size_are_no_silent_chips():
    assert not holds_marks(write("m.csv", "path,x,y,width,height\na.png,1,2,9,9\nb.png,1,2,9,9"))
    assert holds_marks(write("m.csv", "path,x,y,width,height\na.png,1,2,9,9\na.png,40,2,9,9"))


def test_crowds_and_difficult_targets_are_doubtful():
    images(".")
    voc("Annotations", more="<difficult>1</difficult>")
    for given in (coco("a.json", iscrowd=1), "Annotations"):
        scene = read_marks([given])[0][0].open(Convention(), None)
        assert (len(scene.boxes), len(scene.doubtful)) == (0, 2)


def test_chips_with_stray_files_are_no_marks():
    images("chips/T72")
    write("chips/T72/a.txt", "taken at 17 degrees")
    write("chips/T72/a.png.aux.xml", "<PAMDataset/>")
    write("chips/info.json", '{"images": 2}')
    assert not holds_marks("chips")
    assert not holds_marks(write("m.csv", "path,label\nchips/T72/a.png,T72"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: write("m.csv", HEADER + "a.png,x,50,20,10,40"), r"m\.csv: line 2: .*xmin below"),
        (lambda: write("m.csv", HEADER + "a.png,x,5,2,,40"), "line 2: the box has no xmax"),
        (lambda: write("m.csv", HEADER + "a.png,x,5,2,ten,40"), "line 2: the xmax 'ten'"),
        (
            lambda: write("m.csv", HEADER + "a.png,x,5,2,9,9\nb.png,,5,2,9,9"),
            r"b\.png has no label",
        ),
        (lambda: write("m.csv", "path,xmin,ymin,width,height\n"), "need the column xmax, ymax"),
        (lambda: write("m.csv", HEADER + "a.png,x,20,150,40,170"), r"a\.png: .* lies outside"),
        (lambda: write("m.csv", HEADER + "a.png,x,.1,.2,.3,.4"), "less than a pixel"),
        (lambda: coco("a.json", category_id=9), r"a\.json: .*'9'"),
        (lambda: write("m.csv", HEADER + "a.png,x,5,2,9,9\nb.png,x"), r"b\.png has no box"),
        (lambda: write("m.csv", "accepted," + HEADER + "FALSCH,a.png,x,5,2,9,9"), "true or false"),
        (lambda: write("a.json", "[]"), "a COCO file needs"),
        (lambda: voc(".", width=400) or "a.xml", r"a\.png: .*drawn on another size"),
        (lambda: voc(".") or (write("b.xml", "<annot") and "."), r"b\.xml: .*damaged"),
        (lambda: write("a.txt", "0 15 30 20 20"), r"a\.txt: line 1: .*shares"),
        (lambda: write("c.txt", "0 .5 .5 .1 .1"), r"c\.txt: the image of c\.txt"),
    ],
)
def test_bad_marks_are_named(make, cause):
    images(".")
    with pytest.raises(PyklrError, match=cause):
        opened(make())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.ones((50, 50)), [[1, 1, 5, 5]]), r"as \[scene\]"),
        (([np.ones((50, 50))], [[1, 1, 5, 5]]), r"scene 0: .*\(targets, 4\)"),
        (([np.ones((50, 50))], [[[1, 1, 5, 5]]], [["a", "b"]]), "1 boxes but 2 labels"),
        (([np.ones((50, 50))], []), "each scene needs"),
    ],
)
def test_bad_marks_in_memory(arguments, cause):
    with pytest.raises(SceneError, match=cause):
        marked_in_memory(*arguments)
