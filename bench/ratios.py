"""Saved benchmark runs as ratios of medians.

python -m bench.ratios show [RUN]          the tables of a run; by default the newest
python -m bench.ratios compare OLD [RUN]   fail if a ratio fell by more than a quarter
python -m bench.ratios plot FILE [RUN]     draw the chart of the performance page
"""

import json
import sys
from pathlib import Path

BASELINES = (
    "reference",
    "plain script",
    "AConvNet",
    "GridSearchCV",
    "Nystroem",
    "fresh fit",
    "one worker",
    "Eigen",
    "last release",
    "Pillow",
    "AVX-512",
    "OpenCV",
)
PEERS = ("SVC", "intelex SVC", "KernelRidge", "NumPy float32")
ON_CHIPS = ("intelex SVC, paper", "intelex SVC, robust")  # peers, and the features that they take
# Ratios on a quiet machine repeat to about a tenth.
LEAST_SHARE_OF_OLD_RATIO = 0.75


def by_case(entries):
    """case → contender → its median seconds and other figures."""
    cases = {}
    for entry in entries:
        figures = entry["extra_info"] | {"seconds": entry["stats"]["median"]}
        cases.setdefault(figures["case"], {})[figures["contender"]] = figures
    return cases


def speed_ups(entries):
    """(case, contender) → how many times faster than the case's baseline, for pyklr's own."""
    return {
        (case, name): runs[baseline]["seconds"] / figures["seconds"]
        for case, runs in by_case(entries).items()
        for baseline in runs.keys() & BASELINES
        for name, figures in runs.items()
        if name not in (*BASELINES, *PEERS, *ON_CHIPS)
    }


def tables(entries):
    cases, lines = by_case(entries), []
    sgemm = cases.pop("peak", {}).get("sgemm")
    if sgemm:
        peak = sgemm["multiply_adds"] / sgemm["seconds"]
        lines.append(f"Matrix-product peak: {2 * peak / 1e9:.0f} GFLOP/s in float32\n")
    row = "  {:<26}{:>12}{:>12}{:>15}{:>10}{:>9}{:>9}{:>9}".format
    heads = "ms", "× baseline", "× fastest peer", "accuracy", "of peak", "peak MB", "file MB"
    lines.append(row("", *heads))
    for case, runs in cases.items():
        lines.append(case)
        baseline, peer = (
            [runs[n]["seconds"] for n in names if n in runs]
            for names in (BASELINES, PEERS + ON_CHIPS)
        )
        for name, run in runs.items():
            seconds = run["seconds"]
            lines.append(
                row(
                    name,
                    f"{seconds * 1e3:,.3f}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}",
                    *(f"{min(other) / seconds:.2f}" if other else "" for other in (baseline, peer)),
                    f"{run['accuracy']:.4f}" if "accuracy" in run else "",
                    f"{run['multiply_adds'] / seconds / peak:.0%}"
                    if sgemm and "multiply_adds" in run
                    else "",
                    *(f"{run[mb]:,.0f}" if mb in run else "" for mb in ("peak_mb", "file_mb")),
                ).rstrip()
            )
            lines += _stage_lines(run.get("stages", {}))
    return "\n".join(lines)


def _stage_lines(stages):
    total = {"in all": [sum(column) for column in zip(*stages.values(), strict=True)]}
    return [
        f"    {name:<14}{spent * 1e6:6.2f} µs a chip, at least {limit * 1e6:5.2f}"
        for name, (spent, limit) in (stages and stages | total).items()
    ]


def compare(before, after, least_share):
    """Print the ratios that both have. Exit if there are none, or if one fell below that share."""
    if not (shared := [key for key in after if key in before]):
        sys.exit("The runs share no case, or did not use the same chips.")
    print(f"{'':<50}{'before':>9}{'now':>9}")
    names = {key: f"{key[0]} ({key[1]})" for key in shared}
    for key, name in names.items():
        print(f"{name:<50}{before[key]:>8.2f}×{after[key]:>8.2f}×")
    if fallen := [key for key in shared if after[key] < least_share * before[key]]:
        sys.exit("\n".join(f"{names[k]}: {before[k]:.2f}× fell to {after[k]:.2f}×" for k in fallen))
    print(f"Every ratio is at least {least_share:.0%} of what it was.")


def plot(run, path):
    from matplotlib.figure import Figure

    cases = by_case(run["benchmarks"])
    ridge = {"native, ridge rule": cases['predict, rule="ridge"']["native"]}
    runs = {name: each for name, each in cases["predict"].items() if "thread" not in name} | ridge
    names = sorted(runs, key=lambda name: -runs[name]["seconds"])
    speeds = [runs["reference"]["seconds"] / runs[name]["seconds"] for name in names]
    own = [name not in (*BASELINES, *PEERS) for name in names]
    axes = Figure(figsize=(7.5, 3.2), layout="constrained").subplots()
    bars = axes.barh(
        ["pyklr " * ours + name for name, ours in zip(names, own, strict=True)],
        speeds,
        color=["#1f5fa8" if ours else "#a9b1ba" for ours in own],
    )
    notes = [
        f"{s:.1f}×, accuracy {runs[n]['accuracy']:.1%}" for n, s in zip(names, speeds, strict=True)
    ]
    axes.bar_label(bars, notes, padding=4, fontsize=9)
    axes.set(
        xlim=(0, 1.42 * max(speeds)), xlabel="speed of predict, as a multiple of the reference's"
    )
    axes.set_title(f"ten-class at 10×10, {run['machine_info']['chips']} chips", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, dpi=110)


def load(path=None):
    saved = sorted(Path(".benchmarks").glob("*/*.json"), key=lambda file: file.stat().st_mtime)
    if path is None and not saved:
        sys.exit("There is no saved run: run `make bench` first.")
    return json.loads(Path(path or saved[-1]).read_text())


def main(arguments):
    match arguments:
        case ["show", *run] if len(run) < 2:
            print(tables(load(*run)["benchmarks"]))
        case ["compare", old, *run] if len(run) < 2:
            old, new = load(old), load(*run)
            are_alike = old["machine_info"]["chips"] == new["machine_info"]["chips"]
            before = speed_ups(old["benchmarks"] if are_alike else [])
            compare(before, speed_ups(new["benchmarks"]), LEAST_SHARE_OF_OLD_RATIO)
        case ["plot", path, *run] if len(run) < 2:
            plot(load(*run), path)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
