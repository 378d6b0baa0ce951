"""The figures of docs/accuracy.md that `pyklr reproduce` lacks.

python -m bench.accuracy DATA [exact|untidy|forms|aircraft]

DATA is the folder that holds mstar/. The tests hold floors on the same changes.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyklr import Recognizer, read_chip
from pyklr.chips import describe_chips, find_chips, read_batch
from pyklr.reproduce.dataset import Dataset
from pyklr.reproduce.protocols import load_split
from pyklr.reproduce.study import Study
from tests.recognition import test_threshold as untidy
from tests.recognition.test_any_sensor import enlarged, two_bands
from tests.ships import cut


def exact_models(data):
    study = Study(Dataset(find_chips(data / "mstar/jpeg.csv")))
    study.add([], ["klr"], "robust")
    for methods in study.plan.values():
        methods[:] = [replace(each, estimator=Recognizer(exact=True)) for each in methods]
    for result in study.run():
        damaged = [f"{each['accuracy']:.1%}" for each in result.damaged]
        print(f"{result.protocol}: {result.accuracy:.2%}", *damaged, *result.thresholds[:1])


def untidy_sets(data):
    real = untidy.three_classes(data)

    def show(name, shares):
        print(f"{name}: {shares[0]:.1%} kept, {shares[1]:.1%} refused, junk kept {shares[2:]}")

    show("clean", untidy.shares_after(real, lambda *_: (real.X, real.y), draws=1))
    for name, (training, _, _) in untidy.UNTIDY.items():
        show(name, untidy.shares_after(real, training))
    for name, settings in {"paper": {}, "paper and NMR": {"reject": "nmr"}}.items():
        shares = untidy.shares_after(
            real, lambda *_: (real.X, real.y), 1, features="paper", **settings
        )
        show(name, shares)


def other_forms(data):
    train, test = load_split("soc", data / "mstar/jpeg.csv", 128)

    def show(name, model, chips, labels=test.labels, spacing=None):
        out = model.recognize(chips, spacing)
        right, kept = np.mean(out.label == labels), out.accepted.mean()
        print(f"{name}: {model.recipe.name}, {right:.1%} right, {kept:.0%} kept")

    model = Recognizer().fit(train.crops, train.labels, spacing=0.2)
    for side in (80, 64, 48):
        show(f"test chips cut to {side}", model, cut(test.crops, side))
    show("test chips at 0.4 m", model, test.crops[:, ::2, ::2], spacing=0.4)
    for name, change in {
        "all cut to 64": lambda chips, labels: (cut(chips, 64), labels),
        "all enlarged": enlarged,
        "all upside down": lambda chips, labels: (chips[:, ::-1], labels),
        "two bands": two_bands,
    }.items():
        model = Recognizer().fit(*change(train.crops, train.labels))
        show(name, model, *change(test.crops, test.labels))
    show("general", Recognizer("general").fit(train.crops, train.labels), test.crops)


def strangers_among_aircraft(data):
    facts, rng = describe_chips(find_chips(data / "aircraft.csv")), np.random.default_rng(0)
    chips = [read_chip(name).image for name in facts.names]
    model = Recognizer().fit(chips, facts.labels, groups=facts.groups)
    strangers = {
        "vehicles": load_split("soc", data / "mstar/jpeg.csv", 128)[1].crops,
        "clutter": read_batch(find_chips(data / "mstar/clutter"), 88).crops,
        **{f"speckle of {side}": rng.rayleigh(size=(500, side, side)) for side in (16, 40, 128)},
    }
    for name, each in strangers.items():
        print(f"{name}: {model.recognize(each).accepted.mean():.1%} accepted")


if __name__ == "__main__":
    parts = {
        "exact": exact_models,
        "untidy": untidy_sets,
        "forms": other_forms,
        "aircraft": strangers_among_aircraft,
    }
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
