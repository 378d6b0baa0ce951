"""The comparison of benchmark runs and their history, on made-up timings."""

import json

import pytest
from PIL import Image

from bench import history, ratios


@pytest.fixture
def run(tmp_path):
    def saved(reference, native, chips="MSTAR", commit="a", dirty=False):
        benchmarks = [
            {"extra_info": {"case": "predict", "contender": name}, "stats": {"median": seconds}}
            for name, seconds in (("reference", reference), ("native", native), ("SVC", 1))
        ]
        about = {
            "machine_info": {"chips": chips, "machine": "x86_64", "cpu": {}},
            "commit_info": {"id": 40 * commit, "dirty": dirty},
            "datetime": "2027-01-01T00:00:00",
        }
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.json"
        path.write_text(json.dumps(about | {"benchmarks": benchmarks}))
        return str(path)

    return saved


@pytest.fixture
def empty_history(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "HISTORY", tmp_path / "history.csv")
    monkeypatch.setattr(history, "CHART", tmp_path / "history.png")


def test_a_slower_machine_passes_and_a_fallen_ratio_fails(run):
    old = run(1, 0.02)
    ratios.main(["compare", old, run(3, 0.06)])
    with pytest.raises(SystemExit, match=r"predict \(native\): 50.00× fell to 25.00×"):
        ratios.main(["compare", old, run(0.5, 0.02)])
    with pytest.raises(SystemExit, match="same chips"):
        ratios.main(["compare", old, run(1, 0.02, "simulated")])


def test_the_history_keeps_each_commits_median_apart_by_chips(run, empty_history):
    for each in (run(10, 1), run(20, 1), run(90, 1), run(5, 1, "simulated"), run(7, 1, dirty=True)):
        history.main(["add", each])
    key = "predict", "native"
    assert history.by_commit(chips="MSTAR") == {"aaaaaaa": {key: 20}, "aaaaaaa+": {key: 7}}
    assert history.by_commit(chips="MSTAR", processor="aarch64") == {}
    assert Image.open(history.CHART).format == "PNG"


def test_ci_prints_the_comparison_and_fails_only_on_a_halving(run, empty_history, capsys):
    history.main(["add", run(40, 1)])
    history.main(["compare", "aaaaaaa", run(21, 1, commit="b")])
    assert capsys.readouterr().out.splitlines()[1].split()[2:] == ["40.00×", "21.00×"]
    with pytest.raises(SystemExit, match=r"40.00× fell to 19.00×"):
        history.main(["compare", "aaaaaaa", run(19, 1, commit="b")])
    with pytest.raises(SystemExit, match="share no case"):
        history.main(["compare", "ccccccc", run(40, 1, commit="b")])
