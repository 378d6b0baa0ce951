import pytest

from pyklr import __version__
from pyklr.cli import COMMANDS

IMPORTS = """
import sys
from pyklr.cli import main
main()
heavy = {"sklearn", "numba", "scipy", "matplotlib", "pandas", "distributed", "pyarrow"}
print("heavy:", sorted(heavy & set(sys.modules)))
"""


def test_version(pyklr):
    assert pyklr("--version").out == f"pyklr {__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help(pyklr, command):
    assert command in pyklr("--help").out
    run = pyklr(command, "--help")
    assert (run.status, run.err) == (0, "")
    assert run.out.startswith(f"usage: pyklr {command}")


@pytest.mark.parametrize("words", ["--help", "fit --help", "evaluate --help"])
def test_help_imports_nothing_heavy(spawn, words):
    assert spawn(*words.split(), code=IMPORTS).communicate()[0].endswith("heavy: []\n")


@pytest.mark.parametrize(
    ("words", "heavy"),
    [
        ("score model.klr test -o a.csv", []),
        ("evaluate model.klr test", []),
        ("evaluate model.klr test --report a.html", ["matplotlib"]),
        ("fit test -o a.klr", ["scipy"]),
    ],
)
def test_a_command_imports_only_what_it_needs(spawn, here, words, heavy):
    from pyklr import backends

    if backends.resolve("auto") != "native":
        pytest.skip("needs the native back end")
    out, errors = spawn(*words.split(), code=IMPORTS).communicate()
    assert out.endswith(f"heavy: {heavy}\n")
    assert "pyklr:" not in errors


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "COMMAND"),
        ("scour", "invalid choice"),
        ("score model.klr", "DATA"),
        ("score model.klr test --jobs 0", "other than 0"),
        ("score model.klr test --depression steep", "a number"),
        ("score model.klr test --serial S1,", "a serial"),
        ("score model.klr test -o a.xlsx", ".csv"),
        ("score model.klr test -o test", "folder"),
        ("score model.klr test --resume", "--resume needs"),
        ("score model.klr test --resume -o a.parquet", "--resume needs"),
        ("score model.klr test --scheduler x --jobs 2", "--jobs has no effect"),
        ("fit test", "--output"),
        ("fit -o m.klr", "DATA"),
        ("fit test -o -", "standard output"),
        ("fit test -o m.klr --size 8", "--features paper"),
        ("fit test -o m.klr --features paper --size 7", "divide 80"),
        ("fit test -o m.klr --gamma nan", "above 0"),
        ("fit test -o m.klr --lam -1", "above 0"),
        ("fit test -o m.klr --keep 99", "at most 1"),
        ("fit test -o m.klr --atoms 0", "above 0"),
        ("fit test -o m.klr --tau 0.1", "--reject nmr"),
        ("fit test -o m.klr --reject nmr --tau 0.1 --keep 0.9", "--keep cannot"),
        ("fit test -o m.klr --reject nmr --tau 0.1 --calibrate test", "--calibrate cannot"),
        ("fit test -o m.klr --tune --gamma 1", "--gamma cannot"),
        ("fit test -o m.klr --tune --atoms 10", "--atoms cannot"),
        ("fit test -o m.klr --update model.klr --features paper", "--features cannot"),
        ("fit test -o m.klr --update model.klr --keep 0.9", "add --calibrate"),
        ("fit -o m.klr --update model.klr --calibrate test --scene 1", "--scene selects"),
        ("explain model.klr test", "--index"),
        ("explain model.klr test --index 30", "0 to 29"),
        ("explain model.klr test -o a.gif", ".png"),
        ("info --depression 15", "no effect"),
        ("info model.klr --pixels power", "no effect"),
        ("demo -o test", "empty"),
    ],
)
def test_wrong_usage_is_one_sentence_and_writes_nothing(pyklr, here, words, cause):
    run = pyklr(*words.split())
    assert run.refused(2, cause)
    assert run.err.count("\n") == 1
    assert sorted(path.name for path in here.iterdir()) == ["model.klr", "test"]


@pytest.mark.parametrize(
    "command",
    [
        "score {} test",
        "evaluate {} test",
        "info {}",
        "export {} -o a.onnx",
        "explain {} test",
        "fit test --update {} -o a.klr",
    ],
)
@pytest.mark.parametrize("name", ["absent.klr", "cut.klr"])
def test_a_missing_or_damaged_model_is_named(pyklr, here, command, name):
    (here / "cut.klr").write_bytes((here / "model.klr").read_bytes()[:5000])
    assert pyklr(*command.format(name).split()).refused(1, name)


@pytest.mark.parametrize(
    "command", ["score model.klr {}", "evaluate model.klr {}", "info {}", "fit {} -o a.klr"]
)
def test_data_without_chips_is_named(pyklr, here, command):
    (here / "empty").mkdir()
    assert pyklr(*command.format("empty").split()).refused(1, "empty: no chips found")
    assert pyklr(*command.format("absent").split()).refused(1, "absent: does not exist")
    assert pyklr(*command.format("test --depression 45").split()).refused(1, "selection")


def test_options_may_stand_between_paths(pyklr, here):
    run = pyklr(
        "score", "--depression", "15,17", "model.klr", "test/SIM1", "--jobs", "1", "test/SIM2"
    )
    assert (run.status, len(run.rows)) == (0, 20)
