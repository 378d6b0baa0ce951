"""Where labels and other facts come from, and selection by them."""

import os
from pathlib import Path

import pytest

from pyklr import read_chip
from pyklr.chips import Selection, describe_chips, find_chips


def facts(batch):
    return list(zip(batch.labels, batch.serials, batch.depressions, batch.scenes, strict=True))


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("TARGETS/TRAIN/17_DEG/BMP2/SN_9563", ("BMP2", "9563", 17, 1)),
        ("targets/test/15_deg/t72/sn_s7", ("T72", "S7", 15, 1)),
        ("BMP2/SN_C21", ("BMP2", "C21", None, 1)),
        ("CD1/15_DEG/COL1/SCENE1/BTR_60", ("BTR60", "K10YT7532", 15, 1)),
        ("cd2/30_deg/col2/scene3/zsu_23_4", ("ZSU234", "D08", 30, 3)),
        ("CD1/15_DEG/COL2/SCENE1/A04", ("T72", "A04", 15, 1)),
        ("SLICY/30_DEG", ("SLICY", "1", 30, 1)),
        ("45_DEG/COL2/SCENE1/SLICY", ("SLICY", "1", 45, 1)),
        ("train/my_tank", ("my_tank", None, None, None)),
        ("train/t72", ("t72", None, None, None)),
        ("train/A10", ("A10", None, None, None)),
        ("17_DEG/A10", ("A10", None, 17, None)),
        ("train/snow", ("snow", None, None, None)),
        ("train/scene2", ("scene2", None, None, None)),
        ("scene2/boat", ("boat", None, None, None)),
        ("boat/SN_4", ("boat", "4", None, None)),
        ("30_DEG/SCENE2/T72/SN_132/project/train/boat", ("boat", None, None, None)),
        ("SCENE2/copy/17_DEG/T72/SN_132", ("T72", "132", 17, 1)),
    ],
)
def test_folders_say_the_same_wherever_the_user_points(save, load, monkeypatch, folder, expected):
    save(f"{folder}/a.png")
    assert facts(load(".")) == facts(load(folder)) == facts(load(f"{folder}/a.png")) == [expected]
    monkeypatch.chdir(folder)
    assert facts(load(".")) == [expected]
    assert read_chip("a.png").label == expected[0]


def test_a_link_into_a_disc(save, load):
    save("17_DEG/COL2/SCENE1/A64/a.png")
    os.symlink("17_DEG/COL2/SCENE1", "train")
    os.symlink("17_DEG/COL2/SCENE1/A64", "tank")
    assert facts(load("train")) == [("T72", "A64", 17, 1)]
    assert facts(load("tank")) == [("tank", "A64", 17, 1)]


def test_manifest_outranks_header_outranks_folders(save, load):
    name = save("17_DEG/BMP2/SN_9563/a.000", label="t72_tank", serial="s7")
    assert facts(load(name)) == [("T72", "S7", 17, 1)]
    Path("list.csv").write_text(f"path,label\n{name},mine")
    for data in (["list.csv"], ["list.csv", "17_DEG"], ["17_DEG", "list.csv"]):
        assert facts(load(*data)) == [("mine", "S7", 17, 1)]


@pytest.fixture
def mixed(save):
    save("15_DEG/T72/SN_S7/a.png")
    save("17_DEG/COL2/SCENE1/2S1/b.000", scene=2)
    save("17_DEG/COL2/SCENE2/2S1/c.000")
    save("loose/d.000", depression=17.1, serial="s7")
    save("loose/e.000", depression=30, scene=2)
    save("loose/f.png")


@pytest.mark.parametrize(
    ("selection", "kept"),
    [
        (Selection(), "abcdef"),
        (Selection(depression=[17]), "bcd"),
        (Selection(depression=(15, 17.1)), "ad"),
        (Selection(serial="s7"), "ad"),
        (Selection(serial=["SN_S7", "b01"], depression=17), "bcd"),
        (Selection(scene=[1]), "abd"),
        (Selection(scene=[2, 3]), "c"),
    ],
)
def test_selection(mixed, selection, kept):
    chips = find_chips(".", selection)
    assert "".join(Path(name).stem for name in chips.names) == kept
    assert len(chips) + chips.skipped.total() == len(chips.files()) == 6


def test_chips_that_cannot_be_judged_are_counted_apart(mixed):
    assert find_chips(".", Selection(depression=[17])).skipped == {
        "chips outside the selection": 2,
        "chips of unknown depression": 1,
    }


def test_a_damaged_chip_stays_unless_it_is_known_to_be_outside(save):
    for name in ("15_DEG/T72/a.000", "17_DEG/T72/a.000", "loose/a.000"):
        os.truncate(save(name, depression=17), 40)
    batch = describe_chips(find_chips(".", Selection(depression=[17])))
    assert batch.names == ["./17_DEG/T72/a.000", "./loose/a.000"]
    assert all("truncated" in error for error in batch.errors)


def test_real_jpeg_tree_manifest_and_headers_agree(real_data):
    def by_path(data):
        batch = describe_chips(find_chips(real_data / "mstar" / data))
        assert not any(batch.errors)
        return dict(zip(batch.names, facts(batch), strict=True))

    tree = by_path("jpeg")
    assert len(tree) == 8324
    assert tree == by_path("jpeg.csv")
    assert {scene for *_, scene in tree.values()} == {1}
    vehicles = {name: said for name, said in by_path("raw").items() if said[0] != "SLICY"}
    assert len(vehicles) == 343
    for name, said in vehicles.items():
        assert tree[name.replace("/mstar/raw/", "/mstar/jpeg/") + ".jpeg"] == said
