"""Draws the manual's pictures from simulated data: `make pictures`. The last one needs Chromium."""

import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from pyklr import read_chip
from pyklr.cli import main
from pyklr.reports.style import house_style, show_chip

PICTURES = Path(__file__).resolve().parents[1] / "pictures"
COMMANDS = (
    "demo -o tour",
    "explain tour/model.klr tour/test/SIM1/chip0000.000 -o why.png",
    "evaluate tour/model.klr tour/test --report report.html",
)


def keep(source, name, width):
    picture = Image.open(source).convert("RGB")
    picture.thumbnail((width, 2 * width))
    picture.save(PICTURES / name, quality=80)


with tempfile.TemporaryDirectory() as scratch, chdir(scratch), house_style():
    for command in COMMANDS:
        assert main(command.split()) == 0
    figure = Figure((9, 2.1))
    for axes, folder in zip(
        figure.subplots(1, 5), sorted(Path("tour/train").iterdir()), strict=True
    ):
        show_chip(axes, read_chip(sorted(folder.iterdir())[15]).image, folder.name)
    figure.savefig("chips.png", dpi=120)
    browser = "chromium --headless --no-sandbox --hide-scrollbars --window-size=1000,1150"
    subprocess.run([*browser.split(), "--screenshot=report.png", "report.html"], check=True)
    keep("chips.png", "chips.jpg", 1080)
    keep("tour/scene-found.png", "scene.jpg", 1100)
    keep("why.png", "explanation.jpg", 1200)
    keep("report.png", "report.jpg", 1000)
