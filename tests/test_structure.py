"""Imports run one way, those inside functions and those for type checking too."""

import shutil
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

import pyklr

# As in docs/architecture.md: each imports only from those before it.
LAYERS = """version errors runtime kernels dictionary reference rules backends classifier chips
scenes features recognition detection scoring reports baselines reproduce cli __main__""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph("pyklr", cache_dir=None)
    return {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}


def circle(imports, depth):
    """A circle among the packages and modules whose names have up to `depth` parts, or None."""
    sorter = TopologicalSorter()
    for module, imported in imports.items():
        own, *others = (".".join(name.split(".")[:depth]) for name in (module, *imported))
        sorter.add(own, *set(others) - {own})
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_there_is_no_import_circle(imports, depth):
    assert circle(imports, depth) is None
    assert circle(imports | {"pyklr.rules": {"pyklr.classifier.model"}}, depth)


def test_each_layer_imports_only_from_those_below_it(imports):
    for module in imports.keys() - {"pyklr"}:
        own, *others = (LAYERS.index(name.split(".")[1]) for name in (module, *imports[module]))
        assert max(others, default=own) <= own, module


def test_only_the_bindings_know_python():
    sources = (Path(__file__).parents[1] / "csrc").rglob("*.?pp")
    bound = [f for f in sources if "pybind11" in (t := f.read_text("utf-8")) or "Python.h" in t]
    assert {file.parent.name for file in bound} == {"python"}


def test_a_file_format_takes_one_entry_in_one_table(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "*.so")
    package = shutil.copytree(pyklr.__path__[0], tmp_path / "pyklr", ignore=ignored)
    table = package / "chips/file_formats.py"
    entry = """FileFormat("Flat", ("flat",), lambda start: start.startswith(b"FLAT"),
        lambda data: (np.full((90, 90), len(data)), Facts(label="tank"))),"""
    table.write_text(
        table.read_text("utf-8").replace("FORMATS = [", "FORMATS = [" + entry), "utf-8"
    )
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.flat").write_bytes(b"FLAT123")
    code = (
        "from pyklr.chips import *; batch = read_batch(find_chips('data'), 88);"
        "print(*batch.labels, batch.crops.mean())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"tank 7.0\n"
