"""Every public name is in the reference, and has an example that runs."""

import doctest
import re
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

REFERENCE = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
LISTED = re.findall(r"^::: (\S+)", REFERENCE, re.M)


@pytest.mark.parametrize("package", ["", ".chips", ".scoring", ".recognition.export", ".baselines"])
def test_every_public_name_is_listed(package):
    module = import_module(f"pyklr{package}")
    assert {getattr(module, name) for name in module.__all__} <= set(map(resolve_name, LISTED))


@pytest.mark.parametrize("name", LISTED)
def test_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing = resolve_name(name)
    names = dict(vars(sys.modules[thing.__module__]))
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)
