"""Stacks and zip archives."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pyklr
from pyklr import ChipError, read_chip
from pyklr.chips import (
    Convention,
    crop_chips,
    describe_chips,
    find_chips,
    read_batch,
    stacks,
    stored_array,
)


@pytest.fixture
def stack():
    return np.random.default_rng(0).integers(1, 200, (12, 20, 23)).astype(np.float32)


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        lambda stack: stack.astype(">f8"),
        lambda stack: stack.astype("u1"),
        lambda stack: stack * 1j,
        lambda stack: stack[:, None],
        lambda stack: stack[..., None],
        lambda stack: np.stack([stack] * 3, -1),
    ],
)
@pytest.mark.parametrize(
    ("name", "write"), [("s.npy", np.save), ("s.npz", np.savez), ("s.npz", np.savez_compressed)]
)
def test_each_chip_of_a_stack_has_a_name(stack, load, form, name, write):
    write(name, form(stack))
    batch = load(name)
    assert batch.names == [f"{name}[{index}]" for index in range(12)]
    np.testing.assert_array_equal(batch.crops, crop_chips(stack, 16))
    np.testing.assert_array_equal(read_chip(batch.names[11]).image, stack[11])
    assert find_chips(name).files() == [os.path.abspath(name)]


def test_single_arrays_in_class_folders(stack, load):
    os.mkdir("tank")
    np.save("tank/a.npy", stack[0] ** 2)
    batch = load("tank", convention=Convention("power"))
    assert (batch.names, batch.labels) == (["tank/a.npy"], ["tank"])
    np.testing.assert_array_equal(batch.crops, crop_chips(stack[:1], 16))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["007", "NA"], ["007", "NA"]),
        ([b"a", b"b"], ["a", "b"]),
        ([0, 1], ["0", "1"]),
        ([0.0, 1.0], ["0", "1"]),
    ],
)
def test_npz_labels(stack, load, labels, expected):
    np.savez("s.npz", data=stack[:2], labels=labels, depression=17, azimuths=[1.5, np.nan])
    batch = load("s.npz")
    assert (batch.labels, batch.depressions, batch.azimuths) == (expected, [17, 17], [1.5, None])


def test_only_compressed_stacks_are_held_in_memory(stack, load, monkeypatch):
    monkeypatch.setattr(stacks, "UNPACKED_STACK_BYTES", 100)
    np.save("a.npy", stack)
    np.savez("b.npz", stack)
    np.savez_compressed("c.npz", stack)
    *on_disk, compressed = load("a.npy", "b.npz", "c.npz").errors
    assert on_disk == [None] * 24
    assert "too large" in compressed


def test_one_bad_chip_spoils_no_other(stack, load):
    stack[3, 10, 10] = np.inf
    np.save("s.npy", stack)
    assert [error[:9] for error in load("s.npy").errors if error] == ["s.npy[3]:"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"train": np.ones((2, 20, 20)), "test": np.ones((2, 20, 20))}, "name one 'chips'"),
        ({"chips": np.full((20, 20), None)}, "must hold numbers"),
        ({"chips": np.ones((0, 20, 20))}, "neither a chip nor a stack"),
        ({"chips": np.ones((2, 2000, 20))}, "too large to be a chip"),
        ({"labels": [1, 2]}, "no array of chips"),
    ],
)
def test_an_unusable_stack_is_one_error(load, arrays, cause):
    np.savez("s.npz", **arrays)
    (error,) = load(".").errors
    assert error.startswith("./s.npz: ")
    assert cause in error


@pytest.mark.parametrize(("name", "write"), [("s.npy", np.save), ("s.npz", np.savez)])
@pytest.mark.parametrize(
    ("length", "cause"), [(0, "empty"), (20, "truncated"), (9000, "truncated")]
)
def test_a_stack_cut_short(stack, load, name, write, length, cause):
    write(name, stack)
    os.truncate(name, length)
    assert cause in load(name).errors[0]


@pytest.mark.parametrize("name", ["s.npy", "s.npy[12]"])
def test_read_chip_needs_an_index_within_the_stack(stack, name):
    np.save("s.npy", stack)
    with pytest.raises(ChipError, match=r"holds 12 chips: name one by adding \[0\] to \[11\]"):
        read_chip(name)


def test_a_rewritten_stack_is_opened_again(stack, load):
    for count in (12, 5):
        np.savez_compressed("s.npz", stack[:count])
        assert len(load("s.npz")) == count


@pytest.fixture
def disc(save, stack):
    for index, image in enumerate(stack):
        save(f"disc/17_DEG/BMP2/SN_9563/HB{index:02}.000", image)
    for name in ("17_DEG/BMP2/SN_9563/HB00.JPG", "own/a.png", "__MACOSX/own/._a.png"):
        save(f"disc/{name}")
    np.savez("disc/own/s.npz", stack)
    Path("disc/README").write_text("notes")
    shutil.make_archive("disc", "zip", "disc")


def test_an_archive_reads_like_its_folder(disc, load):
    folder, archive = load("disc"), load("disc.zip")
    assert archive.errors == [None] * 25
    assert archive.names == [name.replace("disc", "disc.zip") for name in folder.names]
    assert (archive.labels, archive.serials) == (folder.labels, folder.serials)
    np.testing.assert_array_equal(archive.crops, folder.crops)
    np.testing.assert_array_equal(
        crop_chips([read_chip(n).image for n in archive.names], 16), folder.crops
    )
    assert find_chips("disc.zip").skipped == find_chips("disc").skipped
    assert find_chips("disc.zip").files() == [os.path.abspath("disc.zip")]


def test_paths_lead_into_an_archive(disc, load):
    assert len(load("disc.zip/17_DEG/")) == 12
    assert load("disc.zip/own/a.png").labels == ["own"]
    assert load("disc.zip/other").errors == ["disc.zip/other: the archive holds no such file"]


def test_an_archive_made_on_windows_in_a_folder(save, load):
    data = Path(save("a.png")).read_bytes()
    os.mkdir("data")
    with zipfile.ZipFile("data/tank.ZIP", "w") as archive:
        archive.writestr("a.png", data)
        archive.writestr("truck\\a.png", data)
        archive.writestr("z.zip", b"PK")
    batch = load("data")
    assert batch.labels == [None, None, "truck"]
    assert [error and "inside another" in error for error in batch.errors] == [None, True, None]


def test_a_damaged_member_spoils_no_other(save, load):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(save("a.000"))
        archive.write(save("b.000"))
    with open("a.zip", "r+b") as stream:
        stream.seek(1000)
        stream.write(b"\1\2\3")
    damaged, sound = load("a.zip").errors
    assert "CRC" in damaged
    assert sound is None


@pytest.mark.parametrize(("length", "cause"), [(0, "empty"), (500, "truncated")])
def test_an_archive_cut_short(disc, load, length, cause):
    os.truncate("disc.zip", length)
    (error,) = load("disc.zip").errors
    assert cause in error


def test_an_archive_is_opened_once(disc, monkeypatch):
    chips = find_chips("disc.zip/17_DEG")
    monkeypatch.delattr(zipfile, "ZipFile")
    assert [read_batch(chips[i : i + 1], 16).errors for i in range(12)] == [[None]] * 12


def read_often(chips, expected):
    for _ in range(15):
        np.testing.assert_array_equal(read_batch(chips, 16).crops, expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_children_read_at_once(disc, load):
    chips = find_chips(["disc.zip", "disc"])
    task = chips, np.concatenate([load("disc").crops] * 2)
    children = [
        multiprocessing.get_context("fork").Process(target=read_often, args=task, daemon=True)
        for _ in range(3)
    ]
    with ThreadPoolExecutor(4) as pool:
        running = [pool.submit(read_often, *task) for _ in range(4)]
        for child in children:
            child.start()
        for future in running:
            future.result()
    for child in children:
        child.join(30)
    assert [child.exitcode for child in children] == [0, 0, 0]


@pytest.mark.parametrize("root", ["data", "data/disc"])
def test_an_archive_beside_its_unpacked_files_is_not_counted_twice(save, grey, root):
    save("data/disc/tank/a.000")
    with zipfile.ZipFile("data/disc.zip", "w") as archive:
        archive.write("data/disc/tank/a.000", os.path.relpath("data/disc/tank/a.000", root))
    chips = find_chips("data")
    assert chips.names == ["data/disc/tank/a.000"]
    assert str(chips.skipped) == "1 archive already unpacked"
    assert len(find_chips("data/disc.zip")) == 1
    save("data/disc/tank/a.000", grey[::-1])
    assert len(find_chips("data")) == 2


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([1, 2, 3], "shape (3,), for 2 chips"), (np.array([1, None]), "pickled objects")],
)
def test_unusable_labels_are_an_error_only_where_labels_are_read(stack, load, labels, cause):
    np.savez("s.npz", chips=stack[:2], labels=labels)
    assert [cause in error for error in load("s.npz").errors] == [True, True]
    assert load("s.npz", metadata=False).errors == [None, None]


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_a_corrupt_npz_is_found(stack, load, write):
    write("s.npz", chips=stack)
    with open("s.npz", "r+b") as stream:
        stream.seek(os.path.getsize("s.npz") - 400)
        stream.write(b"\1\2")
    for errors in (load("s.npz").errors, describe_chips(find_chips("s.npz"), verify=True).errors):
        assert all("damaged" in error for error in errors)


CUT_WHILE_READ = """
import os, sys
from pyklr.chips import find_chips, read_batch, stacks

