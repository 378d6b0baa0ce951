"""The page that shows every table and figure of a run."""

from collections.abc import Sequence

from pyklr.reports.page import Page
from pyklr.reports.style import house_style
from pyklr.reproduce.plots import figures
from pyklr.reproduce.result import Result
from pyklr.reproduce.sections import by_protocol, introduction, tables
from pyklr.version import __version__

_SOURCE = (
    "Published figures are from G. Dong, N. Wang, G. Kuang and Y. Zhang, “Kernel linear "
    "representation: application to target recognition in synthetic aperture radar images”, "
    "J. Appl. Remote Sens. 8(1) 083613 (2014), doi:10.1117/1.JRS.8.083613."
)
_TERMS = (
    "Accuracy is that of the best label, before any rejection. 4×4 to 10×10 are the sizes of the "
    "paper's features, and “default” is pyklr's default recognizer. "
    "Standard vehicles are those trained on, and variants are other vehicles of the same classes."
)


def report(results: Sequence[Result], notes: Sequence[str], setting: str) -> Page:
    """A section for each protocol, then what was left out. `setting` says what ran on what."""
    page = Page("Kernel Linear Representation on MSTAR")
    page.paragraph(f"Measured by pyklr {__version__}. {setting} {_SOURCE}")
    page.paragraph(_TERMS)
    for name, group in by_protocol(results):
        page.heading(name)
        page.paragraph(introduction(group))
        with house_style():
            for figure, caption in figures(group):
                page.figure(figure, caption)
        for table in tables(group, settings=True):
            page.paragraph(f"{table.caption}.")
            page.table(table.rows[0], table.rows[1:])
    if notes:
        page.heading("Left out")
        for note in notes:
            page.paragraph(note)
    return page
