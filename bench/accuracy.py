"""The figures of docs/accuracy.md that `pyklr reproduce` lacks.

python -m bench.accuracy DATA [exact|untidy|forms]

DATA is the folder that holds mstar/. The tests hold floors on the same changes.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from pyklr import Recognizer
from pyklr.chips import find_chips
from pyklr.reproduce.dataset import Dataset
from pyklr.reproduce.protocols import load_split
from pyklr.reproduce.study import Study
from tests.recognition import test_threshold as untidy
from tests.recognition.test_any_sensor import in_bands
from tests.ships import cut

UNTIDY = {
    "14 clutter chips as vehicles": untidy.mislabelled_clutter,
    "a class of clutter": untidy.a_class_of_clutter,
    "30 a class": lambda real, rng, _: untidy.drawn(real, rng, 30),
    "10 a class": lambda real, rng, _: untidy.drawn(real, rng, 10),
    "the T72 alone": lambda real, rng, _: untidy.drawn(real, rng, None, ["T72"]),
    "each class split in two": untidy.twins,
}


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
    for name, training in UNTIDY.items():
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

    def enlarged(chips):
        return [np.asarray(Image.fromarray(each).resize((320, 320))) for each in np.uint8(chips)]

    def two_bands(chips):
        rows = np.isin(chips.labels, ["BMP2", "T72"])
        return in_bands(chips.crops[rows], chips.labels[rows])

    model = Recognizer().fit(train.crops, train.labels, spacing=0.2)
    for side in (80, 64, 48):
        show(f"test chips cut to {side}", model, cut(test.crops, side))
    show("test chips at 0.4 m", model, test.crops[:, ::2, ::2], spacing=0.4)
    for name, change in {
        "all cut to 64": lambda chips: cut(chips, 64),
        "all enlarged": enlarged,
        "all upside down": lambda chips: chips[:, ::-1],
    }.items():
        show(name, Recognizer().fit(change(train.crops), train.labels), change(test.crops))
    show("two bands", Recognizer().fit(*two_bands(train)), *two_bands(test))
    show("general", Recognizer("general").fit(train.crops, train.labels), test.crops)


if __name__ == "__main__":
    parts = {"exact": exact_models, "untidy": untidy_sets, "forms": other_forms}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
