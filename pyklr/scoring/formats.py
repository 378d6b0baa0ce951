"""Results as CSV, JSON Lines or Parquet, and detections also as GeoJSON."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from pyklr.chips.names import printable
from pyklr.errors import PyklrError, import_extra
from pyklr.scoring.scores import DETECTION_COLUMNS, FIRST_COLUMNS, Table, columns_for

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Quotes mark 007, 1e5 or 3-4 as text, for the readers that heed them.
_LIKE_A_NUMBER = re.compile(r"[\d.:/eE%+-]+")
# Spreadsheets split cells at semicolons, tabs or spaces too, depending on their settings.
_NEEDS_QUOTES = re.compile(r'[",;\s]')
_PLAIN_PATH = re.compile(r"[./]*[A-DF-Za-df-z_][A-Za-z0-9_./-]*").fullmatch  # Most, in one test.
_ROWS_A_GROUP = 65_536
_COLLECTION = b'{"type": "FeatureCollection", "generator": "pyklr", "features": ['
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Format:
    """Writes blocks of rows that have these columns to a binary stream."""

    resumable = True

    def __init__(self, stream: BinaryIO, columns: dict[str, type]) -> None:
        self.stream, self.columns = stream, columns

    def begin(self) -> None:
        """Write what comes before the first row."""

    def write(self, scores: Table) -> None:
        """Write a block of rows."""
        raise NotImplementedError

    def end(self) -> None:
        """Write what comes after the last row."""

    def whole_rows(self) -> Iterator[tuple[int, bool, bool]]:
        """For each row already written, up to a torn one: where it ends, accepted, failed."""
        raise NotImplementedError


class Csv(Format):
    """UTF-8 CSV in which no cell is a formula to a spreadsheet."""

    def begin(self) -> None:
        self.stream.write(",".join(self.columns).encode() + b"\n")

    def write(self, scores: Table) -> None:
        def cells(name: str, values: Any) -> list[str]:
            if name == "path":
                return [_path_cell(path) for path in values]
            if self.columns[name] is float:
                return figures(np.asarray(values, float).tobytes())
            if self.columns[name] is bool:
                return ["true" if flag else "false" for flag in values.tolist()]
            spelt = {value: _cell(printable(str(value))) for value in set(values)} | {None: ""}
            return [spelt[value] for value in values]

        # Novelty is usually the reject score too.
        figures = cache(lambda column: _figures(np.frombuffer(column)))
        rows = zip(*(cells(name, getattr(scores, name)) for name in self.columns), strict=True)
        self.stream.write("\n".join([*map(",".join, rows), ""]).encode())

    def whole_rows(self) -> Iterator[tuple[int, bool, bool]]:
        end, record = len(self.stream.readline()), b""
        for line in whole_lines(self.stream):
            record += line
            if record.count(b'"') % 2:
                continue  # A quoted name holds a line break.
            cells = next(csv.reader(io.StringIO(record.decode(errors="replace"), newline="")))
            if len(cells) != len(self.columns):
                return
            end, record = end + len(record), b""
            row = dict(zip(self.columns, cells, strict=True))
            yield end, row["accepted"] == "true", bool(row["error"])


class JsonLines(Format):
    """One JSON object a line. Missing values are null."""

    def write(self, scores: Table) -> None:
        self.stream.write("".join([_encode(row) + "\n" for row in self._rows(scores)]).encode())

    def _rows(self, scores: Table) -> Iterator[dict[str, Any]]:
        def plain(name: str, values: Any) -> list[Any]:
            if self.columns[name] is float:
                return [float(text) if text else None for text in _figures(values)]
            return values.tolist() if self.columns[name] is bool else _texts(values)

        rows = zip(*(plain(name, getattr(scores, name)) for name in self.columns), strict=True)
        return (dict(zip(self.columns, row, strict=True)) for row in rows)

    def whole_rows(self) -> Iterator[tuple[int, bool, bool]]:
        end = 0
        for line in whole_lines(self.stream):
            try:
                row = json.loads(line)
            except ValueError:
                return
            end += len(line)
            yield end, row["accepted"], row["error"] is not None


class Parquet(Format):
    """Typed columns, written in row groups. Missing values are null."""

    resumable = False

    def begin(self) -> None:
        self._arrow = import_extra("pyarrow", "parquet")
        types = {str: "string", bool: "bool", float: "float64"}
        self._schema = self._arrow.schema(
            (name, types[kind]) for name, kind in self.columns.items()
        )
        parquet = import_extra("pyarrow.parquet", "parquet")
        # Through a buffer, so that a failed write leaves Arrow nothing to trip over at exit.
        self._encoded = io.BytesIO()
        self._writer = parquet.ParquetWriter(self._encoded, self._schema)
        self._waiting: list[Table] = []

    def write(self, scores: Table) -> None:
        self._waiting.append(scores)
        if sum(map(len, self._waiting)) >= _ROWS_A_GROUP:
            self._write_group()

    def end(self) -> None:
        if self._waiting:
            self._write_group()
        self._writer.close()
        self.stream.write(self._encoded.getvalue())

    def _write_group(self) -> None:
        joined = vars(Table.join(self._waiting))
        columns = {
            name: _texts(joined[name])
            if kind is str
            else self._arrow.array(joined[name], from_pandas=True)
            for name, kind in self.columns.items()
        }
        self._writer.write_table(self._arrow.table(columns, schema=self._schema))
        self.stream.write(self._encoded.getvalue())
        self._encoded.seek(0)
        self._encoded.truncate()
        self._waiting.clear()


class GeoJson(JsonLines):
    """A feature for each row, as RFC 7946 asks. Rows also have the `ring` of their corners."""

    def begin(self) -> None:
        self.stream.write(_COLLECTION)
        self._separator = ""

    def write(self, scores: Table) -> None:
        for row, ring in zip(self._rows(scores), scores.ring.tolist(), strict=True):
            geometry = {"type": "Polygon", "coordinates": [ring]}
            feature = _encode({"type": "Feature", "properties": row, "geometry": geometry})
            self.stream.write(f"{self._separator}\n{feature}".encode())
            self._separator = ","

    def end(self) -> None:
        self.stream.write(b"\n]}\n")


FORMATS: dict[str, type[Format]] = {
    ".csv": Csv,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".parquet": Parquet,
}
DETECTION_FORMATS = FORMATS | {".geojson": GeoJson}


def format_of(
    path: str | os.PathLike[str], formats: dict[str, type[Format]] = FORMATS
) -> type[Format]:
    """The format that the extension of `path` names."""
    try:
        return formats[os.path.splitext(path)[1].lower()]
    except KeyError:
        *others, last = (ending for ending in formats if ending != ".ndjson")
        raise PyklrError(f"{path}: the output must end in {', '.join(others)} or {last}") from None


def holds_results(path: str, start: bytes) -> bool:
    """Whether a file that begins with `start` has the header of scores.

    A table to which its user has added a column is no longer just results.
    """
    names = _column_names(path, start)
    return names in ([*FIRST_COLUMNS], [*columns_for((len(names) - len(FIRST_COLUMNS)) // 2)])


def holds_detections(path: str, start: bytes) -> bool:
    """Not so a table that a spreadsheet saved again, or that has gained rows: those are marks."""
    if not start.startswith(b"path,"):
        return start.startswith(_COLLECTION) or _column_names(path, start) == [*DETECTION_COLUMNS]
    with open(path, encoding="utf-8", errors="replace", newline="") as file:
        return file.readline() == ",".join(DETECTION_COLUMNS) + "\n" and all(
            len(row) == len(DETECTION_COLUMNS) and row[2] in ("true", "false") and row[3]
            for row in csv.reader(file)
        )


def _column_names(path: str, start: bytes) -> list[str]:
    if start.startswith(b"PAR1"):
        try:
            return import_extra("pyarrow.parquet", "parquet").read_schema(path).names
        except (ValueError, OSError):
            return []
    first = start.partition(b"\n")[0].rstrip(b"\r")
    try:
        return [*json.loads(first)]
    except (ValueError, TypeError):
        return first.decode(errors="replace").split(",")


def _figures(values: np.ndarray) -> list[str]:
    """To seven digits, or empty where they are missing."""
    values = np.where(np.isfinite(values), values, np.nan)
    return ("%.7g," * len(values) % tuple(values.tolist())).replace("nan", "").split(",")[:-1]


def _texts(values: list) -> list[str | None]:
    return [None if value is None else printable(str(value)) for value in values]


def _cell(text: str) -> str:
    """Text as a CSV cell. Only what a spreadsheet would run is changed, by an apostrophe."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text) or _LIKE_A_NUMBER.fullmatch(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _path_cell(path: str) -> str:
    """Unlike an apostrophe, ./ leaves a path that still opens. It keeps 0001.000 from being 1."""
    if _PLAIN_PATH(path):
        return path
    return _cell("./" + path if _FORMULA.match(path) or _NUMBER.fullmatch(path) else path)


def whole_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Lines up to one that was cut short, or that a power cut left with a hole of zeros."""
    for line in stream:
        if not line.endswith(b"\n") or b"\0" in line:
            return
        yield line