as_stored = stacks.bands_in_file
stacks.bands_in_file = lambda chip: (os.truncate(sys.argv[1], 200), as_stored(chip))[1]
print(*read_batch(find_chips(sys.argv[1]), 16).errors, sep="\\n")
"""


@pytest.mark.parametrize(("name", "write"), [("s.npy", np.save), ("s.npz", np.savez)])
def test_a_stack_that_is_cut_short_while_it_is_read(stack, name, write):
    write(name, stack)
    home = {"PYTHONPATH": str(Path(pyklr.__file__).parents[1])}
    command = [sys.executable, "-c", CUT_WHILE_READ, name]
    first, *rest = subprocess.check_output(command, text=True, env=os.environ | home).splitlines()
    assert (first, ["truncated" in error for error in rest]) == ("None", [True] * 11)


def test_a_large_stack_in_fortrans_order(stack, load, monkeypatch):
    monkeypatch.setattr(stored_array, "_SLAB_BYTES", 5 * stack[0].nbytes)
    np.save("s.npy", np.asfortranarray(stack))
    np.testing.assert_array_equal(load("s.npy").crops, crop_chips(stack, 16))


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_an_archive_that_has_no_utf8_flag(save, load, encoding):
    name = "café".encode(encoding)
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(save("a.png"), "x" * len(name) + "/a.png")
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"x" * len(name), name))
    batch = load("a.zip")
    assert (batch.names, batch.labels, batch.errors) == (["a.zip/café/a.png"], ["café"], [None])
