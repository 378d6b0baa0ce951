"""Where the one pass spends a chip's time on one core, beside the least that each stage could take.

A limit counts the multiply-adds that the definition needs, at the core's peak, and no other step.
That of reading is the crop's bytes, at the speed at which one core streams memory.
"""

import ctypes
import time

import numpy as np
import pytest

from bench import workloads
from bench.compiled import compiled
from pyklr.backends import native
from pyklr.recognition.export.klrx import encode, library_parts

pytestmark = pytest.mark.slow
_NEGLIGIBLE = 2.0**-21  # as in csrc/planes.hpp


def multiply_adds(parts):
    def pooling(name, negligible=_NEGLIGIBLE):
        rows, columns = parts[f"{name}.rows"], parts[f"{name}.columns"]
        down, across = ((m > negligible * m.max(axis=1)[:, None]).sum() for m in (rows, columns))
        return down * columns.shape[1] + across * len(rows)

    def taps(name):
        reach = 2 * parts[f"{name}.sigma"] * np.sqrt(-2 * np.log(_NEGLIGIBLE))
        return parts[f"{name}.count"] * reach

    height, width = parts["patch_rows.count"], parts["patch_columns.count"]
    atoms = np.array([len(parts[f"class.{i}.atoms"]) for i in range(parts["n_classes"])])
    return {
        "blur": pooling("smooth"),
        "locate": 5 * len(parts["moments"]),
        "patch": taps("patch_rows") * parts["window"] + taps("patch_columns") * height,
        "edges": 4 * len(parts["edges.directions"]) * (height - 2) * (width - 2),
        "cells": len(parts["edges.directions"]) * pooling("edges", 0),
        "normalize": pooling("brightness_cells"),
        "projection": parts["axes"].size,
        "kernel": atoms.sum() * (parts["class.0.atoms"].shape[1] + 1),
        "exponentials": 8 * atoms.sum(),
        "residuals": (atoms * (atoms + 1) // 2).sum(),
        "ridge": atoms.sum() * parts["n_classes"],
        "decision": 0,
    }


def bytes_a_second(array):
    start = time.perf_counter()
    array.view(np.uint32).max()
    return array.nbytes / (time.perf_counter() - start)


@pytest.mark.parametrize("instruction_set", native.available())
def test_stages(timed, default_model, instruction_set, tmp_path):
    core, parts = compiled("stages", tmp_path, instruction_set), library_parts(default_model)
    core.load.restype = ctypes.c_void_p
    core.seconds_in.restype = core.multiply_adds_a_second.restype = ctypes.c_double
    file, chips, size = encode(parts), workloads.chips()[2], ctypes.c_ssize_t
    model = ctypes.c_void_p(core.load(file, size(len(file))))
    peak = max(core.multiply_adds_a_second() for _ in range(5))
    limits = {"read": 4 * parts["window"] ** 2 / max(bytes_a_second(chips) for _ in range(5))}
    limits |= {name: float(count / peak) for name, count in multiply_adds(parts).items()}
    runs = []

    def run():
        core.run(model, chips.ctypes, size(len(chips)), size(chips.shape[1]))
        runs.append([core.seconds_in(name.encode()) / len(chips) for name in limits])

    timed("the one pass on one core", instruction_set, run)
    spent = np.median(runs, axis=0).tolist()
    timed.note(stages={name: (own, limits[name]) for name, own in zip(limits, spent, strict=True)})
