import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyklr
from pyklr import read_chip
from pyklr.chips import crop_chips, find_chips, read_batch


def test_a_disc_as_shipped(save):
    chips = [save(f"cd/{name}") for name in ("2S1/HB1.000", "2S1/HB2.JPG", "D7/hb1.005", "D7/raw")]
    previews = [save(f"cd/{name}") for name in ("2S1/HB1.JPG", "D7/HB1.005.jpeg")]
    save("cd/.trash/a.png")
    save("cd/__MACOSX/a.png")
    for name in ("2S1/._HB1.000", "2S1/INDEX.HTM", "README", "scores.csv"):
        Path("cd", name).write_text("text")
    found = find_chips("cd")
    assert found.names == chips
    assert found.skipped == {"previews": 2, "stray files": 3, "hidden files": 3}
    assert str(found.skipped) == "3 hidden files, 3 stray files, 2 previews"
    assert str(find_chips("cd/D7").skipped) == "1 preview"
    assert set(found.files()) == {os.path.abspath(name) for name in chips + previews}


@pytest.mark.parametrize(
    "name",
    [
        "HB1.000",
        "hb1.0015",
        "HB06158",
        "a.PNG",
        "a.jpeg",
        "a.tiff",
        "a.npy",
        "a.mat",
        "a.ntf",
        "a.zip",
    ],
)
@pytest.mark.parametrize("content", [b"", b"something else"])
def test_a_damaged_file_with_a_chips_name_is_an_error(load, name, content):
    Path(name).write_bytes(content)
    (error,) = load(".").errors
    assert error.startswith(f"./{name}: ")


def test_a_named_file_is_never_skipped(save, load):
    Path("notes.txt").write_text("text")
    hidden, notes, missing = load(save(".a.png"), "notes.txt", "missing").errors
    assert hidden is None
    assert notes.startswith("notes.txt: this is not a Phoenix")
    assert missing == "missing: no such file or directory"


def test_a_chip_named_twice_is_listed_once(save):
    save("data/a.png")
    os.symlink("data", "link")
    chips = find_chips(["data", "./data/a.png", Path("data").resolve(), "link/", "data"])
    assert (chips.names, chips.skipped) == (["data/a.png"], {"repeated chips": 4})


def test_links_are_followed_but_not_in_circles(save, load):
    save("data/tank/a.png")
    save("elsewhere/a.png")
    os.symlink("../elsewhere", "data/truck")
    os.symlink("tank", "data/alias")
    os.symlink("..", "data/tank/up")
    os.symlink("a.png", "data/tank/b.png")
    batch = load("data")
    assert batch.names == ["data/tank/a.png", "data/tank/b.png", "data/truck/a.png"]
    assert batch.labels == ["tank", "tank", "truck"]


@pytest.mark.parametrize(
    ("name", "target"), [("a.png", "gone"), ("tank", "gone"), ("tank", "tank")]
)
def test_a_broken_link_is_an_error(load, name, target):
    os.symlink(target, name)
    (error,) = load(".").errors
    assert error.startswith(f"./{name}: ")


def test_dots_after_a_link_lead_where_the_system_says(save, load, grey):
    np.save(Path(save("far/inner/a.png")).parent.parent / "s.npy", [grey, grey])
    os.symlink("far/inner", "link")
    assert load("link/../s.npy").errors == [None, None]


def test_pipes_never_block(load):
    for name in ("a.000", "b.npy", "c.zip", "pipe"):
        os.mkfifo(name)
    assert [error[9:] for error in load(".").errors] == [
        "this is a pipe or a device, not a file"
    ] * 3
    assert find_chips(".").skipped == {"stray files": 1}


def test_an_unreadable_folder_is_an_error(save, tmp_path):
    for name in ("open/a.000", "shut/a.000"):
        save(f"data/{name}")
    tmp_path.chmod(0o755)
    Path("data/shut").chmod(0)
    script = """if True:
        import os
        from pyklr.chips import ChipList, read_batch
        from pyklr.chips.walk import Walker
        if os.getuid() == 0:
            os.setuid(65534)
        print(read_batch(ChipList(Walker().expand("data"), "."), 16, metadata=False).errors)
    """
    home = {"PYTHONPATH": str(Path(pyklr.__file__).parent.parent)}
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, env=os.environ | home)
    Path("data/shut").chmod(0o755)
    assert run.stdout == b"[None, 'data/shut: permission denied']\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(save, load, grey):
    save(os.fsdecode(b"caf\xe9/a.png"))
    save("café/a.png")
    batch = load(".")
    assert batch.names == ["./café/a.png", r"./caf\xe9/a.png"]
    assert batch.labels == ["café", r"caf\xe9"]
    np.testing.assert_array_equal(read_chip(batch.names[1]).image, grey)


def test_a_slice_pickles_small_and_works_from_another_folder(save, grey, monkeypatch):
    rows = [f"{index}.png,class {index}" for index in range(2000)]
    Path("list.csv").write_text("\n".join(["path,label", *rows]))
    save("1500.png")
    packed = pickle.dumps(find_chips("list.csv")[1500:1501])
    assert len(packed) < 1000
    monkeypatch.chdir("/")
    batch = read_batch(pickle.loads(packed), 16)
    assert (batch.names, batch.labels) == (["1500.png"], ["class 1500"])
    np.testing.assert_array_equal(batch.crops, crop_chips([grey], 16))


def test_no_chips(load):
    assert load(".").crops.shape == (0, 16, 16)


@pytest.mark.parametrize("metadata", [False, True])
def test_every_good_chip_is_right_among_damaged_ones(save, load, metadata):
    images = np.random.default_rng(0).random((300, 18, 18), np.float32)
    images[7::50, 9, 9] = np.nan
    for index, image in enumerate(images):
        save(f"{index:03}.000", image)
    for index in range(0, 300, 50):
        os.truncate(f"{index:03}.000", 9 * index)
    bad = np.isin(np.arange(300) % 50, [0, 7])
    images[bad] = 0
    batch = load(".", metadata=metadata)
    assert [error is not None for error in batch.errors] == bad.tolist()
    np.testing.assert_array_equal(batch.crops, crop_chips(images, 16))


@pytest.mark.parametrize("data", ["cd", ".", "cd.zip"])
def test_pictures_for_a_discs_web_pages_are_no_chips(save, data):
    target = "15_DEG/COL1/SCENE1/BTR_60"
    chips = [f"{target}/HB03333.003", f"{target}/HB03334.JPG", "my_clutter/a.png"]
    extras = ["HTMPICS/M15C1SC1/BTR60LG.JPG", "htmpics/b.jpg", "LOGO.JPG", f"{target}/QUAD1.JPG"]
    for name in (*chips, *extras, "PAGES/TOP.JPG"):
        save(f"cd/{name}")
    for name in ("START.HTM", "PAGES/INDEX.HTM"):
        Path("cd", name).write_text("page")
    if data == "cd.zip":
        shutil.make_archive("cd", "zip", "cd")
    found = find_chips(data)
    assert [name.split("/", 2 if data == "." else 1)[-1] for name in found.names] == chips
    assert str(found.skipped) == "5 pictures of a disc's web pages, 2 stray files"
    assert len(find_chips("cd/HTMPICS")) == 1


def test_a_report_among_the_users_own_pictures_hides_none(save):
    chips = [save(name) for name in ("set/17_DEG/T72/a.png", "set/tank/a.png")]
    Path("set/report.html").write_text("page")
    assert find_chips("set").names == chips
