"""Simulated ships: hulls on a speckled sea, at any heading and with no shadow."""

import numpy as np

# Each class's length, and where its bright superstructure stands along it.
CLASSES = {"ferry": (30, 0.0), "tanker": (60, 0.8), "tug": (16, 0.0), "trawler": (30, 0.8)}


def ships(count, seed=0, side=None, zoom=1.0):
    """Chips and labels. Without a `side`, each chip is a tight box."""
    rng, chips = np.random.default_rng(seed), []
    for length, bridge in np.repeat([*CLASSES.values()], count, axis=0):
        length, heading = zoom * length * rng.uniform(0.93, 1.07), rng.uniform(0, 2 * np.pi)
        cos, sin, beam = np.cos(heading), np.sin(heading), 7 * zoom
        shape = (side, side) if side else (length * np.abs([cos, sin]) + beam + 10).astype(int)
        row, column = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
        along, across = 2 * (cos * row + sin * column) / length, cos * column - sin * row
        hull = (np.abs(along) < 1) & (np.abs(across) < beam / 2)
        level = 1 + hull * (5 + 20 * (np.abs(along - bridge) < 0.2))
        chips.append(np.float32(level * rng.rayleigh(size=shape)))
    return chips, np.repeat([*CLASSES], count)


def cut(chips, rows, columns=None):
    """The middle of each chip."""
    columns = columns or rows
    tops = [((chip.shape[-2] - rows) // 2, (chip.shape[-1] - columns) // 2) for chip in chips]
    pairs = zip(chips, tops, strict=True)
    return [chip[..., top : top + rows, left : left + columns] for chip, (top, left) in pairs]
