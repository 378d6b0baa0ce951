"""The accuracy figures of docs/accuracy.md: `python -m bench.scenes DATA [implants|carabas|ssdd]`.

DATA is the folder that holds mstar/ and scenes/. The tests use the same protocols.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from pyklr import Detector, Recognizer
from pyklr.detection import measures
from pyklr.reproduce.damage import DAMAGED_WINDOW, body_of
from pyklr.reproduce.protocols import load_split
from pyklr.scenes.marks import Marked, marked_in_memory, read_marks
from pyklr.scoring.scene_evaluation import evaluate_scenes

HALF = DAMAGED_WINDOW // 2


def minisar(data: Path, other_pixels: bool = False) -> list[np.ndarray]:
    """Magnitudes at 0.2 m, from every second pixel; or mirrored, from those in between."""
    paths = sorted((data / "scenes/minisar").glob("*.png"))
    images = [np.asarray(Image.open(path), np.float32) ** 2 for path in paths]
    return [each[1::2, 1::2][:, ::-1] if other_pixels else each[::2, ::2] for each in images]


def open_places(ground: np.ndarray, share: float) -> np.ndarray:
    """The rows and columns around which the brightness varies least."""
    smooth = ndimage.gaussian_filter(np.sqrt(ground), 3)
    mean, square = (ndimage.uniform_filter(each, 2 * HALF) for each in (smooth, smooth**2))
    variation = (square / mean**2)[HALF:-HALF, HALF:-HALF]
    return np.argwhere(variation < np.quantile(variation, share)) + HALF


def implant(ground, places, chips, labels, random, most=20) -> Marked:
    """Simulated: each chip's body and the 30 rows above it, blended in with the medians matched."""
    scene, taken, names = ground.copy(), np.empty((0, 2)), []
    for place in random.choice(places, 2000):
        if len(taken) == most or np.abs(taken - place).max(axis=1).min(initial=999) < 2 * HALF:
            continue
        chip = chips[number := random.integers(len(chips))]
        own = ndimage.maximum_filter1d(body_of(chip), 31, axis=0, origin=-15)
        weights = ndimage.gaussian_filter(own.astype(float), 1.5)
        part = scene[place[0] - HALF :, place[1] - HALF :][: 2 * HALF, : 2 * HALF]
        part += weights * (chip * np.median(part) / max(np.median(chip), 0.5) - part)
        taken = np.vstack([taken, place])
        names.append(labels[number])
    boxes = np.hstack([taken[:, ::-1] - 20, taken[:, ::-1] + 20])
    return marked_in_memory([scene], [boxes], [names])[0]


def implants(data: Path, recognizer, test, share=0.2, draws=16, other_pixels=False) -> dict:
    random, marked = np.random.default_rng(int(other_pixels)), []
    for ground in minisar(data, other_pixels):
        places = open_places(ground, share)
        marked += [implant(ground, places, test.crops, test.labels, random) for _ in range(draws)]
    return evaluate_scenes(Detector(recognizer), marked, fit=measures.within(25)).summary()


def soc(data: Path, protocol: str = "soc"):
    train, test = load_split(protocol, data / "mstar/jpeg", DAMAGED_WINDOW)
    return Recognizer().fit(train.crops, train.labels), test


def carabas(data: Path, train: int, test: int) -> dict:
    marked = read_marks([str(data / "scenes/carabas.csv")])[0]
    seen, unseen = ([each for each in marked if f"v02_{n}_" in each.source] for n in (train, test))
    detector = Detector(false_alarms=1).fit_marked(seen, spacing=1)
    return evaluate_scenes(detector, unseen, (1, 1), measures.within(10)).summary()


def ssdd_scenes(data: Path) -> list[Marked]:
    return sorted(read_marks([str(data / "scenes/ssdd.csv")])[0], key=lambda each: each.source)


def ssdd(data: Path) -> dict:
    """Every fifth image played no part in choosing the settings."""
    marked = ssdd_scenes(data)
    seen = [each for number, each in enumerate(marked) if number % 5]
    return evaluate_scenes(Detector().fit_marked(seen), marked[::5]).summary()


def main(data: Path, names: list[str]) -> None:
    def show(name: str, figures: dict) -> None:
        print(
            name,
            {
                key: round(float(value), 3)
                for key, value in figures.items()
                if isinstance(value, int | float)
            },
        )

    if "implants" in names:
        recognizer, test = soc(data)
        for share in (0.1, 0.2, 0.4):
            show(f"implants in the most open {share:.0%}", implants(data, recognizer, test, share))
        show("the same in other pixels", implants(data, recognizer, test, other_pixels=True))
        recognizer = soc(data, "three-class")[0]
        is_other = ~np.isin(test.labels, recognizer.classes_)
        others = type(test)(*(column[is_other] for column in vars(test).values()))
        show("other vehicles, to a model of three", implants(data, recognizer, others))
    if "carabas" in names:
        show("CARABAS, mission 2 to 4", carabas(data, 2, 4))
        show("CARABAS, mission 4 to 2", carabas(data, 4, 2))
    if "ssdd" in names:
        show("SSDD", ssdd(data))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["implants", "carabas", "ssdd"])
