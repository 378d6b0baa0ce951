"""A file of detections that appears only when whole.

A scene has any number of rows, so the partial file is a journal with one line for each finished
scene. The output is written from it at the end, and so every format can be resumed.
"""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyklr.runtime.atomic import atomic_write
from pyklr.scoring.formats import DETECTION_FORMATS, format_of, whole_lines
from pyklr.scoring.job import Job
from pyklr.scoring.scores import DETECTION_COLUMNS, Table
from pyklr.scoring.unfinished import Unfinished, naming


@dataclass
class Tally:
    scenes: int = 0
    rows: int = 0
    accepted: int = 0
    errors: list[str] = field(default_factory=list)

    def add(self, rows: Table, error: str | None) -> None:
        self.scenes += 1
        self.rows += len(rows)
        self.accepted += int(rows.accepted.sum())
        self.errors += [error] if error else []


class Journal:
    """`tally` counts the scenes of an earlier run too."""

    def __init__(self, work: Unfinished, resume: bool) -> None:
        self._work, self.tally, end = work, Tally(), 0
        if resume and work.has_earlier_rows():
            for end, rows, error in self.entries():  # noqa: B007
                self.tally.add(rows, error)
        work.go_on_from(end)

    def write(self, rows: Table, error: str | None) -> None:
        """Add a scene, and hand it to the system so that a kill does not lose it."""
        plain = {
            name: column if isinstance(column, list) else column.tolist()
            for name, column in vars(rows).items()
        }
        with naming(self._work.name):
            self._work.stream.write(json.dumps([plain, error], default=str).encode() + b"\n")
            self._work.stream.flush()
        self.tally.add(rows, error)

    def entries(self) -> Iterator[tuple[int, Table, str | None]]:
        """Up to a torn one: where each ends, its rows, and its error."""
        end = self._work.stream.seek(0)
        for line in whole_lines(self._work.stream):
            try:
                plain, error = json.loads(line)
            except ValueError:
                return
            kinds = {name: DETECTION_COLUMNS.get(name, float) for name in plain}
            columns: dict[str, Any] = {
                name: plain[name] if kind is str else np.array(plain[name], kind)
                for name, kind in kinds.items()
            }
            yield (end := end + len(line)), Table(**columns), error


@contextmanager
def detections_file(path: str | os.PathLike[str], job: Job, resume: bool) -> Iterator[Journal]:
    """Yield the journal of `job`, which becomes `path` if the block ends without an error."""
    with closing(Unfinished(path, job)) as work:
        journal = Journal(work, resume)
        try:
            yield journal
        except BaseException:
            if journal.tally.scenes == len(journal.tally.errors):
                work.remove()
            raise
        with atomic_write(path) as file:
            writer = format_of(path, DETECTION_FORMATS)(file, job.columns)
            writer.begin()
            for _, rows, _ in journal.entries():
                if len(rows):
                    writer.write(rows)
            writer.end()
        work.remove()
