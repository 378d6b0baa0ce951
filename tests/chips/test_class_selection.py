"""Choosing chips by their class."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyklr import ChipError
from pyklr.chips import Selection, find_chips

CLASSES = {"BRDM_2": "ab", "café": "c", "3": "d", "T72": "e"}


@pytest.fixture(autouse=True)
def _chips(save):
    for name in ("BRDM_2/a.png", "brdm2/b.png", "café/c.png", "3/d.png", "loose.png"):
        save(f"set/{name}")
    save("set/heap/e.000", label="t72_tank", depression=15)


def kept(data="set", **selection):
    return "".join(sorted(Path(n).stem for n in find_chips(data, Selection(**selection)).names))


@pytest.mark.parametrize(
    ("label", "names"), [("Brdm-2", "ab"), ("CAFE\u0301", "c"), (3, "d"), (["t 72", "3"], "de")]
)
def test_any_spelling_selects_a_class(label, names):
    assert kept(label=label) == names


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(list(CLASSES)), min_size=1), st.sampled_from([str, str.swapcase]))
def test_chips_are_kept_or_counted(classes, spell):
    chips = find_chips("set", Selection(label=[*map(spell, classes)]))
    assert {Path(name).stem for name in chips.names} == set("".join(map(CLASSES.get, classes)))
    assert chips.skipped["chips of unknown label"] == 1
    assert len(chips) + chips.skipped.total() == len(chips.files()) == 6


def test_a_class_with_no_chip_is_an_error():
    with pytest.raises(ChipError, match=r"^no chip has .*'T27' or 'x': .* 3, BRDM_2, T72, café$"):
        kept(label=["T27", "T72", "x"])
    with pytest.raises(ChipError, match=r"rest of the selection has the class '3': .* are T72$"):
        kept(label=["3", "T72"], depression=15)
    with pytest.raises(ChipError, match="no class was found"):
        kept(label="T72", depression=45)


def test_classes_count_for_a_caller_that_reads_no_labels():
    Path("list.csv").write_text("path,label\nset/3/d.png,x\nset/café/c.png,y", "utf-8")
    assert find_chips("list.csv", Selection(label="x"), labels=False).names == ["set/3/d.png"]


def test_a_damaged_chip_stays_unless_it_is_known_to_be_of_another_class(save):
    for name in ("set/heap/f.000", "set/3/g.png", "set/café/h.png"):
        os.truncate(save(name), 0)
    Path("list.csv").write_text("path,label\ngone.png,boat")
    assert kept(["set", "list.csv"], label=["T72", "3"]) == "defg"
