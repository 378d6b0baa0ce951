"""A file of scores that appears only when whole, and whose unfinished rows can be resumed."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from pyklr.errors import PyklrError
from pyklr.scoring.formats import Format, format_of
from pyklr.scoring.job import Job
from pyklr.scoring.scores import Scores
from pyklr.scoring.unfinished import Unfinished, naming


@dataclass
class Tally:
    """How many rows there are, and what became of their chips."""

    rows: int = 0
    accepted: int = 0
    failed: int = 0


class Results:
    """Rows on their way to a stream. `tally` counts those of an earlier run too."""

    def __init__(self, writer: Format, name: str, tally: Tally | None = None) -> None:
        self.tally = tally or Tally()
        self.on_terminal = writer.stream.isatty()
        self._writer, self._name = writer, name
        if not self.tally.rows:
            with naming(name):
                writer.begin()

    def write(self, scores: Scores) -> None:
        """Add a block of rows, and hand them to the system so that a kill loses none."""
        with naming(self._name):
            self._writer.write(scores)
            self._writer.stream.flush()
        self.tally.rows += len(scores)
        self.tally.accepted += int(scores.accepted.sum())
        self.tally.failed += len(scores) - scores.error.count(None)

    def end(self) -> None:
        """Finish the stream after its last row."""
        with naming(self._name):
            self._writer.end()
            self._writer.stream.flush()


@contextmanager
def results_file(path: str | os.PathLike[str], job: Job, resume: bool = False) -> Iterator[Results]:
    """Yield the results of `job`, which replace `path` if the block ends without an error.

    With `resume`, the whole rows of an earlier run are kept, and `tally.rows` says how many.
    """
    kind = format_of(path)
    with closing(Unfinished(path, job)) as work:
        writer, tally, end = kind(work.stream, job.columns), Tally(), 0
        if resume and work.has_earlier_rows():
            for end, accepted, failed in writer.whole_rows():  # noqa: B007
                tally = Tally(tally.rows + 1, tally.accepted + accepted, tally.failed + failed)
            if tally.rows > len(job.chips):
                raise PyklrError(f"{work.partial}: holds more rows than there are chips")
        work.go_on_from(end)
        try:
            results = Results(writer, work.name, tally)
            yield results
            results.end()
        except BaseException:
            if not (kind.resumable and tally.rows):
                work.remove()
            raise
        work.become_output()
