import os
import resource
import shutil
import signal
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest

from pyklr.cli import options

# Scoring that hangs in every block after the second, as on a stalled network disk.
STALLING = """
import sys, time
from pyklr.cli import main
from pyklr.scoring import pipeline, results_file

read_features, write = pipeline.read_features, results_file.Results.write

def stalling(trained, chips, *rest):
    if chips.names[0][-8:] >= "0512.000":
        time.sleep(600)
    return read_features(trained, chips, *rest)

def telling(results, scores):
    write(results, scores)
    if results.tally.rows == 512:
        print("stalled", flush=True)

pipeline.read_features, results_file.Results.write = stalling, telling
sys.exit(main())
"""


@contextmanager
def disk_full_after(size):
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


@pytest.fixture
def stalled(spawn, here, many):
    """A run that has written 512 rows towards a.csv, where an earlier file stands."""
    (here / "a.csv").write_text("earlier")
    process = spawn("score", "model.klr", many, "-o", "a.csv", code=STALLING)
    assert process.stdout.readline() == "stalled\n"
    return process


@pytest.fixture
def unfinished(pyklr, here):
    """A job on test/ whose a.csv.partial holds some whole rows."""
    shutil.copytree("test/SIM1", "test/copies")
    shutil.copytree("test/SIM1", "spare")
    for number in range(600):
        os.link("test/SIM1/chip000.000", f"test/copies/{number}.000")
    with disk_full_after(36_000):
        assert pyklr("score", "model.klr", "test", "-o", "a.csv").status == 1
    return (here / "a.csv.partial").read_bytes()


def without_numbers(text):
    """Blocks start elsewhere after a resume, which may move a number's last digit."""
    return [line.split(",")[:3] + line.split(",")[5:-2] for line in text.splitlines()]


def test_a_second_run_is_refused_and_after_a_kill_the_job_resumes(pyklr, here, many, stalled):
    score = "score", "model.klr", many
    assert pyklr(*score, "-o", "a.csv").refused(1, "a.csv: another run")
    assert pyklr(*score, "-o", "a.csv", "--resume").refused(1, "a.csv: another run")
    stalled.kill()
    stalled.wait()
    assert (here / "a.csv").read_text() == "earlier"
    resumed, whole = pyklr(*score, "-o", "a.csv", "--resume"), pyklr(*score)
    assert "Resuming after 512 chips" in resumed.err
    assert (resumed.status, resumed.err.splitlines()[-1]) == (1, whole.err.strip())
    assert without_numbers((here / "a.csv").read_text()) == without_numbers(whole.out)
    assert sorted(path.name for path in here.iterdir()) == ["a.csv", "model.klr", "test"]


def test_ctrl_c_waits_for_no_block(here, stalled):
    stalled.send_signal(signal.SIGINT)
    _, err = stalled.communicate(timeout=30)
    assert stalled.returncode == -signal.SIGINT
    assert err.endswith(
        "a.csv.partial holds 512 rows: add --resume to go on.\npyklr: interrupted\n"
    )
    assert (here / "a.csv").read_text() == "earlier"


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_after_a_full_disk_the_torn_line_is_mended(pyklr, here, many, name):
    score = "score", "model.klr", many, "-o"
    (here / name).write_text("earlier")
    with disk_full_after(150_001):
        assert pyklr(*score, name).refused(1, f"{name}: File too large")
    assert (here / name).read_text() == "earlier"
    assert (here / f"{name}.partial").stat().st_size == 150_001
    assert "Resuming after" in pyklr(*score, name, "--resume", "--jobs", "1").err
    pyklr(*score, f"whole{name}")
    resumed, whole = ((here / each).read_text() for each in (name, f"whole{name}"))
    assert without_numbers(resumed) == without_numbers(whole)


@pytest.mark.parametrize(
    "words",
    [
        "score model.klr test -o a.parquet",
        "fit test --features paper -o a.klr",
        "evaluate model.klr test --report a.html",
        "explain model.klr test --index 0 -o a.png",
    ],
)
def test_a_full_disk_leaves_the_earlier_file_and_nothing_else(pyklr, here, words):
    name = words.split()[-1]
    assert pyklr(*words.split()).status == 0
    earlier = (here / name).read_bytes()
    with disk_full_after(1000):
        assert pyklr(*words.split()).refused(1, f"{name}: File too large")
    assert (here / name).read_bytes() == earlier
    assert sorted(path.name for path in here.iterdir()) == [name, "model.klr", "test"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("model", "another model"),
        ("added", "other chips"),
        ("selection", "other chips"),
        ("pixels", "--pixels"),
        ("rewritten", "chip001.000 has changed"),
        ("rewritten with its date", "chip001.000 has changed"),
        ("moved in", "chip001.000 has changed"),
        ("folder moved in", "chip000.000 has changed"),
        ("record", "a.csv.job is missing"),
    ],
)
def test_resume_refuses_another_job_and_keeps_its_rows(pyklr, here, unfinished, change, cause):
    extra = {"selection": ["--serial", "S1"], "pixels": ["--pixels", "power"]}.get(change, [])
    if change == "model":
        pyklr("fit", "test/SIM1", "test/SIM2", "--features", "paper", "-o", "model.klr")
    elif change == "added":
        shutil.copy("test/SIM1/chip000.000", "test/new.000")
    elif change == "rewritten":
        shutil.copy("test/SIM2/chip010.000", "test/SIM1/chip001.000")
    elif change == "rewritten with its date":
        shutil.copy2("test/SIM2/chip010.000", "test/SIM1/chip001.000")
    elif change == "moved in":
        os.rename(shutil.copy2("test/SIM2/chip010.000", "old"), "test/SIM1/chip001.000")
    elif change == "folder moved in":
        os.rename("test/SIM1", "aside")
        os.rename("spare", "test/SIM1")
    elif change == "record":
        os.remove("a.csv.job")
    assert pyklr("score", "model.klr", "test", "-o", "a.csv", "--resume", *extra).refused(1, cause)
    assert (here / "a.csv.partial").read_bytes() == unfinished


