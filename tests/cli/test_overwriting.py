"""No command replaces a file with one of another kind."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

CHIP = "test/SIM1/chip000.000"
COMMANDS = {
    "a.klr": "fit test/SIM2 test/SIM3 --features paper -o",
    "a.csv": "score model.klr test/SIM2 -o",
    "a.jsonl": "score model.klr test/SIM2 -o",
    "a.parquet": "score model.klr test/SIM2 -o",
    "a.html": "evaluate model.klr test/SIM2 --report",
    "a.png": "explain model.klr test/SIM2 --index 0 -o",
    "a.pdf": "explain model.klr test/SIM2 --index 0 -o",
    "a.svg": "explain model.klr test/SIM2 --index 0 -o",
    "a.onnx": "export model.klr -o",
}
GREY = np.zeros((128, 128), np.uint8)
TABLE = pd.DataFrame({"path": [CHIP], "label": ["SIM1"]})


def with_file(write):
    def make(name):
        with open(name, "wb") as file:
            write(file)

    return make


VALUABLES = {
    "Phoenix": lambda name: shutil.copy(CHIP, name),
    "PNG": lambda name: Image.fromarray(GREY).save(name, "png"),
    "TIFF": lambda name: Image.fromarray(GREY).save(name, "tiff"),
    "stack": with_file(lambda file: np.save(file, [GREY, GREY])),
    "archive": lambda name: os.rename(shutil.make_archive("z", "zip", "test/SIM1"), name),
    "manifest": lambda name: TABLE.to_csv(name, index=False),
    "Parquet": TABLE.to_parquet,
    "labels": lambda name: Path(name).write_text("file,label\na.png,T72\n"),
    "script": lambda name: Path(name).write_text("import os\nos.sync()\n"),
    "page": lambda name: Path(name).write_text("<!DOCTYPE html>\n<p>My notes</p>\n"),
    "model": lambda name: shutil.copy("model.klr", name),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_nothing_valuable_is_replaced_whatever_its_name(pyklr, here, name):
    for kind, write in VALUABLES.items():
        if (kind, name) != ("model", "a.klr"):
            write(name)
            before = Path(name).read_bytes()
            assert pyklr(*COMMANDS[name].split(), name).refused(2, name, "overwrite data"), kind
            assert Path(name).read_bytes() == before


@pytest.mark.parametrize("name", COMMANDS)
def test_an_earlier_output_is_replaced(pyklr, here, name):
    Path(name).touch()
    for _ in range(2):
        earlier = os.stat(name).st_ino
        assert pyklr(*COMMANDS[name].split(), name).status == 0
        assert os.stat(name).st_ino != earlier


def test_a_forgotten_report_name_costs_no_chip(pyklr, here):
    chips = sorted(here.glob("test/SIM1/*"))
    chips[0].write_bytes(b"a damaged chip")
    for first in (0, 1):
        before = chips[first].read_bytes()
        assert pyklr("evaluate", "model.klr", "--report", *chips[first:]).refused(2, "a chip")
        assert chips[first].read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", b"path,label\r\na.png,T72"),
        ("labels.csv", "file;class\na.png;T72".encode("utf-16")),
        ("labels.csv", b"path\na.png"),
        ("labels.csv", b"path,label,accepted,novelty,reject_score,error,truth\n"),
        ("labels.jsonl", b'{"path": "a.png", "label": "T72"}\n'),
    ],
)
def test_a_table_among_the_chips_is_not_replaced_by_their_scores(pyklr, here, name, content):
    (table := here / "test" / name).write_bytes(content)
    assert pyklr("score", "model.klr", "test", "-o", table).refused(2, name, "manifest")
    assert table.read_bytes() == content


KILLED_WHILE_SAVING = """
import os, sys
from pyklr.cli import main
os.umask(0o022)
os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
main()
"""


def test_the_draft_of_a_killed_fit_is_private(spawn, here):
    assert spawn(*COMMANDS["a.klr"].split(), "a.klr", code=KILLED_WHILE_SAVING).wait() == -9
    (draft,) = here.glob(".a.klr*")
    assert (draft.stat().st_size > 0, draft.stat().st_mode & 0o777) == (True, 0o600)
