"""AFRL's SAMPLE set. Its images are the transposes of their MSTAR sources."""

import os
import re
from collections import defaultdict
from io import BytesIO
from pathlib import PurePath

import numpy as np

from pyklr.chips.chip import UNKNOWN, Facts
from pyklr.chips.limits import check_shape
from pyklr.chips.spacing import MSTAR_SPACING, stated_spacing
from pyklr.errors import ChipError

_NAME = re.compile(
    r"([a-z0-9-]+)_(?:real|synth)_\w+?_elevDeg_(\d+)_azCenter_(\d+)_(\d+)_serial_([\w-]+)\.\w+",
    re.IGNORECASE | re.ASCII,
)
_NUMBERS = ("azimuth", "elevation", "range_pixel_spacing", "xrange_pixel_spacing")
_VARIABLES = ("complex_img", "target_name", *_NUMBERS)
_COPY = re.compile(r"(mat_files|png_images[/\\](?:qpm|decibel))(?=[/\\])", re.IGNORECASE)
# Decibels between the quartiles of the ground, whatever its brightness: the median over 343 raw
# MSTAR chips. Pure single-look speckle would give 6.83.
_SPECKLE_SPREAD = 7.36
# The ground's dark tail over its bright one. On the same chips it is 0.8 to 1.1 as quarter-power,
# and 1.6 to 2.1 in decibels.
_DECIBEL_TAIL = 1.25
_WIDEST_RANGE = 160.0  # Decibels from black to white, for a picture with no speckle to go by.


def facts_in_name(path: str) -> Facts:
    """What a name like `2s1_real_A_elevDeg_015_azCenter_011_22_serial_b01.png` says."""
    match = _NAME.fullmatch(os.path.basename(path))
    if not match:
        return UNKNOWN
    target, elevation, degrees, hundredths, serial = match.groups()
    angles = float(f"{degrees}.{hundredths}"), float(elevation)
    return Facts(_label(target), serial.upper(), *angles, presumed_spacing=MSTAR_SPACING)


def lesser_copies(paths: list[str]) -> set[str]:
    """The set holds each chip three times. The best is the `.mat`, and then the qpm picture."""
    copies = defaultdict(list)
    for path in paths:
        if ("_elevDeg_" in path or "_elevdeg_" in path) and (match := _COPY.search(path)):
            chip = path[: match.start()], os.path.splitext(path[match.end() :])[0]
            kind = match[1].lower()
            copies[chip].append((kind != "mat_files", kind.endswith("decibel"), path))
    return {path for found in copies.values() for *_, path in sorted(found)[1:]}


def is_mat(start: bytes) -> bool:
    """Whether a file that begins with these bytes is MATLAB's."""
    return start.startswith(b"MATLAB")


def decode_mat(data: bytes) -> tuple[np.ndarray, Facts]:
    """The complex image of a `.mat` file, in MSTAR's orientation, and its facts."""
    from scipy.io import loadmat, whosmat

    if data.startswith(b"MATLAB 7.3"):
        raise ChipError("MATLAB 7.3 files cannot be read: save it with the option -v7")
    shapes = {name: shape for name, shape, _ in whosmat(BytesIO(data)) if name in _VARIABLES}
    if len(shapes.get("complex_img", ())) != 2:
        raise ChipError("the MATLAB file has no 2-D complex_img, so it is not a SAMPLE chip")
    check_shape(*shapes["complex_img"])
    wanted = [name for name, shape in shapes.items() if name == "complex_img" or max(shape) == 1]
    found = loadmat(BytesIO(data), variable_names=wanted)
    single = {name: found[name].item() for name in wanted if found[name].size == 1}
    azimuth, elevation, rows, columns = (float(single.get(name, np.nan)) for name in _NUMBERS)
    return found["complex_img"].T, Facts(
        label=_label(str(single.get("target_name", ""))) or None,
        azimuth=azimuth if np.isfinite(azimuth) else None,
        # Whole degrees, as in the files' names and MSTAR's headers.
        depression=float(round(elevation)) if np.isfinite(elevation) else None,
        spacing=stated_spacing(rows, columns),
    )


def picture_to_magnitude(grey: np.ndarray, path: str) -> np.ndarray:
    """Magnitude, up to a gain, in MSTAR's orientation.

    The qpm and decibel pictures of a chip have one name. Their folder tells them apart, and where
    they were moved, the speckle of the ground beside the target does.
    """
    levels = grey.T.astype(np.float32)
    levels /= np.nanmax(levels) or 1
    side = max(levels.shape[1] // 4, 1)
    ground = [levels[:, :side], levels[:, -side:]]
    darkest, low, middle, high, brightest = np.nanpercentile(ground, [2, 25, 50, 75, 98])
    folders = (PurePath(folder).stem.lower() for folder in PurePath(path).parts[-5:-1])
    scales = [folder for folder in folders if folder in ("decibel", "qpm")]
    long_dark_tail = middle - darkest > _DECIBEL_TAIL * (brightest - middle)
    if not (scales[-1] == "decibel" if scales else long_dark_tail):
        return levels**2  # Quarter-power magnitude is the fourth root of the power.
    # The files do not record their range in decibels, but the ground shows it.
    decibels = float(_SPECKLE_SPREAD / max(high - low, _SPECKLE_SPREAD / _WIDEST_RANGE))
    return 10 ** ((levels - 1) * (decibels / 20))


def _label(target: str) -> str:
    """`m1_tank` is an M1, and MSTAR's vehicles keep the labels that they have there."""
    name = target.strip().partition("_")[0].upper()
    return "ZSU234" if name.startswith("ZSU23") else name
