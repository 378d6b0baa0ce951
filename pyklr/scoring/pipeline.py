"""Scoring chip files or a Dask array, on this machine's threads or on a cluster."""

import os
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

from pyklr.chips import ChipList, Convention, Selection, find_chips, read_batch
from pyklr.chips.crop import crop_each
from pyklr.errors import ChipError, PyklrError
from pyklr.scoring.scores import Scores, score_crops
from pyklr.scoring.stream import map_on_threads

if TYPE_CHECKING:
    from distributed import Client

    from pyklr.recognition.recognizer import Recognizer

Path = str | os.PathLike[str]

BLOCK = 512  # Chips read and classified at once.
_MOST_A_TASK = 16 * BLOCK


def score_paths(
    model: "Recognizer",
    data: Path | Sequence[Path] | ChipList,
    *,
    selection: Selection | None = None,
    convention: Convention | None = None,
    n_jobs: int | None = -1,
    client: "Client | None" = None,
    top: int = 1,
) -> Generator[Scores, None, None]:
    """Score every chip in `data`, and yield blocks of results in the order of the chips.

    `data` is what `pyklr score` takes: files, folders, archives, manifests or stacks. A chip that
    cannot be read gets its error and stops no other. `convention` defaults to the model's. With a
    Dask `client`, its workers read and score the files in place of `n_jobs` local threads.
    `top` is how many of the likeliest classes to give, up to all of the model's.
    """
    if isinstance(data, ChipList):
        if selection is not None:
            raise TypeError("a ChipList is already selected: give the selection to find_chips")
        chips = data
    else:
        chips = find_chips(data, selection or Selection(), labels=False)
    work = partial(_score_files, *_orders(model, convention, top))
    if client is None:
        return map_on_threads(work, blocks(chips), n_jobs)
    from pyklr.scoring.cluster import map_on_cluster

    return map_on_cluster(work, chips, client, BLOCK, _MOST_A_TASK)


def score_array(
    model: "Recognizer",
    chips: Any,
    client: "Client",
    *,
    convention: Convention | None = None,
    top: int = 1,
) -> Generator[Scores, None, None]:
    """Score a Dask array of (chips, rows, columns) on a cluster, and yield results in order.

    A row's `path` is the chip's index, as text. Only results come back to the client.
    """
    from pyklr.scoring.cluster import map_chunks

    if chips.ndim != 3:
        raise ChipError(f"chips must be a 3-D array, not one of shape {chips.shape}")
    work = partial(_score_chunk, *_orders(model, convention, top))
    return map_chunks(work, chips, client)


def blocks(chips: ChipList) -> Iterator[ChipList]:
    """Consecutive parts of `chips`."""
    return (chips[start : start + BLOCK] for start in range(0, len(chips), BLOCK))


def _orders(
    model: "Recognizer", convention: Convention | None, top: int
) -> tuple["Recognizer", Convention, int]:
    """What each worker needs besides its chips."""
    if not (isinstance(top, Integral) and top >= 1):
        raise PyklrError(f"top must be a whole number from 1 up, not {top!r}")
    return model.for_scoring(), convention or model.convention, min(top, len(model.classes_))


def _score_files(model: "Recognizer", convention: Convention, top: int, chips: ChipList) -> Scores:
    batches = (
        read_batch(part, model.window, convention, metadata=False, spacing=model.spacing_)
        for part in blocks(chips)
    )
    return Scores.join(score_crops(model, b.names, b.crops, b.errors, top) for b in batches)


def _score_chunk(
    model: "Recognizer", convention: Convention, top: int, chunk: tuple[int, Any]
) -> Scores:
    first, chips = chunk
    names = [str(first + index) for index in range(len(chips))]
    crops, causes = crop_each(chips, model.window, convention)
    errors = [causes.get(row) and f"{name}: {causes[row]}" for row, name in enumerate(names)]
    return score_crops(model, names, crops, errors, top)
