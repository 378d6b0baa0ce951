"""The comparison of benchmark runs, on made-up timings."""

import json

import pytest

from bench import ratios


def saved_run(path, reference, native, chips="MSTAR"):
    benchmarks = [
        {"extra_info": {"case": "predict", "contender": name}, "stats": {"median": seconds}}
        for name, seconds in (("reference", reference), ("native", native))
    ]
    path.write_text(json.dumps({"machine_info": {"chips": chips}, "benchmarks": benchmarks}))
    return str(path)


def test_a_slower_machine_passes_and_a_fallen_ratio_fails(tmp_path):
    old = saved_run(tmp_path / "old", 1, 0.02)
    ratios.main(["compare", old, saved_run(tmp_path / "new", 3, 0.06)])
    with pytest.raises(SystemExit, match=r"predict \(native\): 50.00× fell to 25.00×"):
        ratios.main(["compare", old, saved_run(tmp_path / "new", 0.5, 0.02)])
    with pytest.raises(SystemExit, match="same chips"):
        ratios.main(["compare", old, saved_run(tmp_path / "new", 1, 0.02, "simulated")])
