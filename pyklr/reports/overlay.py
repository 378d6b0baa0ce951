"""A reduced picture of a scene, with a labelled box on each detection."""

import io
import math
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pyklr.chips.names import printable
from pyklr.detection.detector import Detector
from pyklr.detection.found import Detections
from pyklr.scenes import Scene
from pyklr.scenes.find import OVERLAY_MARK
from pyklr.scenes.tiles import Frame, Layout, Tile

_LONGEST_SIDE, _TILE = 2048, 1024
_WHITE_PERCENTILE = 99.7
_COLOURS = ("#fde047", "#4ade80", "#38bdf8", "#fb923c", "#f472b6", "#a78bfa", "#2dd4bf", "#f87171")
_REFUSED = "#94a3b8"
_FONT_SIZE, _LONGEST_LABEL, _MOST_LABELLED = 13, 24, 500


def overlay(scene: Scene, found: Detections, detector: Detector) -> bytes:
    """A PNG file. Refused candidates are grey and have no label."""
    from PIL import Image, ImageDraw, PngImagePlugin

    step = math.ceil(max(scene.shape) / _LONGEST_SIDE)
    picture = Image.fromarray(_grey_levels(scene, step, detector)).convert("RGB")
    draw, font, classes = ImageDraw.Draw(picture), _font(), detector.classes_.tolist()
    for rank in reversed(range(len(found))):  # The likeliest end up on top.
        left, top, right, bottom = (found.box[rank] / step + [-2, -2, 1, 1]).tolist()
        if not found.accepted[rank]:
            draw.rectangle((left, top, right, bottom), outline=_REFUSED)
            continue
        colour = _COLOURS[classes.index(label := found.label[rank].item()) % len(_COLOURS)]
        draw.rectangle((left, top, right, bottom), outline=colour, width=2)
        if rank < _MOST_LABELLED:
            name = " ".join(printable(str(label)).split())[:_LONGEST_LABEL]
            text = f"{name} {found.score[rank]:.2f}"
            x = max(min(left, picture.width - draw.textlength(text, font)), 0)
            y = top - _FONT_SIZE - 4 if top > _FONT_SIZE + 4 else bottom + 2
            draw.text((x, y), text, colour, font, stroke_width=2, stroke_fill="black")
    notes, file = PngImagePlugin.PngInfo(), io.BytesIO()
    notes.add_text("Software", OVERLAY_MARK)
    picture.save(file, "PNG", pnginfo=notes, compress_level=1)
    return file.getvalue()


def _grey_levels(scene: Scene, step: int, detector: Detector) -> np.ndarray:
    """Root magnitudes, which show shadows and bright returns together."""
    kernels = detector.search.kernels
    roots = np.empty([math.ceil(length / step) for length in scene.shape], np.float32)

    def fill(tile: Tile) -> None:
        means = kernels.block_means(tile.strength(), step, True)
        roots[tile.core.top // step :, tile.core.left // step :][: len(means), : means.shape[1]] = (
            means
        )

    Frame(scene, None, kernels).map(fill, Layout(_TILE, 0, step), detector.n_jobs)
    sample = np.nan_to_num(roots, copy=False)[::3, ::3]
    lit = sample[sample > 0]
    # On a calm sea even the percentile is ground, which must not turn white.
    white = max(np.percentile(lit, _WHITE_PERCENTILE), 3 * np.median(lit)) if lit.size else 1
    return (255 * (roots / min(white, roots.max() or 1)).clip(0, 1)).astype(np.uint8)


def _font() -> Any:
    """Matplotlib's font has far more letters than Pillow's own. Importing Matplotlib is slow."""
    from PIL import ImageFont

    package = find_spec("matplotlib")
    file = Path((package and package.origin) or "").parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    return (
        ImageFont.truetype(file, _FONT_SIZE)
        if file.exists()
        else ImageFont.load_default(_FONT_SIZE)
    )
