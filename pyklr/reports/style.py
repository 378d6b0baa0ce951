"""The look that the pictures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from pyklr.chips.names import printable

INK, SOFT, LINE, BLUE, RED = "#1c2530", "#5a6675", "#dbe1e8", "#0b5cad", "#c2410c"

_SETTINGS: Any = {
    "text.parse_math": False,  # A label such as $x$ is text.
    "text.usetex": False,
    "figure.constrained_layout.use": True,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
    "grid.color": LINE,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), SOFT),
}


@contextmanager
def house_style() -> Iterator[None]:
    """Make and save figures inside this."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # A character that the font lacks is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def short(text: object, most: int = 18) -> str:
    """Text that fits in a picture. Its end is kept, since that tells paths apart."""
    line = " ".join(printable(str(text)).split())
    return line if len(line) <= most else f"…{line[1 - most :]}"


def show_chip(axes: Axes, crop: np.ndarray, title: str, colour: str = INK) -> None:
    """Draw a crop. The square root shows the shadow and the bright returns together.

    Bands stand side by side, or in a square.
    """
    if crop.ndim == 3:
        crop = np.block([[*crop[:2]], [*crop[2:]]]) if len(crop) == 4 else np.hstack([*crop])
    root = np.sqrt(np.abs(crop, dtype=np.float32))
    axes.imshow(root, cmap="gray", vmin=0, vmax=np.percentile(root, 99.8) or root.max() or 1)
    axes.set_title(title, color=colour, fontsize=9)
    axes.set_axis_off()
