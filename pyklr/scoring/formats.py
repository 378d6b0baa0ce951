"""Results as CSV, JSON Lines or Parquet."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterator
from json.encoder import encode_basestring
from typing import BinaryIO

import numpy as np

from pyklr.chips.names import printable
from pyklr.errors import PyklrError, import_extra
from pyklr.scoring.scores import Scores

COLUMNS = ("path", "label", "accepted", "novelty", "reject_score", "error")

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Quotes mark 007, 1e5 or 3-4 as text, for the readers that heed them.
_LIKE_A_NUMBER = re.compile(r"[\d.:/eE%+-]+")
# Spreadsheets split cells at semicolons, tabs or spaces too, depending on their settings.
_NEEDS_QUOTES = re.compile(r'[",;\s]')
_PLAIN_PATH = re.compile(r"[./]*[A-DF-Za-df-z_][A-Za-z0-9_./-]*").fullmatch  # Most, in one test.
_ROWS_A_GROUP = 65_536


class Format:
    """Writes blocks of scores to a binary stream."""

    resumable = True

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream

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
        self.stream.write(",".join(COLUMNS).encode() + b"\n")

    def write(self, scores: Scores) -> None:
        labels = {label: _cell(printable(str(label))) for label in set(scores.label)}
        lines = [
            f"{_path_cell(path)},,false,,,{_cell(printable(error))}\n"
            if error
            else f"{_path_cell(path)},{labels[label]},{accepted},{novelty},{reject_score},\n"
            for path, label, accepted, novelty, reject_score, error in _rows(scores, "")
        ]
        self.stream.write("".join(lines).encode())

    def whole_rows(self) -> Iterator[tuple[int, bool, bool]]:
        end, record = len(self.stream.readline()), b""
        for line in _whole_lines(self.stream):
            record += line
            if record.count(b'"') % 2:
                continue  # A quoted name holds a line break.
            cells = next(csv.reader(io.StringIO(record.decode(errors="replace"), newline="")))
            if len(cells) != len(COLUMNS):
                return
            end, record = end + len(record), b""
            yield end, cells[2] == "true", bool(cells[-1])


class JsonLines(Format):
    """One JSON object a line. Missing values are null."""

    def write(self, scores: Scores) -> None:
        labels = {label: _json(label) for label in set(scores.label)}
        lines = [
            f'{{"path": {_json(path)}, "label": {labels[label]}, "accepted": {accepted}, '
            f'"novelty": {novelty}, "reject_score": {reject_score}, "error": {_json(error)}}}\n'
            for path, label, accepted, novelty, reject_score, error in _rows(scores, "null")
        ]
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
        types = ("string", "string", "bool", "float64", "float64", "string")
        self._schema = self._arrow.schema(zip(COLUMNS, types, strict=True))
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
            name: [None if value is None else printable(str(value)) for value in values]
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
            return import_extra("pyarrow.parquet", "parquet").read_schema(path).names == [*COLUMNS]
        except (ValueError, OSError):
            return False
    try:
        return [*json.loads(first)] == [*COLUMNS]
    except (ValueError, TypeError):
        return first == ",".join(COLUMNS).encode()


def _rows(scores: Scores, missing: str) -> Iterator[tuple]:
    """Each chip's values, with those that are not text already spelt out."""
    novelty = _numbers(scores.novelty.tolist(), missing)
    is_novelty = np.array_equal(scores.reject_score, scores.novelty, equal_nan=True)
    reject_score = novelty if is_novelty else _numbers(scores.reject_score.tolist(), missing)
    accepted = ["true" if flag else "false" for flag in scores.accepted.tolist()]
    return zip(
        scores.path, scores.label, accepted, novelty, reject_score, scores.error, strict=True
    )


def _numbers(values: list[float], missing: str) -> list[str]:
    return [f"{value:.7g}" if math.isfinite(value) else missing for value in values]


def _json(value: object) -> str:
    return "null" if value is None else encode_basestring(printable(str(value)))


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
