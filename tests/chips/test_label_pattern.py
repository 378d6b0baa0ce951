"""Labels from file names."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr.chips import describe_chips, find_chips
from pyklr.chips.label_pattern import label_in_name
from pyklr.errors import PyklrError


def described(*data, pattern="^([^_]+)_"):
    return describe_chips(find_chips(data, label_pattern=pattern))


@pytest.mark.parametrize(
    ("name", "pattern", "label"),
    [
        ("T72_001.png", "^[^_]+", "T72"),
        ("ZSU_23_4_001.png", r"(.+)_(\d+)\.", "ZSU_23_4"),
        ("day2-bmp2-17.png", r"(day|night)\d-(?P<label>\w+)", "bmp2"),
        ("001 t72.png", re.compile("T72|BMP2", re.I), "t72"),
        ("tank (2).png", "^[^(]+", "tank"),
        ("blinde\u0301-1.png", r"\w+", "blindé"),
        ("0_1.png", r"\d", "0"),
        ("a.png", "my_set", None),
        ("_1.png", "^[^_]*", None),
        ("a.png", "(tank)?a", None),
    ],
)
def test_the_label_in_a_name(save, name, pattern, label):
    assert described(save(f"my_set/{name}"), pattern=pattern).labels == [label]


@given(st.text("aZé7_-.[] ", min_size=1).map(str.strip).filter(bool), st.integers(0, 999))
def test_any_label_comes_back_from_a_name(label, number):
    for ending in ("png", "000", "npy", f"npz[{number}]"):
        path = f"/a_1.zip/b_2/{label}_{number}.{ending}"
        assert label_in_name(path, re.compile(r"(.+)_\d+\.\w+$")) == label


def test_archives_stacks_and_slices(save, grey):
    save("set/tank_1.png")
    np.savez("set/truck_2.npz", chips=[grey, grey], labels=["a", "b"])
    shutil.make_archive("boat_3", "zip", "set")
    for data in ("set", "boat_3.zip"):
        chips = find_chips(data, label_pattern="^[^_]+")
        assert describe_chips(chips).labels == ["tank", "truck", "truck"]
        assert describe_chips(pickle.loads(pickle.dumps(chips[1:2]))).labels == ["truck"]


def test_it_outranks_headers_and_folders_but_not_a_manifest(save):
    for name in ("a_1", "b_1", "c"):
        save(f"17_DEG/BMP2/SN_9563/{name}.000", label="t72_tank")
    rows = (f"17_DEG/BMP2/SN_9563/{row}" for row in ("a_1.000,", "b_1.000,x", "c.000,y"))
    Path("list.csv").write_text("\n".join(["path,label", *rows]))
    batch = described("17_DEG", "list.csv")
    assert batch.settled() == (["a", "x", "y"], [None] * 3, [])
    assert batch.depressions == [17] * 3


@pytest.mark.parametrize("name", ["tank/a.png", "tank/a.000", "17_DEG/T72/a.png"])
def test_a_name_that_does_not_match_falls_back_on_nothing(save, name):
    labels, (error,), _ = described(save(name, label="tank")).settled()
    assert labels == [None]
    assert error.startswith(f"{name}: has no label: the label pattern does not match")


@pytest.mark.parametrize("pattern", ["(", "*.png", "", "a{99999999999999999999}"])
def test_a_bad_pattern(pattern):
    with pytest.raises(PyklrError, match="the label pattern is"):
        find_chips(".", label_pattern=pattern)
