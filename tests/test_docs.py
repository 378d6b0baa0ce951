"""The examples and the manual's Python run, and its links lead somewhere."""

import os
import re
import runpy
import shutil
from pathlib import Path

import pytest

from pyklr.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "tour"
    assert main(["demo", "-o", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(example, capsys):
    runpy.run_path(str(example))
    assert int(re.search(r"Right on simulated chips: (\d+)%", capsys.readouterr().out)[1]) >= 85


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(
            f"docs/{n}.md"
            for n in (
                "classifier",
                "recognizer",
                "own-chips",
                "scenes",
                "tutorial",
                "threshold",
                "large-batches",
            )
        ),
    ],
)
def test_a_pages_python_runs(page, tour, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))
    if "tour/" in code:
        shutil.copytree(tour, "tour", copy_function=os.link)
    capsys.readouterr()
    exec(code, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
