import csv
import io
import json

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyklr import PyklrError
from pyklr.scoring import Scores, formats
from pyklr.scoring.formats import Csv, JsonLines, Parquet, format_of
from pyklr.scoring.scores import columns_for

COLUMNS = columns_for(1)
texts = st.text(st.sampled_from("ab0=+-@'\",;\t\r\n \\é"), min_size=1, max_size=6)


def scores_of(paths, labels, errors=None):
    errors = errors or [None] * len(paths)
    good = np.array([error is None for error in errors])
    numbers = np.where(good, 0.25, np.nan)
    labels = [label if ok else None for label, ok in zip(labels, good, strict=True)]
    columns = paths, labels, good, numbers, numbers / 2, errors, 3 * numbers, 100 * numbers
    return Scores(**dict(zip(COLUMNS, columns, strict=True)))


def written(kind, *blocks):
    stream = io.BytesIO()
    writer = kind(stream, COLUMNS)
    writer.begin()
    for block in blocks:
        writer.write(block)
    writer.end()
    return stream.getvalue()


def csv_rows(data, delimiter=","):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))


MIXED = scores_of(["a.000", "b.000"], ["T72", "T72"], [None, "b.000: the file is empty"])
MIXED_ROWS = [
    dict(zip(COLUMNS, ["a.000", "T72", True, 0.25, 0.125, None, 0.75, 25], strict=True)),
    dict(
        zip(
            COLUMNS,
            ["b.000", None, False, None, None, "b.000: the file is empty", None, None],
            strict=True,
        )
    ),
]


def test_csv():
    assert written(Csv, MIXED).decode().splitlines() == [
        "path,label,accepted,novelty,reject_score,error,probability,azimuth",
        "a.000,T72,true,0.25,0.125,,0.75,25",
        'b.000,,false,,,"b.000: the file is empty",,',
    ]


def test_json_lines():
    assert [json.loads(line) for line in written(JsonLines, MIXED).splitlines()] == MIXED_ROWS


def test_parquet_is_written_in_groups(monkeypatch):
    monkeypatch.setattr(formats, "_ROWS_A_GROUP", 4)
    file = pyarrow.parquet.ParquetFile(io.BytesIO(written(Parquet, *[MIXED] * 5)))
    assert file.num_row_groups == 3
    assert file.read().to_pylist() == MIXED_ROWS * 5


@pytest.mark.parametrize(
    "label", ["007", "NA", "1e5", "3-4", "-1", "ZSU-23", "a, b", 'a"b', "танк"]
)
def test_ordinary_labels_reach_programs_as_typed(label):
    scores = scores_of(["a"], [label])
    assert csv_rows(written(Csv, scores))[1][1] == label
    assert json.loads(written(JsonLines, scores))["label"] == label


def test_labels_that_look_like_numbers_are_quoted_as_text():
    assert b'a,"007",true,0.25' in written(Csv, scores_of(["a"], ["007"]))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_formulas_are_disarmed_and_the_path_still_opens(text):
    rows = csv_rows(written(Csv, scores_of([text, "b"], [text, text], [None, f"{text}: bad"])))
    assert rows[1][:2] == [f"./{text}", f"'{text}"]
    assert rows[2][5] == f"'{text}: bad"


def test_a_path_that_looks_like_a_number_stays_a_path():
    assert csv_rows(written(Csv, scores_of(["0001.000"], ["T72"])))[1][0] == "./0001.000"


def test_a_semicolon_is_quoted_so_that_no_formula_starts_after_it():
    assert b'"a;=1+1",' in written(Csv, scores_of(["a;=1+1"], ["T72"]))


def test_labels_that_are_not_utf8_are_spelt_out_in_every_format():
    scores = scores_of(["a"], ["caf\udce9"])
    assert csv_rows(written(Csv, scores))[1][1] == r"caf\xe9"
    assert json.loads(written(JsonLines, scores))["label"] == r"caf\xe9"
    table = pyarrow.parquet.read_table(io.BytesIO(written(Parquet, scores)))
    assert table["label"].to_pylist() == [r"caf\xe9"]


@pytest.mark.parametrize("kind", [Csv, JsonLines])
@given(rows=st.lists(st.tuples(texts, texts, st.none() | texts), min_size=1, max_size=4))
def test_a_file_cut_anywhere_gives_exactly_its_whole_rows(kind, rows):
    blocks = [scores_of([path], [label], [error]) for path, label, error in rows]
    data = written(kind, *blocks)
    expected = [
        (len(written(kind, *blocks[: number + 1])), error is None, error is not None)
        for number, (_, _, error) in enumerate(rows)
    ]
    for cut in range(len(data) + 1):
        found = list(kind(io.BytesIO(data[:cut]), COLUMNS).whole_rows())
        assert found == [row for row in expected if row[0] <= cut]


@pytest.mark.parametrize("kind", [Csv, JsonLines])
def test_rows_after_a_hole_of_zeros_do_not_count(kind):
    data = written(kind, MIXED, MIXED).replace(b"is empty", bytes(8), 1)
    assert len(list(kind(io.BytesIO(data), COLUMNS).whole_rows())) == 1


def test_the_extension_chooses_the_format():
    assert [format_of(name) for name in ("a.CSV", "a.jsonl", "a.b.parquet")] == [
        Csv,
        JsonLines,
        Parquet,
    ]
    with pytest.raises(PyklrError, match=r"a\.xlsx: .* \.csv"):
        format_of("a.xlsx")
