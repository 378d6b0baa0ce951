"""Manifests: tables with a `path` column, as people type them and spreadsheets save them."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

from pyklr.chips.chip import COLUMNS, Facts, parse_facts
from pyklr.chips.labels import withhold_in_manifest
from pyklr.chips.limits import HEADER_BYTES
from pyklr.chips.names import extension, printable
from pyklr.chips.storage import cause_of, read_start, read_whole
from pyklr.errors import ChipError, PyklrError

Row = TypeVar("Row")

_COLUMNS = ("path", *COLUMNS)
_EDGE_HEADING = re.compile(r"([xy])[\s_-]*(min|max)([\s_]*[(\[]?(px|pixels)[)\]]?)?")
_LABEL_HEADINGS = ("label", "class", "category", "classes", "categories")  # By precedence.
# The heading "path", and what parts it from the cell before or after it.
_PATH_HEADING = re.compile(
    r'(?:^|([,;\t|]))(?:[^\S\t]|")*paths?(?:[^\S\t]|")*(?:([,;\t|])|$)', re.I
)
_FOR_TRAINING = ("label", "group")  # A caller that reads no labels never fails over these.
_TITLE_LINES = 50
_UNIT = re.compile(r"[\s_]*[(\[]?(degrees|deg|°)[)\]]?$")
_SPACING_HEADING = re.compile(r"(pixel[\s_]*)?spacing([\s_]*[(\[]?m(eters|etres)?[)\]]?)?")
_IN_OTHER_UNITS = re.compile(r"(pixel[\s_]*)?spacing[\s_]*[(\[]?(cm|mm|km|ft|feet|in)[)\]]?")


def is_manifest(path: str) -> bool:
    """Whether a file that the user named is a manifest. A `.txt` file may be anything."""
    ending = extension(path)
    if ending == "txt" and os.path.isfile(path) and os.access(path, os.R_OK):
        return b"path" in read_start(path, 4096)[0].lower()
    return ending in ("csv", "tsv") and not os.path.isdir(path)


def read_manifest(path: str, labels: bool = True) -> list[tuple[str, Facts]]:
    """Each row's path, joined to the manifest's folder, and its facts."""
    header, rows = read_table(path, COLUMNS, cache(parse_facts), () if labels else _FOR_TRAINING)
    withhold_in_manifest(rows, other_columns=bool(set(header) - {"", "path", *COLUMNS}))
    return rows


def read_table(
    path: str, columns: Sequence[str], parse: Callable[..., Row], ignored: Sequence[str] = ()
) -> tuple[list[str], list[tuple[str, Row]]]:
    """The headings, then each row's path and `parse` of its cells in these columns."""
    with _blaming(path):
        lines = io.StringIO(read_whole(path).decode("utf-8-sig"), newline="")
        skip, delimiter, header = _find_header(list(islice(lines, _TITLE_LINES)))
        header = ["" if name in ignored else name for name in header]
        rows = list(_parse(lines, skip, delimiter, header, ("path", *columns), parse))
    return header, [(os.path.join(os.path.dirname(path), name), row) for name, row in rows]


def headings(path: str) -> list[str]:
    """The names of a manifest's columns, in plain form."""
    with _blaming(path):
        start = read_start(path, HEADER_BYTES)[0].decode("utf-8-sig", "replace")
        return _find_header(list(islice(io.StringIO(start, newline=""), _TITLE_LINES)))[2]


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ChipError(
            f"{printable(path)}: the manifest is not UTF-8 text: save it as CSV UTF-8"
        ) from error
    except Exception as error:
        raise ChipError(f"{printable(path)}: {cause_of(error)}") from error


def _parse(
    lines: io.StringIO,
    skip: int,
    delimiter: str,
    header: list[str],
    columns: Sequence[str],
    parse: Callable[..., Row],
) -> Iterator[tuple[str, Row]]:
    for name in columns:
        if header.count(name) > 1:
            raise ChipError(f"the manifest has two columns named {name}")
    places = [header.index(name) if name in header else len(header) for name in columns]
    lines.seek(0)
    reader = csv.reader(
        islice(lines, skip, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = skip + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ChipError(
                    f"the row has more cells than the header: quote any that holds {delimiter!r}"
                )
            cells += [""] * (len(header) + 1 - len(cells))
            name, *said = (cells[place] for place in places)
            # Joined manifests repeat their header.
            if any(cells) and name.lstrip("\ufeff").lower() not in ("path", "paths"):
                if not name or "\0" in name:
                    raise ChipError("the row has no valid path")
                yield _tidy(name), parse(*said)
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise ChipError(f"line {line}: the quotes or cells are malformed ({error})") from error
    except PyklrError as error:
        raise ChipError(f"line {line}: {error}") from error


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The lines up to and with the header, its delimiter, and its names in plain form."""
    if not any(line.strip() for line in lines):
        raise ChipError("the manifest is empty")
    for count, line in enumerate(lines, 1):
        if heading := _PATH_HEADING.search(line):
            delimiter = heading[1] or heading[2] or ","
            if "path" in (names := _names(line, delimiter)):
                return count, delimiter, names
    raise ChipError("the manifest needs a header row with a column named path")


def _names(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    names = [_UNIT.sub("", cell.strip().lower()) for cell in cells]
    if other := next(filter(_IN_OTHER_UNITS.fullmatch, names), None):
        raise ChipError(f"the column {other!r} must be in metres, or each cell must end in cm")
    names = ["spacing" if _SPACING_HEADING.fullmatch(name) else name for name in names]
    names = [edge[1] + edge[2] if (edge := _EDGE_HEADING.fullmatch(n)) else n for n in names]
    names = [name[:-1] if name[:-1] in _COLUMNS and name[-1] == "s" else name for name in names]
    heading = next((name for name in _LABEL_HEADINGS if name in names), "label")
    return ["label" if name == heading else name for name in names]


def _tidy(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")
