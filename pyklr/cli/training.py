"""Crops to fit or calibrate on, with no chip dropped in silence."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from pathlib import Path

import numpy as np

from pyklr.chips import ChipList, Convention, describe_chips, read_batch
from pyklr.cli.console import count, progress, say_errors
from pyklr.errors import ChipError
from pyklr.scoring.evaluation import label_errors
from pyklr.scoring.pipeline import blocks
from pyklr.scoring.stream import map_on_threads


@dataclass
class Crops:
    """Batches of (crops, labels), read from the files as they are taken.

    Each bad chip is named. Unless `skip_bad`, reading then ends in a ChipError.
    """

    chips: ChipList
    window: int
    convention: Convention
    n_jobs: int
    skip_bad: bool
    labelled: bool = True
    failed: int = 0

    def __iter__(self) -> Iterator[tuple[np.ndarray, list]]:
        read = partial(read_batch, window=self.window, convention=self.convention)
        with progress("Reading", len(self.chips)) as bar:
            for batch in map_on_threads(read, blocks(self.chips), self.n_jobs):
                errors = label_errors(batch) if self.labelled else batch.errors
                good = [error is None for error in errors]
                self.failed += good.count(False)
                say_errors(errors)
                # After a fault, reading goes on only to name them all.
                if any(good) and (self.skip_bad or not self.failed):
                    yield batch.crops[good], list(compress(batch.labels, good))
                bar.update(len(batch))
        if self.failed == len(self.chips):
            raise ChipError("no chip can be used, so no model was written")
        if self.failed and not self.skip_bad:
            raise ChipError(
                f"{self.failed:,} of {count(len(self.chips), 'chip')} cannot be used, so no model "
                "was written: mend them, or add --skip-bad"
            )


def joined(batches: Iterable[tuple[np.ndarray, list]]) -> tuple[np.ndarray, list]:
    """Every crop and label at once."""
    crops, labels = zip(*batches, strict=True)
    return np.concatenate(crops), list(chain(*labels))


def require_known(chips: ChipList, classes: set[str], sources: list[str]) -> None:
    """Refuse calibration chips of other classes, which would loosen the threshold."""
    # Chips that name no vehicle take their folder's name, though it may hold a mix of classes.
    places = (source if os.path.isdir(source) else os.path.dirname(source) for source in sources)
    mixed = {Path(path).absolute().stem for path in (*places, *sources)}
    batch = describe_chips(chips)
    for name, label, serial in zip(batch.names, batch.labels, batch.serials, strict=True):
        if label and label not in classes and (serial or Path(label).stem not in mixed):
            raise ChipError(f"{name}: is labelled {label}, but --calibrate needs known classes")
