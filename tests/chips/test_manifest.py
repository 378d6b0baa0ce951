import csv
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pyklr import ChipError
from pyklr.chips import find_chips

CLEAN = "path,label,serial,azimuth\nimages/a.png,007,01,10.5\nimages/b.png,NA,,\n"


@pytest.fixture
def manifest(save):
    save("set/images/a.png")
    save("set/images/b.png")

    def write(text, encoding="utf-8", name="set/list.csv"):
        Path(name).write_bytes(text.encode(encoding))
        return name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("10.5", "10,5"),
        CLEAN.replace("10.5", '"10,5°"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,label,serial,azimuth", ' Path ,"LABEL", Serial,Azimuth (deg)'),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("NA,,", "NA"),
        CLEAN.replace("NA,,", "NA,,n/a"),
        CLEAN.replace("images/", ".\\images\\"),
        "Chips; one path, one label,,,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN + CLEAN,
        ("\ufeff" + CLEAN) * 2,
        CLEAN.replace("label", "Class"),
        CLEAN.replace("007", "\xa0007\u200b"),
        "note,azimuth,serial,label,path\nx;y,10.5,01,007,images/a.png\n,,,NA,images/b.png",
    ],
)
def test_spreadsheet_forms_read_like_the_clean_file(manifest, load, text):
    batch = load(manifest(text))
    assert batch.names == ["set/images/a.png", "set/images/b.png"]
    assert batch.errors == [None, None]
    assert (batch.labels, batch.serials, batch.azimuths) == (
        ["007", "NA"],
        ["01", None],
        [10.5, None],
    )


@pytest.mark.parametrize("name", ["set/LIST.CSV", "set/list.tsv", "set/list.txt"])
def test_names_of_manifests(manifest, name):
    chips = find_chips(manifest(CLEAN, name=name))
    assert len(chips) == 2
    assert os.path.abspath(name) in chips.files()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("images/a.png,tank", "a column named path"),
        ("path,label,Label\n", "two columns named label"),
        (CLEAN.replace("10.5", "10,5"), "line 2: the row has more cells than the header"),
        (CLEAN.replace("10.5", "north"), "line 2: the azimuth 'north' is not a number"),
        (CLEAN.replace("images/b.png", ""), "line 3: the row has no valid path"),
        (CLEAN.replace("007", '"007'), "line 2: the quotes"),
        ("path,scene\na.png,1.5", "line 2: the scene '1.5' is not a whole number"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(manifest, text, cause):
    with pytest.raises(ChipError, match=f"^set/list.csv: .*{cause}"):
        find_chips(manifest(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_not_guessed(manifest, encoding):
    with pytest.raises(ChipError, match="save it as CSV UTF-8"):
        find_chips(manifest(CLEAN.replace("NA", "blindé"), encoding))


def test_a_missing_manifest():
    with pytest.raises(ChipError, match=r"^list\.csv: no such file"):
        find_chips("list.csv")


def test_one_chip_with_two_labels(manifest):
    with pytest.raises(ChipError, match="its label is listed as '007' and as 'tank'"):
        find_chips(manifest(CLEAN + "images/a.png,tank"))


def test_a_blank_label_does_not_make_a_class_of_any_folder(manifest, save, load):
    save("set/images/c.000", label="truck")
    save("set/tank/d.png")
    rows = "images/a.png,tank\nimages/b.png,\nimages/c.000,\ntank/d.png,"
    assert load(manifest("path,label\n" + rows)).labels == ["tank", None, "truck", "tank"]


def test_folders_do_not_stand_in_for_a_column_that_is_not_understood(manifest, load):
    assert load(manifest("path,vehicle\nimages/a.png,tank")).labels == [None]
    assert load(manifest("path,serial\nimages/a.png,4")).labels == ["images"]


def test_rows_may_name_folders_stacks_absolute_paths_and_missing_files(manifest, save, load, grey):
    np.save("set/s.npy", [grey, grey])
    far = os.path.abspath(save("far.png"))
    batch = load(manifest(f"path,label\nimages,a\ns.npy[1],b\n{far},c\ngone.png,d"))
    assert batch.labels == ["a", "a", "b", "c", "d"]
    assert batch.errors == [None] * 4 + ["set/gone.png: no such file or directory"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.text("aé0 ,;\t\"'\n=", min_size=1).map(str.strip).filter(bool),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_labels_stay_as_typed(load, label, delimiter, quoting):
    with open("list.csv", "w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=delimiter, quoting=quoting)
        writer.writerows([["path", "label"], ["a.png", label]])
    assert load("list.csv").labels == [label]