def test_without_resume_a_job_starts_again(pyklr, here, unfinished):
    assert "Starting again" in pyklr("score", "model.klr", "test/SIM2", "-o", "a.csv").err
    assert (here / "a.csv").read_text() == pyklr("score", "model.klr", "test/SIM2").out


def test_resume_never_takes_an_earlier_file_for_the_job(pyklr, here):
    pyklr("score", "model.klr", "test/SIM1", "-o", "a.csv")
    assert pyklr("score", "model.klr", "test", "-o", "a.csv", "--resume").status == 0
    assert (here / "a.csv").read_text() == pyklr("score", "model.klr", "test").out


def test_a_mistyped_path_replaces_no_earlier_output(pyklr, here):
    (here / "a.csv").write_text("earlier")
    assert pyklr("score", "model.klr", "tset", "-o", "a.csv").refused(1, "tset")
    assert (here / "a.csv").read_text() == "earlier"


def test_an_output_keeps_its_link_and_its_permissions(pyklr, here):
    (here / "real.csv").touch(0o600)
    (here / "a.csv").symlink_to("real.csv")
    pyklr("score", "model.klr", "test", "-o", "a.csv")
    assert (here / "a.csv").is_symlink()
    assert (here / "real.csv").read_text().count("\n") == 31
    assert (here / "real.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "words",
    [
        "score model.klr list.csv -o list.csv",
        "score model.klr list.csv -o test/../list.csv",
        "score model.klr test -o model-link.csv",
        "score model.klr test -o chip-link.csv",
        "score model.klr list.csv -o hard-link.csv",
        "score model.klr test -o trap.csv",
        "fit test -o test/SIM1/chip000.000",
        "fit test --serial S2,S3 -o test/SIM1/chip000.000",
        "fit chips.zip/SIM1 -o chips.zip",
        "fit test --calibrate stack.npy -o stack.npy",
        "fit list.csv --update model.klr -o list.csv",
        "evaluate model.klr test --report model.klr",
        "evaluate model.klr list.csv --report chip-link.csv",
        "explain model.klr chip.png -o chip.png",
        "export model.klr -o model-link.csv",
    ],
)
def test_an_output_never_overwrites_an_input(pyklr, here, words):
    chip = "test/SIM1/chip000.000"
    (here / "list.csv").write_text(f"path,label\n{chip},SIM1\n")
    np.save("stack.npy", np.ones((2, 128, 128)))
    shutil.copy(chip, "chip.png")
    with zipfile.ZipFile("chips.zip", "w") as archive:
        archive.write(chip, "SIM1/a.000")
    os.symlink("model.klr", "model-link.csv")
    os.symlink(chip, "chip-link.csv")
    os.link(chip, "hard-link.csv")
    os.link(chip, "trap.csv.partial")

    def contents():
        return {path: path.read_bytes() for path in here.rglob("*") if path.is_file()}

    before = contents()
    assert pyklr(*words.split()).refused(2, "would overwrite the input")
    assert contents() == before


@pytest.mark.parametrize(
    "words",
    [
        "fit test -o absent/a.klr",
        "score model.klr test -o absent/a.csv",
        "evaluate model.klr test --report model.klr/a.html",
        "explain model.klr test -o absent/a.png",
        "export model.klr -o absent/a.onnx",
    ],
)
def test_an_unwritable_output_is_found_before_any_work(pyklr, here, monkeypatch, words):
    monkeypatch.delattr(options, "find_chips")
    assert pyklr(*words.split()).refused(1, f"{words.split()[-1]}: No")


def test_a_reader_that_leaves_ends_the_command_quietly(spawn, here, many):
    process = spawn("score", "model.klr", many)
    assert process.stdout.readline().startswith("path,")
    process.stdout.close()
    assert process.stderr.read() == ""
    assert process.wait() == 141


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_one_sentence(spawn, here):
    with open("/dev/full", "w") as full:
        process = spawn("score", "model.klr", "test", stdout=full)
    assert process.stderr.read() == "pyklr: standard output: No space left on device\n"
    assert process.wait() == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_device_is_named(pyklr, here):
    assert pyklr("score", "model.klr", "test", "-o", "/dev/full").refused(1, "/dev/full: No space")


def test_closed_streams_do_not_stop_a_job(spawn, here):
    code = "import sys, pyklr.cli; sys.stdout = sys.stderr = None; sys.exit(pyklr.cli.main())"
    assert spawn("score", "model.klr", "test", "-o", "a.csv", code=code).wait() == 0
    assert (here / "a.csv").read_text().count("\n") == 31
