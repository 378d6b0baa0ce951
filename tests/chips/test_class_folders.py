"""A folder's name labels a chip only where the folder is a class."""

import os
import shutil

import numpy as np
import pytest

from pyklr import ChipError, read_chip
from pyklr.chips import Selection, describe_chips, find_chips


@pytest.mark.parametrize(
    "data", [["train"], ["train/a.png", "train/tank"], ["./train/a.png", "train/"], ["train.zip"]]
)
def test_a_picture_beside_class_folders(save, load, data):
    save("train/a.png")
    save("train/tank/b.png")
    shutil.make_archive("train", "zip", "train")
    assert load(*data).labels == [None, "tank"]


def test_a_selection_does_not_hide_the_class_folders(save):
    save("17_DEG/a.png")
    save("17_DEG/tank/b.000", depression=15)
    assert describe_chips(find_chips(".", Selection(depression=17))).labels == [None]


def test_a_picture_beside_files_that_name_another_class(save, load, grey):
    save("heap/a.000", label="tank")
    save("heap/plot.png")
    save("set/plot.png")
    np.savez("set/train.npz", chips=[grey], labels=["truck"])
    save("tank/a.000", label="tank")
    save("tank/b.png")
    assert load(".").labels == ["tank", None, None, "truck", "tank", "tank"]


def test_a_class_keeps_its_chips_beside_its_serials(save, load):
    save("boat/a.png")
    save("boat/SN_4/b.png")
    assert load(".").labels == ["boat", "boat"]


def test_a_stack_takes_the_name_only_of_a_folder_below_the_data(load, grey):
    os.makedirs("train/tank")
    np.save("train/tank/s.npy", [grey, grey])
    assert load("train").labels == ["tank", "tank"]
    assert load("train/tank").labels == load("train/tank/s.npy").labels == [None, None]
    assert read_chip("train/tank/s.npy[0]").label is None


def test_a_gap_in_a_stacks_labels_stays_a_gap(load, grey):
    os.mkdir("set")
    np.savez("set/s.npz", chips=[grey, grey], labels=[3, np.nan])
    assert load(".").labels == ["3", None]


def test_a_stack_with_its_chips_on_the_last_axis_is_not_sliced_across_them(load):
    np.save("s.npy", np.ones((20, 20, 30)))
    with pytest.raises(ChipError, match="may run along the last axis"):
        read_chip("s.npy[0]")
    np.save("t.npy", np.ones((20, 20, 30, 1)))
    assert load("t.npy").errors == [None] * 20
