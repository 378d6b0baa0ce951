"""Which chips belong together."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from pyklr import ChipError, read_chip
from pyklr.chips import Batch, Selection, describe_chips, find_chips


@pytest.fixture(autouse=True)
def _chips(save):
    for name in ("tank/a.png", "tank/b.png", "truck/c.png", "truck/d.000"):
        save(name)


@pytest.mark.parametrize("heading", ["group", " Groups"])
def test_groups_stay_text_and_span_manifests(load, heading):
    Path("one.csv").write_text(f"path,{heading}\ntank/a.png,007\ntank/b.png,")
    Path("two.csv").write_text(f"{heading};path\n7;truck/c.png\n007;truck/d.000")
    batch = load("one.csv", "two.csv")
    assert batch.groups == ["007", None, "7", "007"]
    assert batch.labels == ["tank", "tank", "truck", "truck"]
    assert Batch.join([batch, batch]).groups == batch.groups * 2
    assert load("one.csv", metadata=False).groups == [None, None]


def test_a_group_follows_its_chips_through_folders_and_selections():
    Path("list.csv").write_text("path,group\ntruck,monday")
    assert describe_chips(find_chips([".", "list.csv"])).groups == [None, None, "monday", "monday"]
    chips = find_chips([".", "list.csv"], Selection(label="truck"))
    assert describe_chips(chips[1:]).groups == ["monday"]


def test_two_groups_for_one_chip_fail_only_those_who_read_labels():
    Path("list.csv").write_text("path,group\ntank/a.png,1\ntank/a.png,2")
    with pytest.raises(ChipError, match="its group is listed as '1' and as '2'"):
        find_chips("list.csv")
    assert find_chips("list.csv", labels=False).names == ["tank/a.png"]


def test_a_stack_may_hold_its_groups(load, grey):
    np.savez("s.npz", chips=[grey, grey], groups=[4, 5])
    assert load("s.npz").groups == ["4", "5"]
    assert (read_chip("s.npz[1]").group, read_chip("tank/a.png").group) == ("5", None)


def test_a_batch_can_be_made_without_groups(load):
    batch = load("tank")
    assert Batch(*(getattr(batch, each.name) for each in fields(Batch)[:-1])).groups == [None] * 2


def test_real_aircraft(real_data):
    manifest = real_data / "aircraft.csv"
    expected = [line.split(",")[2] for line in manifest.read_text().splitlines()[1:]]
    assert describe_chips(find_chips(manifest)).groups == expected
