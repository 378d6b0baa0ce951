"""The baseline for `pyklr score`: NumPy alone, in float32, with a model that is already fitted.

Usage: plain_score.py MODEL.npz FOLDER SCORES.csv
"""

import re
import sys
from pathlib import Path

import numpy as np

BLOCK = 2000
FIELDS = re.compile(rb"(PhoenixHeaderLength|NumberOfRows|NumberOfColumns)= *(\d+)")


def features(path):
    with open(path, "rb") as file:
        header = {key: int(value) for key, value in FIELDS.findall(file.read(1024))}
        rows, columns = header[b"NumberOfRows"], header[b"NumberOfColumns"]
        file.seek(header[b"PhoenixHeaderLength"])
        image = np.fromfile(file, ">f4", rows * columns).reshape(rows, columns)
    crop = image[(rows - 80) // 2 :, (columns - 80) // 2 :][:80, :80].astype(np.float32)
    means = crop.reshape(10, 8, 10, 8).mean(axis=(1, 3)).ravel()
    return means / np.linalg.norm(means)


def predict(X, gamma, samples, lengths, inverse, gram, classes, ends):
    k = np.exp(gamma * (2 * X @ samples.T - lengths - np.vecdot(X, X)[:, None]))
    alpha, groups = k @ inverse, map(slice, [0, *ends], ends)
    differences = (k - alpha[:, group] @ gram[group] for group in groups)
    return classes[np.argmin([np.vecdot(each, each) for each in differences], axis=0)]


def main(model, folder, output):
    model, paths = dict(np.load(model)), sorted(Path(folder).glob("*/*"))
    with open(output, "w") as file:
        file.write("path,label\n")
        for first in range(0, len(paths), BLOCK):
            some = paths[first : first + BLOCK]
            labels = predict(np.array([features(path) for path in some]), **model)
            file.writelines(f"{path},{label}\n" for path, label in zip(some, labels, strict=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
