"""A made-up model of a few kilobytes, in which a random change is likely to hit a size or a name.

python -m tests.library.small_model FOLDER writes it as the fuzzer's seeds.
"""

import sys
from pathlib import Path

import numpy as np

from pyklr import Recognizer
from pyklr.features.general import GeneralRecipe
from pyklr.recognition.export.klrx import encode, library_parts

_SIZES = {
    "window": 12,
    "side": 12,
    "smallest_side": 4,
    "clutter_rank": 20,
    "n_shrunk": 1,
    "n_classes": 2,
}
_SIZES |= {"patch_rows.count": 6, "patch_columns.count": 5}
_SHAPES = {"smooth.rows": (6, 12), "smooth.columns": (5, 12), "moments": (30, 4)}
_SHAPES |= {"edges.rows": (2, 4), "edges.columns": (1, 3)}
_SHAPES |= {"brightness_cells.rows": (2, 6), "brightness_cells.columns": (2, 5)}
_SHAPES |= {"blocks.rows": (4, 12), "blocks.columns": (5, 12), "centre": (20,), "axes": (20, 5)}
for _name in ("class.0", "class.1"):
    _SHAPES |= {f"{_name}.atoms": (3, 5), f"{_name}.weights": (3, 8)}
    _SHAPES[f"{_name}.explaining_map"] = (3, 3)


_GENERAL_SIZES = {"window": 20, "side": 20, "bands": 2, "fine.count": 7, "coarse.count": 5}
_GENERAL_SHAPES = {"canvas.rows": (12, 20), "canvas.columns": (12, 20)}
_GENERAL_SHAPES |= {"fine_edges.rows": (1, 5), "fine_edges.columns": (1, 5)}
_GENERAL_SHAPES |= {"coarse_edges.rows": (1, 3), "coarse_edges.columns": (1, 3)}
_GENERAL_SHAPES |= {"brightness_cells.rows": (2, 5), "centre": (45,), "axes": (45, 5)}


def small_parts(recipe="robust"):
    real = library_parts(
        Recognizer.load(Path(__file__).parents[1] / "recognition/released/2-compact.klr")
    )
    rng, sizes, shapes = np.random.default_rng(0), _SIZES, _SHAPES
    if recipe == "general":
        real |= GeneralRecipe().parts()
        sizes, shapes = sizes | _GENERAL_SIZES, shapes | _GENERAL_SHAPES
    kept = {name: part for name, part in real.items() if np.size(part) < 30} | {"recipe": recipe}
    return kept | sizes | {name: rng.random(shape, np.float32) for name, shape in shapes.items()}


if __name__ == "__main__":
    for recipe in ("robust", "general", "paper"):
        Path(sys.argv[1], recipe).write_bytes(encode(small_parts(recipe)))
