"""Results as CSV, JSON Lines or Parquet."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from itertools import starmap
from typing import Any, BinaryIO

import numpy as np

from pyklr.chips.names import printable
from pyklr.errors import PyklrError, import_extra
from pyklr.scoring.scores import FIRST_COLUMNS, Scores, columns_for

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Quotes mark 007, 1e5 or 3-4 as text, for the readers that heed them.
_LIKE_A_NUMBER = re.compile(r"[\d.:/eE%+-]+")
# Spreadsheets split cells at semicolons, tabs or spaces too, depending on their settings.
_NEEDS_QUOTES = re.compile(r'[",;\s]')
_PLAIN_PATH = re.compile(r"[./]*[A-DF-Za-df-z_][A-Za-z0-9_./-]*").fullmatch  # Most, in one test.
_ROWS_A_GROUP = 65_536


class Format:
    """Writes blocks of scores, which give the `top` likeliest classes, to a binary stream."""

    resumable = True

    def __init__(self, stream: BinaryIO, top: int = 1) -> None:
        self.stream, self.columns = stream, columns_for(top)

    def begin(self) -> None:
        """Write what comes before the first row."""

    def write(self, scores: Scores) -> None:
        """Write one row a chip."""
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

    def write(self, scores: Scores) -> None:
        def cells(name: str, values: Any) -> list[str]:
            if name == "path":
                return [_path_cell(path) for path in values]
            if self.columns[name] is float:
                is_novelty = np.array_equal(values, scores.novelty, equal_nan=True)
                return novelty if is_novelty else _figures(values)
            if self.columns[name] is bool:
                return ["true" if flag else "false" for flag in values.tolist()]
            spelt = {value: _cell(printable(str(value))) for value in set(values)} | {None: ""}
            return [spelt[value] for value in values]

        novelty = _figures(scores.novelty)  # It is usually the reject score too.
        rows = zip(*starmap(cells, vars(scores).items()), strict=True)
        self.stream.write("\n".join([*map(",".join, rows), ""]).encode())

    def whole_rows(self) -> Iterator[tuple[int, bool, bool]]:
        end, record = len(self.stream.readline()), b""
        for line in _whole_lines(self.stream):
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

    def write(self, scores: Scores) -> None:
        encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode

        def plain(name: str, values: Any) -> list[Any]:
            if self.columns[name] is float:
                return [float(text) if text else None for text in _figures(values)]
            return values.tolist() if self.columns[name] is bool else _texts(values)

        rows = zip(*starmap(plain, vars(scores).items()), strict=True)
        lines = [encode(dict(zip(self.columns, row, strict=True))) + "\n" for row in rows]
        self.stream.write("".join(lines).encode())

    def whole_rows(self) -> Iterator[tuple[int, bool, bool]]:
        end = 0
        for line in _whole_lines(self.stream):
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
        self._waiting: list[Scores] = []

    def write(self, scores: Scores) -> None:
        self._waiting.append(scores)
        if sum(map(len, self._waiting)) >= _ROWS_A_GROUP:
            self._write_group()

    def end(self) -> None:
        if self._waiting:
            self._write_group()
        self._writer.close()
        self.stream.write(self._encoded.getvalue())

    def _write_group(self) -> None:
        columns = {
            name: _texts(values)
            if isinstance(values, list)
            else self._arrow.array(values, from_pandas=True)
            for name, values in vars(Scores.join(self._waiting)).items()
        }
        self._writer.write_table(self._arrow.table(columns, schema=self._schema))
        self.stream.write(self._encoded.getvalue())
        self._encoded.seek(0)
        self._encoded.truncate()
        self._waiting.clear()


FORMATS: dict[str, type[Format]] = {
    ".csv": Csv,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".parquet": Parquet,
}


def format_of(path: str | os.PathLike[str]) -> type[Format]:
    """The format that the extension of `path` names."""
    try:
        return FORMATS[os.path.splitext(path)[1].lower()]
    except KeyError:
        raise PyklrError(f"{path}: the output must end in .csv, .jsonl or .parquet") from None


def holds_results(path: str, start: bytes) -> bool:
    """Whether a file that begins with `start` has the header that one of these formats writes."""
    first = start.partition(b"\n")[0].rstrip(b"\r")
    if start.startswith(b"PAR1"):
        try:
            names = import_extra("pyarrow.parquet", "parquet").read_schema(path).names
        except (ValueError, OSError):
            return False
    else:
        try:
            names = [*json.loads(first)]
        except (ValueError, TypeError):
            names = first.decode(errors="replace").split(",")
    # A table to which its user has added a column is no longer just results.
    return names in ([*FIRST_COLUMNS], [*columns_for((len(names) - len(FIRST_COLUMNS)) // 2)])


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


def _whole_lines(stream: BinaryIO) -> Iterator[bytes]:
    """Lines up to one that was cut short, or that a power cut left with a hole of zeros."""
    for line in stream:
        if not line.endswith(b"\n") or b"\0" in line:
            return
        yield line
