"""Crops to fit or calibrate on, with no chip dropped in silence."""

import os
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from pyklr.chips import Batch, Convention, Selection, describe_chips, read_batch
from pyklr.chips.batch import read_uncropped
from pyklr.chips.labels import overruled_folders, require_class_folders, stated_classes
from pyklr.chips.limits import MOST_BANDS
from pyklr.chips.spacing import Spacing
from pyklr.chips.spelling import require_one_type, spellings
from pyklr.chips.stacks import split_stack
from pyklr.cli import options
from pyklr.cli.console import ErrorLog, count, progress, say
from pyklr.errors import ChipError
from pyklr.features.choice import Choice, choose_recipe
from pyklr.features.recipes import Recipe
from pyklr.features.survey import sample_of
from pyklr.reports.wording import listing
from pyklr.scoring.pipeline import blocks
from pyklr.scoring.stream import map_on_threads


@dataclass
class Reading:
    """How every chip of one fit is read. Chips that state no spacing have the `stated` one."""

    recipe: Recipe
    convention: Convention
    n_jobs: int
    skip_bad: bool
    stated: Spacing | None
    label_pattern: re.Pattern[str] | None
    spacing: Spacing | None = None


class ChipSet:
    """The chips in `sources`. Their headers are read at once, and their pixels when asked for."""

    def __init__(
        self, sources: list[str], reading: Reading, selection: Selection | None = None
    ) -> None:
        self.chips = options.list_chips(
            sources, selection, True, reading.label_pattern, reading.stated
        )
        self._classes_named = bool(selection and selection.label)
        self._sources, self._reading = sources, reading
        describe = partial(describe_chips, convention=reading.convention)
        self.described = Batch.join(map_on_threads(describe, blocks(self.chips), reading.n_jobs))
        self._labels: list[Any] = self.described.labels
        self._errors: list[str | None] = [None] * len(self.chips)

    @property
    def failed(self) -> int:
        return len(self._errors) - self._errors.count(None)

    @property
    def used_names(self) -> list[str]:
        return [n for n, error in zip(self.chips.names, self._errors, strict=True) if not error]

    def settle_labels(self, classes: list[Any]) -> list[Any]:
        """Decide each chip's class, given those of a model that is updated. Returns those found."""
        described = self.described
        may_be_heap = not (classes or self._classes_named)
        require_class_folders(self.chips, described.origins, self._sources, may_be_heap)
        self._labels, self._errors, notes = described.settled(classes)
        found = list(dict.fromkeys(label for label in self._labels if label is not None))
        require_one_type(compress(self._labels, [not error for error in self._errors]), classes)
        if overruled := overruled_folders(described.labels, described.origins):
            notes.append(
                f"The files' own labels outrank the folders {listing(overruled)}. "
                "To label them otherwise, use a manifest."
            )
        if count_each := _in_every_stack(self.chips.paths):
            notes.append(
                f"Each NumPy file counts as {count_each} chips. If those are the bands of one "
                "chip, save array[None] instead."
            )
        for note in notes:
            say(note)
        return found

    def choose_recipe(self, asked: Recipe | str) -> Choice:
        """From a sample of the chips, read whole."""
        names, how = self.chips.names, self._reading
        rows = sample_of(
            self._labels, lambda row: zlib.crc32(os.path.basename(names[row]).encode())
        )
        rows = [row for row in rows if not self._errors[row]]
        images = [*read_uncropped(self.chips.take(rows), how.convention, how.spacing)]
        return choose_recipe(asked, images, [self._labels[row] for row in rows], how.spacing)

    def batches(self) -> Iterator[tuple[Any, ...]]:
        """Crops, labels, azimuths, groups and names. A bad chip is a ChipError, unless skipped."""
        how, done, described = self._reading, 0, self.described
        facts = self._labels, described.azimuths, described.groups, described.names
        read = partial(
            read_batch,
            window=how.recipe.window,
            convention=how.convention,
            metadata=False,
            spacing=how.spacing,
            bands=how.recipe.bands,
        )
        usable = how.skip_bad or not self.failed
        with ErrorLog() as log, progress("Reading", len(self.chips)) as bar:
            for batch in map_on_threads(read, blocks(self.chips), how.n_jobs):
                rows, done = slice(done, done + len(batch)), done + len(batch)
                errors = [a or b for a, b in zip(batch.errors, self._errors[rows], strict=True)]
                self._errors[rows], good = errors, [error is None for error in errors]
                log.add(errors)
                # After a fault, reading goes on only to find them all.
                usable = usable and (how.skip_bad or all(good))
                if usable and any(good):
                    yield batch.crops[good], *(list(compress(each[rows], good)) for each in facts)
                bar.update(len(batch))
        if self.failed == len(self.chips):
            raise ChipError("no chip can be used, so no model was written")
        if not usable:
            raise ChipError(
                f"{self.failed:,} of {count(len(self.chips), 'chip')} cannot be used, so no model "
                "was written: mend them, or add --skip-bad"
            )

    def unlabelled_crops(self, classes: list[Any], known: bool) -> np.ndarray:
        """Every crop. A chip whose label is on the wrong side would spoil the threshold."""
        labels = stated_classes(self.described.labels, self.described.origins, self._sources)
        chosen = spellings(filter(None, labels), classes)
        for name, label in zip(self.chips.names, labels, strict=True):
            if label and (chosen[label] in classes) != known:
                needs = "--calibrate needs known" if known else "--unknown needs other"
                raise ChipError(f"{name}: is labelled {label}, but {needs} classes")
        return np.concatenate([crops for crops, *_ in self.batches()])

    def losses(self) -> dict[Any, tuple[int, int]]:
        """For each class that lost chips, how many it has left and how many it had."""
        had, lost = Counter(self._labels), Counter(compress(self._labels, self._errors))
        return {
            label: (had[label] - lost[label], had[label]) for label in lost if label is not None
        }


def _in_every_stack(paths: list[str]) -> int | None:
    """How many chips each file holds, if that is as few as a chip has bands."""
    files = Counter((split_stack(path) or (path,))[0] for path in paths)
    count_each, *others = set(files.values())
    return count_each if len(files) > 2 and not others and 1 < count_each <= MOST_BANDS else None
