"""The baseline for `pyklr score`: `np.fromfile`, block means and the reference.

Usage: plain_score.py TRAINING.npz FOLDER SCORES.csv
"""

import re
import sys
from pathlib import Path

import numpy as np

from pyklr import KLRClassifier

FIELDS = re.compile(rb"(PhoenixHeaderLength|NumberOfRows|NumberOfColumns)= *(\d+)")


def features(path):
    with open(path, "rb") as file:
        header = {key: int(value) for key, value in FIELDS.findall(file.read(1024))}
        rows, columns = header[b"NumberOfRows"], header[b"NumberOfColumns"]
        file.seek(header[b"PhoenixHeaderLength"])
        image = np.fromfile(file, ">f4", rows * columns).reshape(rows, columns)
    crop = image[(rows - 80) // 2 :, (columns - 80) // 2 :][:80, :80].astype(np.float64)
    means = crop.reshape(10, 8, 10, 8).mean(axis=(1, 3)).ravel()
    return means / np.linalg.norm(means)


def main(training, folder, output):
    training = np.load(training)
    model = KLRClassifier(gamma=5, backend="numpy").fit(training["X"], training["y"])
    paths = sorted(Path(folder).glob("*/*"))
    labels = model.predict(np.array([features(path) for path in paths]))
    with open(output, "w") as file:
        file.write("path,label\n")
        file.writelines(f"{path},{label}\n" for path, label in zip(paths, labels, strict=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
