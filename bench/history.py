"""The ratios of every recorded run, by commit.

python -m bench.history add [RUN]              append a run, by default the newest, and chart it
python -m bench.history compare COMMIT [RUN]   fail if a ratio has halved since that commit
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from bench import ratios

HISTORY = Path(__file__).with_name("history.csv")
CHART = Path(__file__).parents[1] / "docs/pictures/history.png"
# CI's machines are noisy, and need not be of the kind that the saved ratios came from.
LEAST_SHARE = 0.5
CHARTED = {
    ("recognize", "native"): "Chips to decisions, against the CNN",
    ("recognize, one chip", "native"): "One chip, against the CNN",
    ("predict", "native"): "predict, against the reference",
    ("classify", "native"): "classify, against the reference",
    ("predict, one chip", "native"): "One sample, against the reference",
    ("fit, then predict", "native"): "With the fit, against the reference",
}


def rows_of(run):
    commit, machine = run["commit_info"], run["machine_info"]
    about = {
        "commit": commit["id"][:7] + "+" * commit["dirty"],
        "date": run["datetime"][:10],
        "processor": machine["cpu"].get("brand_raw", machine["machine"]),
        "chips": machine["chips"],
    }
    return [
        about | {"case": case, "contender": contender, "ratio": f"{ratio:.3g}"}
        for (case, contender), ratio in ratios.speed_ups(run["benchmarks"]).items()
    ]


def append(rows):
    with HISTORY.open("a", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0]], lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(rows)


def by_commit(**wanted):
    """commit → (case, contender) → the median of its runs with those values, oldest first."""
    runs = defaultdict(lambda: defaultdict(list))
    with HISTORY.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if wanted.items() <= row.items():
                runs[row["commit"]][row["case"], row["contender"]].append(float(row["ratio"]))
    return {commit: {key: median(own[key]) for key in own} for commit, own in runs.items()}


def draw(chips, processor):
    """Ratios depend on the processor, so one chart shows one kind."""
    from matplotlib.figure import Figure

    runs = by_commit(chips=chips, processor=processor)
    commits = {name: own for name, own in runs.items() if own.keys() & CHARTED}
    figure = Figure(figsize=(9.6, 4.6), layout="constrained")
    for axes, (key, title) in zip(
        figure.subplots(2, 3, sharex=True).flat, CHARTED.items(), strict=True
    ):
        speeds = [own.get(key, float("nan")) for own in commits.values()]
        axes.plot([*commits], speeds, "o-", color="#1f5fa8", clip_on=False)
        axes.update_datalim([(0, 0)])
        axes.set_ylim(bottom=0)
        axes.set_title(title, loc="left", fontsize=10)
        axes.yaxis.set_major_formatter("{x:g}×")
        axes.tick_params("x", labelrotation=45)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"Speed by commit, on {chips} chips and {processor}")
    figure.savefig(CHART, dpi=100)


def main(arguments):
    match arguments:
        case ["add", *run] if len(run) < 2:
            if rows := rows_of(ratios.load(*run)):
                append(rows)
                draw(rows[0]["chips"], rows[0]["processor"])
        case ["compare", commit, *run] if len(run) < 2:
            new = ratios.load(*run)
            before = by_commit(chips=new["machine_info"]["chips"]).get(commit, {})
            ratios.compare(before, ratios.speed_ups(new["benchmarks"]), LEAST_SHARE)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
