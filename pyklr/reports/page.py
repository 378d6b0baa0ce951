"""One self-contained HTML page of headings, paragraphs, tables and figures."""

import base64
import io
import os
import re
from collections.abc import Iterable
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from pyklr.runtime.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUMBER_OR_BLANK = re.compile(r"[-+−<]?\.?\d|[-–]?$")


class Page:
    """A report that needs no other file and no network. All text is escaped."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        """Start a section, and list it in the page's contents."""
        self._blocks.append({"kind": "heading", "text": text, "id": f"section-{len(self._blocks)}"})

    def paragraph(self, text: str) -> None:
        """Add plain text."""
        self._blocks.append({"kind": "paragraph", "text": text})

    def table(self, header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
        """Add a table. Cells are shown as `str` gives them; columns of numbers align right."""
        names = [str(name) for name in header]
        cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
        numeric = [
            column > 0
            and all(_NUMBER_OR_BLANK.match(row[column]) for row in cells if column < len(row))
            for column in range(len(names))
        ]
        self._blocks.append({"kind": "table", "header": names, "rows": cells, "numeric": numeric})

    def figure(self, figure: "Figure", caption: str) -> None:
        """Add a Matplotlib figure, as it looks now, at twice the screen's resolution."""
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=192)
        self._blocks.append(
            {
                "kind": "figure",
                "png": base64.b64encode(picture.getvalue()).decode(),
                "width": round(96 * figure.get_figwidth()),
                "caption": caption,
            }
        )

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the page, whole or not at all."""
        from jinja2 import Template

        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        html = template.render(title=self.title, blocks=self._blocks)
        with atomic_write(path) as stream:
            # A file name that is not valid Unicode must not cost the whole report.
            stream.write(html.encode(errors="backslashreplace"))
